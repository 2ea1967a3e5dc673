import re

from playwright.sync_api import expect

from tests.gateway.caller import add_profile, assign
from tests.support.agents import agent
from tests.support.swarm import WAITS_FOR_EVER, project_of
from tests.support.team import Run
from tests.support.waiting import eventually


def form_for(team, **fields):
    [environment] = team.all("environments")
    usual = {"title": "Fix it", "workflow": "ticket", "budget_usd": "5"}
    return usual | {"project": environment["id"]} | fields


def test_the_checklist_leads_from_an_empty_org_to_a_first_ticket(team, repo, model, tab, device):
    page = tab(team, "/", device)
    steps = page.locator(".checklist li")
    expect(steps).to_contain_text(["Add a project", "Add a profile", "Say what should change"])
    page.inspect("checklist")

    project_of(team, repo)
    add_profile(team, "ours", model)
    page.reload()
    expect(steps).to_contain_text(["app-0 is ready", "Done: Add a profile", "--project app-0"])
    assign(team, WAITS_FOR_EVER, "ours")
    page.reload()
    page.link("Write the first ticket").click()
    page.get_by_label("Title").fill("Round prices")
    page.get_by_label("Description").fill("To the cent.\nHalves go up.")
    page.inspect("new-ticket")
    page.button("Start the run").click()

    expect(page.get_by_role("heading", level=1)).to_contain_text("Round prices")
    [ticket], [run] = team.all("tickets"), team.all("runs")
    assert team.get(f"tickets/{ticket['id']}")["body"] == "To the cent.\nHalves go up."
    page.goto("/")
    expect(page.link("Round prices")).to_contain_text("running")
    Run(team, run).cancel()
    if device == "desktop":  # The open list follows, and keeps the keyboard's place.
        page.keyboard.press("j")
        expect(page.link("Round prices")).to_contain_text("cancelled")
        expect(page.link("Round prices")).to_be_focused()


def test_each_link_of_the_checklist_opens_and_a_member_is_told_whom_to_ask(team):
    team.post("projects", name="App", slug="app")
    admin, member = team.colleague(org_role="admin").browser(), team.colleague().browser()
    owner = team.browser()

    links = re.findall(r'class="button [^"]*" href="(/admin/[^"]*)"', owner.get("/").text)

    assert [owner.get(link).url.path for link in links if owner.get(link).is_success] == links
    assert len(links) == 6
    assert "Only an operator can add a repository" in admin.get("/").text
    assert f"Ask {team.me['username']} or user-" in member.get("/").text
    assert "/admin/" not in member.get("/").text


def test_a_refused_ticket_keeps_what_was_typed_and_then_runs_as_chosen(team, repo, model):
    project_of(team, repo)
    browser, typed = team.browser(), form_for(team, title="Fix <it>", body="In detail.")

    refused = browser.submit("/runs/new/", **typed)
    assert (refused.status_code, team.all("tickets")) == (409, [])
    for kept in ("No model is assigned", 'value="Fix &lt;it&gt;"', "In detail.</textarea>"):
        assert kept in refused.text

    add_profile(team, "ours", model)
    chosen = {"profile": "ours", "harness": "native", "workflow": "swarm", "budget_usd": "2"}
    page = browser.submit("/runs/new/", **typed | chosen)
    run = Run(team, *team.all("runs"))
    assert page.url.path == f"/runs/{run.id}/"
    session = eventually(run.sessions)[0]
    run.cancel()
    assert (session["harness"], session["card"].partition("@")[0]) == ("native", "coordinator")
    assert float(run.budget["limit_usd"]) == 2


def test_an_interactive_ticket_leads_to_its_terminal(team, repo):
    project_of(team, repo)
    team.post("assignments", arms=[{"harness": "command", "command": agent()}])

    page = team.browser().submit("/runs/new/", **form_for(team, workflow="interactive"))

    run = Run(team, *team.all("runs")).cancel()
    assert (page.status_code, page.url.path) == (200, f"/runs/{run.id}/swarm/")


def test_a_viewer_cannot_file_a_ticket(team, repo):
    project_of(team, repo)
    team.post("assignments", arms=[{"harness": "command", "command": agent()}])
    viewer = team.colleague(project=team.all("projects")[0]["id"], role="viewer").browser()

    assert "no project to file a ticket in" in viewer.get("/runs/new/").text
    assert viewer.submit("/runs/new/", **form_for(team)).status_code == 400
    assert team.all("runs") == []
