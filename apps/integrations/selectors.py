from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.core.errors import NotFound
from apps.core.tenancy import across_orgs
from apps.integrations.models import Binding, Connection, Delivery, Identity, Issue, Source
from apps.orgs.access import Person
from apps.orgs.selectors import usable_members
from apps.workflows.models import Run


def connections_for(person: Person) -> QuerySet[Connection]:
    """A connection reaches past any one project, so it is for an org's admins."""
    return Connection.objects.all() if person.is_org_admin else Connection.objects.none()


def sources_for(person: Person) -> QuerySet[Source]:
    return Source.objects.filter(connection__in=connections_for(person))


def bindings_for(person: Person) -> QuerySet[Binding]:
    return Binding.objects.filter(source__in=sources_for(person))


def identities_for(person: Person) -> QuerySet[Identity]:
    return Identity.objects.filter(connection__in=connections_for(person))


def deliveries_for(person: Person) -> QuerySet[Delivery]:
    return Delivery.objects.filter(connection__in=connections_for(person))


def person_behind(connection: Connection, account_id: str) -> Person | None:
    """The member to whom an outside account is mapped."""
    mapped = connection.identities.filter(account_id=account_id).values("member")
    member = usable_members().filter(id__in=mapped).first()
    return Person.of(member) if member else None


def connection_at(connection_id: UUID) -> Connection:
    with across_orgs("find whom a webhook is for"):
        if connection := Connection.objects.filter(id=connection_id).first():
            return connection
    raise NotFound("connection")


def connections_in_use() -> QuerySet[Connection]:
    """Those that have worked at some time, and that no rate limit holds."""
    return Connection.objects.exclude(checked_at=None).exclude(paused_until__gt=timezone.now())


def live_run_of(issue: Issue) -> Run | None:
    return Run.objects.filter(ticket__issue=issue, ended_at=None).first()
