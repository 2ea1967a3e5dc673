"""What a GitLab webhook is about. Every payload names its own kind, so the header adds nothing."""

from collections.abc import Callable

from apps.integrations.readings import Payload, Reading, Subject

_REVIEWS = {
    "approval": "approved",
    "approved": "approved",
    "unapproval": "no longer approved",
    "unapproved": "no longer approved",
}
_ENDINGS = {"close": "closed", "merge": "merged"}
_ELSEWHERE = {
    "push": "A push is followed through its merge request's own event.",
    "build": "A job is followed through its pipeline's own event.",
}


def read(event: str, payload: Payload) -> Reading:
    kind = payload.get("object_kind") or payload.get("event_name") or event
    if not kind:
        return Reading("", "The payload has no `object_kind`, so it is no event of GitLab's.")
    if kind not in _READERS:
        return Reading("", _ELSEWHERE.get(kind, f"A `{kind}` event starts nothing."))
    if not (project := (payload.get("project") or {}).get("path_with_namespace")):
        return Reading("", "It happened in a group, and only a project's work is followed.")
    return _READERS[kind](project, payload["object_attributes"], payload)


def _issue(project: str, issue: Payload, payload: Payload) -> Reading:
    name, action = f"{project}#{int(issue['iid'])}", issue.get("action")
    changes = payload.get("changes") or {}

    def reading(trigger: str, what: str, *, may_start: bool = False) -> Reading:
        return Reading(trigger, f"{name} {what}.", (Subject("issue", name, project, may_start),))

    if action == "close":
        return reading("ticket.closed", "was closed")
    for field, what in (("assignees", "was assigned"), ("labels", "was labelled")):
        if (action == "open" and payload.get(field)) or _gained(changes.get(field)):
            return reading("ticket.assigned", what, may_start=True)
    is_new_text = action == "open" or "description" in changes
    may_mention = is_new_text and "@" in (issue.get("description") or "")
    what = {"open": "was filed", "reopen": "was reopened"}.get(action or "", "changed")
    return reading("ticket.updated", what, may_start=may_mention)


def _gained(change: Payload | None) -> bool:
    before, after = ((change or {}).get(side) or [] for side in ("previous", "current"))
    return any(each not in before for each in after)


def _note(project: str, note: Payload, payload: Payload) -> Reading:
    if request := payload.get("merge_request"):
        trigger = "pull_request.reviewed" if note.get("position") else "pull_request.updated"
        return _about_request(trigger, project, request, "has a new comment")
    if not (issue := payload.get("issue") or payload.get("work_item")):
        return Reading("", "The comment is on neither an issue nor a merge request.")
    name = f"{project}#{int(issue['iid'])}"
    subject = Subject("issue", name, project, may_start="@" in note["note"])
    return Reading("ticket.commented", f"{name} has a new comment.", (subject,))


def _merge_request(project: str, request: Payload, payload: Payload) -> Reading:
    action = request.get("action")
    if action in _ENDINGS:
        return _about_request("pull_request.closed", project, request, f"was {_ENDINGS[action]}")
    if action in _REVIEWS:
        return _about_request("pull_request.reviewed", project, request, f"is {_REVIEWS[action]}")
    return _about_request("pull_request.updated", project, request, "changed")


def _pipeline(project: str, pipeline: Payload, payload: Payload) -> Reading:
    what = f"has a pipeline whose status is {pipeline['status']}"
    # A merged results pipeline's commit is not the head, so the merge request comes first.
    if request := payload.get("merge_request"):
        return _about_request("checks.reported", project, request, what)
    sha = pipeline["sha"]
    return Reading("checks.reported", f"{sha[:8]} {what}.", (Subject("commit", sha, project),))


def _about_request(trigger: str, project: str, request: Payload, what: str) -> Reading:
    number = int(request["iid"])
    subject = Subject("pull", str(number), project)
    return Reading(trigger, f"{project}!{number} {what}.", (subject,))


_READERS: dict[str, Callable[[str, Payload, Payload], Reading]] = {
    "issue": _issue,
    "work_item": _issue,
    "note": _note,
    "merge_request": _merge_request,
    "pipeline": _pipeline,
}
