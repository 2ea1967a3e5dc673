from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

import celery_app  # noqa: F401 (services that tests call send events through it)
from tests.integrations.standins import stand_in_for
from tests.support.agents import Latch
from tests.support.phases import without_phases
from tests.support.plugin import SHARED_STACK
from tests.support.repos import Repo
from tests.support.servers import Model, Server
from tests.support.stack import Stack
from tests.support.team import Team

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def stack(pytestconfig, django_db_blocker):
    """Shared by the tests. Nothing is rolled back: each test works in an org of its own."""
    with django_db_blocker.unblock():
        yield pytestconfig.stash[SHARED_STACK]


@pytest.fixture
def team(stack):
    return Team.in_a_new_org(stack)


@pytest.fixture
def new_stack(tmp_path):
    """Makes stacks that a test may stop and kill. They are not yet started."""
    with ExitStack() as cleanups:

        def make(name="stack", **options):
            return cleanups.enter_context(closing(Stack(tmp_path / name, **options)))

        yield make


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "app")


@pytest.fixture
def latch(tmp_path):
    return Latch(tmp_path / "latch")


@pytest.fixture
def model():
    with closing(Model()) as server:
        yield server


@pytest.fixture
def no_phases(team):
    """For a test that scripts a model for `implementer`, and is not about its phases."""
    without_phases(team)


@pytest.fixture
def serve():
    with ExitStack() as cleanups:
        yield lambda kind=Server: cleanups.enter_context(closing(kind()))


@pytest.fixture
def stand_in(stack, tmp_path):
    """Starts the stand-in for a service. It fails the test if any call broke the service's spec."""
    with ExitStack() as cleanups:

        def start(name, **options):
            server = cleanups.enter_context(closing(stand_in_for(name)(tmp_path / name, **options)))
            cleanups.callback(server.assert_no_violations)
            cleanups.callback(_silence, stack, server)
            return server

        yield start


def _silence(stack, server):
    """The stack outlives the test, and must not go on calling a port that another may take."""
    stack.sql(
        "UPDATE integrations_connection SET paused_until = now() + '1 year' WHERE url LIKE %s",
        [f"{server.url}%"],
    )
