import pytest

from tests.support.swarm import Coordinator, project_of


@pytest.fixture
def project(team, repo):
    return project_of(team, repo)


@pytest.fixture
def coordinator(team, project):
    """Makes outside coordinators. Revoking their keys stops whatever a test left running."""
    made = []

    def make(name="laptop", **order):
        made.append(Coordinator(team, order.pop("project", project), name, **order))
        return made[-1]

    yield make
    for each in made:
        team.post(f"spawn-keys/{each.record['id']}/revoke")


@pytest.fixture
def lead(coordinator):
    return coordinator()
