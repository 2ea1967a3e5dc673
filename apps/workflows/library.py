"""A project's workflows: saving revisions, going back to one, and deploying them."""

import difflib
from decimal import Decimal
from typing import Any

from apps.audit import services as audit
from apps.core.errors import Invalid, NotFound, Refusal
from apps.core.locks import lock_until_commit
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person
from apps.profiles.services import MAX_BUDGET_USD
from apps.projects.access import require_role
from apps.projects.models import DEFAULT_ENVIRONMENT, Environment, Project, Role
from apps.workflows.intake import Order, require_scope, start_run, what_is_missing
from apps.workflows.language.compiler import compile_workflow
from apps.workflows.models import Deployment, Revision, Run, Workflow
from apps.workflows.triggers.arming import arm


@unit_of_work
def save_workflow(
    *, actor: Person, project: Project, source: str, note: str = "", based_on: int | None = None
) -> Revision:
    """Add the next revision of the workflow that the text names, unless it is the latest already.

    `based_on` is the revision that was edited, or 0 for none. If there is a newer one, it refuses.
    """
    require_role(actor, project.id, Role.ADMIN, "save a workflow")
    graph = compile_workflow(source)
    require_scope(graph, project)
    lock_until_commit(f"workflows:{project.id}")
    workflow, _ = Workflow.objects.get_or_create(project=project, name=one_line(graph.name, 100))
    latest = workflow.revisions.order_by("number").last()
    if latest and latest.source == source:
        return latest
    number = latest.number or 0 if latest else 0
    if based_on not in (None, number):
        raise Refusal(
            "stale_revision",
            f"{workflow} is at revision {number}, which you have not seen. "
            "Open that one and make your change again, or give yours another name.",
        )
    revision = Revision.objects.create(
        workflow=workflow,
        number=number + 1,
        name=workflow.name,
        source=source,
        digest=digest(source),
        note=one_line(note, 300),
        author=actor.member,
    )
    audit.append(
        actor, "workflow.saved", workflow=workflow.id, number=number + 1, digest=revision.digest
    )
    return revision


def revision_of(workflow: Workflow, number: int | None) -> Revision:
    """With no number, the latest."""
    revisions = workflow.revisions.order_by("number")
    if (
        revision := (revisions if number is None else revisions.filter(number=number)).last()
    ) is None:
        raise NotFound(f"revision of {workflow}")
    return revision


def revisions_to_compare(
    workflow: Workflow, *, old: int | None, new: int | None
) -> tuple[Revision, Revision]:
    """By default the latest, and the one before the newer. The first is compared with itself."""
    newer = revision_of(workflow, new)
    return revision_of(workflow, max((newer.number or 1) - 1, 1) if old is None else old), newer


def diff_between(old: Revision, new: Revision) -> str:
    return diff_of_texts(old.source, new.source, str(old), str(new))


def diff_of_texts(old: str, new: str, old_name: str, new_name: str) -> str:
    before, after = (text.removeprefix("\ufeff").splitlines() for text in (old, new))
    return "\n".join(difflib.unified_diff(before, after, old_name, new_name, lineterm=""))


@unit_of_work
def roll_back(*, actor: Person, workflow: Workflow, to: int) -> Revision:
    """Save an old text as the next revision, and move there what ran the latest."""
    lock_until_commit(f"workflows:{workflow.project_id}")
    latest, source = workflow.latest, revision_of(workflow, to).source
    revision = save_workflow(
        actor=actor, project=workflow.project, source=source, note=f"Back to revision {to}"
    )
    for deployment in workflow.deployments.filter(revision=latest, is_active=True):
        deploy(actor=actor, revision=revision, environment=deployment.environment)
    return revision


@unit_of_work
def deploy(
    *,
    actor: Person,
    revision: Revision,
    environment: Environment,
    budget_usd: Decimal | None = None,
) -> Deployment:
    """Runs from now on follow this revision. Those under way keep their own."""
    workflow = revision.workflow
    require_role(actor, environment.project_id, Role.ADMIN, "deploy a workflow")
    if workflow is None or workflow.project_id != environment.project_id:
        raise Invalid("wrong_project", f"{revision} is another project's. Save it in this one.")
    if missing := what_is_missing(environment, revision.source):
        raise Invalid("not_deployable", f"{revision} could not run in {environment}. {missing[0]}")
    lock_until_commit(f"workflows:{workflow.project_id}")
    place = {"workflow": workflow, "environment": environment}
    deployment = Deployment.objects.filter(**place).first() or Deployment(**place)
    deployment.revision, deployment.deployed_by = revision, actor.membership
    deployment.is_active = True
    if budget_usd is not None:
        if not 0 < budget_usd <= MAX_BUDGET_USD:
            advice = f"Give more than $0 and at most ${MAX_BUDGET_USD:,}."
            raise Invalid("bad_budget", f"No run could start with that budget. {advice}")
        deployment.budget_usd = budget_usd
    return _keep(deployment, "workflow.deployed", actor)


@unit_of_work
def withdraw(*, actor: Person, deployment: Deployment) -> Deployment:
    """Nothing more starts from it until it is deployed again."""
    require_role(actor, deployment.workflow.project_id, Role.ADMIN, "withdraw a workflow")
    lock_until_commit(f"workflows:{deployment.workflow.project_id}")
    deployment.refresh_from_db()
    deployment.is_active = False
    return _keep(deployment, "workflow.withdrawn", actor)


def run_deployed(
    *, actor: Person, workflow: Workflow, environment: str = DEFAULT_ENVIRONMENT, **order: Any
) -> Run:
    """Start a run of what the environment has deployed."""
    order |= {"project": workflow.project.slug, "environment": environment}
    return start_run(Order(**order, deployed=workflow.name), actor=actor)


def _keep(deployment: Deployment, entry_type: str, actor: Person) -> Deployment:
    validate(deployment)
    deployment.save()
    audit.append(
        actor,
        entry_type,
        workflow=deployment.workflow_id,
        environment=deployment.environment_id,
        digest=deployment.revision.digest,
    )
    arm(deployment)
    return deployment
