"""What `rensei connect` and `rensei connections` print."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

Fields = dict[str, Any]

_PLACES_SHOWN = 40


def about_connection(made: Fields, service: Fields, *, before: Fields | None) -> Iterator[str]:
    if not made["install_url"]:
        yield f"Connected to {_whom(made)}."
    if before and before["workspace"] and _whom(before) != _whom(made):
        yield f"Warning: It was connected to {_whom(before)}. For both, connect one with --name."
    yield from (f"Warning: {warning}" for warning in made["warnings"])
    yield f"Webhook: {made['hook_url']}\n  {service['hook_advice']}"
    if urlsplit(made["hook_url"]).hostname in ("127.0.0.1", "localhost"):
        yield f"  {service['title']} cannot reach that address until RENSEI_PUBLIC_URL is set."
    if made["install_url"]:
        yield f"Then grant access here, and run this command again:\n{made['install_url']}"


def _whom(connection: Fields) -> str:
    return f"{connection['workspace']} as {connection['account_handle']}"


def about_health(connection: Fields, sources: list[Fields]) -> Iterator[str]:
    yield f"{connection['name']:<15} {connection['status']:<15}{connection['workspace']}".rstrip()
    if connection["status"] == "not_installed":
        command = f"rensei connect {connection['service']} --name {connection['name']}"
        yield f"  Run `{command}` for its install link."
    own = (each for each in sources if each["connection"] == connection["id"] and each["problem"])
    troubles = [connection["problem"], *(f"{each['name']}: {each['problem']}" for each in own)]
    yield from (f"  {text}" for text in (*troubles, *connection["warnings"]) if text)


def about_places(places: list[Fields], service: Fields) -> Iterator[str]:
    yield f"Bind a {service['place_noun']} with --bind KEY. The credential sees {len(places)}:"
    for place in places[:_PLACES_SHOWN]:
        name = "" if place["name"] == place["key"] else place["name"]
        yield f"  {place['alias'] or place['key']}  {name}".rstrip()
    if len(places) > _PLACES_SHOWN:
        yield "  ... --json lists them all."


def about_binding(bound: Fields) -> Iterator[str]:
    yield f"{bound['place']['name']} is bound to {bound['project']}/{bound['environment']}."
    if bound["concurrency"] is not None:
        yield f"The project works on {bound['concurrency']} runs at once (--concurrency)."
    yield from (f"Before a merge: {obstacle}" for obstacle in bound["obstacles"])
    yield from (f"Warning: {warning}" for warning in bound["warnings"])


def about_unbinding(unbound: Fields) -> Iterator[str]:
    name, environment = unbound["place"]["name"], f"{unbound['project']}/{unbound['environment']}"
    if unbound["as_source"]:
        yield f"{name} is unbound from {environment}. Runs that are under way go on."
    if unbound["as_repository"]:
        yield f"{name} is no longer the repository of {environment}."
    yield from (f"Warning: {warning}" for warning in unbound["warnings"])


def about_people(people: list[Fields]) -> str:
    if not people:
        return "Nobody is mapped, so nobody can act from there. Add yourself with --map HANDLE."
    pairs = (f"{each['handle']} is {each['username']}" for each in people)
    return f"Mapped: {', '.join(pairs)}."
