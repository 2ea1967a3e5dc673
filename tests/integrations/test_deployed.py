"""Bindings that name a deployed workflow."""

import json

from tests.integrations.connected import Connected
from tests.support.agents import action
from tests.support.workflows import deploy, project_on


def noting(value, *, on, **config):
    """It has a manual trigger too, at which no outside event may start."""
    triggers = [
        {"id": "by_hand", "kind": "manual"},
        {"id": "outside", "kind": "signal", "config": {"signalEventType": on, **config}},
    ]
    starts = (
        {"id": name, "type": "trigger", "config": {"triggerId": name}, "next": [following]}
        for name, following in [("by_hand", "other"), ("outside", "note")]
    )
    notes = action("note", "data.set", values={"v": value}), action("other", "data.set", values={})
    return json.dumps(
        {
            "apiVersion": "workflow/v1",
            "kind": "WorkflowDefinition",
            "metadata": {"name": "noting"},
            "triggers": triggers,
            "spec": {"steps": [*starts, *notes]},
        }
    )


def noted(connected, number):
    return connected.reaches(connected.run(number), "succeeded").steps[-1]["output"]["v"]


def test_a_rollback_reaches_a_trackers_next_ticket(team, repo, stand_in):
    project, world = project_on(team, repo), stand_in("github")
    connected = Connected(team, world)
    bind = ("connect", "github", "--bind", world.team, "--project", "app", "--no-repository")
    wish = {"place": world.team, "project": "app", "as_repository": False, "deployed": "noting"}
    assert team.refusal(f"connections/{connected.id}/bind", **wish)["code"] == "not_deployed"
    deploy(team, project, noting("{{ trigger.data.service }}", on="ticket.assigned"))
    deployment = deploy(team, project, noting("second", on="ticket.assigned"))
    assert team.cli(*bind, "--deployed", "noting").returncode == 0

    def hand_over(title):
        world.label(issue := world.file(title, by="ada"), "rensei", by="ada")
        return issue

    hand_over("One")
    assert noted(connected, 1) == "second"
    team.post(f"workflows/{deployment['workflow']}/rollback", to=1)
    hand_over("Two")
    assert noted(connected, 2) == "github"

    team.post(f"deployments/{deployment['id']}/withdraw")
    connected.said(hand_over("Three"), "is deployed there")


def test_a_vercel_deployment_is_its_triggers_data(team, repo, stand_in):
    project, vercel = project_on(team, repo), stand_in("vercel")
    trigger = {
        "on": "deployment.failed",
        "title": "Mend {{ trigger.data.project }}",
        "filter": "{{ trigger.data.branch != 'wip' }}",
    }
    deploy(team, project, noting("{{ trigger.data.commit }}", **trigger))
    connected = Connected(team, vercel, people=())
    connected.bind("shop", deployed="noting", labels=["production", "preview"])

    vercel.deploy(repo.tip(), state="ERROR", branch="wip")
    vercel.deploy(repo.tip(), state="ERROR")

    connected.logged("trigger outside is false")
    assert (noted(connected, 1), connected.run().title) == (repo.tip(), "Mend shop")
