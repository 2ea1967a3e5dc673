"""A pod: its agents with their phases and claims, its edits, its Forum and its questions."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.collab import oracle, replicas, selectors
from apps.collab.models import CollaborationSession, Edit
from apps.console.signin import for_members
from apps.core.errors import Invalid, NotFound, Refusal
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows.selectors import runs_for

EDITS_SHOWN = 100


@for_members
def pod(request: HttpRequest, person: Person, pod_id: UUID) -> HttpResponse:
    if (group := selectors.collaborations_for(person).filter(id=pod_id).first()) is None:
        raise NotFound("pod")
    return _show(request, person, group)


def _show(
    request: HttpRequest, person: Person, group: CollaborationSession, **more: Any
) -> HttpResponse:
    claims, world = list(selectors.claims_in_force(group.id)), replicas.world_of(group.id)
    agents = selectors.collaborators().filter(collaboration=group).order_by("created_at")
    edits = group.edits.select_related("author__agent").order_by("-created_at")
    waiting = selectors.consultations_waiting().filter(collaboration=group)
    context = {
        "pod": group,
        "run": runs_for(person).filter(budget=group.lead.budget_id).first(),
        "agents": [(each, [c for c in claims if c.holder == each]) for each in agents],
        "edits": edits[:EDITS_SHOWN],
        "strays": edits.filter(means=Edit.Means.SHELL).count(),
        "held_edits": group.held_edits.select_related("author__agent", "reviewer__agent"),
        "signals": group.signals.select_related("author__agent").order_by("created_at"),
        "summary": world.summary.value,
        "posts": [
            (post, world.votes_on(post), world.outcomes.get(post.id))
            for post in world.thoughts.in_order()
        ],
        "consultations": group.consultations.select_related("asker__agent", "answered_by__user"),
        "waiting": waiting.select_related("asker__agent").order_by("created_at"),
        "precedents": group.precedents.order_by("created_at"),
        "may_answer": has_role(person, group.project_id, Role.MEMBER),
    }
    return render(request, "console/pod.html", context | more)


@require_POST
@for_members
def decide(request: HttpRequest, person: Person, consultation_id: UUID) -> HttpResponse:
    if (asked := selectors.consultations_for(person).filter(id=consultation_id).first()) is None:
        raise NotFound("question")
    answer = request.POST.get("answer", "")
    try:
        oracle.answer_consultation(actor=person, consultation_id=asked.id, answer=answer)
    except (Invalid, Refusal) as problem:
        messages.error(request, problem.message)
        response = _show(request, person, asked.collaboration, typed=answer, typed_for=asked)
        response.status_code = problem.status
        return response
    messages.success(request, "The pod has your answer.")
    return redirect(asked)


urlpatterns = [
    path("runs/pods/<uuid:pod_id>/", pod, name="pod"),
    path("inbox/questions/<uuid:consultation_id>/answer", decide, name="consultation-answer"),
]
