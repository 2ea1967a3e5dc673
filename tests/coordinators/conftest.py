import json
from contextlib import closing

import pytest

from tests.coordinators.laptop import Laptop
from tests.support.swarm import Coordinator, project_of


@pytest.fixture
def project(team, repo):
    yield project_of(team, repo)
    for key in team.all("spawn-keys"):  # This stops whatever a test left running.
        team.post(f"spawn-keys/{key['id']}/revoke")


@pytest.fixture
def laptop(team, project, tmp_path):
    with closing(Laptop(team, tmp_path / "laptop")) as laptop:
        yield laptop


@pytest.fixture
def lead(team, project, laptop):
    """A coordinator whose key the laptop's Claude Code is set up with."""
    lead = Coordinator(team, project)
    given = laptop.setup("claude", "--key-file", "-", stdin=lead.key, env={"RENSEI_API_KEY": ""})
    assert json.loads(given.stdout)["handle"] == lead.handle, given.stderr
    return lead
