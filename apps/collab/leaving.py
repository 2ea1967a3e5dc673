"""What becomes of claims whose holder has ended, or whose time has run out."""

from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from apps.collab import claims, forum, groups, selectors
from apps.collab.models import Claim, Collaborator, Mode
from apps.core import events
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import one_line
from apps.core.unit import unit_of_work
from apps.sessions.events import SessionEnded
from apps.sessions.models import State
from apps.swarm import mailbox


@events.on(SessionEnded)
def _release_on_news(event: SessionEnded) -> None:
    gone = Collaborator.objects.filter(agent=event.origin).exclude(session__ended_at=None)
    for collaborator_id in gone.values_list("id", flat=True):
        _settle(collaborator_id)


def reap() -> None:
    over = Q(expires_at__lte=timezone.now()) | Q(holder__session__ended_at__isnull=False)
    with across_orgs("reap claims"):
        due = set(Claim.objects.filter(over, ended_at=None).values_list("org", "holder"))
    for org_id, holder_id in due:
        with tenant(org_id):
            _settle(holder_id)


@unit_of_work
def _settle(collaborator_id: UUID) -> None:
    holder = selectors.collaborators().get(id=collaborator_id)
    mailbox.lock_agents(holder.agent.project_id)
    groups.lock_group(holder.collaboration_id)
    if not holder.session.ended_at:
        overdue = holder.claims.filter(ended_at=None, expires_at__lte=timezone.now())
        claims.end(overdue, Claim.Ending.EXPIRED, of=holder)
        return
    forum.settle(by=holder)
    Collaborator.objects.filter(partner=holder).update(mode=Mode.COLLABORATIVE, partner=None)
    unfinished = list(holder.claims.filter(ending__in=Claim.UNFINISHED))
    if holder.session.state == State.PASSED:
        claims.complete(unfinished, of=holder)
    elif unfinished:
        claims.end(unfinished, Claim.Ending.ABANDONED, of=holder)
        _tell_its_parent(holder, unfinished)


def _tell_its_parent(gone: Collaborator, abandoned: list[Claim]) -> None:
    targets = one_line(", ".join(map(str, abandoned)), 2000)
    for parent in selectors.peers_of(gone).filter(agent=gone.agent.parent_id):
        mailbox.notify(
            parent.agent,
            f"`{gone}` ended ({gone.session.state}) while it held {targets}. Those are free again. "
            "Whatever it had changed is still in the tree, and may be half done.",
        )
