"""What GitHub's webhooks mean."""

from collections.abc import Callable

from apps.integrations.readings import Payload, Reading, Subject

_SHAPES = (
    ("ping", {"zen"}),
    ("issue_comment", {"issue", "comment"}),
    ("sub_issues", {"parent_issue", "sub_issue"}),
    ("issue_dependencies", {"blocked_issue", "blocking_issue"}),
    ("issues", {"issue"}),
    ("pull_request_review", {"pull_request", "review"}),
    ("pull_request_review_comment", {"pull_request", "comment"}),
    ("pull_request_review_thread", {"pull_request", "thread"}),
    ("pull_request", {"pull_request"}),
    ("deployment_status", {"deployment_status"}),  # It may carry a check run too.
    ("check_run", {"check_run"}),
    ("check_suite", {"check_suite"}),
    ("status", {"sha", "context", "state"}),
)


def read(event: str, payload: Payload) -> Reading:
    event = event or next((name for name, keys in _SHAPES if keys <= payload.keys()), "")
    if event == "ping":
        return Reading("", "GitHub is testing the webhook, and it works.")
    if reader := _READERS.get(event):
        return reader(payload)
    what = f"A `{event}` event" if event else "The payload"
    return Reading("", f"{what} is about no issue, pull request or required check.")


def repository_of(api_url: str) -> str:
    return "/".join(api_url.split("/")[-2:])


def _issues(payload: Payload) -> Reading:
    issue, action = payload["issue"], payload["action"]
    if "pull_request" in issue:
        return Reading("", "It is about a pull request, and those are not tickets.")
    if action in ("closed", "deleted"):
        return _about_issue(payload, "ticket.closed", f"was {action}")
    if action in ("assigned", "labeled"):
        what = "was assigned" if action == "assigned" else "was given a label"
        return _about_issue(payload, "ticket.assigned", what, may_start=True)
    arrived = action in ("opened", "reopened")
    if arrived and (issue.get("labels") or issue.get("assignees")):
        what = f"was {action} with a label or an assignee"
        return _about_issue(payload, "ticket.assigned", what, may_start=True)
    may_mention = (arrived or action == "edited") and "@" in (issue.get("body") or "")
    return _about_issue(payload, "ticket.updated", f"was {action}", may_start=may_mention)


def _issue_comment(payload: Payload) -> Reading:
    if "pull_request" in payload["issue"]:
        return Reading("", "A comment on a pull request steers nothing. A review does.")
    if payload["action"] not in ("created", "edited"):
        return Reading("", f"A comment was {payload['action']}, which changes nothing.")
    may_mention = "@" in payload["comment"]["body"]
    return _about_issue(payload, "ticket.commented", "has a comment", may_start=may_mention)


def _about_issue(payload: Payload, trigger: str, what: str, *, may_start: bool = False) -> Reading:
    place = payload["repository"]["full_name"]
    subject = Subject("issue", f"{place}#{int(payload['issue']['number'])}", place, may_start)
    return Reading(trigger, f"{subject.id} {what}.", (subject,))


def _relatives(issue: Payload, noun: str) -> Reading:
    place = repository_of(issue["repository_url"])
    subject = Subject("issue", f"{place}#{int(issue['number'])}", place)
    return Reading("ticket.updated", f"The {noun} of {subject.id} changed.", (subject,))


def _pull_request(payload: Payload) -> Reading:
    if payload["action"] != "closed":
        return _about_pull(payload, "pull_request.updated", f"changed ({payload['action']})")
    what = "was merged" if payload["pull_request"].get("merged") else "was closed"
    return _about_pull(payload, "pull_request.closed", what)


def _review(payload: Payload) -> Reading:
    return _about_pull(payload, "pull_request.reviewed", f"had a review {payload['action']}")


def _review_comment(payload: Payload) -> Reading:
    what = f"had a comment on its code {payload['action']}"
    return _about_pull(payload, "pull_request.reviewed", what)


def _review_thread(payload: Payload) -> Reading:
    return _about_pull(payload, "pull_request.updated", f"had a conversation {payload['action']}")


def _about_pull(payload: Payload, trigger: str, what: str) -> Reading:
    place, number = payload["repository"]["full_name"], payload["pull_request"]["number"]
    subject = Subject("pull", str(number), place)
    return Reading(trigger, f"Pull request {place}#{number} {what}.", (subject,))


def _check(payload: Payload) -> Reading:
    check = payload.get("check_run") or payload["check_suite"]
    return _about_commit(payload, check["head_sha"], finished=payload["action"] == "completed")


def _status(payload: Payload) -> Reading:
    return _about_commit(payload, payload["sha"], finished=payload["state"] != "pending")


def _about_commit(payload: Payload, sha: str, *, finished: bool) -> Reading:
    if not finished:
        return Reading("", f"A check on {sha[:8]} has not finished.")
    subject = Subject("commit", sha, payload["repository"]["full_name"])
    return Reading("checks.reported", f"A check on {sha[:8]} finished.", (subject,))


_READERS: dict[str, Callable[[Payload], Reading]] = {
    "issues": _issues,
    "issue_comment": _issue_comment,
    "sub_issues": lambda payload: _relatives(payload["parent_issue"], "sub-issues"),
    "issue_dependencies": lambda payload: _relatives(payload["blocked_issue"], "blockers"),
    "pull_request": _pull_request,
    "pull_request_review": _review,
    "pull_request_review_comment": _review_comment,
    "pull_request_review_thread": _review_thread,
    "check_run": _check,
    "check_suite": _check,
    "status": _status,
}
