"""The toolbars of the lists and the fleet. They narrow rows to the person's own projects."""

import re
from typing import Any, TypeVar
from uuid import UUID

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from apps.console.periods import DEFAULT_PERIOD, PERIODS, Period
from apps.core.models import TenantModel
from apps.core.tenancy import require_org_id
from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.runner.harnesses import HARNESSES
from apps.sessions.models import State
from apps.workflows.models import Run, Status

Row = TypeVar("Row", bound=TenantModel)

_START_OF_AN_ID = re.compile(r"[0-9a-f]{8,32}")
_TICKET_NUMBER = re.compile(r"#([0-9]{1,9})")
_SHORTFALLS = [
    state
    for state in State
    if state not in (State.QUEUED, State.RUNNING, State.PASSED, State.CANCELLED)
]


def _menu(label: str, choices: list[tuple[str, str]]) -> forms.ChoiceField:
    widget = forms.Select({"aria-label": label})
    return forms.ChoiceField(label=label, choices=choices, required=False, widget=widget)


class Filters(forms.Form):
    """A value that it does not offer, as in an old link, is left out and named on the page."""

    TABS: dict[str, tuple[str, Q]] = {"all": ("All", Q())}

    show = forms.ChoiceField(required=False, widget=forms.HiddenInput)
    project = _menu("Project", [])

    def __init__(self, request: HttpRequest, person: Person) -> None:
        super().__init__(request.GET)
        self._projects = dict(projects_for(person).order_by("slug").values_list("slug", "id"))
        self._offer("project", {"": "All projects"} | {slug: slug for slug in self._projects})
        self._offer("show", self.tabs)
        self.full_clean()

    def _offer(self, name: str, choices: dict[str, str]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = list(choices.items())

    def given(self, name: str) -> Any:
        return self.cleaned_data.get(name)

    @property
    def tabs(self) -> dict[str, str]:
        return {name: label for name, (label, _) in self.TABS.items()}

    @property
    def tab(self) -> str:
        return self.given("show") or "all"

    @property
    def narrows(self) -> bool:
        return any(value and value != "all" for value in self.cleaned_data.values())

    def narrow(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        return rows.filter(self._in_scope(), self.TABS[self.tab][1])

    def _in_scope(self) -> Q:
        """By value. Given a join or the row policy alone, PostgreSQL sorts the whole history."""
        slug = self.given("project")
        projects = [self._projects[slug]] if slug else list(self._projects.values())
        return Q(org_id=require_org_id(), project__in=projects)


class ListFilters(Filters):
    q = forms.CharField(label="Search", required=False, max_length=200)
    before = forms.UUIDField(required=False)

    def _matching(self, words: str) -> Q:
        raise NotImplementedError

    def narrow(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        words = self.given("q")
        return super().narrow(rows.filter(self._matching(words)) if words else rows)


def _titled(words: str) -> Q:
    return Q(*(Q(title__icontains=word) for word in words.split()))


def _id_starts_with(words: str) -> Q:
    """As a range, which the primary key's index can answer."""
    digits = words.lower().replace("-", "")
    if not _START_OF_AN_ID.fullmatch(digits):
        return Q()
    return Q(id__range=[UUID(digits.ljust(32, filler)) for filler in "0f"])


class RunFilters(ListFilters):
    TABS = Filters.TABS | {
        "needs-you": ("Needs a person", Q(status__in=[Status.WAITING, Status.ESCALATED])),
        "running": ("Running", Q(status=Status.RUNNING)),
        "paused": ("Paused", Q(status=Status.PAUSED)),
        "ended": ("Ended", Q(ended_at__isnull=False)),
    }

    def _matching(self, words: str) -> Q:
        if number := _TICKET_NUMBER.fullmatch(words):
            return Q(ticket__number=number[1])
        return _titled(words) | _id_starts_with(words)


class SessionFilters(ListFilters):
    MAX_TICKETS_FOUND = 200
    TABS = Filters.TABS | {
        "live": ("Live", Q(ended_at=None)),
        "fell-short": ("Fell short", Q(state__in=_SHORTFALLS)),
    }

    harness = _menu("Harness", [("", "All harnesses"), *((name, name) for name in HARNESSES)])

    def _matching(self, words: str) -> Q:
        runs = Run.objects.filter(self._in_scope(), _titled(words)).order_by("-created_at")
        budgets = runs.values_list("budget", flat=True)[: self.MAX_TICKETS_FOUND]
        return _id_starts_with(words) | Q(budget__in=list(budgets))

    def narrow(self, rows: QuerySet[Row]) -> QuerySet[Row]:
        harness = self.given("harness")
        return super().narrow(rows.filter(Q(harness=harness)) if harness else rows)


class FleetFilters(Filters):
    period = _menu("Period", [(name, period.label) for name, period in PERIODS.items()])

    def __init__(self, request: HttpRequest, person: Person) -> None:
        super().__init__(request, person)
        self.data = {**request.GET.dict(), "period": self.given("period") or DEFAULT_PERIOD}

    @property
    def span(self) -> Period:
        return PERIODS[self.data["period"]]


class LineageFilters(FleetFilters):
    TABS = Filters.TABS | {
        "live": ("Live", Q(ended_at=None, key=None)),
        "children": ("With children", Q(parent__isnull=False)),
    }
