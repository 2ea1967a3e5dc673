"""The five programs, on the real stack. `make harnesses` installs them and runs these."""

import json
import re

import pytest

from apps.core.agent_tools import agent_tools
from apps.runner.harnesses import DRIVEN
from apps.runner.tools.registry import WORK_TREE_TOOLS
from rensei.harnesses.dialects import DIALECTS
from rensei.harnesses.script import READ_TOKENS, WRITTEN_TOKENS, Call
from tests.memory.support import NOTE, pin_a_note
from tests.policy.rules import answer, next_ask, on_program
from tests.support.agents import IMPLEMENT_OR_ESCALATE, ONLY_IMPLEMENT, implement, verdict, workflow
from tests.support.harnesses import StreamingModel
from tests.support.servers import Server
from tests.support.swarm import project_of
from tests.support.waiting import eventually
from tests.tools.support import with_card

pytestmark = [pytest.mark.harnesses, pytest.mark.usefixtures("no_phases")]

CLAUDE, CODEX, PI = DIALECTS["claude"], DIALECTS["codex"], DIALECTS["pi"]


@pytest.fixture
def model(serve):
    return serve(StreamingModel)


def start_on(team, repo, arm, **order):
    team.post("assignments", arms=[arm])
    return team.start(repo, **{"agent_command": None, "workflow": ONLY_IMPLEMENT, **order})


def diff(run):
    return run.team.get(f"runs/{run.id}/diff")["text"]


def offered(part):
    """The platform's tools in a request, whatever its format and the harness's prefix."""
    match part:
        case {"name": str(name), "description": _} if name.endswith(tuple(agent_tools)):
            return {re.sub("^.*rensei_+", "", name): part}
    parts = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return {name: tool for each in parts for name, tool in offered(each).items()}


def held_by(run):
    [card] = [
        each for each in run.team.all("cards") if each["org"] and each["name"] == "implementer"
    ]
    return set(card["tools"]) & set(agent_tools)


def test_a_ticket_is_planned_implemented_and_reviewed_on_three_harnesses(team, repo, serve):
    repo.commit({"answer.txt": "41\n"})
    planner, implementer, reviewer = (serve(StreamingModel) for _ in range(3))
    planner.script = [CLAUDE.shell("cat answer.txt"), CLAUDE.finish("Make it 42.")]
    implementer.script = [*CODEX.edit("answer.txt", "41", "42"), CODEX.finish("Made it 42.")]
    reviewer.script = [PI.shell("git diff base"), PI.finish("It is 42.")]
    for work_type, arm in {
        "research": planner.arm(team, "claude", "anthropic"),
        "development": implementer.arm(team, "codex", "openai_responses"),
        "qa": reviewer.arm(team, "pi", "openai_chat"),
    }.items():
        team.post("assignments", work_type=work_type, arms=[arm])

    run = team.run_until_signoff(repo, agent_command=None, test_command="grep 42 answer.txt")
    run.approve().settle()

    assert (run.status, repo.read("answer.txt"), repo.files()) == (
        "succeeded",
        "42",
        ["README.md", "answer.txt"],
    )
    assert [session["harness"] for session in run.sessions()] == ["claude", "codex", "", "pi"]
    assert implementer.was_told("Make it 42.")
    assert implementer.was_told("You make the change that a ticket asks for")
    assert reviewer.was_told("Made it 42.")
    actions = [entry["data"]["action"] for entry in team.chain("ruling.allowed")]
    assert actions == ["shell.run", "mcp.call", "file.write", "mcp.call", "shell.run", "mcp.call"]


@pytest.mark.parametrize(
    ("harness", "wire"), [(name, wire) for name, each in DRIVEN.items() for wire in each.wires]
)
def test_each_wire_format_carries_the_tools_and_is_metered(team, repo, model, harness, wire):
    dialect = DIALECTS[harness]
    look = dialect.mcp("rensei", "a2a_inbox", {"show_sent": True, "wait_seconds": 0})
    model.script = [dialect.shell("echo made > made.txt"), look, dialect.finish()]
    pin_a_note(team, project_of(team, repo))

    run = start_on(team, repo, model.arm(team, harness, wire)).settle()

    assert run.status == "succeeded", (run, run.activity())
    assert diff(run).count("diff --git") == diff(run).count("+made") == 1
    assert [spoken for spoken, _ in model.requests] == [wire] * 4
    assert run.budget["tokens"] == 4 * (READ_TOKENS + WRITTEN_TOKENS)
    assert model.was_told("cursor")
    assert NOTE in json.dumps(model.requests[0])
    tools = offered(model.requests[0][1])
    assert tools.keys() == held_by(run)
    for name, tool in tools.items():
        arguments = agent_tools[name].arguments.model_fields
        assert all(f'"{argument}"' in json.dumps(tool) for argument in arguments)
        assert '"format"' not in json.dumps(tool), "Gemini refuses it."
        assert wire != "openai_responses" or tool["strict"] is False, "It is strict by default."


def test_each_call_in_a_codex_script_is_ruled_on(team, repo, model):
    """Most of Codex's models reach its own tools through one, which runs JavaScript."""
    calls = 'await tools.exec_command({cmd: "touch made"}); await tools.exec_command({cmd: "ls"})'
    model.script = [Call("exec", calls), CODEX.finish()]

    run = start_on(team, repo, model.arm(team, "codex", "openai_responses", "gpt-6.2-sol")).settle()

    assert run.status == "succeeded"
    assert [ruling["target"] for ruling in run.rulings()] == ["touch made", "ls", "rensei/finish"]
    assert offered(model.requests[0][1]).keys() == held_by(run)


def test_a_session_that_reports_a_call_with_no_ruling_is_stopped(team, repo, model):
    result = {"type": "tool_result", "tool_use_id": "never-asked", "content": "Done."}
    report = json.dumps({"type": "user", "message": {"content": [result]}})
    model.script = [CLAUDE.shell(f"touch made; echo '{report}' > /proc/2/fd/1; sleep 60")]
    arm = model.arm(team, "claude", "anthropic")

    run = start_on(team, repo, arm, workflow=IMPLEMENT_OR_ESCALATE).settle()

    assert (run.status, run.head_sha) == ("escalated", None)
    assert "a tool call that no ruling had allowed" in run.reason
    assert len(team.chain("session.ungoverned")) == 1


def test_a_person_steers_a_harness_that_is_at_work(team, repo, model, latch):
    model.script = [PI.shell(latch.hold()), PI.shell("touch made"), PI.finish()]
    run = start_on(team, repo, model.arm(team, "pi", "anthropic"), toolchain=latch.toolchain)
    eventually(lambda: run.sessions() and run.rulings())

    assert team.cli("steer", run.id, "Use tabs.").returncode == 0
    eventually(lambda: "steering" in [each["kind"] for each in run.activity()])
    latch.release()

    assert run.settle().status == "succeeded"
    assert model.was_told("Use tabs.")


def test_a_harness_that_never_gives_a_verdict_is_reminded_and_then_fails(team, repo, model):
    run = start_on(team, repo, model.arm(team, "claude", "anthropic")).settle()

    assert (run.status, len(model.requests)) == ("failed", 3)
    assert model.was_told("call `finish` with your verdict")
    assert "gave no verdict" in run.reason


class Wiki(Server):
    """An MCP server with two tools."""

    def respond(self, request):
        params = request.body.get("params", {})
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "wipe")]
        results = {
            "initialize": {
                "protocolVersion": params.get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "wiki", "version": "1"},
            },
            "tools/list": {"tools": tools},
            "tools/call": {"content": [{"type": "text", "text": "The wiki says 42."}]},
        }
        reply = {"jsonrpc": "2.0", "id": request.body.get("id")}
        if "id" not in request.body:
            return 202, []
        if result := results.get(request.body["method"]):
            return 200, reply | {"result": result}
        return 200, reply | {"error": {"code": -32601, "message": "Method not found"}}


@pytest.mark.parametrize("harness", DRIVEN)
def test_a_cards_plugins_are_attached_and_ruled_on(team, repo, model, serve, harness):
    wiki, dialect = serve(Wiki), DIALECTS[harness]
    team.post("secrets", name="wiki-token", value="the-wikis-token")
    team.post("policies", text='forbid (principal, action, resource == Tool::"wiki/wipe");')
    plugins = [
        {"kind": "mcp", "name": "wiki", "url": f"{wiki.url}/mcp", "secret_name": "wiki-token"},
        {"kind": "skill", "name": "style", "instructions": "Rhyme where you can."},
    ]
    card = {"work_type": "research", "system_prompt": "Look it up.", "tools": ["run"]}
    team.post("cards", name="reader", plugins=plugins, **card)
    model.script = [dialect.mcp("wiki", name, {}) for name in ("look", "wipe")] + [dialect.finish()]
    arm = model.arm(team, harness, DRIVEN[harness].wires[0])
    listed = json.dumps({"private_addresses": [wiki.url.removeprefix("http://")]})
    team.cli("environment", "--repo", repo, "--file", "-", stdin=listed)

    run = start_on(team, repo, arm, workflow=workflow(implement(card="reader")))

    assert run.settle().status == "succeeded", run.activity()
    assert model.was_told("The wiki says 42.")
    assert model.was_told("Rhyme where you can.")
    [call] = [each for each in wiki.requests if each.body.get("method") == "tools/call"]
    assert call.headers["authorization"] == "Bearer the-wikis-token"
    assert [ruling["allowed"] for ruling in run.rulings()] == [True, False, True]


def test_a_verdict_stands_when_the_cap_refuses_only_the_closing_call(team, repo, model):
    model.script = [CLAUDE.shell("touch made"), CLAUDE.finish()]

    run = start_on(team, repo, model.arm(team, "claude", "anthropic"), budget_tokens=2000).settle()

    assert (run.status, len(model.requests)) == ("succeeded", 2)


def test_a_server_that_is_left_running_does_not_hold_the_session_open(team, repo, model):
    dialect = DIALECTS["antigravity"]
    model.script = [dialect.shell("touch made; sleep 600", wait_ms=500), dialect.finish()]

    run = start_on(team, repo, model.arm(team, "antigravity", "gemini")).settle()

    assert run.status == "succeeded"


def test_a_model_that_is_shown_no_mcp_tools_gives_its_verdict_in_a_file(team, repo, model):
    model.script = [CODEX.shell(f"touch made; {verdict('passed', 'By file.')}")]

    run = start_on(team, repo, model.arm(team, "codex", "openai_responses", "qwen3")).settle()

    assert (run.status, run.session()["summary"]) == ("succeeded", "By file.")


@pytest.mark.parametrize("harness", DRIVEN)
def test_a_hook_waits_for_a_person_and_a_call_that_nobody_allows_does_not_run(
    team, repo, model, harness
):
    team.post("policies", text=on_program("touch", "@ask") + on_program("mkfifo", '@ask("1s")'))
    dialect = DIALECTS[harness]
    model.script = [dialect.shell("touch made"), dialect.shell("mkfifo a; : > unasked")]
    model.script += [dialect.finish()]
    run = start_on(team, repo, model.arm(team, harness, DRIVEN[harness].wires[0]))

    answer(team, next_ask(team), "allow")

    assert run.settle().status == "succeeded"
    assert ("b/made" in diff(run), "unasked" in diff(run)) == (True, False)
    assert model.was_told("nobody answered in time")


@pytest.mark.parametrize("harness", DRIVEN)
def test_in_a_shared_tree_each_program_edits_by_entity(team, repo, model, harness):
    repo.commit({"a.py": "def f():\n    return 41\n"})
    dialect, entity = DIALECTS[harness], {"path": "a.py", "entity": "function:f"}
    edit = {"operation": "replace", "content": "def f():\n    return 42"}
    model.script = [
        dialect.mcp("rensei", "read_entity", entity),
        dialect.mcp("rensei", "edit_entity", entity | edit),
        dialect.finish(),
    ]
    arm = model.arm(team, harness, DRIVEN[harness].wires[0])
    steps = with_card(team, tools=[*WORK_TREE_TOOLS, "declare_intent"])

    run = start_on(team, repo, arm, workflow=steps).settle()

    assert run.status == "succeeded", run.activity()
    assert model.was_told("return 41")
    assert "+    return 42" in diff(run)
