from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.console.signin import for_members
from apps.orgs.access import Person
from apps.workflows import selectors
from apps.workflows.models import Status

RUNS_PER_PAGE = 50
_FILTERS: dict[str, list[str]] = {
    "all": Status.values,
    "needs-you": [Status.WAITING, Status.ESCALATED],
    "running": [Status.RUNNING],
}


@for_members
def run_list(request: HttpRequest, person: Person) -> HttpResponse:
    shown = request.GET.get("show", "all")
    runs = selectors.runs_for(person).filter(status__in=_FILTERS.get(shown, Status.values))
    page = Paginator(runs.order_by("-created_at"), RUNS_PER_PAGE).get_page(request.GET.get("page"))
    return render(request, "console/runs.html", {"page": page, "shown": shown})


urlpatterns = [path("", run_list, name="runs")]
