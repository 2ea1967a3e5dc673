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

from apps.console.dossiers import Dossier
from apps.console.signin import for_members
from apps.core.errors import Invalid, Refusal
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows import selectors, services
from apps.workflows.models import Run


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[(d, d) for d in ("approve", "reject", "retry", "cancel")])
    commit = forms.CharField(required=False)
    note = forms.CharField(required=False)
    budget_usd = forms.DecimalField(required=False, max_digits=14, decimal_places=6)


@for_members
def run_page(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    """An open page asks again, and says which version, diff and commit it is showing."""
    dossier = Dossier(selectors.run_for(person, run_id))
    if request.GET.get("version") == dossier.version:
        return HttpResponse(status=204)
    has_diff = request.GET.get("diff") == _range_of(dossier.run)
    return _show(request, person, dossier, request.GET.get("commit", ""), has_diff=has_diff)


def _range_of(run: Run) -> str:
    return f"{run.base_sha}..{run.head_sha}"


def _show(
    request: HttpRequest, person: Person, dossier: Dossier, commit: str, **more: Any
) -> HttpResponse:
    """A page that has offered a commit for sign-off keeps to it, until the person moves on."""
    run = dossier.run
    commit = commit or (run.tip if run.waiting_for == "signoff" else "")
    has_changed = commit not in ("", run.tip)
    showing = {"version": dossier.version, "commit": commit}
    context = {
        "run": run,
        "dossier": dossier,
        "commit": commit,
        "has_changed": has_changed,
        "showing": urlencode(showing if has_changed else showing | {"diff": _range_of(run)}),
        "may_decide": has_role(person, run.project_id, Role.MEMBER),
    }
    return render(request, "console/run.html", context | more)


@require_POST
@for_members
def decide(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    form = DecisionForm(request.POST)
    try:
        return redirect(_carry_out(form, person, run_id))
    except (Invalid, Refusal) as problem:
        run, commit = selectors.run_for(person, run_id), form.cleaned_data.get("commit", "")
        if commit in ("", run.tip):  # Otherwise the page says that the commit has changed.
            messages.error(request, problem.message)
        response = _show(request, person, Dossier(run), commit, typed=request.POST)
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
    path("runs/<uuid:run_id>/decide", decide, name="run-decide"),
]
