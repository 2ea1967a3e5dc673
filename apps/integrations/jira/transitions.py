"""Moving an issue through its workflow, which allows only some moves from each status."""

from dataclasses import dataclass
from typing import Any

from apps.core.errors import Problem
from apps.integrations.jira.client import API, JiraClient
from apps.integrations.jira.shapes import Brief, Status, Transition
from apps.integrations.models import Phase

_GIVEN_UP = ("won't", "cancel", "reject", "declin", "duplicate", "invalid", "abandon")


@dataclass(frozen=True)
class Goal:
    names: tuple[str, ...]
    """In lower case, best first."""
    category: str = ""
    """Any status in it will do, if none of those names can be reached."""

    def choose(self, current: Status, ways: list[Transition]) -> Transition | None:
        named = (way for name in self.names for way in ways if way.to.name.casefold() == name)
        alike = (way for way in ways if self.accepts(way.to) and not self.accepts(current))
        return next(named, None) or next(alike, None)

    def is_at(self, status: Status) -> bool:
        return status.name.casefold() in self.names

    def accepts(self, status: Status) -> bool:
        given_up = any(word in status.name.casefold() for word in _GIVEN_UP)
        return status.category == self.category and not given_up


_USUAL = {
    Phase.WORKING: Goal(("in progress",), "indeterminate"),
    Phase.REVIEW: Goal(("in review", "code review", "review"), "indeterminate"),
    Phase.BLOCKED: Goal(("blocked", "on hold")),
    Phase.DONE: Goal(("done", "resolved", "closed"), "done"),
    Phase.STOPPED: Goal(("to do", "open"), "new"),
}


def move(client: JiraClient, issue_id: str, phase: Phase, mapped: str) -> None:
    """A phase that is not mapped is followed where the workflow allows. `DONE` must be."""
    path = f"{API}/issue/{issue_id}"
    issue = client.one(Brief, path, fields="status")
    status = issue.fields.status
    goal = Goal((mapped.casefold(),)) if mapped else _USUAL[phase]
    if not status.is_open or goal.is_at(status):
        return
    insists = bool(mapped) or phase == Phase.DONE
    ways = _ways(client, path)
    if insists and status.category == "new" and not goal.choose(status, ways):
        # Many workflows lead nowhere until the work has been started.
        start = _USUAL[Phase.WORKING].choose(status, ways) if phase != Phase.STOPPED else None
        if start:
            _take(client, path, start)
            status, ways = start.to, _ways(client, path)
    if way := goal.choose(status, ways):
        _take(client, path, way)
    elif insists:
        raise _no_way(issue.key, status, mapped or "a done status", ways)


def _ways(client: JiraClient, path: str) -> list[Transition]:
    reply = client.get(f"{path}/transitions", expand="transitions.fields")
    return [client.parse(Transition, each) for each in reply["transitions"]]


def _take(client: JiraClient, path: str, way: Transition) -> None:
    client.send("POST", f"{path}/transitions", transition={"id": way.id}, fields=_answers(way))


def _answers(way: Transition) -> dict[str, Any]:
    """A resolution is the one question on a screen that we can answer."""
    asked = way.fields.get("resolution")
    if asked is None or not asked.required or asked.has_default_value:
        return {}
    fitting = (way.to.name.casefold(), "done", "fixed")
    offered = {each["name"].casefold(): each["id"] for each in asked.allowed_values}
    return next(({"resolution": {"id": offered[n]}} for n in fitting if n in offered), {})


def _no_way(key: str, status: Status, wanted: str, ways: list[Transition]) -> Problem:
    offered = ", ".join(sorted({way.to.name for way in ways}))
    advice = (
        f"From there it can go to: {offered}. Map the phase to one of those, or add a transition."
        if offered
        else "Give the account the Transition issues permission, or add a transition."
    )
    return Problem("no_transition", f"{key} has no way from {status.name} to {wanted}. {advice}")
