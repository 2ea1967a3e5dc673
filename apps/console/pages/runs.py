"""A run on one screen, and a person's decision on it."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from apps.audit.tree import BrokenChain
from apps.console.desks import Desk
from apps.console.dossiers import Dossier
from apps.console.signin import for_members
from apps.console.stages import listing_of
from apps.core.errors import Invalid, Refusal
from apps.orgs.access import Person
from apps.workflows import receipts, selectors, services
from apps.workflows.models import Run

_DECISIONS = ("approve", "reject", "retry", "rewind", "pause", "resume", "cancel")


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(each, each) for each in _DECISIONS])
    step = forms.CharField(required=False)
    commit = forms.CharField(required=False)
    note = forms.CharField(required=False)
    budget_usd = forms.DecimalField(required=False, max_digits=14, decimal_places=6)
    from_node = forms.CharField(required=False)
    guidance = forms.CharField(required=False)


@for_members
def run_page(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    """An open page asks again, and says which version, diff, commit and step it is showing."""
    dossier, shown = Dossier(selectors.run_for(person, run_id)), request.GET
    if shown.get("version") == dossier.version:
        return HttpResponse(status=204)
    desk = Desk(dossier.run, person, shown.get("commit", ""), shown.get("step", ""))
    return _show(request, dossier, desk, has_diff=shown.get("diff") == _range_of(dossier.run))


def _range_of(run: Run) -> str:
    return f"{run.base_sha}..{run.head_sha}"


def _show(request: HttpRequest, dossier: Dossier, desk: Desk, **more: Any) -> HttpResponse:
    run, stages = dossier.run, request.GET.get("stages", "")
    showing = {
        "version": dossier.version,
        "commit": desk.commit,
        "step": desk.step,
        "stages": stages,
        "diff": "" if desk.has_changed else _range_of(run),
    }
    context = {
        "run": run,
        "dossier": dossier,
        "desk": desk,
        "commit": desk.commit,
        "has_changed": desk.has_changed,
        "showing": urlencode(showing),
        "listing": listing_of(run, dossier.stages, whole=stages == "all"),
    }
    return render(request, "console/run.html", context | more)


@require_POST
@for_members
def decide(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    form = DecisionForm(request.POST)
    try:
        return redirect(_carry_out(form, person, run_id))
    except (Invalid, Refusal) as problem:
        run, given = selectors.run_for(person, run_id), form.cleaned_data
        desk = Desk(run, person, given.get("commit", ""), given.get("step", ""))
        if not (desk.has_changed or desk.has_another_question):  # Or the page says that.
            messages.error(request, problem.message)
        response = _show(request, Dossier(run), desk, typed=request.POST)
        response.status_code = problem.status
        return response


def _carry_out(form: DecisionForm, person: Person, run_id: UUID) -> Run:
    if not form.is_valid():
        raise Invalid("invalid", " ".join(str(errors[0]) for errors in form.errors.values()))
    given = form.cleaned_data
    step, commit, note = given["step"], given["commit"], given["note"]
    who: dict[str, Any] = {"actor": person, "run_id": run_id}
    match given["decision"]:
        case "approve":
            if not (step or commit):
                raise Invalid("no_commit", "Approve from the run's page, which names the commit.")
            return services.approve_run(**who, step=step, commit=commit, note=note)
        case "reject":
            return services.reject_run(**who, step=step, reason=note)
        case "retry":
            budget = given["budget_usd"]
            return services.retry_run(**who, step=step, guidance=note, budget_usd=budget)
        case "rewind":
            if not (node := given["from_node"]):
                raise Invalid("no_step", "Choose the step to start again at.")
            return services.retry_run(**who, from_node=node, guidance=given["guidance"])
        case "pause":
            return services.pause_run(**who)
        case "resume":
            return services.resume_run(**who)
    return services.cancel_run(**who)


@for_members
def receipt(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    try:
        return receipts.download_of(receipts.issue_receipt(actor=person, run_id=run_id))
    except (BrokenChain, Refusal) as problem:
        return HttpResponse(problem.message, "text/plain", problem.status)


urlpatterns = [
    path("runs/<uuid:run_id>/", run_page, name="run"),
    path("runs/<uuid:run_id>/decide", decide, name="run-decide"),
    path("runs/<uuid:run_id>/receipt", receipt, name="run-receipt"),
]
