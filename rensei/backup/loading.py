"""The part of a restore that needs Django: the schema, the rows, and checking the chains."""

from dataclasses import dataclass

from django.core.management import call_command
from django.db import DatabaseError, connections, transaction
from django.db.migrations.loader import MigrationLoader

from apps.audit.selfcheck import check_stretch
from apps.core.errors import Problem
from apps.core.tenancy import OWNER_DATABASE, across_orgs, tenant
from apps.core.text import one_line
from apps.orgs.models import Org
from apps.witnesses.models import CheckpointStore
from rensei.backup import archive, tables
from rensei.stack import first_schema


@dataclass(frozen=True)
class Chain:
    org: str
    entries: int
    fault: str
    """Empty if it verifies."""


def fill_the_database(backup: archive.Reader) -> list[str]:
    """With the schema as the backup had it. Returns the tables that are no part of that."""
    connection, applied = connections[OWNER_DATABASE], set(backup.manifest.database.migrations)
    known = MigrationLoader(None, replace_migrations=False).disk_migrations
    if applied - known.keys() - {old for each in known.values() for old in each.replaces}:
        raise archive.from_a_newer(backup.manifest.release)
    with across_orgs("restore a backup"), transaction.atomic(OWNER_DATABASE):
        first_schema.create(connection, only=applied)
        connection.check_constraints()  # No table can be altered while a check is pending.
        return tables.load(connection.connection, backup)


def migrate() -> None:
    quietly = {"interactive": False, "skip_checks": True, "verbosity": 0}
    try:
        with across_orgs("bring a restored database up to date"):
            call_command("migrate", database=OWNER_DATABASE, **quietly)
    except DatabaseError as error:
        said = f"The backup is restored, but could not be migrated ({one_line(str(error), 300)})."
        raise Problem("migration_failed", f"{said} Mend that, and run `rensei up`.") from None


def check_the_chains() -> list[Chain]:
    with across_orgs("check every restored chain"):
        return list(map(_checked, Org.objects.order_by("slug")))


def _checked(org: Org) -> Chain:
    with tenant(org.id), across_orgs("check a restored chain"):
        progress = check_stretch(after=0)
        while not progress.is_over:
            progress = check_stretch(after=progress.through)
    return Chain(org.slug, progress.length, progress.fault)


def count_checkpoint_stores() -> int:
    with across_orgs("find who holds checkpoints of a restored chain"):
        return CheckpointStore.objects.count()


def disconnect() -> None:
    connections.close_all()
    connections[OWNER_DATABASE].close_pool()  # type: ignore[attr-defined]
