"""`rensei audit`: everything that a reviewer needs, to standard output."""

import json as jsonlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from apps.core.errors import Problem
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json

if TYPE_CHECKING:
    from apps.verification.checkpoints import Checkpoint

commands = typer.Typer()
audit = typer.Typer(help="The org's signed chain of decisions.", no_args_is_help=True)
commands.add_typer(audit, name="audit")


def _entries(api: Api, after: int) -> Iterator[dict[str, Any]]:
    while page := api.get("audit/entries", after=after)["entries"]:
        yield from page
        after = page[-1]["seq"]


def _print_json(value: Any) -> None:
    terminal.result(value, jsonlib.dumps(value, indent=2))


@audit.command()
def export(
    after: Annotated[int, typer.Option(min=0, help="Start after this entry.")] = 0,
    json: Json = False,
) -> None:
    """Print the chain as a segment: one entry a line."""
    entries = _entries(Api.current(), after)
    if terminal.wants_json():
        terminal.result(list(entries), "")
        return
    for entry in entries:
        print(jsonlib.dumps(entry, separators=(",", ":")))


@audit.command("keys")
def public_keys(json: Json = False) -> None:
    """Print the keys that the chain is signed with, as a JWK set."""
    _print_json(Api.current().get("audit/keys"))


@audit.command()
def rotate(json: Json = False) -> None:
    """Retire the signing key. Its last entry names the new one."""
    key = Api.current().post("audit/rotate")
    terminal.result(key, f"Key {key['key_id']} signs from entry {key['first_seq']}.")


@audit.command()
def checkpoint(json: Json = False) -> None:
    """Print a signed checkpoint of the chain as it is now. Take it before an export."""
    made = Api.current().get("audit/checkpoint")
    if terminal.wants_json():
        terminal.result(made, "")
    else:
        sys.stdout.buffer.write(made["note"].encode())  # A note is UTF-8 in every locale.


@audit.command()
def proof(
    checkpoint: Annotated[Path, typer.Argument(help="From `rensei audit checkpoint`.")],
    seq: Annotated[
        int | None, typer.Option(min=1, help="The entry. By default, the checkpoint's last.")
    ] = None,
    json: Json = False,
) -> None:
    """Print the proof that an entry is in a checkpoint, for `rensei verify --proof`."""
    api = Api.current()
    size = _checked(checkpoint, api).size
    _print_json(api.get("audit/inclusion", seq=seq or size, size=size))


@audit.command()
def consistency(
    old: Annotated[Path, typer.Argument(help="A checkpoint that you kept.")],
    new: Annotated[Path | None, typer.Argument(help="By default, one of the chain now.")] = None,
    json: Json = False,
) -> None:
    """Fetch and check the proof that the chain has only grown since a checkpoint."""
    from apps.verification.entries import from_base64

    api = Api.current()
    earlier, later = _checked(old, api), _checked(new, api)
    if new and earlier.size > later.size:
        raise terminal.WrongCall(f"{old} is later than {new}. Give the earlier one first.")
    found: dict[str, Any] = {"old_size": earlier.size, "size": later.size, "hashes": []}
    if earlier.size < later.size:
        found = api.get("audit/consistency", old_size=earlier.size, size=later.size)
    if not later.extends(earlier, list(map(from_base64, found["hashes"]))):
        raise Problem(
            "inconsistent",
            f"The chain of {later.size} entries does not begin with the {earlier.size} in {old}. "
            "Entries were cut or rewritten. Keep that file: it is the evidence.",
        )
    terminal.result(
        found,
        f"Consistent: the chain of {later.size} entries begins with those {earlier.size}.",
    )


def _checked(file: Path | None, api: Api) -> "Checkpoint":
    """The checkpoint in a file, or with no file a new one, once it is known to be this org's."""
    from apps.verification import BadCheckpoint, load_keys
    from apps.verification.checkpoints import Checkpoint
    from apps.verification.notes import MAX_NOTE_CHARACTERS

    if file:
        text = terminal.read_text(file, limit=MAX_NOTE_CHARACTERS)
    else:
        text = api.get("audit/checkpoint")["note"]
    try:
        return Checkpoint.parse(text).verify(load_keys(jsonlib.dumps(api.get("audit/keys"))))
    except BadCheckpoint as error:
        raise Problem("bad_checkpoint", f"{file}: {error}" if file else str(error)) from None
