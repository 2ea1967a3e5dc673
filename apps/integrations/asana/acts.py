"""Who did what on a task, from its stories."""

import re
from collections.abc import Iterator
from uuid import UUID

from apps.core.text import digest
from apps.integrations.asana.richtext import RichText
from apps.integrations.asana.shapes import Story, Task
from apps.integrations.contract import Account, Act

_MARKER = re.compile(r"(rensei:[0-9a-f]{12})\s*\Z")


def marker_for(key: UUID) -> str:
    """It ends each post of ours, in plain sight: a story has nowhere to hide one."""
    return f"rensei:{digest(key.bytes)[:12]}"


def marker_on(story: Story, us: str) -> str:
    """Empty unless we posted it. The account's other comments are a person's."""
    found = _MARKER.search(RichText(story.html_text).text) if story.author.id == us else None
    return found[1] if found else ""


def acts_on(task: Task, stories: list[Story], us: str) -> Iterator[Act]:
    """An assignment or a tag with no story is nobody's act. Its creator may never have seen it."""
    assigned = _of_kind(stories, "assigned")
    to_us = [story for story in assigned if story.assignee and story.assignee.gid == us]
    if to_us and task.is_assigned_to(us):
        yield _act(to_us[-1], Act.Kind.ASSIGNED)
    tagged = {story.tag.gid: story for story in _of_kind(stories, "added_to_tag") if story.tag}
    for tag in task.tags:
        if tag.gid in tagged:
            yield _act(tagged[tag.gid], Act.Kind.LABELLED, tag.name)
    yield from _mention_in_notes(task, stories, us)
    yield from comments(stories, us)


def comments(stories: list[Story], us: str) -> Iterator[Act]:
    for story in _of_kind(stories, "comment_added"):
        if not marker_on(story, us):
            said = RichText(story.html_text)
            kind = Act.Kind.MENTIONED if us in said.mentioned else Act.Kind.COMMENTED
            yield _act(story, kind, said.markdown)


def _mention_in_notes(task: Task, stories: list[Story], us: str) -> Iterator[Act]:
    """Asana does not say which edit added what, so all of it must be the creator's writing."""
    notes, creator = RichText(task.html_notes), task.created_by
    edits = _of_kind(stories, "notes_changed")
    if creator and us in notes.mentioned and all(edit.author.id == creator.gid for edit in edits):
        known = (story.author for story in stories if story.author.id == creator.gid)
        by = next(known, Account(creator.gid, creator.gid))  # A task gives only its creator's id.
        at = edits[-1].created_at if edits else task.created_at
        yield Act("description", Act.Kind.MENTIONED, by, at, notes.markdown)


def _of_kind(stories: list[Story], subtype: str) -> list[Story]:
    alike = (story for story in stories if story.resource_subtype == subtype)
    return sorted(alike, key=lambda story: story.created_at)


def _act(story: Story, kind: Act.Kind, text: str = "") -> Act:
    return Act(story.gid, kind, story.author, story.created_at, text)
