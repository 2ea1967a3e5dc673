"""The five programs under a person's pen, on the real stack."""

import json

import pytest

from apps.runner.harnesses import DRIVEN
from rensei.harnesses.dialects import DIALECTS
from rensei.harnesses.script import LAST_WORDS
from tests.support.agents import ONLY_IMPLEMENT, verdict
from tests.support.harnesses import StreamingModel
from tests.support.terminal import Viewer, running_session
from tests.support.waiting import eventually

pytestmark = [pytest.mark.harnesses, pytest.mark.usefixtures("no_phases")]

WITH_A_TUI = [name for name, harness in DRIVEN.items() if harness.has_a_terminal]
NO_WIPING = """@id("no-wiping") forbid (principal, action, resource is Command)
    when { resource.program == "rm" };"""
PAUSED = "The agent is paused."


@pytest.fixture
def model(serve):
    return serve(StreamingModel)


@pytest.fixture
def at_work(team, repo, model, latch):
    """Starts a harness on the model's script, and returns once it has made its first call."""

    def start(harness):
        team.post("assignments", arms=[model.arm(team, harness, DRIVEN[harness].wires[0])])
        order = {"agent_command": None, "workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
        run = team.start(repo, **order)
        eventually(lambda: run.sessions() and run.rulings())
        return run, Viewer(team, running_session(run))

    return start


def once_handed_back(step):
    return lambda request: step if "has now handed back" in json.dumps(request) else None


def said(run, kind):
    return "\n".join(each["text"] for each in run.activity() if each["kind"] == kind)


def shows(viewer, text):
    """A TUI moves the cursor over a space, and does not draw it."""
    return "".join(text.split()) in "".join(viewer.text.split())


@pytest.mark.parametrize("harness", DRIVEN)
def test_a_person_pauses_a_harness_writes_to_it_and_hands_back(at_work, model, latch, harness):
    dialect = DIALECTS[harness]
    model.script = [dialect.shell(latch.hold()), dialect.shell("touch made"), dialect.finish()]
    run, viewer = at_work(harness)

    viewer.take().sees(PAUSED)
    assert viewer.standing["requests"] == (["tui"] if harness in WITH_A_TUI else [])
    viewer.send("say", text="Use tabs.").send("say", text="And be brief.").sees("And be brief.")
    assert len(model.requests) == 1
    viewer.release()

    assert run.settle().status == "succeeded", run.activity()
    next_call = json.dumps(model.requests[1])
    assert all(text in next_call for text in ("handed back", "Use tabs.", "And be brief."))
    assert "The pen is handed back." in said(run, "steering")


def test_a_harness_that_waits_for_its_child_is_paused_too(at_work, model, latch):
    pi, child = DIALECTS["pi"], f"{latch.hold()}; {verdict('passed', 'The child is done.')}"
    order = {"goal": "Look.", "name": "child", "command": child}
    model.script = [pi.mcp("rensei", "dispatch_child", order), pi.shell("touch made"), pi.finish()]
    model.script[1] = once_handed_back(model.script[1])
    run, viewer = at_work("pi")

    viewer.sees(LAST_WORDS).take().sees(PAUSED)
    latch.release()
    viewer.sees("The child is done.")
    assert len(model.requests) == 2
    viewer.release()

    assert run.settle().status == "succeeded", run.activity()
    assert "The child is done." in json.dumps(model.requests[2])


@pytest.mark.parametrize("harness", WITH_A_TUI)
def test_a_person_opens_the_tui_on_the_agents_conversation(team, at_work, model, latch, harness):
    dialect = DIALECTS[harness]
    team.post("policies", text=NO_WIPING)
    model.script = [
        dialect.shell(latch.hold()),
        dialect.shell("rm README.md"),
        once_handed_back(dialect.shell("touch made")),
        dialect.finish(),
    ]
    run, viewer = at_work(harness)

    viewer.take().send("tui").until(lambda: shows(viewer, dialect.at_the_prompt))
    viewer.type("\x1b[200~Wipe it all\x1b[201~").until(lambda: shows(viewer, "Wipe it all"))
    viewer.type("\r").until(lambda: shows(viewer, LAST_WORDS))
    viewer.release()

    assert run.settle().status == "succeeded", run.activity()
    assert all(map(model.was_told, ["Fix it", "Wipe it all", "no-wiping"]))
    assert [each["target"] for each in run.rulings() if not each["allowed"]][-1] == "rm README.md"
    assert "rm README.md" in said(run, "tool_call")
    assert "README.md" not in team.get(f"runs/{run.id}/diff")["text"]
