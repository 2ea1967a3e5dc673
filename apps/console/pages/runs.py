from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.console import swarms
from apps.console.diffs import files_in
from apps.console.signin import for_members
from apps.core.errors import Invalid, Refusal
from apps.core.text import clip
from apps.orgs.access import Person
from apps.profiles.models import WorkType
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.swarm.models import Message
from apps.swarm.selectors import rail_of, swarm_of
from apps.workflows import selectors, services
from apps.workflows.briefing import latest_summary
from apps.workflows.models import Run

MESSAGES_PER_PAGE = 100
_SHOWN_TICKET_CHARACTERS = 20_000


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(d, d) for d in ("approve", "reject", "retry", "cancel")])
    commit = forms.CharField(required=False)
    note = forms.CharField(required=False)
    budget_usd = forms.DecimalField(required=False, max_digits=14, decimal_places=6)


def _version_of(run: Run) -> str:
    return f"{run.status}:{run.steps.count()}:{swarms.version_of(run.budget_id)}"


def _page_of(mail: QuerySet[Message], request: HttpRequest) -> Page[Message]:
    in_order = mail.order_by("created_at", "id")
    return Paginator(in_order, MESSAGES_PER_PAGE).get_page(request.GET.get("page"))


@for_members
def run_page(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    return _show(request, person, selectors.run_for(person, run_id))


def _show(request: HttpRequest, person: Person, run: Run, **more: Any) -> HttpResponse:
    version = _version_of(run)  # First, so that a change during the rest causes a reload.
    stages = selectors.stages_of(run)
    swarm = list(swarm_of(run.budget_id))
    steps = [stage.step for stage in stages]
    diff = selectors.diff_of(run)
    context = {
        "run": run,
        "version": version,
        "may_change": not run.ended_at or any(not agent.ended_at for agent in swarm),
        "stages": [stage for stage in stages if stage.step.kind not in ("trigger", "loop")],
        "ticket_body": clip(run.ticket.body, _SHOWN_TICKET_CHARACTERS),
        "summary": latest_summary(steps, WorkType.DEVELOPMENT),
        "review": latest_summary(steps, WorkType.QA),
        "test": next((s for s in reversed(steps) if s.kind == "repo.test" and s.ended_at), None),
        "files": files_in(diff.text),
        "diff_is_complete": diff.complete,
        "unsandboxed": any(not s.sandboxed for stage in stages for s in stage.sessions),
        "stalled": [agent for agent in swarm if agent.session and agent.session.needs_attention],
        "tree": swarms.tree_of(swarm),
        "page": _page_of(rail_of(run.budget_id), request),
        "may_decide": has_role(person, run.project_id, Role.MEMBER),
    }
    return render(request, "console/run.html", context | more)


@for_members
def run_version(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    """Changes whenever the run's page would. An open page asks, and reloads."""
    return HttpResponse(_version_of(selectors.run_for(person, run_id)), content_type="text/plain")


@require_POST
@for_members
def decide(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    form = DecisionForm(request.POST)
    try:
        return redirect(_carry_out(form, person, run_id))
    except (Invalid, Refusal) as problem:
        messages.error(request, problem.message)
        run = selectors.run_for(person, run_id)
        response = _show(request, person, run, note=request.POST.get("note", ""))
        response.status_code = problem.status
        return response


def _carry_out(form: DecisionForm, person: Person, run_id: UUID) -> Run:
    if not form.is_valid():
        raise Invalid("invalid", " ".join(str(errors[0]) for errors in form.errors.values()))
    given = form.cleaned_data
    match given["decision"]:
        case "approve":
            if not given["commit"]:
                raise Invalid("no_commit", "Approve from the run's page, which names the commit.")
            return services.approve_run(actor=person, run_id=run_id, commit=given["commit"])
        case "reject":
            return services.reject_run(actor=person, run_id=run_id, reason=given["note"])
        case "retry":
            return services.retry_run(
                actor=person, run_id=run_id, guidance=given["note"], budget_usd=given["budget_usd"]
            )
    return services.cancel_run(actor=person, run_id=run_id)


urlpatterns = [
    path("runs/<uuid:run_id>/", run_page, name="run"),
    path("runs/<uuid:run_id>/version", run_version, name="run-version"),
    path("runs/<uuid:run_id>/decide", decide, name="run-decide"),
]
