"""`rensei connect` and `rensei connections`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from apps.core.errors import NotFound
from rensei.cli import orders, terminal
from rensei.cli.client import Api
from rensei.cli.stack import started_api
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()

Fields = dict[str, Any]
Texts = list[str] | None

_MAX_PART_CHARACTERS = 64 * 1024
_PLACES_SHOWN = 40


@commands.command()
def connect(
    service: Annotated[str, Argument(help="linear, github, gitlab, jira, asana, slack, vercel.")],
    name: Annotated[str, option("NAME", "For a second connection to one service.")] = "",
    url: Annotated[str, option("URL", "Your own site or server.")] = "",
    read: Annotated[
        Texts, option("PART=FILE", "Read a part of the credential; - is stdin.")
    ] = None,
    bind: Annotated[str, option("KEY", "A team, repository, project or channel.")] = "",
    project: Annotated[str, option("SLUG", "Bind to this. A repository gets its own.")] = "",
    environment: Annotated[str, option("NAME", "One of the project's environments.")] = "default",
    issues: Annotated[bool, Option(help="Take tickets from it.")] = True,
    repository: Annotated[bool, Option(help="Make it the environment's repository.")] = True,
    label: Annotated[str | None, option("NAME", "The label that starts a run.")] = None,
    when_label: Annotated[Texts, option("NAME", "Send only such tickets here.")] = None,
    when_component: Annotated[Texts, option("NAME", "Send only such tickets here.")] = None,
    status: Annotated[Texts, option("PHASE=NAME", "Such as review='In Review'.")] = None,
    concurrency: Annotated[int | None, option("N", "Runs at work at once.")] = None,
    test: Annotated[str | None, option("CMD", "Must exit with 0.")] = None,
    setup: Annotated[str | None, option("CMD", "Runs first, with registries.")] = None,
    model: Annotated[str, option("PROVIDER:MODEL", "As for `rensei run`.")] = "",
    base_url: Annotated[str, option("URL", "The model's server.")] = "",
    harness: Annotated[str, option("NAME", "The program that acts as the agent.")] = "",
    agent_command: Annotated[str, option("CMD", "Any program, as the agent.")] = "",
    workflow: Annotated[Path | None, option("FILE", "In place of the ticket template.")] = None,
    budget: Annotated[str | None, option("USD", "The cap on each run.")] = None,
    people: Annotated[
        Texts, Option("--map", metavar="HANDLE[=MEMBER]", help="Who they are here; you if unsaid.")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Forget the connection.")] = False,
    json: Json = False,
) -> None:
    """Check a service's credential, list what it sees, and bind that to an environment."""
    wish = {
        "project": project or None,
        "label": label,
        "labels": when_label,
        "components": when_component,
        "statuses": _pairs(status, "--status PHASE=NAME") or None,
        "concurrency": concurrency,
        "test_command": test,
        "setup_command": setup,
        "model": orders.model_choice(model, base_url=base_url),
        "harness": harness or None,
        "agent_command": agent_command or None,
        "workflow": workflow and orders.checked_workflow(workflow),
        "budget_usd": orders.amount(budget),
    }
    wish = {field: value for field, value in wish.items() if value is not None}
    if wish and not bind:
        raise WrongCall("Those flags describe a binding. Name what to bind with --bind KEY.")
    api = started_api()
    about, name = _service_named(api, service), name or service
    stored = next((each for each in api.get_all("connections") if each["name"] == name), None)
    if remove:
        return _remove(api, stored)
    credentials = _credentials(about, _pairs(read, "--read PART=FILE"), is_new=stored is None)
    made = api.post("connections", service=service, name=name, url=url, credentials=credentials)
    path, lines = f"connections/{made['id']}", list(_about_connection(made, about))
    if made["install_url"]:
        return terminal.result(made, "\n".join(lines))
    if secret := made["webhook_secret"]:  # Now, since what follows may fail.
        terminal.say(f"The webhook's secret, shown this once: {secret}")
    for handle, _, member in (each.partition("=") for each in people or []):
        api.post(f"{path}/map", handle=handle, **({"member": member} if member else {}))
    if bind:
        wish |= {"environment": environment, "as_source": issues, "as_repository": repository}
        made["bound"] = api.post(f"{path}/bind", place=bind, **wish)
        _lend_toolchain(api, made["bound"], wish)
        lines += _about_binding(made["bound"])
    else:
        made["places"] = api.get(f"{path}/places")
        lines += _about_places(made["places"], about)
    made["people"] = [
        each for each in api.get_all("identities") if each["connection"] == made["id"]
    ]
    return terminal.result(made, "\n".join([*lines, _about_people(made["people"])]))


@commands.command()
def connections(json: Json = False) -> None:
    """List connections. It exits with 1 if one is broken, and says how to fix that."""
    api = Api.current()
    found, sources = list(api.get_all("connections")), list(api.get_all("sources"))
    lines = []
    for each in found:
        lines.append(f"{each['name']:<16}{each['status']:<15}{each['workspace']}")
        own = (source for source in sources if source["connection"] == each["id"])
        troubles = [
            each["problem"],
            *(s["problem"] and f"{s['name']}: {s['problem']}" for s in own),
        ]
        lines += [f"  {text}" for text in (*troubles, *each["warnings"]) if text]
    terminal.result(found, "\n".join(lines) or "There are none. Make one with `rensei connect`.")
    raise typer.Exit(int(any(each["status"] == "broken" for each in found)))


def _pairs(given: Texts, usage: str) -> dict[str, str]:
    if any("=" not in each for each in given or []):
        raise WrongCall(f"Write it as {usage}.")
    return dict(each.split("=", 1) for each in given or [])


def _service_named(api: Api, name: str) -> Fields:
    known = {each["name"]: each for each in api.get("services")}
    if name not in known:
        raise WrongCall(f"There is no service {name}. Use one of: {', '.join(known)}.")
    return known[name]


def _remove(api: Api, stored: Fields | None) -> None:
    if stored is None:
        raise NotFound("connection")
    api.delete(f"connections/{stored['id']}")
    terminal.result(stored, f"Removed {stored['name']}. Revoke its credential in the service too.")


def _credentials(service: Fields, files: dict[str, str], *, is_new: bool) -> dict[str, str]:
    """Never from a flag's own value, which would stay in the shell's history."""
    parts = service["credential"]
    found = {part["name"]: os.environ.get(part["variable"], "") for part in parts}
    for name, file in files.items():
        found[name] = terminal.read_text(Path(file).expanduser(), limit=_MAX_PART_CHARACTERS)
    if is_new and not any(found.values()):
        if not sys.stdin.isatty():
            variables = ", ".join(part["variable"] for part in parts)
            raise WrongCall(f"Give the credential in variables ({variables}), or with --read.")
        terminal.say("Leave out what does not apply. For a file, use --read PART=FILE.")
        for part in parts:
            found[part["name"]] = typer.prompt(
                f"{part['help']}\n{part['name']}",
                default="",
                show_default=False,
                hide_input=part["secret"],
                err=True,
            )
    return {name: value for name, value in found.items() if value}


def _lend_toolchain(api: Api, bound: Fields, wish: Fields) -> None:
    """The programs that the commands name, as `rensei run` lends them."""
    commands = {name: wish.get(name) for name in ("setup_command", "test_command")}
    if not (any(commands.values()) or wish.get("agent_command")):
        return
    place = {"project": bound["project"], "environment": bound["environment"], "repository": ""}
    order = place | commands | {"agent_command": wish.get("agent_command", "")}
    if toolchain := orders.toolchain(api, order, mounts=[], variables=[], registries=[]):
        [stored] = api.get("environments", project=place["project"], name=place["environment"])[
            "results"
        ]
        api.patch(f"environments/{stored['id']}", toolchain=toolchain)


def _about_connection(made: Fields, service: Fields) -> Iterator[str]:
    if not made["install_url"]:
        yield f"Connected to {made['workspace']} as {made['account_handle']}."
    yield from (f"Warning: {warning}" for warning in made["warnings"])
    yield f"Webhook: {made['hook_url']}\n  {service['hook_advice']}"
    if made["install_url"]:
        yield f"Then grant access here, and run this command again:\n{made['install_url']}"


def _about_places(places: list[Fields], service: Fields) -> Iterator[str]:
    yield f"Bind a {service['place_noun']} with --bind KEY. The credential sees {len(places)}:"
    for place in places[:_PLACES_SHOWN]:
        name = "" if place["name"] == place["key"] else place["name"]
        yield f"  {place['alias'] or place['key']}  {name}".rstrip()
    if len(places) > _PLACES_SHOWN:
        yield "  ... --json lists them all."


def _about_binding(bound: Fields) -> Iterator[str]:
    yield f"{bound['place']['name']} is bound to {bound['project']}/{bound['environment']}."
    if bound["concurrency"] is not None:
        yield f"The project works on {bound['concurrency']} runs at once (--concurrency)."
    yield from (f"Before a merge: {obstacle}" for obstacle in bound["obstacles"])
    yield from (f"Warning: {warning}" for warning in bound["warnings"])


def _about_people(people: list[Fields]) -> str:
    if not people:
        return "Nobody is mapped, so nobody can act from there. Add yourself with --map HANDLE."
    pairs = (f"{each['handle']} is {each['username']}" for each in people)
    return f"Mapped: {', '.join(pairs)}."
