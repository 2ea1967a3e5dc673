"""Which of a team's workflow states a phase goes to."""

from collections.abc import Iterable, Sequence

from apps.integrations.linear.shapes import State
from apps.integrations.models import Phase


def state_for(phase: Phase, states: Sequence[State], *, current: State, mapped: str) -> State:
    """A mapped name that the team no longer has counts as no mapping, so done still closes."""

    def first(kind: str, word: str = "") -> State | None:
        return _first(each for each in states if each.type == kind and word in each.name.lower())

    usual = {
        Phase.WORKING: first("started"),
        Phase.REVIEW: first("started", "review") or first("started"),
        Phase.BLOCKED: first("started", "blocked") or first("unstarted", "blocked"),
        Phase.DONE: first("completed"),
        Phase.STOPPED: first("unstarted") if current.type == "started" else None,
    }
    named = _first(each for each in states if each.name.casefold() == mapped.casefold())
    return named or usual[phase] or current


def _first(states: Iterable[State]) -> State | None:
    return min(states, key=lambda state: state.position, default=None)
