"""The admin's page that says which profile a project's work gets, and which scope decided."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from unfold.widgets import UnfoldAdminSelectWidget

from apps.core.tenancy import tenant
from apps.orgs.adminsite import is_operator, page, site
from apps.profiles import cascade
from apps.profiles.arms import Arm
from apps.profiles.models import Profile, WorkType
from apps.projects.models import Project

_HEADERS = ["Work type", "Scope that won", "Choice", "Harness", "Profile", "Model"]


class WorkForm(forms.Form):
    project = forms.ModelChoiceField(
        Project.objects.select_related("org").order_by("org__name", "slug"),
        required=False,
        empty_label=None,
        widget=UnfoldAdminSelectWidget,
    )
    work_type = forms.ChoiceField(
        choices=[("", "Each"), *WorkType.choices], required=False, widget=UnfoldAdminSelectWidget
    )


@site.admin_view
def effective_profile_page(request: HttpRequest) -> HttpResponse:
    form, table = WorkForm(request.GET), None
    projects: Any = form.fields["project"]
    if is_operator(request):
        projects.label_from_instance = lambda project: f"{project.org}: {project}"
    if form.is_valid() and (project := form.cleaned_data["project"] or projects.queryset.first()):
        asked = [each for each in WorkType if form.cleaned_data["work_type"] in ("", each)]
        with tenant(project.org_id):  # An operator would see every org's assignments at once.
            table = {"headers": _HEADERS, "rows": list(_rows(project, asked))}
    return page(request, "effective_profile", title="Effective profile", form=form, table=table)


def _rows(project: Project, work_types: list[WorkType]) -> Iterator[list[Any]]:
    own_last = Profile.objects.order_by(F("org").asc(nulls_first=True))
    profiles = {profile.name: profile for profile in own_last}
    for work_type in work_types:
        won = cascade.resolve(project.id, work_type, cascade.Overrides())
        if won is None or not won.arms:
            yield [work_type.label, "None: add an assignment", "-", "-", "-", "-"]
            continue
        for choice, arm in enumerate(won.arms, 1):
            model = _model_of(arm, profiles.get(arm.profile))
            yield [work_type.label, won.scope, choice, arm.harness, arm.profile or "-", model]


def _model_of(arm: Arm, profile: Profile | None) -> str:
    if profile is None:
        return "There is no such profile" if arm.profile else "-"
    return f"{profile.provider}:{profile.model}{'' if profile.is_active else ' (inactive)'}"
