from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, Max, OuterRef, Prefetch, Q, QuerySet
from django.utils import timezone

from apps.core.errors import NotFound
from apps.orgs.access import Person
from apps.orgs.selectors import usable_members
from apps.projects.access import has_role, projects_for, projects_with_role
from apps.projects.models import Role
from apps.repos.mirror import Diff, Mirror
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_from
from apps.workflows.models import Deployment, Gate, Run, Slot, Status, Step, Workflow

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


def gates_waiting_for(person: Person) -> QuerySet[Gate]:
    """The open gates that this person may answer, and has not."""
    may = Q()
    for role in (Role.MEMBER, Role.ADMIN, Role.OWNER):
        may |= Q(role=role, step__run__project__in=projects_with_role(person, role))
    gates = Gate.objects.filter(may, step__ended_at=None, decided_at=None)
    return gates.exclude(votes__member=person.member) if person.member else gates


def runs_waiting_for(person: Person) -> QuerySet[Run]:
    theirs = gates_waiting_for(person).filter(step__run=OuterRef("id"))
    return Run.objects.filter(Exists(theirs), status__in=[Status.WAITING, Status.ESCALATED])


def runs_with_a_step_due() -> QuerySet[Run]:
    """Not those that a session's end, or the governor, will send on."""
    working = Session.objects.filter(ended_at=None).values("origin")
    in_line = Q(run__slot=Slot.WANTED) & (Q(kind="trigger") | Q(kind__startswith="agent."))
    awake = Q(sleeps_until=None) & ~Q(id__in=working) & ~in_line
    due = Step.objects.filter(awake | Q(sleeps_until__lte=timezone.now()), ended_at=None)
    return Run.objects.filter(id__in=due.values("run")).exclude(status=Status.PAUSED)


def workflows_for(person: Person) -> QuerySet[Workflow]:
    return Workflow.objects.filter(project__in=projects_for(person)).select_related("project")


def workflows_with_deployments_for(person: Person) -> QuerySet[Workflow]:
    deployments = deployments_for(person).defer("revision__source").order_by("environment__name")
    workflows = workflows_for(person).annotate(latest_number=Max("revisions__number"))
    return workflows.prefetch_related(Prefetch("deployments", deployments))


def deployments_for(person: Person) -> QuerySet[Deployment]:
    deployments = Deployment.objects.filter(workflow__project__in=projects_for(person))
    return deployments.select_related("workflow", "revision", "environment__project")


def deployer_of(deployment: Deployment) -> Person | None:
    """None if they can no longer start runs in its project."""
    member = usable_members().filter(id=deployment.deployed_by_id).first()
    if member and has_role(Person.of(member), deployment.environment.project_id, Role.MEMBER):
        return Person.of(member)
    return None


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
