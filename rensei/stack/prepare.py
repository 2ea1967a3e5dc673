"""Bring the database up to date, and on the first start make an org, a project and an owner."""

import getpass
import logging
from contextlib import suppress

from django.core.management import call_command
from django.db import connections
from psycopg.sql import SQL, Identifier

from apps.agents.services import install_system_cards
from apps.audit import services as audit
from apps.audit.services import require_usable_signing_keys
from apps.core.actors import SYSTEM
from apps.core.isolation import require_confined_role
from apps.core.locks import lock
from apps.core.resealing import Resealing
from apps.core.tenancy import APP_DATABASE, OWNER_DATABASE, across_orgs, tenant
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.orgs.keys import create_api_key
from apps.orgs.models import Org, OrgRole
from apps.orgs.selectors import usable_members
from apps.orgs.services import found_first_org
from apps.pools.models import DEFAULT_POOL, UNSANDBOXED_POOL, Pool
from apps.pools.services import install_system_pools
from apps.projects.models import Project
from apps.projects.services import create_project_named
from rensei.backup import aftermath
from rensei.home import Home, write_private
from rensei.stack import first_schema
from rensei.stack.rotation import Rotation

logger = logging.getLogger(__name__)


def prepare(home: Home, *, close_local_pools: bool = False) -> None:
    home.require_whole()
    with across_orgs("prepare the installation"), lock("prepare"):
        first_schema.create_if_empty(connections[OWNER_DATABASE])
        call_command(
            "migrate", database=OWNER_DATABASE, interactive=False, skip_checks=True, verbosity=0
        )
        _grant_tables()
        require_confined_role()
        if home.state().get("is_rotating") and (rotation := Rotation.pending(home)):
            _reseal(old_key=rotation.old)
        require_usable_signing_keys()
        if home.restored.exists():
            aftermath.settle(home)
        install_system_pools()
        if close_local_pools:
            local = Pool.objects.filter(org=None, name__in=(DEFAULT_POOL, UNSANDBOXED_POOL))
            local.update(capacity=0)
        install_system_cards()
        if not Org.objects.exists():
            found_first_org(name="Default", username=_username())
            home.api_key.unlink(missing_ok=True)
        owners = usable_members().filter(role=OrgRole.OWNER, user__is_superuser=True)
        owner = owners.order_by("created_at").first()
    if owner and not home.api_key.exists():
        with tenant(owner.org_id):
            if not Project.objects.exists():
                create_project_named("Default", actor=Person.of(owner))
            _, token = create_api_key(actor=Person.of(owner), name="Command line")
        write_private(home.api_key, token)


@unit()
def _reseal(*, old_key: str) -> None:
    resealing = Resealing(old_key=old_key)
    resealing.run()
    require_usable_signing_keys()
    for column, count in resealing.unreadable.items():
        logger.warning("Neither key opens %s of the values in %s.", count, column)
    if not resealing.values:  # It was done before a crash.
        return
    for org_id in Org.objects.values_list("id", flat=True):
        with tenant(org_id), across_orgs("note a new encryption key"):
            audit.append(SYSTEM, "encryption_key.rotated")


def _username() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "owner"


def _grant_tables() -> None:
    role = Identifier(connections[APP_DATABASE].settings_dict["USER"])
    with connections[OWNER_DATABASE].cursor() as cursor:
        cursor.execute("SELECT current_schema()")
        schema = Identifier(cursor.fetchone()[0])
        for grant in (
            "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {} TO {}",
            "GRANT USAGE ON ALL SEQUENCES IN SCHEMA {} TO {}",
        ):
            cursor.execute(SQL(grant).format(schema, role).as_string())
