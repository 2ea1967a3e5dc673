import pytest

from apps.integrations.contract import services
from apps.integrations.models import Remote, Source
from apps.repos.models import PullRequest
from tests.integrations.direct import connection_to


class Adapters:
    """Both adapters, on one connection to a stand-in."""

    def __init__(self, world):
        self.world, self.service = world, services["github"]
        self.connection = connection_to(world)
        self.tracker = self.service.tracker(self.connection)
        self.forge = self.new_forge()
        self.source = Source(connection=self.connection, key=world.team)

    def new_forge(self):
        return self.service.forge(Remote(connection=self.connection, key=self.world.repository))

    def propose(self, branch="rensei/1", body=""):
        """Returns the stand-in's own record of the pull request."""
        self.world.repo.git("branch", branch, "trunk")
        self.world.push(branch, {"fix.txt": branch}, by="ada")
        pull = PullRequest(branch=branch, base_branch="trunk", title="Fix", body=body)
        return self.world.find(self.forge.open(pull).number)

    def merge(self, pull):
        return self.forge.merge(pull.number, head_sha=pull.head, title="Fix", message="Run: 1")


@pytest.fixture
def adapt(team):
    with team.inside():
        yield Adapters


@pytest.fixture
def github(stand_in, adapt):
    """Starts a stand-in with these options. Returns it, and the adapters."""

    def start(**options):
        world = stand_in("github", **options)
        return world, adapt(world)

    return start
