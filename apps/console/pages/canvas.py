"""The editor of a workflow. Its text lives in the page, which sends it with each request."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST
from pydantic import BaseModel, Field

from apps.agents.selectors import latest_cards
from apps.console.drawings import drawing_of, palette
from apps.console.pages.workflows import about, number_in, workflow_for
from apps.console.signin import for_members
from apps.core.errors import NotFound, Problem
from apps.core.text import one_line
from apps.core.validation import parsed
from apps.orgs.access import Person
from apps.projects.access import projects_for, projects_with_role
from apps.projects.models import Project, Role
from apps.workflows import library
from apps.workflows.language import editing, source
from apps.workflows.language.compiler import compile_workflow, graph_of

BLANK = """\
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata:
  name: untitled
triggers:
  - id: by_hand
    kind: manual
spec:
  steps:
    # Add steps on the canvas, or write them here.
    - id: start
      type: trigger
      config: {triggerId: by_hand}
"""


class Draft(BaseModel):
    text: str
    edit: dict[str, Any] | None = None


class Saving(BaseModel):
    text: str
    note: str = ""
    name: str = Field(description="Of the workflow that was opened.")
    based_on: int


@for_members
def editor(request: HttpRequest, person: Person, workflow_id: UUID) -> HttpResponse:
    workflow = workflow_for(person, workflow_id)
    context = about(workflow, person)
    revision = library.revision_of(workflow, number_in(request.GET, "revision"))
    opened = {"name": workflow.name, "basedOn": context["latest"].number}
    context |= {"revision": revision}
    return _show(request, workflow.project, revision.source, opened, context)


@for_members
def choose_a_start(request: HttpRequest, person: Person) -> HttpResponse:
    projects = projects_with_role(person, Role.ADMIN).order_by("name")
    project = {str(each.id): each for each in projects}.get(request.GET.get("project", ""))
    if "project" in request.GET and project is None:
        raise NotFound("project")
    templates = {name: source.template(name) for name in source.templates()}
    if project is None:
        starts = [graph_of(text) for text in templates.values()]
        context = {"projects": projects, "starts": dict(zip(templates, starts, strict=True))}
        return render(request, "console/workflows/new.html", context)
    text = templates.get(request.GET.get("template", ""), BLANK)
    if name := one_line(request.GET.get("name", ""), 100):
        text, _ = editing.apply(
            text, {"do": "set", "what": "workflow", "key": "name", "value": name}
        )
    return _show(request, project, text, {"name": "", "basedOn": 0}, {"may_edit": True})


def _show(
    request: HttpRequest, project: Project, text: str, opened: dict[str, Any], more: dict[str, Any]
) -> HttpResponse:
    start = opened | {
        "text": text,
        "drawing": drawing_of(text),
        "palette": palette(),
        "cards": list(latest_cards().values_list("name", flat=True)),
        "mayEdit": more["may_edit"],
        "drawUrl": reverse("workflow-draw"),
        "saveUrl": reverse("workflow-save", args=[project.id]),
    }
    context = more | {"project": project, "start": start}
    return render(request, "console/workflows/editor.html", context)


def _answer(work: Callable[[], dict[str, Any]]) -> HttpResponse:
    """A refusal is an ordinary answer here, which the page shows beside the text."""
    try:
        return JsonResponse(work())
    except Problem as problem:
        return JsonResponse({"problem": problem.as_json()})


@require_POST
@for_members
def draw(request: HttpRequest, person: Person) -> HttpResponse:
    def work() -> dict[str, Any]:
        asked = parsed(request.body, Draft)
        text, subject = editing.apply(asked.text, asked.edit) if asked.edit else (asked.text, "")
        return {"text": text, "subject": subject, "drawing": drawing_of(text)}

    return _answer(work)


@require_POST
@for_members
def save(request: HttpRequest, person: Person, project_id: UUID) -> HttpResponse:
    if (project := projects_for(person).filter(id=project_id).first()) is None:
        raise NotFound("project")

    def work() -> dict[str, Any]:
        asked = parsed(request.body, Saving)
        name = one_line(compile_workflow(asked.text).name, 100)
        based_on = asked.based_on if name == asked.name else 0
        try:
            revision = library.save_workflow(
                actor=person, project=project, source=asked.text, note=asked.note, based_on=based_on
            )
        except Problem as problem:
            if problem.code != "stale_revision":
                raise
            return {"problem": problem.as_json(), "newer": _newest(project, name)}
        messages.success(request, f"Saved as revision {revision.number}.")
        return {"url": reverse("workflow", args=[revision.workflow_id])}

    return _answer(work)


def _newest(project: Project, name: str) -> dict[str, Any]:
    workflow = project.workflows.get(name=name)
    url = reverse("workflow-revisions", args=[workflow.id])
    return {"name": name, "basedOn": workflow.latest.number, "url": url}


urlpatterns = [
    path("workflows/new/", choose_a_start, name="new-workflow"),
    path("workflows/draw", draw, name="workflow-draw"),
    path("workflows/save/<uuid:project_id>", save, name="workflow-save"),
    path("workflows/<uuid:workflow_id>/", editor, name="workflow"),
]
