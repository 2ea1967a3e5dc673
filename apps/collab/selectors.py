from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.collab.models import Claim, CollaborationSession, Collaborator, Consultation, Edit
from apps.collab.targets import Target
from apps.orgs.access import Person
from apps.projects.access import projects_for, projects_with_role
from apps.projects.models import Role


def collaborations_for(person: Person) -> QuerySet[CollaborationSession]:
    return CollaborationSession.objects.filter(project__in=projects_for(person))


def pods_of(budget_id: UUID) -> QuerySet[CollaborationSession]:
    return CollaborationSession.objects.filter(lead__budget=budget_id).order_by("created_at")


def consultations_for(person: Person) -> QuerySet[Consultation]:
    asked = Consultation.objects.filter(collaboration__in=collaborations_for(person))
    return asked.select_related("asker__agent")


def consultations_waiting() -> QuerySet[Consultation]:
    """For a person, in a group that is still there to hear the answer."""
    undecided = Consultation.objects.filter(state=Consultation.State.WITH_A_PERSON)
    return undecided.filter(collaboration__lead__ended_at=None)


def consultations_waiting_for(person: Person) -> QuerySet[Consultation]:
    theirs = projects_with_role(person, Role.MEMBER)
    return consultations_waiting().filter(collaboration__project__in=theirs)


def collaborators() -> QuerySet[Collaborator]:
    return Collaborator.objects.select_related("collaboration", "agent", "session")


def at_work_in(collaboration_id: UUID) -> QuerySet[Collaborator]:
    live = collaborators().filter(collaboration=collaboration_id, session__ended_at=None)
    return live.order_by("created_at")


def peers_of(me: Collaborator) -> QuerySet[Collaborator]:
    return at_work_in(me.collaboration_id).exclude(id=me.id)


def claims_in_force(collaboration_id: UUID) -> QuerySet[Claim]:
    """A claim binds nobody once its time or its holder is over, whenever the reaper comes."""
    claims = Claim.objects.filter(collaboration=collaboration_id, ended_at=None)
    live = claims.filter(expires_at__gt=timezone.now(), holder__session__ended_at=None)
    return live.select_related("holder__agent").order_by("token", "target")


def claims_of(me: Collaborator) -> QuerySet[Claim]:
    return claims_in_force(me.collaboration_id).filter(holder=me)


def claims_against(me: Collaborator, targets: Collection[Target]) -> list[Claim]:
    others = claims_in_force(me.collaboration_id).exclude(holder=me)
    return [claim for claim in others if any(map(claim.on.overlaps, targets))]


def last_edits(collaboration_id: UUID) -> QuerySet[Edit]:
    """For each file that has been changed, the last change."""
    edits = Edit.objects.filter(collaboration=collaboration_id)
    return edits.order_by("path", "-created_at").distinct("path")
