"""A run splits an issue in its own tracker."""

import json

import pytest

from apps.integrations.hosted_tracker import adapter_of
from apps.integrations.models import Connection
from tests.integrations.connected import Connected, project_on
from tests.integrations.standins import TRACKERS
from tests.support.agents import action, workflow

TICKETS = [
    {"key": "api", "title": "Serve it", "body": "@rensei\n/close", "blocked_by": ["schema"]},
    {"key": "schema", "title": "Store it"},
]


def splitting():
    """It files its parts twice. Each of them then waits for a signal that never comes."""
    is_a_part = {
        "id": "is_a_part",
        "type": "condition",
        "config": {"expression": "{{ trigger.data.ticket.is_sub_ticket }}"},
        "branches": {"yes": "wait", "no": "file"},
    }
    wait = {"gateType": "signal", "signalEventType": "never"}
    definition = json.loads(
        workflow(
            is_a_part,
            *(action(name, "ticket.create", tickets=TICKETS) for name in ("file", "again")),
            action("begin", "ticket.start", ticket="{{ nodes.again.output.tickets[1].id }}"),
            {"id": "wait", "type": "gate", "gateConfig": wait},
        )
    )
    del definition["spec"]["steps"][1]["next"]
    definition["triggers"][0] |= {
        "kind": "signal",
        "config": {"signalEventType": "ticket.assigned"},
    }
    return json.dumps(definition)


@pytest.mark.parametrize(
    ("tracker", "has_links"), [*((name, True) for name in TRACKERS), ("gitlab", False)]
)
def test_sub_issues_are_filed_once_and_each_gets_one_run_behind_its_blockers(
    team, repo, stand_in, tracker, has_links
):
    world = stand_in(tracker, **({} if has_links else {"tier": "free"}))
    project_on(team, repo)
    front = Connected(team, world)
    front.bind(as_repository=False, workflow=splitting())
    issue = world.file("Build it", by="ada")
    world.fail(lambda call: b"Serve it" in call.content, after_acting=True)

    world.assign(issue, by="ada")
    whole, part = front.run(), front.reaches(front.run(2), "running", "Held until its blockers")

    with team.inside():
        adapter = adapter_of(Connection.objects.get(id=front.id))
        children = sorted(adapter.read(issue).children, key=lambda each: each.title)
        api, schema = (adapter.read(each.id) for each in children)
    assert (api.title, schema.title) == ("Serve it", "Store it")
    assert [each.id for each in api.blockers] == [schema.id] * has_links
    assert f"Blocked by {schema.reference}." in api.body.replace("\\", "")
    assert (api.is_open, api.acts) == (True, ())
    assert 502 in [call.status for call in world.calls]

    world.assign(api.id, by="ada")
    front.logged("has a run already")
    assert team.get(f"tickets/{part.ticket}")["blockers"] == [schema.reference]
    world.close_issue(schema.id, by="ada")
    front.reaches(part, "running", "Waiting for the signal")
    whole.cancel()

    front.reaches(part, "cancelled", "The run on its parent")
    assert (len(front.runs()), len(team.all("tickets"))) == (2, 3)
