"""A real program in a pod, held to the phases and to another agent's claim."""

import json
from contextlib import closing

import pytest

from rensei.harnesses.dialects import DIALECTS
from tests.support.harnesses import StreamingModel
from tests.support.phases import plan
from tests.support.pod import Puppet
from tests.support.waiting import eventually

pytestmark = pytest.mark.harnesses

PI = DIALECTS["pi"]


def ours(tool, **arguments):
    return PI.mcp("rensei", tool, arguments)


def test_a_harness_goes_through_the_phases_beside_anothers_claim(team, repo, serve):
    repo.commit(
        {"a.py": "def f():\n    return 41\n\n\ndef g():\n    return 0\n", "b.py": "x = 1\n"}
    )
    model, entity = serve(StreamingModel), {"path": "a.py", "entity": "function:f"}
    model.script = [
        PI.write("b.py", "x = 2\n"),
        ours("read_entity", **entity),
        ours("submit_plan", **plan("a.py")),
        PI.write("a.py", "gone = True\n"),
        ours("edit_entity", operation="replace", content="def f():\n    return 42", **entity),
        PI.finish(),
        ours("advance_phase", to="verify"),
        ours("advance_phase", to="complete"),
        PI.finish(),
    ]
    profile = model.arm(team, "pi", "openai_chat")["profile"]

    with closing(Puppet.leading(team, repo, test_command="grep 42 a.py")) as lead:
        lead.declare_intent(purpose="Mine", changes=["a.py::function:g"])
        child = lead.spawn_subtask(goal="Make f 42.", name="pi", harness="pi", model=profile)
        path = f"sessions/{child['session_id']}"
        eventually(lambda: team.get(path)["ended_at"], seconds=300)
        source = (lead.tree / "a.py").read_text()

    session, told = team.get(path), json.dumps(model.requests[-1])
    assert (session["state"], session["progress"]["phase"]) == ("passed", "complete"), told[-3000:]
    assert session["card"].startswith("pod-coder@")
    assert ("return 42" in source, "def g" in source) == (True, True)
    denied = [each for each in team.all(f"{path}/rulings") if not each["allowed"]]
    assert [(each["target"], each["rules"]) for each in denied] == [
        ("b.py", ["agent-phases"]),
        ("a.py", ["claims"]),
    ]
    assert "Only work in the phase `complete` can pass" in told
    assert "Released: a.py::function:f." in told
    assert len(team.chain("claim.granted")) == 2, "The denied write took no claim on b.py."
