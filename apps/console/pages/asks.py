"""A call that waits for a person, and their answer."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.console.signin import for_members
from apps.core.errors import NotFound, Refusal
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.sessions.asks import answer_ask
from apps.sessions.selectors import asks_for
from apps.workflows.models import Run


@for_members
def ask_page(request: HttpRequest, person: Person, ask_id: UUID) -> HttpResponse:
    if (ask := asks_for(person).filter(id=ask_id).first()) is None:
        raise NotFound("ask")
    context = {
        "ask": ask,
        "run": ask.session and Run.objects.filter(budget=ask.session.budget_id).first(),
        "may_answer": has_role(person, ask.project_id, Role.MEMBER),
    }
    return render(request, "console/ask.html", context)


@require_POST
@for_members
def answer(request: HttpRequest, person: Person, ask_id: UUID) -> HttpResponse:
    allow, note = request.POST.get("answer") == "allow", request.POST.get("note", "")
    try:
        answer_ask(actor=person, ask_id=ask_id, allow=allow, note=note)
    except Refusal as refusal:
        messages.error(request, refusal.message)
        return redirect("ask", ask_id)
    messages.success(request, "The call goes ahead." if allow else "The call is denied.")
    return redirect("inbox")


urlpatterns = [
    path("inbox/calls/<uuid:ask_id>/", ask_page, name="ask"),
    path("inbox/calls/<uuid:ask_id>/answer", answer, name="ask-answer"),
]
