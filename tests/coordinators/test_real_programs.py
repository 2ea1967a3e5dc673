"""The real programs on a person's own machine, set up by `rensei coordinator setup`."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.runner.harnesses import DRIVEN
from apps.runner.harnesses.packages import NODE
from rensei.harnesses.dialects import DIALECTS
from rensei.harnesses.script import Call
from rensei.home import harness_folder
from tests.support.harnesses import StreamingModel
from tests.support.waiting import eventually

pytestmark = pytest.mark.harnesses

OURS = "plugin_rensei_rensei"
# The answer is not in the command, which the model's own call would repeat to it.
CHILD = {"goal": "Work it out.", "name": "solver"}
CHILD["command"] = """printf '{"verdict": "passed", "summary": "It is %s."}' $((6 * 7)) """
CHILD["command"] += '> "$RENSEI_RESULT"'
WAIT = {"wait_seconds": 600}
USE_SKILL = Call("Skill", {"skill": "rensei:dispatch"})
DISPATCH = DIALECTS["claude"].mcp(OURS, "dispatch_child", CHILD)
ASK_CLAUDE = (f"--allowedTools=Skill,mcp__{OURS}", "--permission-mode=dontAsk", "Hand it over.")
IN_A_TERMINAL = """
import os, pty, select, sys
child, screen = pty.fork()
if not child:
    os.execv(sys.argv[1], sys.argv[1:])
while not os.path.exists("enough"):
    if select.select([screen], [], [], 0.1)[0]:
        os.read(screen, 65536)
"""


@pytest.fixture
def model(serve):
    return serve(StreamingModel)


def installed(name, pattern):
    [program] = (
        DRIVEN[name].adapter.package.folder(harness_folder()).glob(f"node_modules/{pattern}")
    )
    return program


def port_of(model):
    return model._http.server_port


def claude(laptop, model, *arguments, within=()):
    variables = {
        "ANTHROPIC_API_KEY": "none",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port_of(model)}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    program = installed("claude", "@anthropic-ai/*/claude")
    command = (*within, program, *arguments)
    done = laptop.run_walled_in(*command, model_port=port_of(model), env=variables)
    assert done.returncode == 0, done


def evidence_of_results(team):
    return [each["evidence"] for each in team.all("messages") if each["kind"] == "result"]


def test_claude_code_dispatches_a_child_and_waits_for_it(team, laptop, model):
    laptop.setup("claude")
    model.script = [USE_SKILL, DISPATCH, DIALECTS["claude"].mcp(OURS, "a2a_inbox", WAIT)]

    claude(laptop, model, "plugin", "validate", "--strict", ".claude/skills/rensei")
    claude(laptop, model, "--print", *ASK_CLAUDE)

    assert model.was_told("A child sees only its `goal`")
    assert model.was_told("It is 42.")
    assert not model.was_told("Stop hook")
    assert evidence_of_results(team) == ["live"]


class ReadsOnceTold(list):
    """A script that goes on to read its mail only when the model is told that there is some."""

    def __init__(self, model, *steps):
        super().__init__([*steps, DIALECTS["claude"].mcp(OURS, "a2a_inbox", {})])
        self.model = model

    def __len__(self):
        return super().__len__() - (not self.model.was_told("Rensei has mail for you from solver."))


def test_claude_code_that_does_not_wait_is_told_as_its_turn_ends(team, laptop, model):
    laptop.setup("claude")
    model.script = ReadsOnceTold(model, DISPATCH)

    claude(laptop, model, "--print", *ASK_CLAUDE)

    _, request = model.requests[-1]
    [turn] = [each for each in request["messages"] if "It is 42." in json.dumps(each)]
    assert turn["content"][0]["type"] == "tool_result"
    assert evidence_of_results(team) == ["live"]


def test_claude_code_in_a_terminal_is_woken_by_the_monitor(laptop, model):
    laptop.setup("claude")
    (laptop.home / ".claude/skills/rensei/hooks/hooks.json").unlink()  # Or it might speak first.
    first_run = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["none"]}}
    first_run["projects"] = {str(laptop.home): {"hasTrustDialogAccepted": True}}
    (laptop.home / ".claude.json").write_text(json.dumps(first_run))
    model.script = ReadsOnceTold(model, USE_SKILL, DISPATCH)
    terminal = (sys.executable, "-c", IN_A_TERMINAL)

    with ThreadPoolExecutor() as background:
        session = background.submit(claude, laptop, model, *ASK_CLAUDE, within=terminal)
        try:
            eventually(lambda: "It is 42." in json.dumps(model.requests) or session.done())
        finally:
            (laptop.home / "enough").touch()

    assert "It is 42." in json.dumps(model.requests), session.result()


def test_codex_dispatches_a_child_and_hears_back(team, laptop, model):
    (config := laptop.home / ".codex/config.toml").parent.mkdir()
    config.write_text(f"""
        model = "{DIALECTS["codex"].model}"
        model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "http://127.0.0.1:{port_of(model)}/v1"
    """)
    laptop.setup("codex", "--subagent")
    model.script = [
        Call("tool_search", {"query": "spawn_agent"}),
        DIALECTS["codex"].mcp("rensei", "dispatch_child", CHILD),
        DIALECTS["codex"].mcp("rensei", "a2a_inbox", WAIT),
    ]
    program = installed("codex", "@openai/codex/vendor/*/bin/codex")
    ask = (program, "exec", "--skip-git-repo-check", "Hand it to Rensei.")

    done = laptop.run_walled_in(*ask, model_port=port_of(model))

    assert model.was_told("It is 42."), done.stderr
    assert model.was_told("Hands work to coding agents on Rensei"), "It knows the subagent."

    team.post(f"spawn-keys/{team.all('spawn-keys')[0]['id']}/revoke")
    model.script = []
    without_rensei = laptop.run_walled_in(*ask, model_port=port_of(model))
    assert without_rensei.returncode == 0, without_rensei.stderr


def test_pi_dispatches_a_child_and_hears_back(laptop, model):
    laptop.setup("pi")
    provider = {"baseUrl": f"http://127.0.0.1:{port_of(model)}/v1", "api": "openai-completions"}
    provider |= {"apiKey": "none", "models": [{"id": "m"}]}
    (laptop.home / ".pi/agent/models.json").write_text(json.dumps({"providers": {"s": provider}}))
    model.script = [
        DIALECTS["pi"].mcp("rensei", "dispatch_child", CHILD),
        DIALECTS["pi"].mcp("rensei", "a2a_inbox", WAIT),
    ]
    node = NODE.folder(harness_folder()) / "bin/node"
    program = installed("pi", "@earendil-works/pi-coding-agent/dist/bundle/cli.js")

    done = laptop.run_walled_in(
        *(node, program, "--model", "s/m", "--print", "Hand it to Rensei."),
        model_port=port_of(model),
        env={"PI_OFFLINE": "1"},
    )

    assert model.was_told("It is 42."), done
    assert model.was_told("skills/rensei/SKILL.md")
