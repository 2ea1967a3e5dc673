import pytest
from playwright.sync_api import expect

from apps.runner.harnesses import DRIVEN
from rensei.harnesses.dialects import DIALECTS
from rensei.harnesses.script import LAST_WORDS
from tests.support.harnesses import StreamingModel
from tests.support.terminal import INTERACTIVE

pytestmark = pytest.mark.harnesses


@pytest.mark.parametrize(
    ("device", "harness"),
    [("desktop", "opencode"), ("ipad", "codex"), ("iphone", "claude"), ("iphone", "pi")],
)
def test_a_person_types_into_a_real_harness(team, repo, serve, tab, device, harness):
    model, dialect = serve(StreamingModel), DIALECTS[harness]
    model.script = [dialect.shell("echo $((6 * 7)) | tee answer.txt")]
    team.post("assignments", arms=[model.arm(team, harness, DRIVEN[harness].wires[0])])
    run = team.start(repo, title="Find the answer", agent_command=None, workflow=INTERACTIVE)
    page = tab(team, f"/runs/{run.id}/swarm/", device)
    screen = page.locator(".xterm-rows")

    expect(screen).to_contain_text(dialect.at_the_prompt)
    page.button("Take the pen").click()
    expect(page.get_by_role("status")).to_have_text("You have the pen")
    page.keyboard.type("Work it out", delay=30)
    expect(screen).to_contain_text("Work it out")
    page.keyboard.press("Enter")

    expect(screen).to_contain_text(LAST_WORDS)
    assert model.was_told("Work it out")
    assert model.was_told("Find the answer")
    page.inspect(f"tui-{harness}")
    latecomer = tab(team, f"/runs/{run.id}/swarm/")
    expect(latecomer.locator(".xterm-rows")).to_contain_text(LAST_WORDS)
    latecomer.inspect(f"tui-{harness}-late")
    page.button("Finish").click()
    page.link("Review and sign off").click()
    expect(page.get_by_role("main")).to_contain_text("answer.txt")
