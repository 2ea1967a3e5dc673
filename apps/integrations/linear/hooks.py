"""What Linear's webhooks mean."""

from apps.integrations.readings import Payload, Reading, Subject

CLOSED_TYPES = ("completed", "canceled", "duplicate")
"""The types of workflow state in which an issue is no longer open."""


def read(event: str, payload: Payload) -> Reading:
    match event or payload["type"]:
        case "AgentSessionEvent":
            return _session(payload)
        case "Issue":
            return _issue(payload)
        case "Comment":
            return _comment(payload)
        case other:
            return Reading("", f"Linear's {other} events do not start or steer a run.")


def _session(payload: Payload) -> Reading:
    if not (issue := payload["agentSession"].get("issue")):
        return Reading("", "The agent session is not on an issue.")
    subjects = (Subject("issue", issue["id"], issue.get("teamId", ""), may_start=True),)
    match payload["action"], (payload.get("agentActivity") or {}).get("signal"):
        case "created", _:
            return Reading("ticket.assigned", "An agent session began on the issue.", subjects)
        case "prompted", "stop":
            return Reading("ticket.stopped", "Someone told the agent to stop.", subjects)
        case "prompted", _:
            return Reading("ticket.commented", "Someone replied in the agent's thread.", subjects)
    return Reading("", "The agent session was neither created nor prompted.")


def _issue(payload: Payload) -> Reading:
    issue, action = payload["data"], payload["action"]
    before = payload.get("updatedFrom") or {}

    def is_new(field: str) -> bool:
        return bool(issue.get(field)) and (action == "create" or field in before)

    def reading(trigger: str, reason: str, *, may_start: bool = False) -> Reading:
        subject = Subject("issue", issue["id"], issue.get("teamId", ""), may_start)
        return Reading(trigger, reason, (subject,))

    if action == "remove" or is_new("trashed"):
        return reading("ticket.closed", "The issue was deleted.")
    if is_new("stateId") and (issue.get("state") or {}).get("type") in CLOSED_TYPES:
        return reading("ticket.closed", "The issue was closed.")
    if is_new("delegateId") or is_new("assigneeId"):
        return reading("ticket.assigned", "The issue was assigned or delegated.", may_start=True)
    if is_new("labelIds") and set(issue["labelIds"]) - set(before.get("labelIds") or ()):
        return reading("ticket.assigned", "The issue was given a label.", may_start=True)
    mentions = is_new("description") and _may_mention(issue["description"])
    reason = "The issue was filed." if action == "create" else "The issue was changed."
    return reading("ticket.updated", reason, may_start=mentions or "teamId" in before)


def _comment(payload: Payload) -> Reading:
    comment = payload["data"]
    issue = comment.get("issue") or {}
    if not (issue_id := comment.get("issueId") or issue.get("id")):
        return Reading("", "The comment is not on an issue.")
    if payload["action"] == "remove":
        return Reading("", "A comment was deleted, which undoes nothing.")
    subject = Subject("issue", issue_id, issue.get("teamId", ""), _may_mention(comment["body"]))
    return Reading("ticket.commented", "Someone commented on the issue.", (subject,))


def _may_mention(text: str) -> bool:
    return "@" in text or "/profiles/" in text
