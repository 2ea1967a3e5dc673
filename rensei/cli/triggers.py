"""`rensei signal` and `rensei triggers`."""

from collections.abc import Iterator
from json import loads
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import typer
from typer import Argument, Option

from apps.core.errors import Problem
from apps.core.text import one_line
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.runs import path_of
from rensei.cli.terminal import Json, WrongCall, option

_MAX_DATA_FILE_CHARACTERS = 1_000_000

commands = typer.Typer()
triggers = typer.Typer(help="What starts the runs of deployed workflows.", no_args_is_help=True)
commands.add_typer(triggers, name="triggers")

Fields = dict[str, Any]
Project = Annotated[str, option("SLUG", "The project.")]
Environment = Annotated[str, option("NAME", "One of the project's environments.")]
Workflow = Annotated[str, Argument(help="A deployed workflow's name.")]
Trigger = Annotated[str, Argument(help="The trigger's id in the workflow.")]


@commands.command()
def signal(
    name: Annotated[str, Argument(metavar="TYPE", help="A signalEventType.")],
    project: Project = "",
    environment: Environment = "",
    run: Annotated[str, Option("--run", metavar="RUN", help="Only this run hears it.")] = "",
    data: Annotated[str, option("JSON|@FILE", "An object; @- is stdin.")] = "{}",
    key: Annotated[str, option("TEXT", "The same one is sent only once.")] = "",
    json: Json = False,
) -> None:
    """Send a signal to an environment's triggers and gates, or to one run's gates."""
    if bool(project) == bool(run) or (run and environment):
        raise WrongCall("Send it to --project SLUG, with any --environment, or to --run RUN.")
    given = {"type": name, "data": _object_in(data), "key": key}
    api = Api.current()
    if run:
        sent = api.post(f"{path_of(api, run)}/signals", **given)
    else:
        sent = api.post("signals", **_named(project=project, environment=environment), **given)
    terminal.result(sent, f"Sent {sent['type']} as signal {sent['id']}.")


def _object_in(data: str) -> Fields:
    if data.startswith("@"):
        data = terminal.read_text(Path(data[1:]), limit=_MAX_DATA_FILE_CHARACTERS)
    advice = """Give an object, such as '{"version": "1.2"}', or @FILE."""
    try:
        value = loads(data)
    except (ValueError, RecursionError) as error:
        raise WrongCall(f"--data is not JSON ({error}). {advice}") from None
    if not isinstance(value, dict):
        raise WrongCall(f"--data is JSON, but no object. {advice}")
    return value


@triggers.command("list")
def list_triggers(
    workflow: Workflow = "",
    project: Project = "",
    environment: Environment = "",
    json: Json = False,
) -> None:
    """List triggers, with their next due time, their address and their last firings."""
    where = _named(workflow=workflow, project=project, environment=environment)
    found = sorted(Api.current().get_all("triggers", **where), key=_title)
    said = "\n".join(line for each in found for line in _about(each))
    terminal.result(found, said or "There are none. A workflow has them once it is deployed.")


@triggers.command()
def firings(
    workflow: Workflow,
    trigger: Trigger,
    project: Project = "",
    environment: Environment = "",
    json: Json = False,
) -> None:
    """List a trigger's latest hundred firings, and what came of each."""
    api = Api.current()
    found = _the_one(api, workflow=workflow, name=trigger, project=project, environment=environment)
    latest = api.get("firings", trigger=found["id"])["results"]
    said = "\n".join(f"{each['id']}  {_about_firing(each)}" for each in latest)
    terminal.result(latest, said or "It has not fired.")


@triggers.command()
def retry(firing: Annotated[UUID, Argument(help="Its id.")], json: Json = False) -> None:
    """Weigh a firing that started no run again, against what is deployed now."""
    again = Api.current().post(f"firings/{firing}/retry")
    terminal.result(again, "It is being tried again. `rensei triggers list` says what came of it.")


@triggers.command()
def secret(
    workflow: Workflow,
    trigger: Trigger,
    project: Project = "",
    environment: Environment = "",
    rotate: Annotated[bool, Option("--rotate", help="Make a new one. The old stops.")] = False,
    json: Json = False,
) -> None:
    """Print a webhook's secret."""
    api = Api.current()
    found = _the_one(api, workflow=workflow, name=trigger, project=project, environment=environment)
    shown = api.post(f"triggers/{found['id']}/{'rotate' if rotate else 'secret'}")
    terminal.say(f"The secret of {shown['url']}")
    terminal.result(shown, shown["secret"])


def _named(**names: str) -> dict[str, str]:
    return {field: name for field, name in names.items() if name}


def _the_one(api: Api, **names: str) -> Fields:
    found = list(api.get_all("triggers", **_named(**names)))
    if not found:
        raise Problem("not_found", "There is no such trigger. `rensei triggers list` has them all.")
    if len(found) > 1:
        places = ", ".join(sorted(f"{each['project']}/{each['environment']}" for each in found))
        raise WrongCall(f"It is deployed to {places}. Choose with --project and --environment.")
    return found[0]


def _title(trigger: Fields) -> str:
    return "{project}/{environment}  {workflow}  {name}".format_map(trigger)


def _about(trigger: Fields) -> Iterator[str]:
    detail = trigger["url"] or trigger["signal_type"]
    if not trigger["armed_at"]:
        detail = "(withdrawn, or gone from the workflow)"
    elif due := trigger["next_due_at"]:
        detail = f"{trigger['schedule']} in {trigger['time_zone']}, next at {_time(due)}"
    yield f"{_title(trigger)}  {trigger['kind']} {detail}".rstrip()
    yield from (f"  {_about_firing(each)}" for each in trigger["last_firings"])


def _about_firing(firing: Fields) -> str:
    detail = f"run {firing['run'][:8]}" if firing["run"] else one_line(firing["reason"], 300)
    return f"{_time(firing['created_at'])}  {firing['outcome']:<8} {detail}".rstrip()


def _time(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:16]} UTC"
