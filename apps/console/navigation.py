"""The places in the console's side bar, which on a phone is its tab bar."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils.functional import SimpleLazyObject

from apps.collab.selectors import consultations_waiting_for
from apps.core.tenancy import tenant
from apps.orgs.access import Person
from apps.orgs.administrator import may_administer
from apps.orgs.models import User
from apps.policy.models import Halt
from apps.policy.selectors import halts_in_force
from apps.sessions.selectors import asks_waiting_for
from apps.workflows.selectors import runs_waiting_for


@dataclass(frozen=True)
class Place:
    name: str
    url: str
    icon: str
    key: str
    """Typed after `g`."""
    is_current: bool
    count: int = 0


def _inbox_count(request: HttpRequest) -> int:
    if (member := getattr(request, "member", None)) is None:
        return 0
    with tenant(member.org_id):
        person = Person.of(member)
        waiting = (runs_waiting_for, asks_waiting_for, consultations_waiting_for)
        return sum(selector(person).count() for selector in waiting)


def _halt(request: HttpRequest) -> Halt | None:
    if (member := getattr(request, "member", None)) is None:
        return None
    with tenant(member.org_id):
        return halts_in_force().select_related("by").first()


def _places_for(request: HttpRequest) -> list[Place]:
    section = request.path.split("/")[1] or "runs"

    def place(name: str, count: int = 0) -> Place:
        route = name.lower()
        return Place(name, reverse(route), route, route[0], route == section, count)

    return [
        place("Inbox", _inbox_count(request)),
        place("Runs"),
        place("Sessions"),
        place("Workflows"),
        place("Fleet"),
        place("Memory"),
        *_audit_place(request, is_current=section == "audit"),
        *_admin_place(request),
    ]


def _audit_place(request: HttpRequest, *, is_current: bool) -> list[Place]:
    member = getattr(request, "member", None)
    may_enter = member and Person.of(member).is_org_admin
    return [Place("Audit", reverse("audit"), "audit", "u", is_current)] if may_enter else []


def _admin_place(request: HttpRequest) -> list[Place]:
    assert isinstance(request.user, User)
    may_enter = may_administer(request.user, getattr(request, "memberships", []))
    return [Place("Admin", reverse("admin:index"), "admin", "a", False)] if may_enter else []


def places(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Only a page that draws the bar pays for it."""
    return {
        "places": SimpleLazyObject(lambda: _places_for(request)),
        "halt": SimpleLazyObject(lambda: _halt(request)),
    }
