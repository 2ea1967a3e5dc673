"""What an Asana webhook means. It is a batch of events, which give ids and no text."""

from dataclasses import dataclass

from apps.integrations.readings import Payload, Reading, Subject


@dataclass(frozen=True)
class Meaning:
    trigger: str
    happened: str
    may_start: bool = False


_ASSIGNED = Meaning("ticket.assigned", "was assigned", may_start=True)
_TAGGED = Meaning("ticket.assigned", "was tagged", may_start=True)
_COMMENTED = Meaning("ticket.commented", "was commented on", may_start=True)
_COMPLETED = Meaning("ticket.closed", "was completed")
_DELETED = Meaning("ticket.closed", "was deleted")
_ADDED = Meaning("ticket.updated", "was added", may_start=True)
_DESCRIBED = Meaning("ticket.updated", "has a new description", may_start=True)
_CHANGED = Meaning("ticket.updated", "was changed")
_WEIGHTIEST_FIRST = (
    *(_ASSIGNED, _TAGGED, _COMMENTED, _COMPLETED),
    *(_DELETED, _ADDED, _DESCRIBED, _CHANGED),
)
_STORIES = {
    "assigned": _ASSIGNED,
    "added_to_tag": _TAGGED,
    "comment_added": _COMMENTED,
    "marked_complete": _COMPLETED,
    "notes_changed": _DESCRIBED,
}


def read(event: str, payload: Payload) -> Reading:
    if not payload["events"]:
        return Reading("", "A heartbeat, which only asks whether we answer.")
    found = [each for each in map(_meaning, payload["events"]) if each]
    if not found:
        return Reading("", "None of its events is about a task.")
    first, meaning = min(found, key=lambda each: _WEIGHTIEST_FIRST.index(each[1]))
    tasks = dict.fromkeys(task for task, _ in found)
    may_start = {task for task, each in found if each.may_start}
    others = f", and {len(tasks) - 1} more changed" if len(tasks) > 1 else ""
    subjects = tuple(Subject("issue", task, may_start=task in may_start) for task in tasks)
    return Reading(meaning.trigger, f"Task {first} {meaning.happened}{others}.", subjects)


def _meaning(event: Payload) -> tuple[str, Meaning] | None:
    resource, parent = event["resource"], event.get("parent") or {}
    if resource["resource_type"] == "task":
        return str(int(resource["gid"])), _of_a_task(event)
    if resource["resource_type"] == "story" and parent.get("resource_type") == "task":
        subtype = resource.get("resource_subtype", "") if event["action"] == "added" else ""
        return str(int(parent["gid"])), _STORIES.get(subtype, _CHANGED)
    return None


def _of_a_task(event: Payload) -> Meaning:
    match event:
        case {"action": "deleted"}:
            return _DELETED
        case {"action": "added", "parent": {"resource_type": "tag"}}:
            return _TAGGED
        case {"action": "added" | "undeleted"}:
            return _ADDED
        case {"change": {"field": "assignee", "new_value": dict()}}:
            return _ASSIGNED
        case {"change": {"field": "tags", "action": "added"}}:
            return _TAGGED
        case {"change": {"field": "notes" | "html_notes"}}:
            return _DESCRIBED
    return _CHANGED
