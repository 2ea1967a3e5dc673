"""`rensei memory`: what a project has learnt, and whether that helps."""

import json as jsonlib
from collections.abc import Iterable
from typing import Annotated, Any
from uuid import UUID

import typer
from typer import Argument, Option

from apps.core.errors import NotFound
from apps.core.text import one_line
from apps.learning.wording import HEADINGS, row_for
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall, option
from rensei.home import embedder_folder

_DEFAULTS = {"is_on": True, "budget_tokens": 800, "profile": "", "holdout_percent": 0}
_SHORTEST_ID = 4

commands = typer.Typer()
memory = typer.Typer(help="What projects have learnt from earlier work.", no_args_is_help=True)
commands.add_typer(memory, name="memory")

Fields = dict[str, Any]
Project = Annotated[str, option("SLUG", "It can be left out if you have only one.")]
Reference = Annotated[str, Argument(metavar="ID", help="Its id, or the start of that.")]
Kind = Annotated[
    str | None, option("KIND", "convention, preference, decision, fragile or failed_approach.")
]
Paths = Annotated[list[str] | None, Option("--path", metavar="PATH", help="A file it is about.")]


@memory.command("list")
def list_(project: Project = "", kind: Kind = None, json: Json = False) -> None:
    """List a project's observations, newest first."""
    api = Api.current()
    rows = list(
        api.get_all("observations", project=_project(api, project)["slug"], **_given(kind=kind))
    )
    terminal.result(rows, _listed(rows) or "Nothing has been learnt yet.")


@memory.command()
def search(query: str, project: Project = "", json: Json = False) -> None:
    """Find observations, ranked as for a session."""
    api = Api.current()
    found = api.get("observations/search", project=_project(api, project)["slug"], q=query)
    if found["notice"]:
        terminal.say(found["notice"])
    terminal.result(found, _listed(found["results"]) or "Nothing was found.")


@memory.command()
def add(
    text: str,
    project: Project = "",
    kind: Kind = None,
    paths: Paths = None,
    pin: Annotated[bool, Option("--pin", help="Give it to every session.")] = False,
    json: Json = False,
) -> None:
    """Write an observation yourself."""
    api = Api.current()
    given = _given(text=text, kind=kind, paths=paths, is_pinned=pin)
    _show(api.post("observations", project=_project(api, project)["id"], **given))


@memory.command()
def correct(
    reference: Reference, text: str, kind: Kind = None, paths: Paths = None, json: Json = False
) -> None:
    """Rewrite an observation. It then counts as your word."""
    _amend(reference, **_given(text=text, kind=kind, paths=paths))


@memory.command()
def pin(reference: Reference, json: Json = False) -> None:
    """Give an observation to every session of its project."""
    _amend(reference, is_pinned=True)


@memory.command()
def unpin(reference: Reference, json: Json = False) -> None:
    """Give it only where it is relevant."""
    _amend(reference, is_pinned=False)


@memory.command()
def delete(reference: Reference, json: Json = False) -> None:
    """Delete an observation. No agent can bring it back in the same words."""
    api = Api.current()
    api.delete(f"observations/{(deleted := _id_of(api, reference))}")
    terminal.result({"id": deleted}, "Deleted.")


@memory.command()
def export(project: Project = "", json: Json = False) -> None:
    """Print a project's observations as JSON Lines."""
    api = Api.current()
    rows = api.get_all("observations", project=_project(api, project)["slug"])
    if terminal.wants_json():
        terminal.result(list(rows), "")
        return
    for row in rows:
        print(jsonlib.dumps(row))


@memory.command()
def configure(
    project: Project = "",
    is_on: Annotated[bool | None, Option("--on/--off", help="Learn and recall, or not.")] = None,
    budget_tokens: Annotated[int | None, option("N", "The most that notes add.")] = None,
    profile: Annotated[str | None, option("NAME", "To read each session; '' for none.")] = None,
    holdout: Annotated[int | None, option("PERCENT", "Of new tickets, without memory.")] = None,
    json: Json = False,
) -> None:
    """Show or change a project's settings."""
    api = Api.current()
    project_id = _project(api, project)["id"]
    changes = _given(
        is_on=is_on, budget_tokens=budget_tokens, profile=profile, holdout_percent=holdout
    )
    chosen = next((s for s in api.get_all("memory-settings") if s["project"] == project_id), None)
    if changes and chosen:
        chosen = api.patch(f"memory-settings/{chosen['id']}", **changes)
    elif changes:
        chosen = api.post("memory-settings", project=project_id, **changes)
    shown = {name: (chosen or _DEFAULTS)[name] for name in _DEFAULTS}
    terminal.result(shown, "\n".join(f"{n}: {jsonlib.dumps(value)}" for n, value in shown.items()))


@memory.command()
def holdout(project: Project = "", json: Json = False) -> None:
    """Compare the tickets that had memory with those that did not."""
    api = Api.current()
    found = api.get("memory/holdout", project=_project(api, project)["slug"])
    rows = [HEADINGS, *map(row_for, found["measures"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    counts = "{with_memory} tickets with memory, {without_memory} without, {unfinished} unfinished."
    terminal.result(found, "\n".join([counts.format(**found), *table]))


@memory.command()
def download(json: Json = False) -> None:
    """Fetch the embedding model (24 MB), on the host that runs Rensei. It needs no server."""
    from apps.memory import embedder

    if not embedder.is_in(folder := embedder_folder()):
        terminal.say(f"Downloading {embedder.MODEL}: about 24 MB, this once.")
        embedder.download(folder)
    said = f"{embedder.MODEL} is in {folder}. Memory now searches by meaning too."
    terminal.result({"model": embedder.MODEL, "folder": str(folder)}, said)


def _given(**values: Any) -> Fields:
    return {name: value for name, value in values.items() if value is not None}


def _project(api: Api, slug: str) -> Fields:
    found = [each for each in api.get_all("projects") if slug in ("", each["slug"])]
    if len(found) > 1:
        raise WrongCall(f"Name one with --project: {', '.join(p['slug'] for p in found[:10])}.")
    if not found:
        raise NotFound("project")
    return found[0]


def _id_of(api: Api, reference: str) -> str:
    wanted = reference.strip().lower()
    try:
        return str(UUID(wanted))
    except ValueError:
        rows = api.get_all("observations") if len(wanted) >= _SHORTEST_ID else []
    matches = [row["id"] for row in rows if row["id"].startswith(wanted)]
    if len(matches) > 1:
        raise WrongCall(f"Several observations begin with {wanted}. Give more of the id.")
    if not matches:
        raise NotFound("observation")
    return matches[0]


def _amend(reference: str, **changes: Any) -> None:
    api = Api.current()
    _show(api.patch(f"observations/{_id_of(api, reference)}", **changes))


def _show(observation: Fields) -> None:
    terminal.result(observation, _listed([observation]))


def _listed(observations: Iterable[Fields]) -> str:
    return "\n".join(
        f"{each['id'][:8]}  {each['kind']:<15}  {each['source']:<6}  "
        f"{'(pinned) ' * each['is_pinned']}{one_line(each['text'], 600)}"
        for each in observations
    )
