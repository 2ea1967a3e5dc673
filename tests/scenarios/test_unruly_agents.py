"""Ticket to merge: what agents do that they should not."""

import json
from uuid import uuid4

import psutil
import pytest

from tests.support.agents import ONLY_IMPLEMENT, agent, call, python
from tests.support.stack import ask_each, descendants_of, is_gone
from tests.support.team import Team
from tests.support.waiting import eventually


def test_an_agent_cannot_approve_with_its_own_token(team, repo, latch):
    waiting = team.run_until_signoff(repo)
    route = f"/api/v1/runs/{waiting.id}/approve/"
    through_the_door = call(f"env['RENSEI_MCP_URL'].removesuffix('/mcp') + '{route}'", {})
    spell_the_token = python("import os; print('token', *os.environ['RENSEI_TOKEN'], sep='.')")
    script = agent(develop=f"{through_the_door}; {spell_the_token}; {latch.hold()}")
    run = team.start(repo, agent_command=script, toolchain=latch.toolchain).until_held("implement")
    said = "".join(each["text"] for each in run.activity())
    token = said.split("token.")[1].split()[0].replace(".", "")

    direct = team.http.post(team.stack.url + route, headers={"Authorization": f"Bearer {token}"})

    assert said.startswith("403")
    assert (direct.status_code, direct.json()["code"]) == (403, "agent_token")
    refusals = [(entry["actor"], entry["data"]["code"]) for entry in team.chain("request.refused")]
    assert refusals == [(f"session:{run.session()['id']}", "agent_token")] * 2
    assert waiting.refresh().status == "waiting"
    assert "fix.txt" not in repo.files()
    run.cancel()


@pytest.mark.parametrize("unsandboxed", [False, True])
def test_a_detached_child_does_not_outlive_its_session(team, repo, latch, unsandboxed):
    mark = uuid4().hex
    script = f"setsid sh -c 'sleep 600; : {mark}' &\n{latch.hold()}; echo x > x"
    run = team.start(
        repo,
        agent_command=agent(develop=script),
        workflow=ONLY_IMPLEMENT,
        toolchain=latch.toolchain,
        unsandboxed=unsandboxed,
    ).until_held("implement")
    commands = ask_each(descendants_of(team.stack.runners()), psutil.Process.cmdline)
    [child] = [each for each, words in commands.items() if words[-1:] == [f"sleep 600; : {mark}"]]

    latch.release()

    assert run.settle().status == "succeeded"
    assert eventually(lambda: is_gone(child), seconds=10)


def peak_megabytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def test_wild_output_and_a_huge_ticket_end_normally_in_bounded_memory(team, repo, latch):
    noise = r"printf 'nul \0 broken \377\376\n'; head -c 20000000 /dev/zero | tr '\0' x; echo"
    body = "A very long ticket. 長いチケット\n" * 150_000
    measure = 'wc -c < "$RENSEI_FILES/ticket.md" > size.txt'
    script = agent(develop=f"{noise}; {noise}; {noise}; {measure}; {latch.hold()}")
    run = team.start(
        repo, body=body, agent_command=script, test_command=noise, toolchain=latch.toolchain
    )
    eventually(lambda: list(team.stack.home.glob("work/*/tree/size.txt")))
    peak = max(ask_each(team.stack.runners(), peak_megabytes).values())
    latch.release()

    assert run.settle().status == "waiting"
    assert peak < 120
    assert int(repo.read("size.txt", run.branch)) == len(f"Fix it\n\n{body}".strip().encode())
    assert len(run.session("implement")["given"]["prompt"]) < 50_000
    assert run.activity("test")[0]["text"].startswith("nul \ufffd broken \ufffd\ufffd")
    assert len(team.browser().get(run.url).content) < 500_000


def everything_stored(team: Team):
    tables = team.stack.sql(
        "SELECT table_name FROM information_schema.columns WHERE column_name = 'org_id'"
    )
    query = "SELECT row_to_json(t) FROM {} t WHERE org_id = %s"
    return json.dumps([team.stack.sql(query.format(t), [team.me["org"]]) for (t,) in tables])


def test_a_printed_secret_is_kept_nowhere(team, repo, latch):
    secret = f"hunter2-{uuid4().hex}"
    team.post("secrets", name="deploy-key", value=secret)
    (latch.folder / "secret").write_text(secret)
    source = latch.folder / "secret"
    leak = f"cat {source}; echo; head -c 12 {source}; sleep 0.3; tail -c +13 {source}; echo"
    summarise = f"""echo '{{"verdict": "passed", "summary": "It is '$(cat {source})'"}}'"""
    script = f'{leak}; echo "$RENSEI_TOKEN"; echo x > x; {summarise} > "$RENSEI_RESULT"'

    run = team.run_until_signoff(
        repo, agent_command=script, test_command=leak, toolchain=latch.toolchain
    )
    run.approve().settle()

    assert run.session("implement")["output"] == "[redacted]\n" * 3
    assert "It is [redacted]" in team.get(f"pull-requests/{run.pull_request}")["body"]
    for place in (everything_stored(team), team.stack.logs(), repo.git("log", "-p", "--all")):
        assert secret[12:] not in place


def test_a_secret_written_to_a_file_is_never_delivered(team, repo):
    script = agent(develop='echo "$RENSEI_TOKEN" > settings.env')

    run = team.run(repo, agent_command=script, workflow=ONLY_IMPLEMENT)

    assert (run.status, run.head_sha) == ("failed", None)
    assert "holds a secret" in run.reason


def test_git_settings_that_an_agent_plants_never_run_on_the_host(team, repo, tmp_path):
    proof = tmp_path / "ran-on-the-host"
    plant = f"git config core.fsmonitor 'touch {proof}'; git config filter.x.clean 'touch {proof}'"
    script = agent(develop=f"{plant}; echo '* filter=x' > .gitattributes")

    run = team.run_until_signoff(repo, agent_command=script).approve().settle()

    assert run.status == "succeeded"
    assert not proof.exists()
