"""Making a home from a backup. All of it is restored, or the home is left empty.

The home is marked first, and nothing starts in one that is marked. The database is filled last,
in one transaction.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

import django
import psycopg
from django.db import DatabaseError

from apps.core.errors import Invalid, Problem
from apps.core.text import few_of, one_line
from rensei.backup import archive, mirrors, tables
from rensei.home import Home, write_private
from rensei.identity import identity_from
from rensei.stack import database
from rensei.stack.alone import postgres_alone
from rensei.stack.supervisor import new_secrets, stop_processes, take_home

if TYPE_CHECKING:
    from rensei.backup.loading import Chain

_NO_DATA = {"logs", "stack.lock", "lost+found"}
_MADE_HERE = {*archive.FOLDERS, archive.API_KEY, "mirrors", "postgres", "postgres.new"}
_MADE_HERE |= {"secrets.json", "stack.json", "restored.json"}


@dataclass(frozen=True)
class Restored:
    made_at: str
    chains: list["Chain"]
    checkpoint_stores: int
    tables_left_out: list[str]


def restore(home: Home, file: IO[bytes]) -> Restored:
    _require_empty(home)
    with archive.reading(file) as backup, ExitStack() as servers:
        keys = json.loads(backup.read(archive.KEYS))
        key = _require_its_key(backup.manifest, keys.get("encryption_key", ""))
        if url := os.environ.get("DATABASE_URL", ""):
            _require_no_tables(url)
            database.ensure_vectors(url)
        with take_home(home), servers:
            servers.callback(os.umask, os.umask(0o077))
            with _all_or_nothing(home, servers):
                _put_back_the_files(home, backup, keys)
                _set_up_django(url or servers.enter_context(postgres_alone(home)), key)
                from rensei.backup import loading

                servers.callback(loading.disconnect)
                left_out = loading.fill_the_database(backup)
            loading.migrate()
            chains, stores = loading.check_the_chains(), loading.count_checkpoint_stores()
            return Restored(backup.manifest.made_at, chains, stores, left_out)


def _require_empty(home: Home) -> None:
    found = {path.name for path in home.path.glob("*")} - _NO_DATA
    if home.restoring.exists():  # The last restore was killed, and what it left is no data.
        found -= {home.restoring.name, *_MADE_HERE}
    if found:
        raise Problem(
            "home_in_use",
            f"{home.path} is not empty ({few_of(sorted(found), 3)}), so nothing was restored. "
            "Set RENSEI_HOME to a new folder, or run `rensei down` and move this one aside.",
        )


def _require_its_key(manifest: archive.Manifest, kept_key: str) -> str:
    key = os.environ.get("RENSEI_ENCRYPTION_KEY") or kept_key
    if identity_from(key)["name"] == manifest.key_name:
        return key
    advice = (
        "The backup holds its own key. Unset RENSEI_ENCRYPTION_KEY."
        if kept_key
        else "Set RENSEI_ENCRYPTION_KEY to the key that was in use when the backup was made."
    )
    raise Invalid("wrong_key", f"Its secrets would not open, so nothing was restored. {advice}")


def _require_no_tables(url: str) -> None:
    database.require_ours(url)
    with database.connected(url) as connection:
        if found := tables.tables_in(connection):
            raise Problem(
                "database_in_use",
                f"DATABASE_URL names a database that has tables ({min(found)}), so nothing was "
                "restored. Give Rensei an empty one, or unset it to use the embedded server.",
            )


@contextmanager
def _all_or_nothing(home: Home, servers: ExitStack) -> Iterator[None]:
    _require_empty(home)  # Again, now that it is ours.
    _clear(home)
    write_private(home.restoring, "")
    try:
        yield
    except BaseException as error:
        servers.close()
        _clear(home)
        home.restoring.unlink()
        if isinstance(error, OSError | psycopg.Error | DatabaseError):
            said = f"Nothing was restored ({one_line(str(error), 300)})."
            raise Problem("restore_failed", f"{said} Mend that, and run it again.") from None
        raise
    home.restoring.unlink()


def _clear(home: Home) -> None:
    stop_processes(home.state())
    for path in (home.path / name for name in _MADE_HERE):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _put_back_the_files(home: Home, backup: archive.Reader, keys: dict[str, object]) -> None:
    """The servers get new passwords, so a backup holds none."""
    write_private(home.secrets, json.dumps(new_secrets() | keys))
    for name in backup.manifest.members:
        if name.partition("/")[0] in (archive.API_KEY, *archive.FOLDERS):
            backup.extract(name, into=home.path)
    mirrors.load_all(backup, home.path)
    write_private(home.restored, backup.manifest.model_dump_json(include={"made_at", "release"}))
    os.sync()


def _set_up_django(url: str, key: str) -> None:
    os.environ |= {"DATABASE_URL": url, "RENSEI_ENCRYPTION_KEY": key}
    os.environ["DJANGO_SETTINGS_MODULE"] = "rensei.settings"
    django.setup()
