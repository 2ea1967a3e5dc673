from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from apps.core.errors import NotFound
from apps.orgs.access import Person
from apps.projects.access import projects_for, projects_with_role
from apps.projects.models import Role
from apps.repos.mirror import Diff, Mirror
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_from
from apps.workflows.models import Gate, Run, Slot, Status, Step

MAX_DIFF_BYTES = 500_000


@dataclass(frozen=True)
class Stage:
    """A step as a person sees it: with the sessions that worked on it, or its gate."""

    step: Step
    sessions: list[Session]
    gate: Gate | None


def runs_for(person: Person) -> QuerySet[Run]:
    runs = Run.objects.filter(project__in=projects_for(person))
    return runs.select_related("project", "repository", "pull_request", "budget")


def run_for(person: Person, run_id: UUID) -> Run:
    if (run := runs_for(person).filter(id=run_id).first()) is None:
        raise NotFound("run")
    return run


def runs_waiting_for(person: Person) -> QuerySet[Run]:
    """The sign-offs and escalations that this person may decide."""
    return Run.objects.filter(
        project__in=projects_with_role(person, Role.MEMBER),
        status__in=[Status.WAITING, Status.ESCALATED],
        awaits_forge=False,
    )


def runs_with_nothing_under_way() -> QuerySet[Run]:
    working = Step.objects.filter(id__in=Session.objects.filter(ended_at=None).values("origin"))
    running = Run.objects.filter(status=Status.RUNNING).exclude(slot=Slot.WANTED)
    return running.exclude(id__in=working.values("run"))


def stages_of(run: Run) -> list[Stage]:
    steps = list(run.steps.select_related("gate__decided_by__user"))
    sessions = defaultdict(list)
    for session in sessions_from(*(step.id for step in steps)).select_related("card", "routing"):
        sessions[session.origin].append(session)
    return [Stage(step, sessions[step.id], getattr(step, "gate", None)) for step in steps]


def diff_of(run: Run) -> Diff:
    if not run.head_sha:
        return Diff("", complete=True)
    return Mirror(run.repository).diff(run.base_sha, run.head_sha, limit=MAX_DIFF_BYTES)
