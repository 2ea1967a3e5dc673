"""The templates and the cards that ship, and the data that their agents hand back."""

import json

import pytest

from apps.tickets.backlog import BadBacklog, Draft, in_order
from apps.workflows.language.source import template
from tests.support.agents import action, agent, gate, verdict, workflow
from tests.support.team import Run
from tests.support.waiting import eventually

API = {"key": "api", "title": "Serve it", "body": "Add the route.", "blocked_by": ["schema"]}
SCHEMA = {"key": "schema", "title": "Store it", "body": "Add the table."}


def prompts(run, node):
    return [session["given"]["prompt"] for session in run.sessions(node)]


def by_attempt(*scripts):
    cases = "".join(f"{number}) {script};;\n" for number, script in enumerate(scripts, 1))
    return f'case "$RENSEI_ATTEMPT" in\n{cases}esac'


def runs_on(team, ticket):
    runs = (each for each in reversed(team.all("runs")) if each["ticket"] == ticket["id"])
    return [Run(team, each).refresh() for each in runs]


def test_a_small_ticket_goes_through_the_five_phases_with_a_forked_card(team, repo):
    shipped = next(card for card in team.all("cards") if card["name"] == "acceptor")
    team.post("cards", name="picky", forked_from=shipped["id"], system_prompt="Be picky.")
    ours = template("sdlc").replace("card: acceptor", "card: picky")
    script = agent(plan=verdict("passed", "Change fix.txt."), acceptance=verdict("passed", "Met."))

    run = team.run_until_signoff(repo, workflow=ours, agent_command=script).approve().settle()

    assert run.status == "succeeded"
    assert [step.partition(":")[0] for step in run.way] == [
        *("research", "is_a_part", "backlog", "is_large", "development", "test", "drift", "qa"),
        *("acceptance", "open_pr", "checks", "signoff", "update", "merge", "close"),
    ]
    assert run.session("acceptance")["given"]["instructions"] == "Be picky."
    assert "+fixed" in prompts(run, "acceptance")[0]
    assert "Change fix.txt." in prompts(run, "development")[0]
    assert repo.read("fix.txt") == "fixed"
    assert [ticket["status"] for ticket in team.all("tickets")] == ["closed"]


def test_a_large_ticket_is_split_and_closes_after_its_parts_have_merged_in_order(team, repo):
    backlog = by_attempt(
        verdict("passed", tickets=[{"key": "api"}]),
        verdict("passed", tickets=[API]),
        verdict("passed", tickets=[API, SCHEMA]),
    )
    script = agent(coordination=backlog, develop="echo part >> parts.txt")
    whole = team.start(repo, workflow=template("sdlc"), agent_command=script, budget_usd="8")

    eventually(lambda: len(team.all("runs")) == 3)
    schema, api = sorted(team.get(f"tickets/{whole.ticket}")["children"], key=lambda t: t["number"])
    [first], [held] = runs_on(team, schema), runs_on(team, api)
    assert (schema["headline"], api["parent"], api["blockers"]) == (
        "Store it",
        whole.ticket,
        ["#2"],
    )
    assert "data.tickets[0].title is missing" in prompts(whole, "backlog")[1]
    assert "`schema`, which is no key of this list" in prompts(whole, "backlog")[2]
    assert first.settle().status == "waiting"
    assert "It is a part of ticket #1" in prompts(first, "development")[0]
    assert "Held until its blockers close: #2" in held.refresh().reason
    assert float(held.budget["limit_usd"]) == 4

    held.cancel()
    assert "#3 is still open" in whole.settle().reason
    whole.approve()
    first.approve()
    [second] = eventually(lambda: runs_on(team, api)[1:])
    second.settle().approve()

    assert whole.settle().status == "succeeded"
    assert repo.read("parts.txt").split() == ["part", "part"]
    assert "backlog:passed" not in second.refresh().way
    assert [(each["status"], each["blockers"]) for each in team.all("tickets")] == [
        ("closed", [])
    ] * 3
    assert (len(team.all("runs")), len(team.chain("gate.approved"))) == (4, 3)


def test_finish_refuses_data_that_does_not_fit_and_the_agent_corrects_it(team, repo, model):
    outputs = {"risk": {"type": "string", "choices": ["low", "high"]}, "why": "string"}
    assess = action("assess", "agent.invoke", card="impact-analyst", outputs=outputs)
    said = "{{ nodes.assess.output.data.risk }}: {{ nodes.assess.output.data.why }}"
    model.script = [
        ("finish", {"verdict": "passed", "summary": "Done.", "data": data})
        for data in ("{", {"risk": "hihg"}, json.dumps({"risk": "high", "why": model.key}))
    ]

    run = team.run(
        repo,
        model=model.choice(),
        workflow=workflow(assess, action("post", "ticket.comment", comment=said)),
    )

    assert run.status == "succeeded", run
    assert '"choices"' in prompts(run, "assess")[0]
    assert "data is not JSON" in json.dumps(model.calls[1].body)
    assert "data.risk cannot be `hihg`" in json.dumps(model.calls[2].body)
    assert run.session("assess")["data"] == {"risk": "high", "why": "[redacted]"}
    assert team.get(f"tickets/{run.ticket}")["comments"][0]["text"] == "high: [redacted]"


def test_release_notes_are_posted_on_their_ticket(team, repo):
    notes = verdict("passed", "New: export.")
    run = team.run(repo, workflow=template("release-notes"), agent_command=notes)

    ticket = team.get(f"tickets/{run.ticket}")
    assert run.status == "succeeded"
    assert (ticket["status"], ticket["comments"][0]["text"]) == ("closed", "New: export.")


def draft(key, *blockers, title="Do it", body=""):
    return Draft(key, title, body, blockers)


@pytest.mark.parametrize(
    ("code", "drafts"),
    {
        "too_many_sub_tickets": [draft(f"part{number}") for number in range(21)],
        "bad_key": [draft("two words")],
        "duplicate_key": [draft("a"), draft("a")],
        "bad_title": [draft("a", title=" ")],
        "long_body": [draft("a", body="x" * 6001)],
        "unknown_blocker": [draft("a", "b")],
        "blocker_cycle": [draft("a", "b"), draft("b", "a")],
    }.items(),
)
def test_a_backlog_that_cannot_be_filed_says_why(code, drafts):
    with pytest.raises(BadBacklog) as refusal:
        in_order(drafts)

    assert refusal.value.code == code


def test_a_sub_tickets_title_mentions_and_closes_nothing():
    title = "Tell @all [skip ci], fixes #1, closes ENG-2, ENG-4, resolves https://a.test/issues/3"

    [safe] = in_order([draft("a", title=title)])

    assert safe.title.replace("\N{WORD JOINER}", "") == title
    live = ("@all", "[skip", "#1", "ENG-2", "ENG-4", "://")
    assert [each for each in live if each in safe.title] == []
    assert in_order([draft("a", title="Read UTF-8")])[0].title == "Read UTF-8"


def test_nobody_else_can_tell_a_parent_that_its_part_has_ended(team, repo):
    run = team.run(repo, workflow=workflow(gate("ask", "approval")))

    assert team.refusal(f"runs/{run.id}/signals", type="run.ended")["code"] == "reserved_signal"
