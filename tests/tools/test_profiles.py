import pytest

from apps.agents.tool_profiles import ToolProfile, tools_in
from apps.core.agent_tools import agent_tools
from apps.runner.tools.registry import READING_TOOLS, WORK_TREE_TOOLS, tools_named
from apps.swarm.ceiling import Ceiling, Grant, OverCeiling
from tests.support.agents import call, verdict
from tests.test_docs import example
from tests.tools.support import with_card


def test_the_nine_profiles_have_their_sizes():
    sizes = [len(tools_in(profile)) for profile in ToolProfile]

    assert sizes[:7] == [5, 12, 18, 28, 10, 12, 24]
    assert (sizes[7], sizes[8] > 50) == (45, True)
    assert set(tools_in("full")) == {*WORK_TREE_TOOLS, *agent_tools} - {"finish"}
    assert set(tools_in("explorer")) <= READING_TOOLS.keys()


def test_a_card_has_its_profiles_tools_and_its_own(team):
    card = {"work_type": "research", "system_prompt": "Look.", "tool_profile": "core"}
    parent = team.post("cards", name="observer", tools=["git_log"], **card)

    child = team.post("cards", name="historian", extends=parent["id"], tools=["git_blame"])

    assert child["all_tools"] == [*tools_in("core"), "git_log", "finish", "git_blame"]
    assert "tool_profile" in str(team.refusal("cards", name="x", **card | {"tool_profile": "all"}))
    assert "own model and tools" in str(team.refusal("cards", name="x", a2a_url="http://a", **card))


def test_a_folder_gives_a_card_its_profile(team):
    files = {"cards/careful-tester.yaml": example("tools.md", "yaml")}

    team.post("folder/apply", files=files)

    [card] = [each for each in team.all("cards") if each["name"] == "careful-tester"]
    assert card["all_tools"] == [*tools_in("tester"), "git_blame", "finish"]
    assert "tool_profile: tester" in str(team.post("folder/export", files={}))


def test_the_server_holds_an_agent_to_its_profile_under_either_name(team, repo):
    team.post(
        "policies",
        text="""forbid (principal, action == Action::"file.read", resource)
                unless { principal.tools.containsAll(["read", "read_file"]) };""",
    )
    asked = [("file.read", "read"), ("file.write", "edit"), ("file.write", "edit_entity")]
    bodies = [{"action": action, "target": "README.md", "tool": tool} for action, tool in asked]
    script = [call("env['RENSEI_RULING_URL']", body) for body in bodies]
    steps = with_card(team, tool_profile="core")

    run = team.run(repo, workflow=steps, agent_command="; ".join([*script, verdict("blocked")]))

    assert [each["allowed"] for each in run.rulings()[1:]] == [True, False, False]


def test_a_limit_that_names_a_tool_one_way_gives_it_in_both():
    org = Grant(scope="org", tools={"read", "search", "run_command"})
    key = Grant(scope="key", tools={"read_file", "grep_search", "edit_file", "run"})
    ceiling = Ceiling.under([org], [key])

    ceiling.require("tools", ["read", "read_file", "glob_files", "run", "run_command"])

    assert ceiling.as_limits().tools == {"read_file", "grep_search", "run"}
    with pytest.raises(OverCeiling, match="edit_file"):
        ceiling.require("tools", ["edit_file"])


def test_a_model_is_shown_each_tool_once():
    assert list(tools_named(["read", "read_file", "run"])) == ["run", "read_file"]
