import hashlib
from contextlib import contextmanager

import psycopg
import pytest
import rfc8785

from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST, agent, implement, python, workflow
from tests.support.stack import descendants_of, is_gone
from tests.support.waiting import eventually


def test_an_ended_session_is_anchored_on_the_chain_and_not_even_its_owner_can_change_it(team, repo):
    script = agent(develop="echo one; sleep 0.3; echo två; touch x")
    run = team.run(repo, agent_command=script, workflow=ONLY_IMPLEMENT)

    rows = [{name: each[name] for name in ("number", "kind", "text")} for each in run.activity()]
    digest = hashlib.sha256(b"".join(rfc8785.dumps(row) + b"\n" for row in rows)).hexdigest()
    assert "".join(row["text"] for row in rows) == "one\ntvå\n"
    assert [entry["data"]["activity"] for entry in team.chain("session.ended")] == [digest]

    for statement in (
        "UPDATE agent_sessions_session SET summary = 'Better.' WHERE id = %s",
        "DELETE FROM agent_sessions_session WHERE id = %s",
        "UPDATE agent_sessions_context SET prompt = '' WHERE session_id = %s",
        "UPDATE agent_sessions_activity SET text = '' WHERE session_id = %s",
        "DELETE FROM agent_sessions_activity WHERE session_id = %s",
        "DELETE FROM agent_sessions_ruling WHERE session_id = %s",
        "INSERT INTO agent_sessions_activity (id, created_at, org_id, session_id, number, kind, "
        "text) SELECT gen_random_uuid(), now(), org_id, id, 99, 'output', 'Late.' "
        "FROM agent_sessions_session WHERE id = %s",
    ):
        with pytest.raises(psycopg.errors.RaiseException):
            team.stack.sql(statement, [run.session()["id"]])


def test_a_session_that_runs_out_of_time_is_stopped_with_its_work_saved(team, repo):
    script = agent(develop="echo half > x; sleep 600")

    run = team.run(repo, agent_command=script, workflow=workflow(implement(timeoutSeconds=1)))

    assert (run.session()["state"], run.status) == ("timed_out", "failed")
    assert run.reason == "The agent did not finish within 1 s."
    assert "+half" in team.get(f"runs/{run.id}/diff")["text"]


def test_cancelling_a_run_ends_its_sandbox(team, repo, latch):
    run = team.start(repo, agent_command=agent(plan=latch.hold()), toolchain=latch.toolchain)
    run.until_held("plan")
    family = descendants_of(team.stack.runners())

    cancelled = team.cli("cancel", run.id[:8], "--json").json()

    assert cancelled["status"] == "cancelled"
    assert eventually(lambda: run.session()["state"] == "cancelled")
    assert family
    assert eventually(lambda: all(map(is_gone, family)))


@contextmanager
def capacity(stack, sessions):
    [(usual,)] = stack.sql("SELECT capacity FROM pools_pool WHERE name = 'local'")
    resize = "UPDATE pools_pool SET capacity = %s WHERE name = 'local'"
    stack.sql(resize, [sessions])
    try:
        yield
    finally:
        stack.sql(resize, [usual])


def test_a_full_pool_makes_sessions_wait_their_turn(team, repo, latch):
    order = {"test_command": latch.hold(), "toolchain": latch.toolchain, "workflow": ONLY_TEST}
    with capacity(team.stack, 1):
        first = team.start(repo, **order).until_held("test")
        second, third = team.start(repo, **order), team.start(repo, **order)
        eventually(lambda: second.sessions() and third.sessions())
        assert [run.session()["state"] for run in (second, third)] == ["queued", "queued"]

        third.cancel()
        latch.release()

        assert second.settle().status == "succeeded"
    assert second.session()["started_at"] >= first.session()["ended_at"]
    assert (third.session()["state"], third.session()["started_at"]) == ("cancelled", None)


def test_the_sandbox_has_no_network_and_none_of_the_hosts_state(team, repo, serve):
    server, state = serve(), team.stack.state["settings"]
    reach = python(f"import urllib.request; urllib.request.urlopen('{server.url}', timeout=5)")
    private = [team.stack.home / "secrets.json", f"{state['RENSEI_SOCKETS']}/redis.sock"]
    checks = [
        f"! {reach}",
        *(f"test ! -e {path}" for path in [*private, "/etc/shadow"]),
        "! touch /usr/written",
        "! env | grep -e DATABASE_URL -e RENSEI_HOME",
    ]

    run = team.run(repo, test_command=" && ".join(checks), workflow=ONLY_TEST)

    assert (run.status, server.requests) == ("succeeded", [])
    assert run.session()["sandboxed"] is True


def test_unsandboxed_says_what_it_exposes_and_marks_every_session(team, repo):
    flags = ["--repo", repo, "--test", "true", "--agent-command", agent(), "--json"]

    outcome = team.cli("run", "Fix it", "--unsandboxed", *flags)

    assert "they can read and change all of your files" in outcome.stderr
    assert [session["sandboxed"] for session in team.all("sessions")] == [False] * 4
    assert {entry["data"]["sandboxed"] for entry in team.chain("session.dispatched")} == {False}
    assert "have no sandbox" in team.browser().get(outcome.json()["url"]).text
    admin = team.colleague(org_role="admin")
    assert admin.refusal("runs", **admin.order(repo, unsandboxed=True))["status"] == 403


def test_a_work_area_is_removed_once_its_work_is_delivered(team, repo):
    run = team.run(repo, workflow=ONLY_IMPLEMENT)
    query = "SELECT work_area_id FROM agent_sessions_session WHERE id = %s"
    [(area,)] = team.stack.sql(query, [run.session()["id"]])

    assert eventually(lambda: not (team.stack.home / "work" / str(area)).exists())
