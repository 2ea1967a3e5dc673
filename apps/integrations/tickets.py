"""An outside issue as a ticket of ours."""

from typing import Any

from apps.core.text import clip, one_line
from apps.integrations.contract import IssueState
from apps.integrations.models import Binding, Issue
from apps.orgs.access import Person
from apps.tickets.models import Ticket
from apps.tickets.services import reword_ticket, take_in_ticket

_MAX_BODY_CHARACTERS = 1_000_000


def facts_of(state: IssueState) -> dict[str, Any]:
    return {
        "reference": one_line(state.reference, 300),
        "url": web_address(state.url),
        "priority": state.priority,
        "labels": [one_line(label) for label in state.labels],
        "blockers": [one_line(each.reference) for each in state.blockers if each.is_open],
    }


def web_address(url: str) -> str:
    """A link from another service goes on our pages, so it must be nothing but a link."""
    plain = url.isprintable() and not set(url) & set(' <>"') and len(url) <= 1000
    return url if plain and url.startswith(("http://", "https://")) else ""


def words_of(state: IssueState) -> dict[str, str]:
    children = [
        f"- {each.reference} {one_line(each.title)} ({'open' if each.is_open else 'closed'})"
        for each in state.children
    ]
    parts = [
        clip(state.body, _MAX_BODY_CHARACTERS).strip(),
        f"Labels: {', '.join(state.labels)}" if state.labels else "",
        "\n".join(["Sub-issues:", *children]) if children else "",
    ]
    return {"title": state.title or state.reference, "body": "\n\n".join(filter(None, parts))}


def ticket_for(issue: Issue, state: IssueState, binding: Binding, *, actor: Person) -> Ticket:
    """The issue's ticket in the binding's project, made if need be, in the words it has now."""
    project, ticket = binding.environment.project, issue.ticket
    if ticket and ticket.project_id == project.id:
        reword_ticket(ticket, actor=actor, **words_of(state))
        return ticket
    kind = issue.connection.service
    ticket = take_in_ticket(actor=actor, project=project, kind=kind, **words_of(state))
    Ticket.objects.filter(id=ticket.id).update(**facts_of(state))
    return ticket
