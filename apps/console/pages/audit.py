"""The audit explorer. It pages by an entry's number and counts nothing."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.http import content_disposition_header

from apps.audit.search import Search, chain, entry_types, exported
from apps.audit.selfcheck import check_stretch, checked_through
from apps.console.pages.lists import ROWS_PER_PAGE
from apps.console.provenance import Line, Provenance, actors_by_label
from apps.console.signin import for_members
from apps.core.errors import Forbidden, NotFound
from apps.core.unit import record_refusal
from apps.orgs.access import Person, require_org_admin
from apps.workflows.trails import search_for

_AN_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class IdField(forms.UUIDField):
    """An id, or the address of a page that has one."""

    default_error_messages = {"invalid": "Give its whole id, or the address of its page."}

    def to_python(self, value: Any) -> Any:
        return super().to_python(found[0] if (found := _AN_ID.search(value or "")) else value)


def _day() -> forms.DateField:
    return forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))


def _number() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=0, max_value=2**53)


class AuditFilters(forms.Form):
    type = forms.CharField(required=False, max_length=100)
    actor = forms.CharField(required=False, max_length=100)
    run = IdField(required=False, widget=forms.TextInput({"placeholder": "Id or link"}))
    session = IdField(required=False, widget=forms.TextInput({"placeholder": "Id or link"}))
    since = _day()
    until = _day()

    @property
    def search(self) -> Search:
        return search_for(**self.cleaned_data)


class Position(forms.Form):
    before = _number()

    def given(self, name: str) -> int:
        self.full_clean()
        return self.cleaned_data.get(name) or 0


def _for_org_admins(view: Callable[..., Any]) -> Callable[..., HttpResponse]:
    @for_members
    @wraps(view)
    def as_an_admin(request: HttpRequest, person: Person, **arguments: Any) -> HttpResponse:
        try:
            require_org_admin(person, "read the audit chain")
        except Forbidden as refusal:
            record_refusal(person, f"audit.{view.__name__}", refusal)
            context = {"message": refusal.message}
            return render(request, "console/audit/refused.html", context, status=refusal.status)
        return view(request, **arguments)

    return as_an_admin


@_for_org_admins
def explore(request: HttpRequest) -> HttpResponse:
    filters, actors = AuditFilters(request.GET), actors_by_label()
    filters.full_clean()
    search = filters.search
    entries = search.entries().reverse()
    if before := Position(request.GET).given("before"):
        entries = entries.filter(seq__lt=before)
    found = list(entries[: ROWS_PER_PAGE + 1])
    context = {
        "filters": filters,
        "search": search,
        "types": _type_menu(search.type),
        "actors": ({search.actor: search.actor} if search.actor else {}) | actors,
        "lines": [Line(entry, actors) for entry in found[:ROWS_PER_PAGE]],
        "before": before,
        "older": len(found) > ROWS_PER_PAGE and found[ROWS_PER_PAGE - 1].seq,
    }
    return render(request, "console/audit/list.html", context)


def _type_menu(chosen: str) -> list[str]:
    """Each type on the chain, under its family."""
    types = entry_types()
    return sorted({*types, *(each.partition(".")[0] for each in types), chosen} - {""})


@_for_org_admins
def expand(request: HttpRequest, entry_id: UUID) -> HttpResponse:
    if (entry := chain().filter(id=entry_id).first()) is None:
        raise NotFound("entry")
    template = "provenance" if "HX-Request" in request.headers else "entry"
    context = {"entry": entry, "provenance": Provenance(entry)}
    return render(request, f"console/audit/{template}.html", context)


@_for_org_admins
def verify(request: HttpRequest) -> HttpResponse:
    progress = check_stretch(after=checked_through(request.GET.get("after", "")))
    template = "progress" if "HX-Request" in request.headers else "verify"
    return render(request, f"console/audit/{template}.html", {"progress": progress})


@_for_org_admins
def export(request: HttpRequest) -> HttpResponse | StreamingHttpResponse:
    if not (filters := AuditFilters(request.GET)).is_valid():
        return HttpResponse(filters.errors.as_text(), "text/plain", 400)
    search = filters.search
    name = "audit-extract.jsonl" if search.leaves_gaps else "audit-segment.jsonl"
    headers = {"Content-Disposition": content_disposition_header(as_attachment=True, filename=name)}
    return StreamingHttpResponse(exported(search), "application/jsonl", headers=headers)


urlpatterns = [
    path("audit/", explore, name="audit"),
    path("audit/<uuid:entry_id>/", expand, name="audit-entry"),
    path("audit/verify/", verify, name="audit-verify"),
    path("audit/export", export, name="audit-export"),
]
