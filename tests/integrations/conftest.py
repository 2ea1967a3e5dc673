from contextlib import ExitStack, closing

import pytest

from tests.integrations.standins import stand_in_for


def pytest_collection_modifyitems(items):
    for item in items:
        if "integrations" in item.path.parts[-3:-1]:
            item.add_marker("integrations")


@pytest.fixture
def stand_in(stack, tmp_path):
    """Starts the stand-in for a service. It fails the test if any call broke the service's spec."""
    with ExitStack() as cleanups:

        def start(name, **options):
            server = cleanups.enter_context(closing(stand_in_for(name)(tmp_path / name, **options)))
            cleanups.callback(server.assert_no_violations)
            cleanups.callback(silence, stack, server)
            return server

        yield start


def silence(stack, server):
    """The stack outlives the test, and must not go on calling a port that another may take."""
    stack.sql(
        "UPDATE integrations_connection SET paused_until = now() + '1 year' WHERE url LIKE %s",
        [f"{server.url}%"],
    )
