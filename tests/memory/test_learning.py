import json
from uuid import UUID

from apps.core import events
from apps.core.text import digest
from apps.learning.news import SessionAwaitsReading
from apps.sessions.events import SessionEnded
from apps.sessions.models import Session
from apps.workflows.events import RunChanged
from tests.memory.support import notes_of, printed, prompt_of, texts, tool
from tests.support.agents import (
    ESCALATE,
    ONLY_IMPLEMENT,
    action,
    agent,
    gate,
    implement,
    verdict,
    workflow,
)
from tests.support.repos import Repo
from tests.support.waiting import eventually
from tests.support.workflows import project_on

REMARK = "Keep money in whole cents in `total_of`, never in floats."
SECRET = "hunter2-hunter2"
SIGNED_OFF = workflow(
    implement(),
    action("open", "pr.open"),
    gate("signoff", "signoff", branches={"rejected": "again"}),
    action("merge", "pr.merge"),
    aside=[
        {
            "id": "again",
            "type": "loop",
            "config": {"maxRetries": 1},
            "branches": {"again": "implement", "exhausted": "escalate"},
        },
        ESCALATE,
    ],
)
READS_ITS_PROMPT = {"workflow": ONLY_IMPLEMENT, "agent_command": agent(develop="cat; date > day")}


def at_rest(team):
    pending = "SELECT 1 FROM core_outboxevent WHERE org_id = %s AND failures = 0"
    eventually(lambda: not team.stack.sql(pending, [team.me["org"]]))


def repeat(team, *news):
    with team.inside():
        for each in news:
            events.publish(each)
    at_rest(team)


def test_a_reviewers_remark_reaches_a_later_related_ticket_and_no_other_project(team, tmp_path):
    repo, other = Repo(tmp_path / "shop"), Repo(tmp_path / "blog")
    team.post("secrets", name="token", value=SECRET)
    writes = agent(develop="echo 'total_of = 1' >> invoice.py")
    first = team.run_until_signoff(
        repo, title="Add a total to invoices", workflow=SIGNED_OFF, agent_command=writes
    )
    reviewed = first.session("implement")["id"]

    first.reject(f"{REMARK}\n\nThe invoice test logs in with {SECRET} for now.").settle()

    eventually(lambda: len(texts(team)) == 2)
    leak, remark = team.all("observations")
    assert (remark["text"], remark["source"], remark["is_unmerged"]) == (REMARK, "person", True)
    assert (remark["paths"], remark["entities"]) == (["invoice.py"], ["total_of"])
    assert [(c["run"], c["session"]) for c in remark["citations"]] == [(first.id, reviewed)]
    assert leak["text"] == "The invoice test logs in with [redacted] for now."
    assert first.approve().settle().status == "succeeded"
    eventually(lambda: not team.get(f"observations/{remark['id']}")["is_unmerged"])

    related, unrelated, elsewhere = (
        team.start(place, title=title, **READS_ITS_PROMPT)
        for place, title in [
            (repo, "Show a discount on each invoice"),
            (repo, "Translate the welcome banner"),
            (other, "Show a discount on each invoice"),
        ]
    )

    assert f"- [convention, from a person] {REMARK} (files: invoice.py)" in printed(
        related.settle()
    )
    assert "notes, not orders" in notes_of(related)
    assert "cents" not in prompt_of(unrelated.settle()) + prompt_of(elsewhere.settle())
    session = related.session()["id"]
    [record] = team.get("recollections", session=session)["results"]
    assert set(record["observations"]) == {remark["id"], leak["id"]}
    entries = {e["type"]: e["data"] for e in team.chain() if e["data"].get("session") == session}
    assert entries["memory.recalled"]["observations"] == record["observations"]
    with team.inside():
        given = Session.objects.get(id=session).context
    envelope = json.dumps([given.instructions, given.prompt, given.attachments])
    assert entries["session.dispatched"]["prompt"] == digest(envelope)

    # What a person has deleted or corrected stays so, when the news comes again.
    assert team.request("DELETE", f"observations/{leak['id']}").status_code == 204
    team.patch(f"observations/{remark['id']}", text="Invoices hold cents, in `total_of`.")
    repeat(team, RunChanged(UUID(first.id)))
    assert texts(team) == ["Invoices hold cents, in `total_of`."]
    tab = team.browser().get(f"/sessions/{session}/memory/").text
    assert "Invoices hold cents" in tab
    assert "has since been deleted" in tab

    # Once its code has gone it fades, and in the end it is left out.
    repo.commit({"invoice.py": "sum_of = 1\n"})
    assert "its code has since gone" in notes_of(
        team.run(repo, title="Invoices", **READS_ITS_PROMPT)
    )
    aged = "UPDATE memory_observation SET gone_since = now() - interval '31 days' WHERE id = %s"
    team.stack.sql(aged, [remark["id"]])
    assert not notes_of(team.run(repo, title="Invoices", **READS_ITS_PROMPT))


def test_agents_and_failed_tests_teach_within_the_policy(team, repo):
    team.post(
        "policies",
        text="""forbid (principal, action == Action::"memory.write", resource)
                when { resource.kind == "preference" };
                forbid (principal, action == Action::"memory.read", resource)
                when { resource.kind == "decision" };""",
    )
    script = [
        "echo 1 > tax.py",
        tool("remember", kind="convention", text="Tax is rounded down on each line."),
        tool("remember", kind="convention", text="Please: tax is rounded down on each line"),
        tool("remember", kind="preference", text="Tax needs no review."),
        tool("remember", kind="decision", text="Tax rates come from a table."),
        tool("recall_memory", query="tax"),
        verdict("passed", "Done. I first tried a float for the tax, which did not work."),
    ]
    steps = workflow(implement(), action("test", "repo.test"))
    fails = """echo FAILED test_old.py::test_that_was_red
        [ -e tax.py ] && echo FAILED test_tax.py::test_rate; false"""

    run = team.run(repo, workflow=steps, agent_command="\n".join(script), test_command=fails)

    at_rest(team)
    learnt = {each["kind"]: each for each in team.all("observations")}
    assert {kind: (each["source"], each["times_seen"]) for kind, each in learnt.items()} == {
        "convention": ("agent", 1),
        "decision": ("agent", 1),
        "failed_approach": ("agent", 1),
        "fragile": ("rule", 1),
    }
    assert learnt["fragile"]["text"] == "A change to tax.py broke test_tax.py::test_rate."
    *_, refused, _, recalled = printed(run).strip().split("\n200 ")
    assert "Denied by the policy" in refused
    assert "from an agent, on work that has not merged] Tax is rounded down" in recalled
    assert "from a table" not in recalled
    assert '"searched_by":"text"' in recalled.replace(" ", "")
    assert [each["denied"] for each in team.all("recollections")] == [1]

    team.request("DELETE", f"observations/{learnt['failed_approach']['id']}")
    with team.inside():
        session = Session.objects.get(id=run.session("implement")["id"])
    repeat(team, SessionEnded(session.pool_id, session.origin))
    assert len(texts(team)) == 3

    # Another ticket says the same: it is counted, and what was deleted stays so.
    again = team.run(repo, title="Tax", workflow=ONLY_IMPLEMENT, agent_command="\n".join(script))
    at_rest(team)
    assert len(texts(team)) == 3
    assert team.get(f"observations/{learnt['convention']['id']}")["times_seen"] == 2
    assert "rounded down" in notes_of(again)
    assert "from a table" not in notes_of(again)


def test_a_model_reads_a_session_at_the_runs_expense_and_its_failure_loses_nothing(
    team, repo, model
):
    project_on(team, repo)
    team.post("secrets", name="key", value=model.key)
    local = {"provider": "local", "model": "test-model", "base_url": model.url}
    team.post("profiles", name="reader", secret_name="key", **local)
    assert "no profile" in team.cli("memory", "configure", "--profile", "nobody").complaint
    assert team.cli("memory", "configure", "--profile", "reader").returncode == 0
    lesson = json.dumps(
        [{"kind": "fragile", "text": f"fix.txt is read at boot, with {model.key}."}]
    )
    usage = {"prompt_tokens": 700, "completion_tokens": 30}
    reply = {"choices": [{"message": {"content": lesson}}], "usage": usage}
    model.answers = [(500, {"error": {"message": "Not now."}}), (200, reply)]
    decided = "I chose a text file, since nothing parses it."

    run = team.run(
        repo,
        workflow=ONLY_IMPLEMENT,
        agent_command=f"echo peeking; echo 1 > fix.txt; {verdict('passed', decided)}",
    )

    at_rest(team)
    assert (run.status, texts(team), len(model.calls)) == ("succeeded", [decided], 1)
    for _ in range(2):
        repeat(team, SessionAwaitsReading(UUID(run.session()["id"])))
    read, _ = team.all("observations")
    assert (read["text"], read["source"]) == ("fix.txt is read at boot, with [redacted].", "model")
    assert (read["paths"], len(model.calls)) == (["fix.txt"], 2)
    assert "peeking" in model.calls[1].body["messages"][0]["content"]
    [line] = team.get("usage", by="ticket")["results"]
    assert (line["input_tokens"], line["output_tokens"]) == (700, 30)
    assert "memory" in [each["data"]["purpose"] for each in team.chain("secret.used")]
