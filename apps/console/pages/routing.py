"""What routing has learnt, and how much of the merged code is still there."""

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from apps.console.arms import contests_in
from apps.console.filters import FleetFilters
from apps.console.pages.fleet import outcome_panels
from apps.console.signin import for_members
from apps.orgs.access import Person
from apps.routing.models import Decision
from apps.routing.selectors import is_killed, routing_policy
from apps.survival.models import DAYS, Scan
from apps.survival.selectors import scores_by_arm
from apps.workflows.models import Run


@for_members
def routing(request: HttpRequest, person: Person) -> HttpResponse:
    filters = FleetFilters(request, person)
    since = filters.span.starts()[0]
    scans = filters.narrow(Scan.objects.filter(due_at__range=(since, timezone.now())))
    unmeasured = scans.filter(~Q(status=Scan.Status.MEASURED), ~Q(code=""))
    throughput, *_ = outcome_panels(filters.narrow(Run.objects.all()), filters.span)
    context = {
        "filters": filters,
        "policy": routing_policy(),
        "is_killed": is_killed(),
        "contests": contests_in(filters.narrow(Decision.objects.filter(created_at__gte=since))),
        "panel": throughput,
        "days": DAYS,
        "scorecard": [
            (arm, [scores.get(day) for day in DAYS]) for arm, scores in scores_by_arm(scans).items()
        ],
        "unmeasured": unmeasured.values_list("status", "code")
        .annotate(Count("id"))
        .order_by("code"),
    }
    return render(request, "console/fleet/routing.html", context)


urlpatterns = [path("fleet/routing/", routing, name="fleet-routing")]
