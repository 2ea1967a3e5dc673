"""`rensei apply` and `rensei export`: workflows, cards, profiles and the policy as files."""

import os
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any
from uuid import uuid4

import typer

from apps.core.errors import Problem
from apps.workflows.folders import layout
from rensei.cli import mistakes, terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()

Root = Annotated[
    Path, typer.Argument(metavar="DIR", help="With cards/, profiles/, policies/, projects/.")
]

_DONE = {"save": "Saved", "deploy": "Deployed", "withdraw": "Withdrew"}
_OFTEN_MISPLACED = ("workflows",)


@commands.command()
def apply(
    folder: Root,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    note: Annotated[str, option("TEXT", "For the revisions that it saves, such as a commit.")] = "",
    json: Json = False,
) -> None:
    """Save and deploy what a folder holds, all or nothing."""
    if not os.path.isdir(folder):
        raise WrongCall(f"There is no folder {folder}. Write one with `rensei export`.")
    paths = list(_paths_in(folder, *layout.FOLDERS, *_OFTEN_MISPLACED))
    if not (files := _read(folder, paths)):
        raise WrongCall(f"{folder} holds nothing to apply. {layout.ADVICE}")
    try:
        applied = Api.current().post("folder/apply", files=files, dry_run=dry_run, note=note)
    except Problem as problem:
        found: Any = problem.as_json().get("mistakes", [])
        for each in found:
            mistakes.show(folder / each["file"], files.get(each["file"], ""), [each])
        raise
    terminal.result(applied, "\n".join(_report(applied)))


def _report(applied: dict[str, Any]) -> Iterator[str]:
    for each in applied["changes"]:
        verb = f"Would {each['action']}" if applied["dry_run"] else _DONE[each["action"]]
        what = each["name"] if each["kind"] == "deployment" else f"{each['kind']} {each['name']}"
        yield f"{verb} {what}{each['detail'] and ': '}{each['detail']}"
        if each["diff"]:
            yield indent(each["diff"], "    ")
    for each in applied["left_alone"]:
        yield f"Not in the folder, and left alone: {each['kind']} {each['name']}"
    if not (count := len(applied["changes"])):
        yield "Nothing to change."
    else:
        changes = "1 change" if count == 1 else f"{count} changes"
        yield (
            f"{changes} to make. This was a dry run." if applied["dry_run"] else f"{changes} made."
        )


@commands.command()
def export(folder: Root, json: Json = False) -> None:
    """Write workflows, cards, profiles and the policy to a folder, for `rensei apply`."""
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise WrongCall(f"{folder} is a file. Name a folder.")
    before = _read(folder, [each for each in _paths_in(folder, *layout.FOLDERS) if _is_ours(each)])
    exported = Api.current().post("folder/export", files=before)
    changed = {name: text for name, text in exported["files"].items() if before.get(name) != text}
    removed = [name for name in exported["obsolete"] if name in before]
    targets = {name: _target(folder, name, is_known=name in before) for name in changed}
    try:
        for name, text in changed.items():
            _write(targets[name], text)
        for name in removed:
            (folder / name).unlink()
    except OSError as error:
        message = (
            f"Cannot write {error.filename} ({error.strerror}). Put that right, and try again."
        )
        raise Problem("cannot_write", message) from None
    done = {"written": list(changed), "removed": removed, "left_alone": exported["left_alone"]}
    lines = [f"Wrote {folder / name}" for name in changed]
    lines += [f"Removed {folder / name}" for name in removed]
    lines += [f"Not in Rensei, and left alone: {folder / name}" for name in done["left_alone"]]
    terminal.result(done, "\n".join([*lines, f"{folder} is up to date."]))


def _is_ours(name: str) -> bool:
    return layout.place_of(name).kind != layout.Kind.STRAY


def _paths_in(root: Path, *names: str) -> Iterator[str]:
    """Files of other types are not ours. A link to a folder is listed, and not entered."""
    for name in names:
        is_a_folder = os.path.isdir(path := root / name)
        if is_a_folder and not path.is_symlink():
            yield from _paths_in(root, *(f"{name}/{each}" for each in _names_in(path)))
        elif is_a_folder or name.lower().endswith(layout.SUFFIXES):
            yield name


def _names_in(path: Path) -> list[str]:
    """Without hidden ones, such as an editor's."""
    try:
        return sorted(name for name in os.listdir(path) if not name.startswith("."))
    except OSError as error:
        raise WrongCall(f"Cannot read {path} ({error.strerror}). Check the path.") from None


def _read(root: Path, names: list[str]) -> dict[str, str]:
    if len(names) > layout.MAX_FILES:
        message = f"{root} holds more than {layout.MAX_FILES} files. Split it into several."
        raise Problem("too_large", message)
    for name in names:
        _require_inside(root, root / name)
        if not os.path.isfile(root / name):
            raise Problem("not_a_file", f"{root / name} is no plain file or folder. Replace it.")
    limit = layout.MAX_FOLDER_CHARACTERS
    return {name: terminal.read_as_saved(root / name, limit=limit) for name in names}


def _require_inside(root: Path, path: Path) -> None:
    """A pull request can add a link, and what it leads to must be neither shown nor replaced."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)):
        raise Problem("outside_the_folder", f"{path} leads out of {root}. Remove the link.")


def _target(root: Path, name: str, *, is_known: bool) -> Path:
    _require_inside(root, path := root / name)
    if not is_known and os.path.lexists(path):
        raise Problem("in_the_way", f"{path} is in the way of a file. Move it, and try again.")
    return path


def _write(path: Path, text: str) -> None:
    """Whole or not at all, and never through a link."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
