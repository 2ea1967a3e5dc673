"""Which team, repository, project or channel a person means."""

import re
from collections.abc import Iterable

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.integrations.contract import Place, services
from apps.integrations.models import Connection

_CLONE_ADDRESS = re.compile(r"(?:https?://[^/]+/|git@[^:]+:)(.+?)(?:\.git)?/?")


def matching(places: Iterable[Place], wanted: str) -> list[Place]:
    """The one with that key, alias or clone address, or else all with that name."""
    address = _CLONE_ADDRESS.fullmatch(wanted := wanted.strip())
    folded = (address[1] if address else wanted).lstrip("#").casefold()
    by_name = []
    for place in places:
        if folded in (place.key.casefold(), place.alias.casefold() or None):
            return [place]
        if folded == place.name.lstrip("#").casefold():
            by_name.append(place)
    return by_name


def place_named(connection: Connection, wanted: str) -> Place:
    service = services[connection.service]
    if len(found := matching(service.places(connection), wanted)) == 1:
        return found[0]
    name = "" if connection.name == service.name else f" --name {connection.name}"
    raise Invalid(
        "unknown_place",
        f"The credential sees {'more than one' if found else 'no'} {service.place_noun} named "
        f"{one_line(wanted, 100)}. `rensei connect {service.name}{name}` lists them with their "
        "keys. If it is not there, give the account access to it.",
    )
