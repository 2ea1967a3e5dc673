"""Holding an edit until a peer has approved it."""

from django.db.models import QuerySet

from apps.audit import services as audit
from apps.collab import groups, modes
from apps.collab.models import Collaborator, HeldEdit
from apps.core.errors import Forbidden, NotFound, Refusal
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.runner.protocol import Change
from apps.sessions.services import redact
from apps.swarm import mailbox

MAX_DIFF_BYTES = 12_000
"""So that a reviewer's mail shows all of it."""


def review_of(change: Change, *, by: Collaborator) -> HeldEdit:
    """The review of this change, which is opened if it has none. Call this inside `enter`."""
    fingerprint = _fingerprint(change)
    unused = by.held_edits.filter(fingerprint=fingerprint).exclude(state=HeldEdit.State.APPLIED)
    if (held := unused.first()) and held.state != HeldEdit.State.HELD:
        return held
    if not (reviewers := modes.reviewers_for(by)):
        advice = "Finish as `blocked`, and say what you would have changed."
        raise Refusal("no_reviewer", f"No agent that could review this is at work. {advice}")
    if held:
        return held
    if mailbox.size_of(change.diff) > MAX_DIFF_BYTES:
        limit = f"A peer reviews at most {MAX_DIFF_BYTES:,} bytes of a diff"
        raise Refusal("too_large", f"{limit}. Make the change in smaller edits.")
    held = by.held_edits.create(
        collaboration=by.collaboration,
        number=by.collaboration.held_edits.count() + 1,
        path=change.path,
        diff=redact(change.diff),
        fingerprint=fingerprint,
    )
    asked = f"Review my edit {held.number} of {held.path} with `review_edit`.\n\n{held.diff}"
    for reviewer in reviewers:
        mailbox.notify(reviewer.agent, asked, sender=by.agent)
    return held


def _fingerprint(change: Change) -> str:
    """The same wherever others' edits have moved the change to, and for no other change."""
    lines = [line for line in change.diff.split("\n") if line.startswith(("+", "-"))]
    if not lines and change.after != digest(b""):
        raise Refusal("not_reviewable", "This change has no diff that a peer could read.")
    return digest(repr([change.path, change.entities, lines]))


def awaiting(reviewer: Collaborator) -> QuerySet[HeldEdit]:
    line = [reviewer.agent_id, *reviewer.agent.ancestors]
    held = reviewer.collaboration.held_edits.filter(state=HeldEdit.State.HELD)
    return (
        held.filter(author__session__ended_at=None)
        .exclude(author__agent__in=line)
        .order_by("number")
    )


@unit_of_work
def review_edit(number: int, *, actor: Collaborator, approve: bool, note: str) -> HeldEdit:
    groups.enter(actor)
    if (held := actor.collaboration.held_edits.filter(number=number).first()) is None:
        raise NotFound("edit (`review_edit` with no number lists those that wait)")
    if held.author.agent_id in (actor.agent_id, *actor.agent.ancestors):
        raise Forbidden("own_edit", "Neither an author nor an agent beneath it reviews its edits.")
    if held.state != HeldEdit.State.HELD:
        if held.reviewer == actor and approve == (held.state != HeldEdit.State.REJECTED):
            return held
        raise Refusal("reviewed", f"`{held.reviewer}` has reviewed that edit: it is {held.state}.")
    held.state = HeldEdit.State.APPROVED if approve else HeldEdit.State.REJECTED
    held.reviewer, held.note = actor, one_line(redact(note), 2000)
    held.save()
    audit.append(actor, f"edit.{held.state}", edit=held.id, diff=digest(held.diff))
    then = "Unless your call has made it already, repeat that call." if approve else held.note
    said = f"I have {held.state} your edit {number} of {held.path}. {then}"
    mailbox.notify(held.author.agent, said, sender=actor.agent)
    return held
