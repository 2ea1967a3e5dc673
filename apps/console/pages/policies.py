"""Reading, trying and publishing a policy, and the stop switch."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.console.signin import for_members
from apps.core.errors import Invalid, NotFound, Refusal
from apps.orgs.access import Person
from apps.policy.layers import BASELINE, PRESETS, summary_of
from apps.policy.mistakes import mistakes_in
from apps.policy.models import PolicyRevision
from apps.policy.selectors import policy_in_force, revisions_for
from apps.policy.services import may_publish, publish_policy
from apps.projects.access import projects_for
from apps.projects.models import Project
from apps.sessions.halting import halt_org, lift_halt
from apps.sessions.replay import replay_draft

_REVISIONS_LISTED = 50


class DraftForm(forms.Form):
    text = forms.CharField(required=False, strip=False)
    presets = forms.MultipleChoiceField(required=False, choices=[(each, each) for each in PRESETS])
    replacing = forms.IntegerField()

    def revision(self, project: Project | None) -> PolicyRevision:
        if not self.is_valid():
            raise Invalid("invalid", " ".join(str(errors[0]) for errors in self.errors.values()))
        text, presets = self.cleaned_data["text"], self.cleaned_data["presets"]
        return PolicyRevision(project=project, text=text.replace("\r\n", "\n"), presets=presets)


@for_members
def policy_page(
    request: HttpRequest, person: Person, project_id: UUID | None = None
) -> HttpResponse:
    project = projects_for(person).filter(id=project_id).first() if project_id else None
    if project_id and project is None:
        raise NotFound("project")
    if request.method != "POST":
        return _show(request, person, project)
    form = DraftForm(request.POST)
    try:
        draft = form.revision(project)
        if request.POST.get("do") != "publish":
            return _show(request, person, project, replay=replay_draft(draft, actor=person))
        publish_policy(draft, actor=person, replacing=form.cleaned_data["replacing"])
    except (Invalid, Refusal) as problem:
        text = request.POST.get("text", "") if may_publish(person, project_id) else ""
        found = mistakes_in(text, for_a_project=bool(project))
        mistakes = [str(each) for each in found] or [problem.message]
        is_stale = problem.code == "stale_revision"
        response = _show(request, person, project, mistakes=mistakes, was_warned=is_stale)
        response.status_code = problem.status
        return response
    messages.success(request, f"Revision {draft.number} is in force.")
    return redirect(request.path)


def _show(
    request: HttpRequest,
    person: Person,
    project: Project | None,
    *,
    was_warned: bool = False,
    **more: Any,
) -> HttpResponse:
    policy, typed = policy_in_force(project.id if project else None), request.POST
    in_force = policy.project if project else policy.org
    revisions = revisions_for(person).filter(project=project).order_by("-number")
    number = request.GET.get("revision", "")
    older = revisions.filter(number=number).first() if number.isdecimal() else None
    shown = older.layer if older else in_force
    chosen = typed.getlist("presets") if typed else shown.presets
    context = {
        "project": project,
        "projects": projects_for(person).order_by("name"),
        "policy": policy,
        "in_force": in_force,
        "shown": shown,
        "text": typed.get("text", shown.text),
        "replacing": in_force.revision if was_warned else typed.get("replacing", in_force.revision),
        "presets": [(name, summary_of(name), name in chosen) for name in PRESETS],
        "built_in": {"The baseline": BASELINE, **PRESETS},
        "revisions": revisions.select_related("author").defer("text")[:_REVISIONS_LISTED],
        "may_publish": may_publish(person, project.id if project else None),
        "may_halt": person.is_org_admin,
    }
    return render(request, "console/policy/page.html", context | more)


@require_POST
@for_members
def switch(request: HttpRequest, person: Person) -> HttpResponse:
    try:
        if request.POST.get("do") == "lift":
            lift_halt(actor=person)
            messages.success(request, "The stop is lifted. Runs go on where they were.")
        else:
            halt_org(actor=person, reason=request.POST.get("reason", ""))
    except Refusal as refusal:
        messages.error(request, refusal.message)
    return redirect("policy")


urlpatterns = [
    path("policy/", policy_page, name="policy"),
    path("policy/<uuid:project_id>/", policy_page, name="project-policy"),
    path("policy/switch", switch, name="policy-switch"),
]
