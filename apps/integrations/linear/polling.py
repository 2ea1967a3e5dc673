"""Finding the issues that are worth reading, in one call unless a list runs past its page."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from apps.integrations.contract import Change
from apps.integrations.linear import queries
from apps.integrations.linear.client import LinearClient
from apps.integrations.linear.hooks import CLOSED_TYPES
from apps.integrations.linear.issues import priority_of
from apps.integrations.linear.shapes import Touched
from apps.integrations.models import Source

Filter = dict[str, Any]
Touch = tuple[Touched, datetime]


def changes(
    client: LinearClient, source: Source, since: datetime | None, watched: Collection[str]
) -> Iterator[Change]:
    touches = _since(client, source, since, watched) if since else _waiting(client, source)
    latest = {issue.id: (issue, at) for issue, at in sorted(touches, key=lambda touch: touch[1])}
    for issue, at in latest.values():
        yield Change(issue.id, at.isoformat(), priority_of(issue.priority))


def _waiting(client: LinearClient, source: Source) -> Iterator[Touch]:
    is_open = {"state": {"type": {"nin": CLOSED_TYPES}}}
    data = client.gather(
        queries.CHANGES,
        ["issues"],
        issues=_all(_in_team(source), is_open, _any(*_handed_over(source))),
        archived=False,
        commentsDone=True,
        promptsDone=True,
    )
    return (_touch(client, issue, by=issue) for issue in data["issues"])


def _since(
    client: LinearClient, source: Source, since: datetime, watched: Collection[str]
) -> Iterator[Touch]:
    """Neither a comment nor a prompt is sure to move its issue's `updatedAt`."""
    us = client.connection
    recent = {"updatedAt": {"gte": since.isoformat()}}
    naming_us = {"containsIgnoreCase": us.account_handle}
    wanted = _all(_in_team(source), _any(*_handed_over(source), {"description": naming_us}))
    if watched:
        wanted = _any(wanted, {"id": {"in": sorted(watched)}})
    mention = _all({"issue": _in_team(source)}, {"body": naming_us})
    data = client.gather(
        queries.CHANGES,
        ["issues", "comments", "prompts"] if client.is_app else ["issues", "comments"],
        issues=_all(recent, wanted),
        comments=_all(recent, _any({"issue": wanted}, mention)),
        prompts=_all(recent, {"type": {"eq": "prompt"}}),
        archived=True,
        promptsDone=not client.is_app,
    )
    yield from (_touch(client, issue, by=issue) for issue in data["issues"])
    yield from (
        _touch(client, each["issue"], by=each) for each in data["comments"] if each["issue"]
    )
    for prompt in data.get("prompts", ()):
        session = prompt["agentSession"]
        if not (issue := session["issue"]) or session["appUser"]["id"] != us.account_id:
            continue
        if issue["team"]["id"] == source.key or issue["id"] in watched:
            yield _touch(client, issue, by=prompt)


def _touch(client: LinearClient, issue: dict[str, Any], *, by: dict[str, Any]) -> Touch:
    touched = client.parse(Touched, issue)
    return touched, max(touched.updated_at, datetime.fromisoformat(by["updatedAt"]))


def _in_team(source: Source) -> Filter:
    return {"team": {"id": {"eq": source.key}}}


def _handed_over(source: Source) -> list[Filter]:
    us = {"id": {"eq": source.connection.account_id}}
    labelled = {"labels": {"some": {"name": {"eqIgnoreCase": source.label}}}}
    return [labelled, {"assignee": us}, {"delegate": us}]


def _all(*filters: Filter) -> Filter:
    return {"and": filters}


def _any(*filters: Filter) -> Filter:
    return {"or": filters}
