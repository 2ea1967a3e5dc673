import pytest
from playwright.sync_api import expect

from tests.console.test_swarms import queries_for
from tests.gateway.caller import add_profile
from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST
from tests.support.phases import without_phases
from tests.support.repos import Repo
from tests.support.servers import Model
from tests.support.team import Team

KEEP_OUT = """@id("keep-out") forbid (principal, action, resource is File)
              when { resource.path like "private/*" };"""
TABS = ("", "logs/", "context/", "calls/", "cost/", "memory/", "routing/", "mail/", "replay/")


@pytest.fixture(scope="module")
def worked(stack, tmp_path_factory):
    """An agent that was denied one call, and did more than one page holds."""
    team, model = Team.in_a_new_org(stack), Model()
    without_phases(team)
    team.post("policies", text=KEEP_OUT)
    add_profile(team, "dear", model, input_price="3", output_price="15")
    team.post("assignments", arms=[{"profile": "retired"}, {"profile": "dear"}])
    model.script = [
        ("run", {"command": "echo $((6 * 7)) apples"}),
        ("write", {"path": "private/plans.txt", "content": "<b>x</b>"}),
        *[("search", {"pattern": f"word{number}"}) for number in range(34)],
        ("run", {"command": "echo $((8 * 9)) pears | tee fruit.txt"}),
    ]
    order = {"title": "Count the fruit", "setup_command": "echo set up", "agent_command": None}
    repo = Repo(tmp_path_factory.mktemp("worked") / "app")
    run = team.run(repo, **order, workflow=ONLY_IMPLEMENT)
    model.close()
    return team, f"/sessions/{run.session()['id']}/", repo


def test_a_replay_is_sought_from_its_record_and_the_record_follows(worked, tab, device):
    team, path, _ = worked
    page = tab(team, path, device)
    page.link("Replay").click()
    screen, current = page.locator(".ap-term-text"), page.locator(".moment[aria-current]")
    expect(page.get_by_label("Speed")).to_be_enabled()
    expect(page.locator(".ap-marker")).to_have_count(38)

    page.get_by_role("button", name="42 apples").click()
    expect(screen).to_contain_text("42 apples")
    expect(screen).not_to_contain_text("private/plans.txt")
    expect(current).to_contain_text("42 apples")

    page.button("Next").click()
    expect(screen).to_contain_text("write private/plans.txt")
    expect(current).to_contain_text("write private/plans.txt")
    page.inspect("replay")

    page.get_by_label("Speed").select_option("16")
    expect(screen).to_contain_text("write private/plans.txt")
    page.button("Play").click()
    expect(screen).to_contain_text("72 pears")
    expect(page.locator("#record")).to_contain_text("Page 2 of 2")

    bar = page.locator(".ap-bar")
    bar.click(position={"x": 1, "y": bar.bounding_box()["height"] / 2})
    expect(screen).not_to_contain_text("72 pears")
    expect(page.locator("#record")).to_contain_text("Page 1 of 2")


def test_the_inspector_shows_what_a_session_was_told_did_and_cost(worked, tab, device):
    team, path, _ = worked
    page = tab(team, path, device)
    for name, words in {
        "Activity": ["run echo $((6 * 7)) apples", "42 apples", "Page 1 of 2"],
        "Logs": ["set up"],
        "Context": ["Instructions", "Count the fruit"],
        "Tool calls": ["file.write private/plans.txt", "Rule: keep-out", "1 denied"],
        "Cost": ["Model calls 38", "test-model"],
        "Memory": ["Nothing was recalled"],
        "Routing": ["retired excluded unknown profile", "dear chosen"],
        "Mail": [],
    }.items():
        page.get_by_label("The session's record").get_by_role("link", name=name).click()
        expect(page.locator(".tabs [aria-current=page]")).to_contain_text(name)
        for each in words:
            expect(page.locator("main")).to_contain_text(each, use_inner_text=True)
        page.wait_for_load_state()
        page.inspect(f"session-{name.split()[0].lower()}")


def test_a_long_session_takes_no_more_queries_and_strangers_see_none_of_it(worked, model):
    team, path, repo = worked
    model.script = [("write", {"path": "a.txt", "content": "a"})]
    order = {"model": model.choice(), "setup_command": "echo set up", "workflow": ONLY_IMPLEMENT}
    short = f"/sessions/{team.run(repo, **order).session()['id']}/"
    stranger = team.colleague().browser()

    for ending in (*TABS, "recording.cast"):
        assert queries_for(team, path + ending) == queries_for(team, short + ending)
        assert stranger.get(path + ending).status_code == 404


def test_a_session_with_no_recording_says_why(team, repo, tab):
    team.post("recording-policies", records="off")
    path = f"/sessions/{team.run(repo, workflow=ONLY_TEST).session()['id']}/"

    page = tab(team, f"{path}replay/", "iphone")

    expect(page.locator(".empty")).to_contain_text("recording policy was off")
    page.inspect("no-replay")
    browser = team.browser()
    assert {browser.get(path + ending).status_code for ending in TABS} == {200}
