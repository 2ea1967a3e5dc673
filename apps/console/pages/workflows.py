"""A project's workflows: their revisions, where they are deployed, and starting a run of one."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import OuterRef, Prefetch, Subquery
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.console.diffs import Change, change_in
from apps.console.launching import LaunchForm
from apps.console.signin import for_members
from apps.core.errors import Invalid, NotFound, Problem, Refusal
from apps.orgs.access import Person
from apps.projects.access import has_role, projects_with_role
from apps.projects.models import Role
from apps.repos.mirror import Diff
from apps.workflows import library
from apps.workflows.intake import start_run
from apps.workflows.language.graph import Graph, Start
from apps.workflows.models import Revision, Workflow
from apps.workflows.selectors import deployments_for, runs_for, workflows_for
from apps.workflows.triggers.selectors import triggers_for

REVISIONS_PER_PAGE = 30
RECENT_RUNS = 10


def workflow_for(person: Person, workflow_id: UUID) -> Workflow:
    if (workflow := workflows_for(person).filter(id=workflow_id).first()) is None:
        raise NotFound("workflow")
    return workflow


def number_in(given: QueryDict, name: str) -> int | None:
    text = given.get(name, "")
    if text and not (text.isdecimal() and len(text) < 10):
        raise NotFound("revision")
    return int(text) if text else None


def about(workflow: Workflow, person: Person) -> dict[str, Any]:
    """What each of a workflow's pages shows at its top."""
    return {
        "workflow": workflow,
        "project": workflow.project,
        "latest": workflow.latest,
        "may_edit": has_role(person, workflow.project_id, Role.ADMIN),
        "may_run": has_role(person, workflow.project_id, Role.MEMBER),
    }


@for_members
def listing(request: HttpRequest, person: Person) -> HttpResponse:
    latest = Revision.objects.filter(workflow=OuterRef("id")).order_by("-number")
    active = deployments_for(person).filter(is_active=True).order_by("environment__name")
    workflows = (
        workflows_for(person)
        .annotate(
            number=Subquery(latest.values("number")[:1]),
            note=Subquery(latest.values("note")[:1]),
            saved_at=Subquery(latest.values("created_at")[:1]),
        )
        .prefetch_related(Prefetch("deployments", active.defer("revision__source")))
        .order_by("project__name", "project_id", "name")
    )
    context = {"workflows": workflows, "may_add": projects_with_role(person, Role.ADMIN).exists()}
    return render(request, "console/workflows/list.html", context)


@for_members
def revisions(request: HttpRequest, person: Person, workflow_id: UUID) -> HttpResponse:
    workflow = workflow_for(person, workflow_id)
    shown = library.revision_of(workflow, number_in(request.GET, "revision"))
    number = number_in(request.GET, "against") or (shown.number or 1) - 1
    against = library.revision_of(workflow, number) if number else Revision(source="")
    history = workflow.revisions.select_related("author__user").defer("source").order_by("-number")
    context = {
        "page": Paginator(history, REVISIONS_PER_PAGE).get_page(request.GET.get("page")),
        "shown": shown,
        "against": against,
        "change": _change_between(against, shown),
        "deployments": deployments_for(person).filter(workflow=workflow, is_active=True),
    }
    return render(request, "console/workflows/revisions.html", about(workflow, person) | context)


def _change_between(old: Revision, new: Revision) -> Change:
    text = library.diff_between(old, new)
    return change_in(Diff(text and f"diff --git a/w.yaml b/w.yaml\n{text}", complete=True))


@require_POST
@for_members
def roll_back(request: HttpRequest, person: Person, workflow_id: UUID) -> HttpResponse:
    workflow, to = workflow_for(person, workflow_id), number_in(request.POST, "revision") or 0
    try:
        revision = library.roll_back(actor=person, workflow=workflow, to=to)
        messages.success(request, f"Revision {revision.number} has the text of revision {to}.")
    except (Invalid, Refusal) as problem:
        messages.error(request, problem.message)
    return redirect("workflow-revisions", workflow.id)


@for_members
def deployments(request: HttpRequest, person: Person, workflow_id: UUID) -> HttpResponse:
    workflow = workflow_for(person, workflow_id)
    if request.method == "POST":
        try:
            messages.success(request, _deploy_or_withdraw(request.POST, workflow, person))
        except (Invalid, Refusal) as problem:
            messages.error(request, problem.message)
        return redirect("workflow-deployments", workflow.id)
    active = deployments_for(person).filter(workflow=workflow, is_active=True)
    armed = triggers_for(person).exclude(armed_at=None).order_by("name")
    active = active.prefetch_related(Prefetch("triggers", armed, to_attr="armed"))
    deployed = {each.environment_id: each for each in active}
    environments = workflow.project.environments.select_related("repository").order_by("name")
    runs = runs_for(person).filter(revision__workflow=workflow).order_by("-created_at")
    context = {
        "environments": [(each, deployed.get(each.id)) for each in environments],
        "history": workflow.revisions.order_by("-number").values("number", "note"),
        "runs": runs.select_related("environment", "revision")[:RECENT_RUNS],
    }
    return render(request, "console/workflows/deployments.html", about(workflow, person) | context)


def _deploy_or_withdraw(given: QueryDict, workflow: Workflow, person: Person) -> str:
    known = {str(each.id): each for each in workflow.project.environments.all()}
    if (environment := known.get(given.get("environment", ""))) is None:
        raise NotFound("environment")
    if "withdraw" in given:
        for deployment in workflow.deployments.filter(environment=environment):
            library.withdraw(actor=person, deployment=deployment)
        return f"Withdrawn from {environment.name}. Runs under way go on."
    revision = library.revision_of(workflow, number_in(given, "revision"))
    library.deploy(actor=person, revision=revision, environment=environment)
    return f"Revision {revision.number} is deployed to {environment.name}."


def _started_by_hand(graph: Graph) -> list[Start]:
    """With no manual trigger, it starts as it would for a ticket filed by hand."""
    manual = [each for each in graph.triggers.values() if each.kind == "manual"]
    return manual or [graph.trigger_for()]


@for_members
def launch(request: HttpRequest, person: Person, workflow_id: UUID) -> HttpResponse:
    workflow, page = workflow_for(person, workflow_id), "console/workflows/run.html"
    active = deployments_for(person).filter(workflow=workflow, is_active=True)
    choices = {each.environment.name: each for each in active.order_by("environment__name")}
    context, status = about(workflow, person) | {"choices": choices}, 200
    if not (deployment := choices.get(request.GET.get("environment", next(iter(choices), "")))):
        return render(request, page, context)
    triggers = _started_by_hand(deployment.revision.graph)
    trigger = next((t for t in triggers if t.id == request.GET.get("trigger")), triggers[0])
    form = LaunchForm(deployment, trigger, request.POST or None)
    if form.is_valid():
        try:
            return redirect("run-graph", start_run(form.order(), actor=person).id)
        except Problem as problem:
            form.add_error(None, problem.message)
            status = problem.status
    return render(request, page, context | {"form": form, "triggers": triggers}, status=status)


urlpatterns = [
    path("workflows/", listing, name="workflows"),
    path("workflows/<uuid:workflow_id>/revisions/", revisions, name="workflow-revisions"),
    path("workflows/<uuid:workflow_id>/roll-back", roll_back, name="workflow-roll-back"),
    path("workflows/<uuid:workflow_id>/deployments/", deployments, name="workflow-deployments"),
    path("workflows/<uuid:workflow_id>/run/", launch, name="workflow-run"),
]
