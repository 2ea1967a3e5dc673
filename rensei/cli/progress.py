"""Following a run in the terminal, and saying where it has got to."""

import time
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from textwrap import indent
from typing import Any

from apps.core.text import one_line
from apps.workflows.lanes import Lane
from rensei.cli import terminal
from rensei.cli.client import Api, Unreachable

Run = dict[str, Any]
Agent = dict[str, Any]

GOOD_STATUSES = ("running", "waiting", "paused", "succeeded")
_PATIENCE_SECONDS = 60
_SHOWN_LINES = 15
_SHOWN_STAGES = 200
_QUICKEST_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.05, 0.25
_AWAITED = {
    "approval": "waits for approval",
    "escalation": "waits for guidance",
    "signal": "waits for a signal",
    "signoff": "waits for sign-off",
    "timer": "waits for its time",
}


class Follower:
    """Prints each stage and each child as it starts and as it ends, once."""

    def __init__(self, api: Api, run: Run) -> None:
        self._api = api
        self._said: set[str] = set()
        self.run = run

    def skip_the_past(self) -> "Follower":
        self._said.update(self._lines())
        return self

    def follow(self, *, while_status: tuple[str, ...] = ("running",)) -> Run:
        pause = _QUICKEST_POLL_SECONDS
        while True:
            for key, line in self._lines().items():
                if key not in self._said:
                    self._said.add(key)
                    terminal.say(line)
                    pause = _QUICKEST_POLL_SECONDS
            if self.run["status"] not in while_status:
                self._show_what_went_wrong()
                return self.run
            time.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL_SECONDS)
            self._refresh()

    def _show_what_went_wrong(self) -> None:
        """A reason is one line, and a tool's last line is seldom the one that explains."""
        stages = [step for step in _stages(self.run) if step["reason"] and step["kind"] != "group"]
        if self.run["status"] in ("failed", "escalated") and stages and stages[-1]["sessions"]:
            # A test step's last session may be one on the base.
            named = stages[-1].get("output", {}).get("session")
            session = named or stages[-1]["sessions"][-1]["id"]
            output = self._api.get(f"sessions/{session}")["output"]
            for line in output.strip().splitlines()[-_SHOWN_LINES:]:
                if not line.startswith("Traceback"):  # It would read as though we had crashed.
                    terminal.say(f"    | {line[:200]}")

    def _refresh(self) -> None:
        """The stack may be restarting. The run outlives that, and so do we."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                self.run = self._api.get(f"runs/{self.run['id']}")
            except Unreachable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_SLOWEST_POLL_SECONDS)
            else:
                return

    def _lines(self) -> dict[str, str]:
        lines = {}
        for step in _stages(self.run):
            if step["kind"] == "group":
                lines[step["id"]] = f"{_label(step)}..."
            if step["sessions"] and not step["ended_at"]:
                session = step["sessions"][-1]
                lines[session["id"]] = f"{_label(step)}{_worker_of(session)} ..."
                lines |= {call: call for call in _calls_for_attention(step)}
            for child in _children_of(step, self.run):
                lines[f"{child['id']} {child['ended_at']}"] = _child_line(child)
            if step["ended_at"]:
                lines[f"{step['number']} ended"] = _ended(step)
        lines |= {call: call for call in stalled(_children(self.run))}
        if self.run["status"] == "running" and (reason := self.run["reason"]):
            lines[reason] = f"  {reason}"
        return lines


def _stages(run: Run) -> list[dict[str, Any]]:
    return [step for step in run["steps"] if step["kind"] not in ("trigger", "loop", "join")]


def _lane_of(step: dict[str, Any]) -> Lane:
    return Lane(step.get("lane", ""))  # An older host has none.


def _label(step: dict[str, Any]) -> str:
    """Set in by its depth. In a group, it says which call it belongs to."""
    turns = _lane_of(step).turns
    calls = "".join(f"[{turn.place + 1}]" for turn in turns if turn.into_a_group)
    return f"{'  ' * (1 + len(turns))}{step['node'] + calls:<10} "


def _children(run: Run) -> list[Agent]:
    return run.get("children", [])  # An older host lists none.


def _children_of(step: dict[str, Any], run: Run) -> list[Agent]:
    return list(beneath(step["id"], children)) if (children := _children(run)) else []


def beneath(parent_id: str | None, agents: list[Agent]) -> Iterator[Agent]:
    """Each agent is followed by its own children."""
    for agent in agents:
        if agent["parent"] == parent_id:
            yield agent
            yield from beneath(agent["id"], agents)


def name_in(handle: str) -> str:
    return handle.partition(".")[0]


def _child_line(child: Agent) -> str:
    start = f"{'  ' * (1 + child['depth'])}{name_in(child['handle']):<10}"
    if child["ended_at"]:
        return f"{start} {child['state']:<9} {one_line(child['reason'])}".rstrip()
    return f"{start} {worker(child['card'], child['harness'], child['model'])} ..."


def worker(card: str | None, harness: str | None, model: str | None) -> str:
    parts = (card, harness and f"in {harness}", model and f"on {model}")
    return " ".join(filter(None, parts))


def _worker_of(session: dict[str, Any]) -> str:
    if not session["card"]:
        return "running the test command"
    return worker(session["card"], session["harness"], (session["model"] or {}).get("model"))


def _call_for_attention(name: str, screen: str) -> str:
    return f"  {name} needs attention. Its last screen:\n{indent(screen, '    ')}"


def _calls_for_attention(step: dict[str, Any]) -> list[str]:
    screens = [session["screen"] for session in step["sessions"] if session["needs_attention"]]
    return [_call_for_attention(step["node"], screen) for screen in screens]


def stalled(agents: list[Agent]) -> list[str]:
    return [
        _call_for_attention(name_in(agent["handle"]), agent["screen"])
        for agent in agents
        if agent["needs_attention"]
    ]


def _ended(step: dict[str, Any]) -> str:
    began, ended = (datetime.fromisoformat(step[name]) for name in ("started_at", "ended_at"))
    seconds = (ended - began).total_seconds()
    return f"{_label(step)}{step['outcome']:<10}{seconds:5.1f} s  {step['reason']}".rstrip()


def dollars(amount: str) -> str:
    value = Decimal(amount)
    return f"${value:.2f}" if value == round(value, 2) else f"${value.normalize():f}"


def stage_lines(run: Run) -> list[str]:
    """Each branch and each call of a group is kept together, beneath the step that began it."""
    stages = _stages(run)
    earlier = {step["number"] for step in stages[:-_SHOWN_STAGES] if step["ended_at"]}
    shown = [step for step in stages if step["number"] not in earlier]
    lines = [f"  Earlier steps left out: {len(earlier):,}. --json has all."] if earlier else []
    for step in sorted(shown, key=lambda step: _lane_of(step).order_of(step["number"])):
        lines.append(_ended(step) if step["ended_at"] else _under_way(step))
        lines += map(_child_line, _children_of(step, run))
    calls = [call for step in shown if not step["ended_at"] for call in _calls_for_attention(step)]
    return lines + calls + stalled(_children(run))


def _under_way(step: dict[str, Any]) -> str:
    return f"{_label(step)}{_AWAITED.get(step['kind'], '...')}"


def standing(run: Run) -> str:
    """Where a run is, and what a person can do about it."""
    short, cost = run["id"][:8], f"Cost: {run['budget']['cost']}."
    match run["status"]:
        case "waiting" | "escalated" if gates := run.get("gates"):
            return "\n\n".join(_request(run, gate) for gate in gates)
        case "waiting" if run["waiting_for"] == "approval":
            return f"Signed off. {run['reason']} {cost}\nSee {run['pull_request_url']}"
        case "paused":
            return f"{run['reason']} {cost}\nGo on with `rensei resume {short}`."
        case "running":
            why = f" {run['reason']}" if run["reason"] else ""
            return f"Run {run['id']} is running.{why} Follow it with `rensei wait {short}`."
        case "succeeded" if run["merge_sha"]:
            return f"Merged into {run['base_branch']} as {run['merge_sha'][:12]}. {cost}"
        case "succeeded":
            return f"Succeeded, with nothing merged. {cost} See {run['url']}"
    ending = f"{run['status'].capitalize()}: {run['reason']}\nSee {run['url']}"
    if way := ", ".join(run.get("retry_from", [])):
        return f"{ending}\nTo go on, `rensei retry {short} --from NODE`, with one of: {way}."
    return ending


def _request(run: Run, gate: dict[str, Any]) -> str:
    short, cost = run["id"][:8], f"Cost: {run['budget']['cost']}."
    which = f"{short} --step {gate['step']}" if len(run["gates"]) > 1 else short
    if gate["kind"] == "escalation":
        return (
            f"Escalated: {gate['question']}\n{cost} See {run['url']}\n"
            f"Then `rensei retry {which} --guidance TEXT`, or `rensei cancel {short}`."
        )
    subject = f"approval at {gate['node']}:"
    if gate["kind"] == "signoff":
        subject = f"sign-off of {(gate['commit'] or '')[:12]}, into {run['base_branch']}."
    lines = [
        " ".join(filter(None, ["Waiting for", subject, gate["question"], cost])),
        _terms_of(gate),
        run["preview_url"] and f"Try it at {run['preview_url']}",
        f"Review it at {run['url']}",
        f"Then `rensei approve {which}`, or `rensei reject {which} --reason TEXT`.",
    ]
    return "\n".join(filter(None, lines))


def _terms_of(gate: dict[str, Any]) -> str:
    terms, names = [], gate["approvers"]
    if gate["quorum"] > 1:
        by = f": {', '.join(names)}" if names else ""
        terms.append(f"{len(names)} of {gate['quorum']} approvals{by}.")
    if gate["role"] != "member":
        terms.append(f"It takes the {gate['role']} role.")
    if gate["expires_at"]:
        deadline = datetime.fromisoformat(gate["expires_at"])
        terms.append(f"It times out at {deadline:%Y-%m-%d %H:%M %Z}.")
    return " ".join(terms)
