"""`rensei connect` and `rensei connections`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from apps.core.errors import Problem
from rensei.cli import connect_credential as credential
from rensei.cli import connect_lines as lines
from rensei.cli import orders, terminal
from rensei.cli.client import Api
from rensei.cli.connect_lines import Fields
from rensei.cli.stack import started_api
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()

Texts = list[str] | None


@commands.command()
def connect(
    service: Annotated[str, Argument(help="linear, github, gitlab, jira, asana, slack, vercel.")],
    name: Annotated[str, option("NAME", "For a second connection to one service.")] = "",
    url: Annotated[str | None, option("URL", "Your own site or server.")] = None,
    read: Annotated[
        Texts, option("PART=FILE", "Read a part of the credential; - is stdin.")
    ] = None,
    bind: Annotated[str, option("KEY", "A team, repository, project or channel.")] = "",
    project: Annotated[str, option("SLUG", "Bind to this. A repository gets its own.")] = "",
    environment: Annotated[str, option("NAME", "One of the project's environments.")] = "",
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
    workflow: Annotated[Path | None, option("FILE", "Or a built-in template's name.")] = None,
    deployed: Annotated[str, option("NAME", "A deployed workflow, in place of a file.")] = "",
    budget: Annotated[str | None, option("USD", "The cap on each run.")] = None,
    people: Annotated[
        Texts, Option("--map", metavar="HANDLE[=MEMBER]", help="Who they are here; you if unsaid.")
    ] = None,
    unbind: Annotated[str, option("KEY", "Undo --bind. Runs under way go on.")] = "",
    unmap: Annotated[Texts, option("HANDLE", "Undo --map.")] = None,
    remove: Annotated[bool, Option("--remove", help="Forget the connection.")] = False,
    json: Json = False,
) -> None:
    """Check a service's credential, list what it sees, and bind that to an environment."""
    where = _given(
        project=project or None,
        environment=environment or None,
        as_source=None if issues else False,
        as_repository=None if repository else False,
    )
    wish = _given(
        label=label,
        labels=when_label and [each for each in when_label if each],
        components=when_component and [each for each in when_component if each],
        statuses=_pairs(status, "--status PHASE=NAME") or None,
        concurrency=concurrency,
        test_command=test,
        setup_command=setup,
        model=orders.model_choice(model, base_url=base_url),
        harness=harness or None,
        agent_command=agent_command or None,
        workflow=workflow and orders.checked_workflow(workflow),
        deployed=deployed or None,
        budget_usd=orders.amount(budget),
    )
    if sum(map(bool, (bind or people or read, unbind or unmap, remove))) > 1:
        raise WrongCall("Run --remove, and --unbind or --unmap, as commands of their own.")
    if (wish and not bind) or (where and not (bind or unbind)):
        raise WrongCall("Those flags describe a binding. Name what to bind with --bind KEY.")
    if url is not None and not url.strip():
        raise WrongCall("--url is empty. Give the address, or leave the flag out.")
    api = started_api()
    about = _service_named(api, service.lower())
    name = name or about["name"]
    stored = _stored(api, about, name, must_exist=bool(remove or unbind or unmap))
    if stored and remove:
        return _remove(api, stored)
    if stored and (unbind or unmap):
        return _undo(api, stored, place=unbind, where=where, handles=unmap or [])
    if not (url or stored or about["default_url"]) and sys.stdin.isatty():
        url = typer.prompt(f"The address of your {about['title']} site", err=True)
    parts = _credential(about, stored, read, only_to_use_it=bool(bind or people))
    made = api.post(
        "connections", service=about["name"], name=name, url=url or "", credentials=parts
    )
    if secret := made["webhook_secret"]:  # Now, since what follows may fail.
        terminal.say(f"The webhook's secret, shown this once: {secret}")
    said = list(lines.about_connection(made, about, before=stored))
    if not made["install_url"]:
        said += _set_up(api, made, about, place=bind, wish=where | wish, people=people or [])
    return terminal.result(made, "\n".join(said))


@commands.command()
def connections(json: Json = False) -> None:
    """List connections. It exits with 1 if one is broken, and says how to fix that."""
    api = Api.current()
    found, sources = list(api.get_all("connections")), list(api.get_all("sources"))
    found.sort(key=lambda each: each["name"])
    said = "\n".join(line for each in found for line in lines.about_health(each, sources))
    terminal.result(found, said or "There are none. Make one with `rensei connect`.")
    raise typer.Exit(int(any(each["status"] == "broken" for each in found)))


def _given(**fields: object) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def _pairs(given: Texts, usage: str) -> dict[str, str]:
    if any("=" not in each for each in given or []):
        raise WrongCall(f"Write it as {usage}.")
    return dict(each.split("=", 1) for each in given or [])


def _service_named(api: Api, name: str) -> Fields:
    known = {each["name"]: each for each in api.get("services")}
    if name not in known:
        raise WrongCall(f"There is no service {name}. Use one of: {', '.join(known)}.")
    return known[name]


def _stored(api: Api, service: Fields, name: str, *, must_exist: bool) -> Fields | None:
    """The connection of that name, unless it is to another service."""
    every = api.get_all("connections")
    own = {each["name"]: each for each in every if each["service"] == service["name"]}
    if must_exist and name not in own:
        advice = f"Give --name, one of: {', '.join(own)}." if own else "There is nothing to undo."
        raise Problem("not_found", f"No {service['title']} connection is named {name}. {advice}")
    return own.get(name)


def _credential(
    service: Fields, stored: Fields | None, read: Texts, *, only_to_use_it: bool
) -> dict[str, str]:
    """The shell's variables are most likely the first connection's, so a second keeps its own."""
    is_broken = bool(stored and stored["problem"] and not stored["install_url"])
    keeps_own = stored and stored["name"] != service["name"] and only_to_use_it and not is_broken
    found = {} if keeps_own else credential.from_variables(service)
    found |= credential.from_files(_pairs(read, "--read PART=FILE"))
    if not found and (stored is None or (is_broken and sys.stdin.isatty())):
        return credential.from_prompts(service)
    return found


def _set_up(
    api: Api, made: Fields, service: Fields, *, place: str, wish: Fields, people: list[str]
) -> list[str]:
    """Map, then bind or list what can be bound. The results are added to `made`."""
    path = f"connections/{made['id']}"
    for handle, _, member in (each.partition("=") for each in people):
        api.post(f"{path}/map", handle=handle, **_given(member=member or None))
    if place:
        made["bound"] = _bind(api, path, place, wish)
        said = list(lines.about_binding(made["bound"]))
    else:
        made["places"] = api.get(f"{path}/places")
        said = list(lines.about_places(made["places"], service))
    made["people"] = _mapped(api, made)
    return [*said, lines.about_people(made["people"])] if service["handle_advice"] else said


def _mapped(api: Api, connection: Fields) -> list[Fields]:
    return [each for each in api.get_all("identities") if each["connection"] == connection["id"]]


def _bind(api: Api, path: str, place: str, wish: Fields) -> Fields:
    """The toolchain goes with the binding, since labelled issues start the moment it is made."""
    likely = wish.get("project") or place.rstrip("/").rpartition("/")[2].lower() or place
    bound = api.post(f"{path}/bind", place=place, **wish, **_toolchain(api, likely, wish))
    if bound["project"] != likely and (lent := _toolchain(api, bound["project"], wish)):
        found = api.get("environments", project=bound["project"], name=bound["environment"])
        api.patch(f"environments/{found['results'][0]['id']}", **lent)
    return bound


def _toolchain(api: Api, project: str, wish: Fields) -> Fields:
    """The programs that the commands name, as `rensei run` lends them."""
    commands = {name: wish.get(name) for name in ("setup_command", "test_command")}
    commands["agent_command"] = wish.get("agent_command", "")
    if not any(commands.values()):
        return {}
    place = {"project": project, "environment": wish.get("environment", "default")}
    order = place | commands | {"repository": ""}
    return _given(toolchain=orders.toolchain(api, order, mounts=[], variables=[], registries=[]))


def _undo(api: Api, stored: Fields, *, place: str, where: Fields, handles: list[str]) -> None:
    """The credential is not checked, so this works on a broken connection too."""
    path, said = f"connections/{stored['id']}", []
    for handle in handles:
        api.post(f"{path}/unmap", handle=handle)
        terminal.say(f"{handle} is no longer mapped.")  # Now, since what follows may fail.
    if place:
        stored["unbound"] = api.post(f"{path}/unbind", place=place, **where)
        said = list(lines.about_unbinding(stored["unbound"]))
    stored["people"] = _mapped(api, stored)
    said += [lines.about_people(stored["people"])] if handles else []
    terminal.result(stored, "\n".join(said))


def _remove(api: Api, stored: Fields) -> None:
    api.delete(f"connections/{stored['id']}")
    terminal.result(stored, f"Removed {stored['name']}. Revoke its credential in the service too.")
