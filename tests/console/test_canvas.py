"""A platform lead draws a workflow, deploys it, runs it and watches its path."""

import re

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from apps.orgs.access import Person
from apps.orgs.models import Member
from apps.projects.models import Project
from apps.workflows import library
from apps.workflows.language import source
from apps.workflows.language.compiler import compile_workflow
from apps.workflows.models import Step
from tests.support.agents import ONLY_TEST
from tests.support.chromium import DEVICES

FAN_OUT = """\
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: <b>fan-out</b>}
triggers:
  - {id: go, kind: manual, config: {inputs: {names: {type: list, items: string}}}}
  - {id: nightly, kind: cron, config: {schedule: "0 3 * * *", timezone: Europe/Paris}}
spec:
  groups:
    greet:
      inputs: {name: string}
      steps:
        - {id: word, type: action, config: {action: data.set, values: {to: "{{ inputs.name }}"}}}
  steps:
    - {id: start, type: trigger, config: {triggerId: go}, next: [each, ask]}
    - id: each
      type: group
      config: {ref: greet, forEach: "{{ trigger.data.names }}", inputs: {name: "{{ item }}"}}
      next: [both]
    - id: ask
      type: gate
      gateConfig: {gateType: approval, prompt: Go on?}
      branches: {approved: both, rejected: fail}
      edgeLabels: {approved: <i>fine</i>}
    - {id: both, type: gate, gateConfig: {gateType: join}}
    - {id: night, type: trigger, config: {triggerId: nightly}}
"""
IDLE = FAN_OUT.partition("triggers:")[0] + (
    "triggers: [{id: go, kind: manual}]\n"
    "spec: {steps: [{id: start, type: trigger, config: {triggerId: go}}]}\n"
)


@pytest.fixture
def project(team, repo):
    return team.run(repo, workflow=IDLE).project


def save(team, project, text, **options):
    with team.inside():
        actor = Person.of(Member.objects.get(id=team.me["id"]))
        return library.save_workflow(
            actor=actor, project=Project.objects.get(id=project), source=text, **options
        )


def step(page, name):
    return page.locator(f'.step[data-step="{name}"]')


def text_of(page):
    return page.get_by_label("YAML", exact=True)


def settle(page):
    expect(page.locator(".editor")).not_to_have_attribute("aria-busy", "true")


def fill(page, label, value):
    field = page.locator(".inspector").get_by_label(label, exact=True)
    field.fill(value)
    field.blur()
    settle(page)


def add(page, kind, name, *, after):
    page.button(f"New step after {after}").click()
    page.get_by_label("Find a kind of step").fill(kind)
    page.keyboard.press("Enter")
    settle(page)
    fill(page, "Id", name)


def inspect_at_each_size(page, name):
    """One tab, resized, is far quicker than three."""
    for device in ("iphone", "desktop"):
        page.device = device
        page.set_viewport_size(DEVICES[device]["viewport"])
        page.inspect(name)


def test_a_workflow_is_drawn_saved_deployed_run_and_replayed(team, project, tab):
    page = tab(team, "/workflows/")
    page.link("New workflow").click()
    page.get_by_label("Name").fill("nag")
    inspect_at_each_size(page, "new-workflow")
    page.button("Open the canvas").click()
    expect(step(page, "start")).to_be_visible()
    text_of(page).fill(text_of(page).input_value().replace("triggers:", "triggers:  # Ours."))

    page.link("by_hand · manual").click()
    page.button("Add to Inputs").click()
    fill(page, "Inputs: name", "who")
    page.get_by_label("Type", exact=True).select_option("string")
    settle(page)
    step(page, "start").click()
    add(page, "ticket.comment", "say", after="started")
    expect(step(page, "say")).to_contain_text("1 mistake")
    page.get_by_label("Insert a value into Comment").select_option("trigger.data.who")
    add(page, "loop", "repeat", after="posted")
    fill(page, "Max retries", "3")
    page.button("Draw a link from again").drag_to(step(page, "say"))
    page.get_by_label("Link exhausted to").select_option("end")
    settle(page)
    step(page, "say").click()
    fill(page, "Id", "remind")
    expect(page.locator(".lines .chosen").first).to_have_text("    - id: remind")

    whole = text_of(page).input_value()
    step(page, "repeat").click()
    page.keyboard.press("Delete")
    expect(step(page, "repeat")).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(text_of(page)).to_have_value(whole)
    assert "triggers:  # Ours.\n" in whole
    assert "    # Add steps on the canvas" in whole
    assert "branches: {again: remind, exhausted: end}" in whole

    page.button("Save").click()
    page.get_by_label("What changed, and why").fill("First draft")
    page.button("Save the revision").click()
    expect(page.get_by_text("Saved as revision 1.")).to_be_visible()
    page.link("Deployments").click()
    page.button("Deploy").click()
    page.link("Run here").click()
    page.get_by_label("who").fill("Ada")
    inspect_at_each_size(page, "run-form")
    page.button("Start the run").click()

    expect(page.locator("#status")).to_have_text("succeeded")
    expect(step(page, "remind")).to_contain_text("×4")
    expect(page.locator('.wire.taken[data-from="repeat"][data-to="remind"]')).to_have_text(
        "again ×3"
    )
    page.get_by_role("slider").fill("4")
    expect(step(page, "remind")).to_contain_text("×2")
    expect(page.locator(".step.open")).to_have_attribute("data-step", "remind")
    page.inspect("replay")
    page.get_by_label("Speed").select_option("16×")
    page.button("Play").click()
    expect(page.locator("#position")).to_have_text("Step 9 of 9")
    expect(page.locator(".step.open")).to_have_count(0)


def test_a_switch_a_gate_and_a_group_are_built_through_forms(team, project, tab):
    page = tab(team, f"/workflows/new/?project={project}")
    step(page, "start").click()
    add(page, "switch", "pick", after="started")
    fill(page, "New case", "by_hand")
    add(page, "approval", "ask", after="by_hand")
    page.get_by_label("Role").select_option("admin")
    add(page, "group", "call", after="approved")
    page.button("Close").click()
    page.button("Add a group").click()
    settle(page)
    fill(page, "Id", "errand")
    step(page, "errand/first").click()
    page.button("Add to Values").click()
    fill(page, "Values: name", "count")
    fill(page, "Values: value", "3")
    page.button("Add a step").click()
    page.inspect("palette")

    nodes = compile_workflow(text_of(page).input_value()).nodes
    assert nodes["pick"].edges == {"by_hand": ("ask",)}
    assert [nodes[name].settings for name in ("ask", "call", "errand/first")] == [
        {"role": "admin"},
        {"ref": "errand"},
        {"values": {"count": 3}},
    ]


def test_mistakes_are_shown_and_no_text_is_lost(team, project, tab):
    ticket = source.template("ticket").replace("\n", "\r\n")
    workflow = save(team, project, ticket).workflow
    page = tab(team, f"/workflows/{workflow.id}/")
    expect(page.locator(".step")).to_have_count(len(compile_workflow(ticket).nodes))
    assert page.locator('.wire[data-to="escalate"]:not(.exit)').count() == 1
    step(page, "implement").click()
    page.inspect("canvas")

    original = text_of(page).input_value()
    text_of(page).fill(original.replace("action: pr.open", "action: pr.opne"))
    page.get_by_role("button", name=re.compile("Did you mean pr.open")).click()
    expect(step(page, "open_pr")).to_contain_text("1 mistake")
    page.inspect("canvas-mistake")
    for _ in "pr.opne":
        page.keyboard.press("Delete")
    page.keyboard.type("pr.open}  # Mine. {")
    expect(page.get_by_text("It compiles.")).to_be_visible()
    mine, warnings = text_of(page).input_value(), []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    page.reload()
    expect(text_of(page)).to_have_value(mine)
    assert warnings == ["beforeunload"]

    save(team, project, f"{ticket}# Theirs.\r\n", note="Meanwhile")
    page.keyboard.press("Control+s")
    page.keyboard.press("Enter")
    expect(page.get_by_text("ticket is at revision 2, which you have not seen.")).to_be_visible()
    page.button("Save mine over it").click()
    expect(page.get_by_text("Saved as revision 3.")).to_be_visible()
    with team.inside():
        assert workflow.latest.source == mine.replace("\n", "\r\n")

    page.link("Revisions").click()
    expect(page.locator(".diff .added")).to_contain_text("# Mine.")
    page.link("Meanwhile").click()
    inspect_at_each_size(page, "revisions")
    page.button("Roll back to this").click()
    page.button("Roll back").click()
    expect(page.get_by_text("Revision 4 has the text of revision 2.")).to_be_visible()


def test_a_run_of_thousands_of_steps_stays_light(team, repo, tab):
    run, now = team.run(repo, workflow=IDLE), timezone.now()
    done = {"run_id": run.id, "node": "start", "outcome": "started", "ended_at": now}
    with team.inside():
        Step.objects.bulk_create(
            Step(org_id=team.me["org"], number=n, came_from=n - 1, **done) for n in range(2, 5001)
        )

    page = tab(team, f"/runs/{run.id}/")
    page.link("Graph").click()

    expect(step(page, "start")).to_contain_text("×5000")
    assert page.locator("*").count() < 1000


@pytest.mark.parametrize("device", ["ipad", "iphone"])
def test_a_member_reads_and_runs_a_workflow_and_follows_its_branches(team, project, tab, device):
    workflow = save(team, project, FAN_OUT).workflow
    environment = team.get("environments")["results"][0]["id"]
    deployments = f"/workflows/{workflow.id}/deployments/"
    member = team.colleague(project=project, role="member")
    refused = member.browser().submit(deployments, environment=environment)
    assert "You need the admin role" in refused.text
    team.browser().submit(deployments, environment=environment)

    page = tab(member, "/workflows/", device)
    page.inspect("workflows")
    page.link("<b>fan-out</b>").click()
    expect(page.locator(".wire text", has_text="<i>fine</i>")).to_be_visible()
    expect(page.button("Save")).to_have_count(0)
    step(page, "each").click()
    page.inspect("canvas-graph")
    page.button("Settings").click()
    expect(page.get_by_label("For each", exact=True)).to_be_disabled()
    page.inspect("canvas-settings")
    page.button("YAML").click()
    page.inspect("canvas-yaml")
    page.link("Deployments").click()
    expect(page.get_by_text("in Europe/Paris. Next at")).to_be_visible()
    page.inspect("deployments")
    page.link("Run here").click()
    page.get_by_label("names").fill('["Ada", "Grace", "Edsger"]')
    page.button("Start the run").click()

    expect(step(page, "greet/word")).to_contain_text("×3")
    expect(page.locator(".step.open strong")).to_have_text(["ask"])
    expect(page.get_by_text("branch 1 › call 3")).to_be_visible()
    page.inspect("path")
    team.post(f"runs/{page.url.split('/')[-3]}/approve")
    expect(page.locator("#status")).to_have_text("succeeded")
    expect(page.locator('.wire.taken[data-to="both"]')).to_have_count(2)


def test_only_its_own_people_see_a_workflow_and_only_admins_change_it(team, project):
    workflow = save(team, project, IDLE).workflow
    page, environment = f"/workflows/{workflow.id}/", team.get("environments")["results"][0]["id"]
    owner, outsider = team.browser(), team.colleague().browser()
    viewer = team.colleague(project=project, role="viewer").browser()
    owner.submit(f"{page}deployments/", environment=environment)

    for part in ("", "revisions/", "deployments/", "run/"):
        assert [each.get(page + part).status_code for each in (viewer, outsider)] == [200, 404]
    assert viewer.submit(f"{page}run/").status_code == 403
    assert "You need the admin role" in viewer.submit(f"{page}roll-back", revision=1).text
    saving = {"text": f"{IDLE}# More.\n", "name": workflow.name, "based_on": 1}
    token = {"X-CSRFToken": viewer.cookies["csrftoken"]}
    answer = viewer.post(f"/workflows/save/{project}", json=saving, headers=token).json()
    assert answer["problem"]["code"] == "role_required"

    owner.submit(f"{page}deployments/", environment=environment, withdraw="")
    assert "It is not deployed" in owner.get(f"{page}run/").text


def test_a_runs_steps_lead_to_their_sessions_for_those_who_may_see_it(team, repo):
    run = team.run(repo, workflow=ONLY_TEST)
    address = f"/runs/{run.id}/graph/steps?after=1"

    steps = team.browser().get(address).json()["steps"]

    assert steps[0]["sessions"] == [f"/sessions/{run.session()['id']}/"]
    assert team.colleague().browser().get(address).status_code == 404
