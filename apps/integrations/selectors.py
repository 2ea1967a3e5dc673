from django.db.models import QuerySet

from apps.integrations.models import Binding, Connection, Delivery, Identity, Source
from apps.orgs.access import Person
from apps.orgs.selectors import usable_members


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
