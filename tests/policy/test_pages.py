"""Replaying a draft, and the console's pages for policy."""

import pytest
from playwright.sync_api import expect

from tests.policy.rules import next_ask, on_program
from tests.support.agents import ONLY_IMPLEMENT, agent
from tests.support.repos import Repo
from tests.support.swarm import script
from tests.support.team import Team

SECRET = "hunter2-hunter2"
LINES = ["rm -rf build", "rm -rf build", "ls", "git push", f"rm {SECRET}", "rm " + "x" * 3000]
NO_RM = on_program("rm", '@id("no-rm") @reason("Keep <it>.")')


@pytest.fixture(scope="module")
def recorded(stack, tmp_path_factory):
    """A team whose agent has asked for a ruling on each of `LINES`."""
    team = Team.in_a_new_org(stack)
    team.post("secrets", name="password", value=SECRET)
    asking = script(f"""
        for line in {LINES!r}:
            call = json.dumps({{"action": "shell.run", "target": line}}).encode()
            urllib.request.urlopen(os.environ["RENSEI_RULING_URL"], call)
        sh("touch x")
    """)
    repo = Repo(tmp_path_factory.mktemp("recorded") / "app")
    assert team.run(repo, agent_command=asking, workflow=ONLY_IMPLEMENT).status == "succeeded"
    return team


def test_a_replay_shows_what_would_change_and_what_it_cannot_judge(recorded, tmp_path):
    found = recorded.post("policies/replay", text=NO_RM, presets=[])

    changes = [(c["target"], c["before"], c["after"], c["times"]) for c in found["changes"]]
    assert changes == [
        ("git push", "denied", "allowed", 1),
        ("rm -rf build", "allowed", "denied", 2),
    ]
    doubts = {each["reason"] for each in found["doubts"]}
    assert doubts == {"A secret was struck from it.", "Only 2,000 of its characters were kept."}
    assert (found["calls"], found["changed"], found["has_more"]) == (8, 3, False)
    assert recorded.post("policies/replay", text=NO_RM, limit=2)["has_more"]
    assert recorded.refusal("policies/replay", text="", limit=10_001)["status"] == 400
    assert "Line 1" in recorded.refusal("policies/replay", text="forbid")["message"]
    assert recorded.colleague().refusal("policies/replay", text="")["status"] == 403

    (draft := tmp_path / "draft.cedar").write_text(on_program("ls", "@ask"))
    [project] = recorded.all("projects")
    printed = recorded.cli("policy", "replay", draft, "--project", project["slug"]).stdout
    assert "allowed -> asked" in printed
    assert "1 of 8 recorded calls" in printed
    assert recorded.all("policies") == []


def test_an_admin_tries_a_draft_publishes_it_and_uses_the_switch(recorded, tab):
    page = tab(recorded, "/policy/")
    rules = page.get_by_label("Rules, in Cedar")

    rules.fill("\n\nforbid it")
    page.button("Publish").click()
    expect(page.get_by_role("alert")).to_contain_text("Line 3:")
    expect(rules).to_have_value("\n\nforbid it")
    page.complaints.clear()  # The browser notes the 400.
    rules.fill(NO_RM)
    page.button("Replay on recorded calls").click()
    expect(page.get_by_text("Denied by the policy: no-rm. Keep <it>.")).to_be_visible()
    page.inspect("policy-replay")
    recorded.post("policies", text="// Someone else's.")
    page.button("Publish").click()
    expect(page.get_by_role("alert")).to_contain_text("while you were editing")
    page.complaints.clear()
    page.button("Publish").click()
    expect(page.get_by_role("alert")).to_have_text("Revision 2 is in force.")
    latest = recorded.all("policies")[0]
    assert (latest["text"], len(latest["presets"])) == (NO_RM, 3)

    phone = tab(recorded, "/policy/", "iphone")
    phone.button("Stop all agents").click()
    phone.get_by_role("textbox", name="Reason").fill("A drill.")
    phone.button("Stop them").click()
    expect(phone.get_by_role("status")).to_contain_text("A drill.")
    phone.inspect("policy-stopped")
    assert "All agents are stopped" in recorded.colleague().browser().get("/").text
    phone.button("Lift the stop").click()
    expect(phone.get_by_role("status")).to_have_count(0)


def test_a_person_answers_from_the_inbox_and_once_is_enough(team, repo, tab):
    edit = agent(develop="echo '<b>\u202e' > .travis.yml")
    run = team.start(repo, agent_command=edit, workflow=ONLY_IMPLEMENT)
    next_ask(team)

    page = tab(team, "/inbox/", "iphone")
    expect(page.locator("#place-inbox .count")).to_have_text("1")
    page.inspect("inbox-call")
    page.link("shell.run").click()
    expect(page.locator("pre")).to_contain_text("'<b><U+202E>' > .travis.yml")
    page.inspect("call")
    page.button("Allow").click()

    assert run.settle().status == "succeeded"
    assert [ask["answer"] for ask in team.all("asks")] == ["allowed"]
