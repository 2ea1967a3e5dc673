"""A run's stages as its page lists them: a branch's steps together, beneath what began it."""

from dataclasses import dataclass

from apps.workflows.lanes import Lane
from apps.workflows.models import Run, Status
from apps.workflows.selectors import Stage

LATEST_SHOWN = 100
_DEEPEST_INDENT = 3
_WAITS = ("signoff", "approval", "timer", "signal")


@dataclass(frozen=True)
class Row:
    stage: Stage
    state: str
    depth: int
    heading: str
    """Which branch or call it is in, if the row above is in another."""


@dataclass(frozen=True)
class Listing:
    rows: list[Row]
    left_out: int


def listing_of(run: Run, stages: list[Stage], *, whole: bool) -> Listing:
    """Those that are open are always among them."""
    stages = [each for each in stages if each.step.kind != "join"]
    earlier = [] if whole else stages[:-LATEST_SHOWN]
    shown = [each for each in earlier if not each.step.ended_at] + stages[len(earlier) :]
    shown.sort(key=lambda each: Lane(each.step.lane).order_of(each.step.number))
    rows, above = [], Lane()
    for stage in shown:
        lane = Lane(stage.step.lane)
        heading = "" if above.startswith(lane) else _name_of(lane, below=above)
        rows.append(
            Row(stage, _state_of(stage, run), min(len(lane.turns), _DEEPEST_INDENT), heading)
        )
        above = lane
    return Listing(rows, len(stages) - len(shown))


def _name_of(lane: Lane, *, below: Lane) -> str:
    turns = [turn for turn in lane.turns if turn not in below.turns]
    names = (f"{'call' if turn.into_a_group else 'branch'} {turn.place + 1}" for turn in turns)
    return ", ".join(names).capitalize()


def _state_of(stage: Stage, run: Run) -> str:
    step = stage.step
    if step.ended_at:
        return step.outcome
    if any(not session.ended_at for session in stage.sessions):
        return Status.RUNNING
    if run.status == Status.PAUSED:
        return Status.PAUSED
    if step.kind == "escalation":
        return Status.ESCALATED
    waits = step.kind in _WAITS or (step.kind == "pr.merge" and run.awaits_forge)
    return Status.WAITING if waits else Status.RUNNING
