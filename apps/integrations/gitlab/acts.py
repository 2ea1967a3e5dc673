"""What people did on an issue, from its notes and its label events."""

import re
from collections.abc import Iterator

from apps.integrations.contract import Account, Act
from apps.integrations.gitlab.markup import mentions
from apps.integrations.gitlab.notes import is_comment, last_record
from apps.integrations.gitlab.shapes import Issue, LabelEvent, Note

_EDIT = re.compile("changed the description|marked the (checklist|task)")


def acts_on(
    issue: Issue, notes: list[Note], events: list[LabelEvent], us: Account
) -> tuple[Act, ...]:
    acts = [
        *_description(issue, notes, us),
        *_assignment(issue, notes, us),
        *_labels(issue, events),
        *_comments(notes, us),
    ]
    # Whoever moves or clones an issue copies its history, under the names of those who made it.
    arrival = last_record(notes, "(moved|cloned) from ")
    return tuple(act for act in acts if not arrival or act.at > arrival.created_at)


def _description(issue: Issue, notes: list[Note], us: Account) -> Iterator[Act]:
    """Others can edit a description, and a mention in it is then not surely its author's."""
    text = issue.description or ""
    editors = {note.author.id for note in notes if note.system and _EDIT.match(note.body)}
    if editors <= {issue.author.id} and mentions(text, us.handle):
        yield Act("description", Act.Kind.MENTIONED, issue.author.account, issue.created_at, text)


def _assignment(issue: Issue, notes: list[Note], us: Account) -> Iterator[Act]:
    """The record reads "assigned to @a, @b, and @c and unassigned @d"."""
    record = last_record(notes, rf"(?i)assigned to (@\S+ |and )*@{re.escape(us.handle)}(,| |$)")
    if record and issue.is_assigned_to(us):
        yield Act(f"note:{record.id}", Act.Kind.ASSIGNED, record.author.account, record.created_at)


def _labels(issue: Issue, events: list[LabelEvent]) -> Iterator[Act]:
    in_order = sorted(events, key=lambda event: event.id)
    added = {each.label.name: each for each in in_order if each.label and each.action == "add"}
    for name, event in added.items():
        if event.user and name in issue.labels:
            by = event.user.account
            yield Act(f"label:{event.id}", Act.Kind.LABELLED, by, event.created_at, name)


def _comments(notes: list[Note], us: Account) -> Iterator[Act]:
    for note in notes:
        if is_comment(note, us):
            kind = Act.Kind.MENTIONED if mentions(note.body, us.handle) else Act.Kind.COMMENTED
            yield Act(f"note:{note.id}", kind, note.author.account, note.created_at, note.body)
