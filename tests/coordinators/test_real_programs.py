"""The real programs on a person's own machine, set up by `rensei coordinator setup`."""

import json

import pytest

from apps.runner.harnesses import DRIVEN
from apps.runner.harnesses.packages import NODE
from rensei.harnesses.dialects import DIALECTS
from rensei.harnesses.script import Call
from rensei.home import harness_folder
from tests.support.harnesses import StreamingModel

pytestmark = pytest.mark.harnesses

OURS = "plugin_rensei_rensei"
# The answer is not in the command, which the model's own call would repeat to it.
CHILD = {"goal": "Work it out.", "name": "solver"}
CHILD["command"] = """printf '{"verdict": "passed", "summary": "It is %s."}' $((6 * 7)) """
CHILD["command"] += '> "$RENSEI_RESULT"'
WAIT = {"wait_seconds": 600}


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


def claude(laptop, model, *arguments):
    variables = {
        "ANTHROPIC_API_KEY": "none",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port_of(model)}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    program = installed("claude", "@anthropic-ai/*/claude")
    done = laptop.run_walled_in(program, *arguments, model_port=port_of(model), env=variables)
    assert done.returncode == 0, done
    return done.stdout


def ask_claude(laptop, model):
    allowed = f"--allowedTools=Skill,mcp__{OURS}"
    claude(laptop, model, "--print", allowed, "--permission-mode=dontAsk", "Hand it to Rensei.")


def evidence_of_results(team):
    return [each["evidence"] for each in team.all("messages") if each["kind"] == "result"]


def test_claude_code_dispatches_a_child_and_waits_for_it(team, laptop, model):
    laptop.setup("claude")
    model.script = [
        Call("Skill", {"skill": "rensei:dispatch"}),
        DIALECTS["claude"].mcp(OURS, "dispatch_child", CHILD),
        DIALECTS["claude"].mcp(OURS, "a2a_inbox", WAIT),
    ]

    claude(laptop, model, "plugin", "validate", "--strict", ".claude/skills/rensei")
    ask_claude(laptop, model)

    assert model.was_told("A child sees only its `goal`")
    assert model.was_told("It is 42.")
    assert not model.was_told("Stop hook")
    assert evidence_of_results(team) == ["live"]


class OnceTold(list):
    """A script whose last step is taken only when the model has been told something."""

    def __init__(self, steps, *, model, words):
        super().__init__(steps)
        self.is_told = lambda: model.was_told(words)

    def __len__(self):
        return super().__len__() - (not self.is_told())


def test_claude_code_that_does_not_wait_is_told_as_its_turn_ends(team, laptop, model):
    laptop.setup("claude")
    steps = [DIALECTS["claude"].mcp(OURS, "dispatch_child", CHILD)]
    steps += [DIALECTS["claude"].mcp(OURS, "a2a_inbox", {})]
    model.script = OnceTold(steps, model=model, words="Rensei has mail for you from solver.")

    ask_claude(laptop, model)

    _, request = model.requests[-1]
    [turn] = [each for each in request["messages"] if "It is 42." in json.dumps(each)]
    assert turn["content"][0]["type"] == "tool_result"
    assert evidence_of_results(team) == ["live"]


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
