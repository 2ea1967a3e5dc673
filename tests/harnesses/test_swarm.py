"""Swarms of the real programs. A scripted model knows only the request in front of it."""

import json
import re

import pytest

from rensei.harnesses.dialects import DIALECTS
from tests.support.agents import agent
from tests.support.harnesses import StreamingModel
from tests.support.swarm import Coordinator, project_of
from tests.support.waiting import eventually

pytestmark = [pytest.mark.harnesses, pytest.mark.usefixtures("no_phases")]

NONCE = r"nonce-[0-9a-f]{32}"
IMPLEMENTERS = ["codex", "pi", "opencode"]
WIRES = {
    "claude": "anthropic",
    "codex": "openai_responses",
    "pi": "openai_chat",
    "opencode": "anthropic",
    "antigravity": "gemini",
}


def call(harness, tool, /, **arguments):
    return DIALECTS[harness].mcp("rensei", tool, arguments)


def once_told(pattern, act):
    """A step that acts on what the request holds. Until that is there, the model ends its turn."""

    def step(request):
        found = re.findall(pattern, json.dumps(request))
        return act(found[0]) if found else None

    return step


def pass_on(harness, *, to, heard=f"Pass on ({NONCE})"):
    def send(nonce):
        return call(harness, "a2a_send_message", to=to, text=f"Pass on {nonce}")

    return once_told(heard, send)


def coordinator(arms):
    me = DIALECTS["claude"]

    def dispatch(name, harness, **more):
        choice = {"harness": harness, "model": arms[harness]["profile"]}
        return call("claude", "dispatch_child", goal="Await word.", name=name, **choice, **more)

    def collect(name):
        receipt = call("claude", "get_session_receipt", session_id=name, collect=True)
        return once_told(f"Accepted swarm/{name}", lambda _: receipt)

    merges = (f"git merge --no-edit swarm/{name}" for name in IMPLEMENTERS)
    return [
        dispatch("reviewer", "antigravity", card="branch-reviewer"),
        *(dispatch(name, name, hand_to="reviewer") for name in IMPLEMENTERS),
        me.shell("echo nonce-$(od -An -N16 -tx1 /dev/urandom | tr -d ' ') | tee claude.txt"),
        pass_on("claude", to="codex", heard=NONCE),
        *map(collect, IMPLEMENTERS),
        me.shell(" && ".join(merges)),
        once_told(f"Pass on {NONCE}.*Pass on ({NONCE})", lambda nonce: me.finish(f"Got {nonce}")),
    ]


def implementer(harness, *, to):
    me = DIALECTS[harness]
    return [
        call(harness, "a2a_inbox", wait_seconds=600),
        once_told(NONCE, lambda nonce: me.shell(f"echo {nonce} > {harness}.txt")),
        pass_on(harness, to=to),
        me.finish(),
    ]


def reviewer():
    """It pulls only its first message. The runner brings the rest."""
    me = DIALECTS["antigravity"]

    def collect(name):
        return call("antigravity", "get_session_receipt", session_id=name, collect=True)

    def accept(name):
        def step(request):
            # A turn names the task after the branch, and the inbox names it before.
            text, task = json.dumps(request), "([0-9a-f-]{36})"
            before, _, after = re.split(rf"(swarm/{name})", text, maxsplit=1)
            pulled = re.search(rf'task_id\\*": \\*"{task}[^\[]{{0,500}}$', before)
            task_id = (pulled or re.search(f"It is on task {task}", after))[1]
            answer = f"Accepted swarm/{name}"
            return call("antigravity", "a2a_complete_task", task_id=task_id, result=answer)

        return step

    script = [call("antigravity", "a2a_inbox", wait_seconds=600)]
    for name in IMPLEMENTERS:
        script += [
            once_told(f"swarm/({name})", collect),
            me.shell(f"git diff HEAD swarm/{name}"),
            accept(name),
        ]
    return [*script, pass_on("antigravity", to="parent"), me.finish()]


def test_five_harnesses_pass_a_nonce_from_each_to_the_next_and_merge_a_ticket(team, repo, serve):
    models = {harness: serve(StreamingModel) for harness in WIRES}
    arms = {harness: models[harness].arm(team, harness, wire) for harness, wire in WIRES.items()}
    models["claude"].script, models["antigravity"].script = coordinator(arms), reviewer()
    for name, following in zip(IMPLEMENTERS, [*IMPLEMENTERS[1:], "reviewer"], strict=True):
        models[name].script = implementer(name, to=following)
    team.post("assignments", work_type="development", arms=[arms["claude"]])
    team.post("assignments", work_type="qa", arms=[{"harness": "command", "command": agent()}])
    template = team.cli("workflow", "template", "swarm").stdout

    run = team.start(repo, workflow=template, agent_command=None, test_command="grep nonce- *.txt")
    eventually(lambda: run.refresh().status != "running", seconds=400)
    assert run.status == "waiting", run
    run.approve().settle()

    assert (run.status, run.attempts) == ("succeeded", 1)
    [nonce] = {repo.read(f"{name}.txt") for name in ["claude", *IMPLEMENTERS]}
    assert re.fullmatch(NONCE, nonce)
    rail = team.get("messages", run=run.id, limit=100)["results"]

    def hops(is_wanted):
        return [
            (
                each["sender"].partition(".")[0],
                each["recipient"].partition(".")[0],
                each["evidence"],
            )
            for each in rail
            if is_wanted(each)
        ]

    assert hops(lambda message: message["text"] == f"Pass on {nonce}") == [
        ("plan", "codex", "live"),
        ("codex", "pi", "live"),
        ("pi", "opencode", "live"),
        ("opencode", "reviewer", "live"),
        ("reviewer", "plan", "live"),
    ]
    green = hops(lambda m: m["recipient"].startswith("reviewer.") and m["facts"].get("tests"))
    assert sorted(green) == [(name, "reviewer", "live") for name in sorted(IMPLEMENTERS)]
    agents = team.get("agents", run=run.id)["results"]
    harnesses = [team.get(f"sessions/{each['session']}")["harness"] for each in agents[:5]]
    assert harnesses == ["claude", "antigravity", *IMPLEMENTERS]


def test_two_messages_reach_a_busy_agent_that_restarts(team, repo, serve, latch):
    model, pi = serve(StreamingModel), DIALECTS["pi"]
    dies = f"{latch.hold()}; kill -9 $PPID"
    model.script = [pi.shell("touch made"), pi.shell(dies), once_told("Second", pi.finish)]
    team.post("assignments", arms=[model.arm(team, "pi", "anthropic")])
    lead = Coordinator(team, project_of(team, repo, toolchain=latch.toolchain))
    session = f"sessions/{lead.dispatch_child(goal='Work.', name='busy')['session_id']}"

    def steering():
        return [each["evidence"] for each in lead.rail() if each["kind"] == "steering"]

    eventually(lambda: len(team.all(f"{session}/rulings")) == 2)
    for text in ("First", "Second"):
        lead.steer_child(session_id="busy", text=text)
    eventually(lambda: steering() == ["nudged", "nudged"])
    latch.release()

    assert lead.ended("busy")["state"] == "passed"
    assert steering() == ["live", "live"]
    shown = re.findall(r"\[msg_\w+\] From .*?```\\n(\w+)", json.dumps(model.requests[-1]))
    assert shown == ["First", "Second"]
    assert model.was_told("You were interrupted")
