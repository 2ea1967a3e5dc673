"""Browsing and correcting what a project has learnt, and the holdout's figures."""

import json
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET

from apps.console.signin import for_members
from apps.core.errors import Invalid, NotFound, Refusal
from apps.learning.holdout import FEWEST_TICKETS, comparison_for
from apps.learning.wording import HEADINGS, row_for
from apps.memory import selectors, services
from apps.memory.api import ObservationSerializer
from apps.memory.models import MAX_TEXT_CHARACTERS, Kind, Observation
from apps.memory.recall import recall
from apps.orgs.access import Person
from apps.projects.access import has_role, projects_for
from apps.projects.models import Project, Role

_ROWS_PER_PAGE = 50
_CITATIONS_SHOWN = 20


class ObservationForm(forms.Form):
    text = forms.CharField(
        widget=forms.Textarea({"rows": 4, "dir": "auto", "maxlength": MAX_TEXT_CHARACTERS})
    )
    kind = forms.ChoiceField(choices=Kind.choices)
    paths = forms.CharField(
        label="Files, one on each line", required=False, widget=forms.Textarea({"rows": 2})
    )

    def written(self) -> dict[str, Any]:
        if not self.is_valid():
            raise Invalid("invalid", " ".join(f"{n}: {e[0]}" for n, e in self.errors.items()))
        lines = map(str.strip, self.cleaned_data["paths"].splitlines())
        return self.cleaned_data | {"paths": list(filter(None, lines))}


def _project(person: Person, project_id: UUID) -> Project:
    if (project := projects_for(person).filter(id=project_id).first()) is None:
        raise NotFound("project")
    return project


def _page(
    request: HttpRequest, person: Person, project: Project, name: str, **shown: Any
) -> HttpResponse:
    around = {
        "project": project,
        "projects": projects_for(person).order_by("name"),
        "chosen": selectors.settings_of(project.id),
        "may_write": has_role(person, project.id, Role.MEMBER),
    }
    status = problem.status if (problem := shown.get("problem")) else 200
    return render(request, f"console/memory/{name}.html", around | shown, status=status)


@require_GET
@for_members
def first_project(request: HttpRequest, person: Person) -> HttpResponse:
    projects = projects_for(person).order_by("-created_at")
    if project := projects.first():
        return redirect("project-memory", project.id)
    return render(request, "console/memory/base.html")


@for_members
def browse(request: HttpRequest, person: Person, project_id: UUID) -> HttpResponse:
    project, form, problem = _project(person, project_id), ObservationForm(), None
    if request.method == "POST":
        form = ObservationForm(request.POST)
        try:
            written = Observation(project=project, **form.written())
            return redirect(services.add_observation(written, actor=person))
        except (Invalid, Refusal) as error:
            problem = error
    rows: Any = selectors.observations_for(person).filter(project=project)
    rows = rows.prefetch_related(None).order_by("-is_pinned", "-created_at")
    if query := request.GET.get("q", "").strip():
        rows = recall(project.id, query).observations
    page = Paginator(rows, _ROWS_PER_PAGE).get_page(request.GET.get("page"))
    shown = {"page": page, "query": query, "notice": selectors.search_notice()}
    return _page(request, person, project, "list", form=form, problem=problem, **shown)


@for_members
def detail(request: HttpRequest, person: Person, observation_id: UUID) -> HttpResponse:
    if (kept := selectors.observations_for(person).filter(id=observation_id).first()) is None:
        raise NotFound("observation")
    initial = {"text": kept.text, "kind": kept.kind, "paths": "\n".join(kept.paths)}
    form, problem = ObservationForm(initial=initial), None
    if request.method == "POST":
        try:
            match request.POST.get("do"):
                case "delete":
                    services.delete_observation(kept, actor=person)
                    messages.success(request, "The observation is deleted.")
                    return redirect("project-memory", kept.project_id)
                case "pin" | "unpin" as wish:
                    services.amend_observation(kept.id, actor=person, is_pinned=wish == "pin")
                case _:
                    form = ObservationForm(request.POST)
                    services.amend_observation(kept.id, actor=person, **form.written())
                    messages.success(request, "The observation is saved.")
            return redirect(kept)
        except (Invalid, Refusal) as error:
            problem = error
    shown = {"observation": kept, "citations": list(kept.citations.all())[-_CITATIONS_SHOWN:]}
    return _page(request, person, kept.project, "detail", form=form, problem=problem, **shown)


@require_GET
@for_members
def export(request: HttpRequest, person: Person, project_id: UUID) -> HttpResponse:
    project, serializer = _project(person, project_id), ObservationSerializer()
    rows = selectors.observations_for(person).filter(project=project).order_by("-created_at")
    records = map(serializer.to_representation, rows.iterator(chunk_size=2000))
    return HttpResponse(
        (f"{json.dumps(record, default=str)}\n" for record in records),
        content_type="application/jsonl",
        headers={"Content-Disposition": f'attachment; filename="{project.slug}-memory.jsonl"'},
    )


@require_GET
@for_members
def holdout(request: HttpRequest, person: Person, project_id: UUID) -> HttpResponse:
    project = _project(person, project_id)
    comparison = comparison_for(project.id)
    rows = [row_for(asdict(measure)) for measure in comparison.measures]
    shown = {"comparison": comparison, "headings": HEADINGS, "rows": rows}
    return _page(request, person, project, "holdout", fewest=FEWEST_TICKETS, **shown)


urlpatterns = [
    path("memory/", first_project, name="memory"),
    path("memory/<uuid:project_id>/", browse, name="project-memory"),
    path("memory/<uuid:project_id>/export", export, name="memory-export"),
    path("memory/<uuid:project_id>/holdout/", holdout, name="memory-holdout"),
    path("memory/observations/<uuid:observation_id>/", detail, name="observation"),
]
