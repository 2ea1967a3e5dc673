from playwright.sync_api import expect

from tests.support.agents import gate, workflow
from tests.support.workflows import project_on


def test_a_person_adds_finds_corrects_pins_and_deletes_an_observation(team, repo, tab, device):
    project = project_on(team, repo)
    team.post(
        "observations", project=project["id"], text=f"A long name: {'x' * 300}", kind="fragile"
    )
    team.post("memory-settings", project=project["id"], holdout_percent=50)
    team.start(repo, workflow=workflow(gate("ask"))).cancel()
    page = tab(team, "/memory/", device)

    page.get_by_label("Text").fill("Money is in floats.")
    page.get_by_label("Files").fill("README.md")
    page.button("Add").click()
    page.get_by_label("Text").fill("Money is in whole cents.")
    page.button("Save").click()
    page.button("Pin").click()
    expect(page.get_by_text("pinned")).to_be_visible()
    page.inspect("observation")

    page.link("Holdout").click()
    expect(page.get_by_role("row", name="First-pass rate")).to_contain_text("Too few tickets")
    page.inspect("holdout")
    page.link("Observations").click()
    expect(page.get_by_text("Search is by text alone")).to_be_visible()
    page.inspect("memory")
    page.get_by_label("Search").fill("cent")
    page.keyboard.press("Enter")
    expect(page.locator("a.observed")).to_have_count(1)

    page.link("Money is in whole cents.").click()
    page.button("Delete").click()
    page.button("Delete it").click()
    expect(page.locator("a.observed")).to_contain_text("A long name")
