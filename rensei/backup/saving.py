"""Making a backup, whether or not the stack runs.

The database goes first. A commit or a recording's part is stored before any row names it, so the
files that are read afterwards hold all that the rows need.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psycopg

from apps.core import crypto
from apps.core.errors import Problem
from apps.core.text import digest, one_line
from rensei.backup import archive, mirrors, tables
from rensei.home import Home
from rensei.identity import identity_from
from rensei.stack import control, database, processes
from rensei.stack.alone import postgres_alone
from rensei.stack.supervisor import take_home

_A_SEALED_VALUE = """
SELECT id, encrypted_private_key FROM audit_signingkey WHERE encrypted_private_key <> '' LIMIT 1
"""
_RECORDED = """
SELECT session_id::text FROM terminal_recording
WHERE parts > 0 AND deleted_at IS NULL AND expires_at > now()
"""


@dataclass(frozen=True)
class Saved:
    made_at: str
    holds_encryption_key: bool
    recordings: int
    recordings_elsewhere: int


def back_up(home: Home, path: Path) -> Saved:
    try:
        with archive.writing(path) as file:
            with _database_of(home) as (url, given_key), database.connected(url) as connection:
                manifest, keys, recorded = _save_the_database(home, connection, given_key, file)
            file.add(archive.KEYS, [json.dumps(keys).encode()])
            _save_the_files(home, file)
            file.seal(manifest)
    except (OSError, psycopg.Error) as error:
        said = f"No backup was written to {path} ({one_line(str(error), 300)})."
        raise Problem("backup_failed", f"{said} Mend that, and run it again.") from None
    parts = (Path(name) for name in manifest.members if name.startswith("recordings/"))
    here = recorded & {part.name.partition(".")[0] for part in parts}
    return Saved(manifest.made_at, "encryption_key" in keys, len(here), len(recorded - here))


@contextmanager
def _database_of(home: Home) -> Iterator[tuple[str, str]]:
    """Its URL, and any encryption key that is given from outside the home."""
    home.require_whole()
    is_ready, state = control.wait_until_settled(home), home.state()
    given_key = os.environ.get("RENSEI_ENCRYPTION_KEY", "")
    if is_ready or processes.find(state.get("processes", {}).get("postgres")):
        settings = state["settings"]
        yield settings["DATABASE_URL"], settings.get("RENSEI_ENCRYPTION_KEY", given_key)
    elif url := os.environ.get("DATABASE_URL"):
        database.require_ours(url)
        yield url, given_key
    elif state.get("database", digest("")) != digest(""):
        raise Problem("no_database", "This home last ran on an outside database. Set DATABASE_URL.")
    elif home.postgres.exists():
        with take_home(home), postgres_alone(home) as url:
            yield url, given_key
    else:
        raise Problem("nothing_to_back_up", f"{home.path} holds no data. Check RENSEI_HOME.")


def _save_the_database(
    home: Home, connection: psycopg.Connection[Any], given_key: str, file: archive.Writer
) -> tuple[archive.Manifest, dict[str, Any], set[str]]:
    with tables.snapshot(connection):
        key, keys = _keys_for(home, connection, given_key)
        [(now,)] = connection.execute("SELECT now()")
        manifest = archive.Manifest(
            release=version("rensei"),
            made_at=now.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            key_name=identity_from(key)["name"],
            database=tables.save(connection, file),
        )
        has_recordings = "terminal_recording" in manifest.database.tables
        recorded = connection.execute(_RECORDED).fetchall() if has_recordings else []
        return manifest, keys, {session for (session,) in recorded}


def _keys_for(
    home: Home, connection: psycopg.Connection[Any], given_key: str
) -> tuple[str, dict[str, Any]]:
    """The key that opens this very snapshot, and what to keep. A key from outside stays outside."""
    if home.rotation.exists():
        said = "The encryption key is being changed."
        raise Problem("rotation_pending", f"{said} Let `rensei up` finish that, and try again.")
    secrets = home.read_secrets() if home.secrets.exists() else {}
    keys = {name: secrets[name] for name in ("secret_key", "identity") if name in secrets}
    own_key, sealed = secrets.get("encryption_key"), connection.execute(_A_SEALED_VALUE).fetchone()
    for key in filter(None, [given_key, own_key]):
        if not sealed or crypto.opened(sealed[1], key, bound_to=sealed[0]):
            return key, keys | ({"encryption_key": key} if key == own_key else {})
    raise Problem(
        "wrong_key",
        "No key here opens the database's secrets, so a backup would be of no use. "
        "Set RENSEI_ENCRYPTION_KEY to the one that Rensei runs with.",
    )


def _save_the_files(home: Home, file: archive.Writer) -> None:
    for head in sorted(home.path.glob("mirrors/*.git/HEAD")):
        mirrors.save(head.parent, file)
    within = (path for folder in archive.FOLDERS for path in _files_in(home.path / folder))
    for path in (home.api_key, *within):
        with suppress(FileNotFoundError), path.open("rb") as content:  # It may just have expired.
            file.add(str(path.relative_to(home.path)), archive.chunks_of(content))


def _files_in(folder: Path) -> Iterator[Path]:
    """A folder that cannot be read fails the backup, where a glob would pass over it."""
    for path in sorted(folder.iterdir()) if folder.exists() else []:
        if path.is_dir():
            yield from _files_in(path)
        elif path.is_file():
            yield path
