"""Writes that asked for no permit. The lead's runner watches the tree, and reports what it sees."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from apps.audit import services as audit
from apps.collab import groups, selectors
from apps.collab.models import Claim, CollaborationSession, Edit
from apps.collab.targets import Target
from apps.core.actors import SYSTEM
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.runner.protocol import HEARTBEAT_SECONDS
from apps.swarm import mailbox

_SEEN_WITHIN = timedelta(seconds=5 * HEARTBEAT_SECONDS)


@unit_of_work
def note_sighting(group: CollaborationSession, path: str, found: str) -> None:
    """The runner holds the file's lock, so no permitted write is under way."""
    mailbox.lock_agents(group.project_id)
    groups.lock_group(group.id)
    last = selectors.last_edits(group.id).filter(path=path).first()
    if last is None or last.digest != found:
        note(group, path, found)


def note(group: CollaborationSession, path: str, found: str) -> None:
    """The file holds what no permit was given for."""
    file, edit = Target(path), Edit(collaboration=group, path=path, digest=found)
    if claim := _opened_for_a_harness(group, file):
        edit.means, edit.author, edit.token = Edit.Means.HARNESS, claim.holder, claim.token
        edit.save()
        return
    edit.means = Edit.Means.SHELL
    edit.save()
    audit.append(SYSTEM, "edit.stray", collaboration=group.id, path=digest(path), content=found)
    holders = [c.holder_id for c in selectors.claims_in_force(group.id) if c.on.overlaps(file)]
    authors = group.edits.filter(path=path).exclude(author=None).values("author")
    if holders or authors.exists():  # Otherwise nobody's work was there to lose.
        concerned = Q(id__in=holders) | Q(id__in=authors) | Q(session=group.lead_id)
        for each in selectors.at_work_in(group.id).filter(concerned):
            mailbox.notify(
                each.agent,
                f"{one_line(path)} was changed outside the edit tools, with no regard to claims. "
                "Read it again, and check that the edits which were made in it are still there.",
            )


def _opened_for_a_harness(group: CollaborationSession, file: Target) -> Claim | None:
    lately = Q(ended_at=None) | Q(ended_at__gt=timezone.now() - _SEEN_WITHIN)
    opened = group.claims.filter(lately, opened=True).order_by("-token")
    return next((claim for claim in opened if claim.on.covers(file)), None)
