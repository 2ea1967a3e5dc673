"""Reading one issue whole."""

from django.utils import timezone

from apps.core.errors import Unavailable
from apps.integrations.contract import IssueState
from apps.integrations.linear import queries
from apps.integrations.linear.acts import acts_on, awaits_session
from apps.integrations.linear.client import LinearClient
from apps.integrations.linear.shapes import Prompt, Snapshot
from apps.tickets.models import Priority

_LISTS = ("labels", "children", "inverseRelations", "history", "comments")
_PRIORITIES = {1: Priority.URGENT, 2: Priority.HIGH, 3: Priority.MEDIUM, 4: Priority.LOW}


def priority_of(number: int) -> Priority:
    return _PRIORITIES.get(number, Priority.NONE)


def snapshot_of(client: LinearClient, issue_id: str) -> Snapshot:
    data = client.gather(queries.ISSUE, _LISTS, under=["issue"], id=issue_id)
    return client.parse(Snapshot, data)


def state_of(client: LinearClient, snapshot: Snapshot) -> IssueState:
    issue = snapshot.issue
    acts = acts_on(snapshot, _prompts(client, snapshot))
    if awaits_session(snapshot, acts, timezone.now()):
        raise Unavailable(f"Linear is still opening the agent session on {issue.identifier}.")
    blockers = (each.issue for each in issue.inverse_relations if each.type == "blocks")
    return IssueState(
        id=issue.id,
        places=(issue.team.id,),
        reference=issue.identifier,
        url=issue.url,
        title=issue.title,
        body=issue.description or "",
        is_open=issue.is_open,
        priority=priority_of(issue.priority),
        labels=tuple(label.name for label in issue.labels),
        blockers=tuple(each.relative for each in blockers),
        children=tuple(each.relative for each in issue.children),
        acts=acts,
    )


def _prompts(client: LinearClient, snapshot: Snapshot) -> list[Prompt]:
    if not (sessions := [session.id for _, session in snapshot.threads]):
        return []
    data = client.gather(queries.PROMPTS, ["prompts"], sessions=sessions)
    return [client.parse(Prompt, each) for each in data["prompts"]]
