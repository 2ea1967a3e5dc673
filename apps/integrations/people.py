"""Mapping a service's accounts to members."""

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.core.unit import records_refusals, unit, unit_of_work
from apps.integrations.connections import require_installed
from apps.integrations.contract import services
from apps.integrations.models import Connection, Identity
from apps.integrations.wording import Missing, listed
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.models import Member
from apps.orgs.selectors import usable_members


@records_refusals
def map_person(connection: Connection, *, actor: Person, handle: str, member: str = "") -> Identity:
    """Let an outside account act as a member: the caller, unless another is named."""
    require_org_admin(actor, "map people")
    require_installed(connection)
    service, handle = services[connection.service], handle.strip().removeprefix("@")
    if not (advice := service.handle_advice):
        raise Invalid("invalid", f"Nobody acts from {service.title}. Leave --map out.")
    found = _member_named(connection, member) if member else actor.membership
    if not handle or (account := service.find_account(connection, handle)) is None:
        raise Invalid(
            "unknown_account",
            f"{service.title} has nobody named {one_line(handle, 80) or '@'}. {advice}",
        )
    identity = connection.identities.filter(account_id=account.id).first()
    identity = identity or Identity(connection=connection, account_id=account.id)
    identity.member, identity.handle = found, one_line(account.handle)
    with unit():
        return save_configuration(identity, actor=actor)


def _member_named(connection: Connection, name: str) -> Member:
    members = usable_members().filter(org_id=connection.org_id)
    if found := members.filter(user__username=name).first():
        return found
    names = members.values_list("user__username", flat=True)
    raise Missing(f"There is no such member ({one_line(name, 80)}). Use one of: {listed(names)}.")


@records_refusals
def unmap_handle(connection: Connection, *, actor: Person, handle: str) -> None:
    """The service is asked only about a handle that we do not keep."""
    require_org_admin(actor, "map people")
    mapped = connection.identities.all()
    handle = handle.strip().removeprefix("@")
    found = list(mapped.filter(account_id=handle) or mapped.filter(handle__iexact=handle))
    if len(found) > 1:
        ids = listed(f"{each.account_id} ({each.member})" for each in found)
        raise Invalid("ambiguous_account", f"Several people fit {handle}. Use an id: {ids}.")
    if not found and handle and connection.status == "ok":
        account = services[connection.service].find_account(connection, handle)
        found = list(mapped.filter(account_id=account.id)) if account else []
    if not found:
        handles = listed(each.handle for each in mapped) or "nobody"
        raise Missing(f"{one_line(handle, 80)} is not mapped on {connection}. Mapped: {handles}.")
    unmap_person(found[0], actor=actor)


@unit_of_work
def unmap_person(identity: Identity, *, actor: Person) -> None:
    require_org_admin(actor, "map people")
    delete_configuration(identity, actor=actor)
