import json

from playwright.sync_api import expect

from tests.support.agents import gate, workflow
from tests.support.gates import LEGAL, MONEY, side_by_side


def test_each_gate_is_offered_to_those_who_may_answer_it(team, repo, tab):
    steps = side_by_side(LEGAL, MONEY, then=[gate("last")])
    run = team.start(repo, title="Buy the font", workflow=steps)
    legal, _ = run.until_asking("legal", "money")
    mia = team.colleague(project=run.project, role="member")
    mine, hers = tab(team, "/inbox/"), tab(mia, f"/runs/{run.id}/", "iphone")
    mine.link("Is the <b>licence</b> fine? Approval").click()
    expect(mine.link("Answer money")).to_be_visible()
    expect(hers.link("Answer money")).to_have_count(0)

    hers.get_by_label("A note for the agents").fill("It is MIT.")
    with hers.expect_navigation():
        hers.button("Approve").click()

    expect(hers.get_by_role("status")).to_contain_text("You have approved legal")
    expect(mine.locator(".asking").first).to_contain_text(
        f"Approved by {mia.me['username']}. It needs 1 more approval"
    )
    for page in (mine, hers):
        page.inspect("approvals")

    run.approve(step="legal")
    stale = team.browser().submit(f"/runs/{run.id}/decide", decision="approve", step=legal["step"])

    assert stale.status_code == 409
    expect(mine.get_by_role("status")).to_contain_text("That question has closed.")
    expect(mine.button("Approve")).to_have_count(0)
    expect(mine.locator(".stages")).to_contain_text("It is MIT.")

    mine.button("Pause").click()
    expect(mine.locator(".glance")).to_contain_text("paused")
    mine.inspect("paused")
    assert "Buy the font" in team.browser().get("/?show=paused").text
    mine.button("Resume").click()
    with mine.expect_navigation():
        mine.button("Approve").click()
    run.until_asking("last")
    mine.button("Cancel the run").click()
    expect(mine.locator(".glance")).to_contain_text("cancelled")
    mine.get_by_text("Retry from a step").click()
    mine.get_by_label("Start again at").select_option("last")
    mine.inspect("rewind")
    mine.button("Start again").click()

    expect(mine.get_by_role("status")).to_contain_text("Approve last")


def test_a_long_run_lists_its_latest_steps_by_call(team, repo, tab):
    each = {"id": "each", "type": "group", "config": {"ref": "nap", "forEach": [0] * 20}}
    definition = json.loads(workflow(each, gate("tomorrow", "timer", durationSeconds=86400)))
    question = {"type": "condition", "config": {"expression": "{{ true }}"}}
    checks = [
        question | {"id": f"check{n}", "branches": {"yes": f"check{n + 1}", "no": f"check{n + 1}"}}
        for n in range(5)
    ]
    last = gate("check5", "timer", durationSeconds=0)
    definition["spec"]["groups"] = {"nap": {"steps": [*checks, last]}}
    run = team.start(repo, workflow=json.dumps(definition))
    page = tab(team, f"/runs/{run.id}/")

    expect(page.locator(".stages > li").last).to_contain_text("Until", timeout=60_000)
    expect(page.locator("#stages")).to_contain_text("22 earlier steps left out.")
    page.link("Show all").click()

    expect(page.locator(".stages .caption")).to_have_text([f"Call {n + 1}" for n in range(20)])
    page.inspect("long-run")
