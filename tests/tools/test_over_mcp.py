"""A `command` agent calls the work-tree tools at its door."""

import json
from types import SimpleNamespace

import pytest

from apps.agents.tool_profiles import tools_in
from apps.doors.work_tree import tools_offered_to
from apps.runner.tools.registry import WORK_TREE_TOOLS
from tests.support.agents import python
from tests.tools.support import KEEP_OUT, SHOP, call, diff_of, shell, with_card

CLIENT = """
import asyncio, json, os
from mcp import Client

async def main():
    async with Client(os.environ["RENSEI_MCP_URL"]) as mcp:
        said = {"listed": [tool.name for tool in (await mcp.list_tools()).tools]}
        for label, (tool, arguments) in CALLS.items():
            result = await mcp.call_tool(tool, arguments)
            said[label] = [result.is_error, result.content[0].text, result.structured_content]
        await mcp.call_tool("finish", {"verdict": "passed", "summary": json.dumps(said)})

open("/tmp/the-agents-own", "w")
asyncio.run(main())
"""


def test_each_call_is_ruled_on_and_run_in_a_sandbox_of_its_own(team, repo, tmp_path):
    repo.commit(SHOP)
    team.post("policies", text=KEEP_OUT)
    (borrowed := tmp_path / "toolchain").mkdir()
    (on_the_host := tmp_path / "on-the-host").touch()
    replace = {"entity": "function:tax_on", "operation": "replace", "content": "def tax_on(): ..."}
    calls = {
        "read": call("read_entity", "shop/prices.py", entity="function:tax_on"),
        "edit": call("edit_entity", "shop/prices.py", **replace),
        "forbidden": call("read_file", "private/merger.py"),
        "malformed": call("read_file"),
        "not held": call("delete_file", "README.md"),
        "shell": shell(f"ls {on_the_host} /tmp/the-agents-own"),
        "tests": call("run_tests"),
    }
    steps = with_card(team, tool_profile="tester", tools=["edit_entity", "declare_intent"])

    run = team.run(
        repo,
        workflow=steps,
        agent_command=python(f"CALLS = {calls!r}\n{CLIENT}"),
        toolchain={"paths": [str(borrowed)]},
        setup_command=f"echo by-set-up > {borrowed}/installed || true",
        test_command=f"test ! -w {borrowed} && echo by-set-up || cat {borrowed}/installed",
    )

    assert run.status == "succeeded", run.activity()
    said = json.loads(run.session()["summary"])
    assert set(said["listed"]) == {*tools_in("tester"), "edit_entity", "declare_intent", "finish"}
    read = "3\tdef tax_on(cents):\n4\t    return cents // 5"
    assert said["read"] == [False, read, {"output": read}]
    assert "+def tax_on(): ..." in diff_of(run)
    codes = [said[label][2].get("code") for label in ("forbidden", "malformed", "not held")]
    assert (codes, said["forbidden"][0]) == (["denied", "invalid", "denied"], True)
    assert said["shell"][1].count("No such file") == 2
    assert said["tests"][1] == "by-set-up\n\n[Exit code 0]"
    rulings = [(each["action"], each["target"], each["tool"]) for each in run.rulings()]
    assert ("mcp.call", "rensei/read_file", "read") in rulings
    assert ("file.write", "shop/prices.py", "edit_entity") in rulings


def test_with_no_sandbox_a_tool_still_has_a_process_of_its_own(team, repo):
    calls = {"write": call("write_file", "new.txt", content="new\n")}
    steps = with_card(team, tools=["write", "run"])
    command = python(f"CALLS = {calls!r}\n{CLIENT}".replace("/tmp/the-agents-own", "own"))

    run = team.run(repo, workflow=steps, agent_command=command, unsandboxed=True)

    assert "+new" in diff_of(run)


@pytest.mark.parametrize(
    ("harness", "offered"),
    [
        ("command", "read_file grep_search glob_files git_log edit_file"),
        ("claude", "git_log"),
        ("codex", "read_file grep_search glob_files git_log"),
        ("pi", "grep_search glob_files git_log"),
        ("native", ""),
    ],
)
def test_a_harness_is_not_offered_what_it_has_unless_it_shares_a_tree(harness, offered):
    def offered_with(*tools):
        session = SimpleNamespace(harness=harness, tools=tools)
        return tools_offered_to(SimpleNamespace(session=session))

    everything = [] if harness == "native" else list(WORK_TREE_TOOLS)
    assert offered_with("read", "search", "edit", "git_log") == offered.split()
    assert offered_with(*WORK_TREE_TOOLS, "declare_intent") == everything
