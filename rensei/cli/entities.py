"""`rensei entity`, which needs no server and no settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from apps.codeintel.errors import EditRefused
from apps.core.errors import Problem
from rensei.cli import terminal
from rensei.cli.terminal import Json, WrongCall, option

_WRONG_CALLS = {"bad_entity_name", "bad_operation", "bad_content", "missing_file"}
_NOT_SOURCE = {"node_modules", "__pycache__"}
_OPERATIONS = "replace, insert_before, insert_after, insert_at_start, insert_at_end or delete."

commands = typer.Typer()
group = typer.Typer(help="Read and edit functions, classes and methods.", no_args_is_help=True)
commands.add_typer(group, name="entity")

EntityName = Annotated[str, typer.Argument(help="function:NAME, class:NAME or method:CLASS.NAME.")]


@group.command("list")
def list_entities(
    paths: Annotated[list[Path], typer.Argument(help="Source files, or folders of them.")],
    json: Json = False,
) -> None:
    """List each entity with its first line, decorators included, and its last."""
    rows: list[dict[str, Any]] = []
    problems = []
    files = [file for path in paths for file in _source_files(path)]
    for file in files:
        try:
            rows += _listed(file)
        except Problem as problem:
            if files == paths[:1]:
                raise
            problems.append(problem)
    lines = ["{path}:{start_line}-{end_line}  {entity}".format_map(row) for row in rows]
    terminal.result(rows, "\n".join(lines) or "No entities.")
    for each in problems:
        terminal.say(each.message)
    raise typer.Exit(1 if problems else 0)


@group.command()
def show(file: Path, entity: EntityName, json: Json = False) -> None:
    """Print an entity. With --json, also its version, for `edit --if-version`."""
    from apps.codeintel.entities import find
    from apps.codeintel.files import read_source

    with _as_problems():
        found = find(file, read_source(file), entity)
    details = {"signature": found.signature, "text": found.text, "version": found.version}
    terminal.result(
        _row(file, found.name, found.start_line, found.end_line) | details,
        found.text.replace("\r\n", "\n"),
    )


@group.command()
def edit(
    file: Path,
    entity: EntityName,
    operation: Annotated[str, typer.Argument(help=_OPERATIONS)],
    content: Annotated[str, option("TEXT", "The new code, at any indentation.")] = "",
    content_file: Annotated[Path | None, option("FILE", "In its place; - is stdin.")] = None,
    if_version: Annotated[str, option("VERSION", "Refuse if it has changed since `show`.")] = "",
    json: Json = False,
) -> None:
    """Edit one entity, or insert into `imports` or `module`. A refusal changes nothing."""
    from apps.codeintel.files import edit_file
    from apps.codeintel.sources import MAX_BYTES

    if content and content_file:
        raise WrongCall("Give --content or --content-file, and not both.")
    if content_file:
        content = terminal.read_text(content_file, limit=MAX_BYTES)
    with _as_problems():
        changed = edit_file(file, entity, operation, content, expected_version=if_version)
    terminal.result(
        {"path": str(file), "entity": entity, "operation": operation.lower(), "changed": changed},
        f"Edited {entity} in {file}." if changed else f"{file} already has that.",
    )


def _source_files(path: Path) -> Iterator[Path]:
    from apps.codeintel.entities import is_supported

    if not os.path.isdir(path):
        yield path
    for folder, folders, files in os.walk(path):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_SOURCE)
        yield from (Path(folder, name) for name in sorted(files) if is_supported(name))


def _listed(file: Path) -> list[dict[str, Any]]:
    from apps.codeintel.entities import entities_in
    from apps.codeintel.files import read_source

    with _as_problems():
        found = entities_in(file, read_source(file))
    return [_row(file, each.name, each.start_line, each.end_line) for each in found]


def _row(file: Path, entity: str, start_line: int, end_line: int) -> dict[str, Any]:
    return {"path": str(file), "entity": entity, "start_line": start_line, "end_line": end_line}


@contextmanager
def _as_problems() -> Iterator[None]:
    try:
        yield
    except EditRefused as refused:
        if refused.code in _WRONG_CALLS:
            raise WrongCall(refused.message) from None
        raise Problem(refused.code, refused.message) from None
