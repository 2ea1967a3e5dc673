import pytest

from apps.integrations.contract import services
from apps.integrations.models import Remote, Source
from apps.repos.models import PullRequest
from tests.integrations.direct import connection_to


@pytest.fixture
def world(request, stand_in):
    """A test gives the stand-in its options with `gitlab_with`."""
    return stand_in("gitlab", **getattr(request, "param", {}))


@pytest.fixture
def connection(team, world):
    with team.inside():
        yield connection_to(world)


@pytest.fixture
def tracker(connection):
    return services["gitlab"].tracker(connection)


@pytest.fixture
def source(world, connection):
    return Source.objects.create(connection=connection, key=world.team, name="App")


@pytest.fixture
def forge(world, connection):
    return services["gitlab"].forge(Remote(connection=connection, key=world.repository))


@pytest.fixture
def proposal(world):
    world.repo.git("branch", "rensei/1", "trunk")
    head = world.push("rensei/1", {"fix.txt": "fixed\n"}, by="ada")
    return PullRequest(branch="rensei/1", base_branch="trunk", title="Fix", head_sha=head)


@pytest.fixture
def pull(forge, proposal):
    proposal.number = forge.open(proposal).number
    return proposal
