from contextlib import ExitStack, closing

import pytest

from tests.pools.hosts import Host


@pytest.fixture
def new_host(team, tmp_path):
    with ExitStack() as cleanups:

        def make(name, *options, of=team, **more):
            return cleanups.enter_context(closing(Host(of, tmp_path / name, *options, **more)))

        yield make
