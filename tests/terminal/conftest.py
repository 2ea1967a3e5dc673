import pytest

from tests.support.terminal import A_SHELL, ONLY_INTERACTIVE, running_session


@pytest.fixture
def shell(team, repo):
    """A run whose one session is an interactive shell."""
    team.post("secrets", name="token", value="hunter2-is-the-secret")
    run = team.start(repo, agent_command=A_SHELL, workflow=ONLY_INTERACTIVE)
    run.watched = running_session(run)
    yield run
    if run.refresh().status == "running":
        run.cancel()
