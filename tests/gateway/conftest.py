import pytest

from tests.gateway.caller import Caller


@pytest.fixture
def caller(team, repo, latch, model):
    yield lambda **profile: Caller(team, repo, latch, model, **profile)
    latch.release()
