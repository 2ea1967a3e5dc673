"""What a Jira webhook means. The payload names its own event."""

from apps.integrations.jira.adf import mentioned_in
from apps.integrations.readings import Payload, Reading, Subject

_MENTION = "[~accountid:"


def read(event: str, payload: Payload) -> Reading:
    match name := event or payload["webhookEvent"]:
        case "jira:issue_created":
            return _filed(payload["issue"])
        case "jira:issue_updated":
            return _updated(payload)
        case "jira:issue_deleted":
            return _about(payload["issue"], "ticket.closed", "was deleted")
        case "comment_created" | "comment_updated" if "issue" in payload:
            return _commented(payload)
        case "issuelink_created" | "issuelink_deleted":
            link = payload["issueLink"]
            ends = (str(int(link[end])) for end in ("sourceIssueId", "destinationIssueId"))
            subjects = tuple(Subject("issue", each) for each in ends)
            return Reading("ticket.updated", "A link between two issues changed.", subjects)
    return Reading("", f"A {name} event neither starts nor steers a run.")


def _filed(issue: Payload) -> Reading:
    fields = issue["fields"]
    if fields.get("assignee") or fields.get("labels"):
        return _about(issue, "ticket.assigned", "came with an assignee or a label", may_start=True)
    mentions = _names_someone(fields.get("description"))
    return _about(issue, "ticket.updated", "was filed", may_start=mentions)


def _updated(payload: Payload) -> Reading:
    issue = payload["issue"]
    items = (payload.get("changelog") or {}).get("items") or []
    changed = {item.get("fieldId") or item["field"]: item for item in items}
    status = issue["fields"].get("status") or {}
    if "status" in changed and status.get("statusCategory", {}).get("key") == "done":
        return _about(issue, "ticket.closed", "was closed")
    if changed.get("assignee", {}).get("to"):
        return _about(issue, "ticket.assigned", "was assigned", may_start=True)
    if _words(changed.get("labels"), "toString") - _words(changed.get("labels"), "fromString"):
        return _about(issue, "ticket.assigned", "was labelled", may_start=True)
    if "comment" in payload:
        return _commented(payload)
    mentions = _names_someone(changed.get("description", {}).get("toString"))
    may_start = mentions or "project" in changed
    return _about(issue, "ticket.updated", "was changed", may_start=may_start)


def _commented(payload: Payload) -> Reading:
    mentions = _names_someone(payload["comment"].get("body"))
    return _about(payload["issue"], "ticket.commented", "was commented on", may_start=mentions)


def _words(item: Payload | None, side: str) -> set[str]:
    return set(((item or {}).get(side) or "").split())


def _names_someone(text: str | Payload | None) -> bool:
    """A webhook's text is wiki markup as a rule, and ADF in some."""
    return _MENTION in text if isinstance(text, str) else bool(mentioned_in(text))


def _about(issue: Payload, trigger: str, happened: str, *, may_start: bool = False) -> Reading:
    project = (issue.get("fields") or {}).get("project") or {}
    subject = Subject("issue", str(int(issue["id"])), str(project.get("id", "")), may_start)
    return Reading(trigger, f"{issue.get('key', 'An issue')} {happened}.", (subject,))
