"""Whether `prepare` has done its work for this release, on this database, in this home."""

import logging
import time

from django.db import connections
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from apps.core.locks import lock
from apps.core.tenancy import OWNER_DATABASE, across_orgs
from rensei.home import Home, write_private
from rensei.serving.environment import fingerprint, require_the_first_key

_POLL_SECONDS = 0.5

logger = logging.getLogger(__name__)


def mark(home: Home) -> None:
    write_private(home.mark, fingerprint())


def wait(home: Home) -> None:
    """A database that a later release has migrated will do, so an old pod can start again."""
    needed, said = set(MigrationLoader(None).graph.leaf_nodes()), ""
    while missing := _what_is_missing(home, needed):
        if missing != said:
            logger.warning("Waiting for `rensei serve prepare`: %s.", said := missing)
        time.sleep(_POLL_SECONDS)
    require_the_first_key(home)


def _what_is_missing(home: Home, migrations: set[tuple[str, str]]) -> str:
    with across_orgs("wait for migrations"), lock("prepare", wait=False) as is_idle:
        if not is_idle:
            return "it is at work"
        if migrations - set(MigrationRecorder(connections[OWNER_DATABASE]).applied_migrations()):
            return "the database lacks this release's migrations"
    if not home.mark.exists():
        return f"it has not run in {home.path}, which every role must share"
    return ""
