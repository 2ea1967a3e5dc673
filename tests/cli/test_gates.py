from tests.support.agents import gate
from tests.support.gates import LEGAL, MONEY, side_by_side


def test_parallel_approvals_are_answered_paused_and_retried_from_the_command_line(team, repo):
    run = team.start(repo, workflow=side_by_side(LEGAL, MONEY, then=[gate("last")]))
    short, mia = run.id[:8], team.colleague(project=run.project, role="member")
    legal, money = run.until_asking("legal", "money")
    assert (legal["quorum"], money["role"], bool(money["expires_at"])) == (2, "admin", True)

    shown = team.cli("approve", short, "--step", "legal", "--note", "MIT is fine.").stdout

    assert f"1 of 2 approvals: {team.me['username']}." in shown
    assert "Waiting for approval at money: May we spend it?" in shown
    assert f"`rensei approve {short} --step {money['step']}`" in shown
    assert "sign-off" not in shown

    assert f"`rensei resume {short}`" in team.cli("pause", short).stdout
    assert team.cli("wait", short).returncode == 0
    assert team.cli("resume", short, "--json").json()["status"] == "waiting"
    mia.post(f"runs/{run.id}/approve")
    run.approve(step="money").until_asking("last")
    rejected = team.cli("reject", short, "--reason", "Not yet.", "--wait")

    assert rejected.returncode == 1
    assert "--from NODE`, with one of: start, all, last." in rejected.stdout

    again = team.cli("retry", short, "--from", "last", "--wait")

    assert (again.returncode, "Waiting for approval at last" in again.stdout) == (0, True)
    assert "\n    legal      approved" in team.cli("show", short).stdout
