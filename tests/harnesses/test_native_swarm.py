"""The native agent as a parent and as a child."""

import json

import pytest

from tests.support.agents import ONLY_IMPLEMENT
from tests.support.servers import FINISH, Model
from tests.support.waiting import eventually

ENDS_ITS_TURN = {
    "id": "chat_0",
    "object": "chat.completion",
    "created": 1,
    "model": "test-model",
    "choices": [
        {
            "index": 0,
            "message": {"role": "assistant", "content": "Waiting."},
            "finish_reason": "stop",
        }
    ],
}


class Parent(Model):
    """Once its script has run out, it ends its turn until it hears from its child."""

    def respond(self, request):
        if request.method == "POST" and not self.script and "Tabs it is" not in str(request.body):
            return 200, ENDS_ITS_TURN
        return super().respond(request)


@pytest.mark.usefixtures("no_phases")
def test_a_parent_steers_its_child_and_waits_for_it_without_a_model_call(team, repo, serve, latch):
    parent, child = serve(Parent), serve(Model)
    team.post("secrets", name="key", value=child.key)
    profile = {"provider": "local", "model": "test-model", "base_url": child.url}
    team.post("profiles", name="small", secret_name="key", **profile)
    parent.script = [
        ("dispatch_child", {"goal": "Indent it.", "name": "kid", "model": "small"}),
        ("run", {"command": f"{latch.hold('steer')}; touch x"}),
        ("steer_child", {"session_id": "kid", "text": "Use tabs."}),
    ]
    child.script = [
        ("run", {"command": latch.hold()}),
        ("finish", FINISH[1] | {"summary": "Tabs it is."}),
    ]
    order = {"workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
    run = team.start(repo, model=parent.choice(), **order)

    def rail():
        messages = team.get("messages", run=run.id)["results"]
        return {message["kind"]: message["evidence"] for message in messages}

    eventually(lambda: child.calls)
    latch.release("steer")
    eventually(lambda: rail().get("steering") == "nudged" and len(parent.calls) >= 4)
    latch.release()

    assert run.settle().status == "succeeded"
    assert rail() == {"goal": "live", "steering": "live", "result": "live"}
    told = child.calls[1].body["messages"][-1]["content"]
    assert ("the agent that dispatched you" in told, "Use tabs." in told) == (True, True)
    assert len(parent.calls) == 5
    assert "Go on by calling a tool" not in json.dumps(parent.calls[-1].body)
