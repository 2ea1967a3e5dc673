"""Bring the database up to date, and on the first start make an org, a project and an owner."""

import getpass
from contextlib import suppress

from django.core.management import call_command
from django.db import connections
from psycopg.sql import SQL, Identifier

from apps.agents.services import install_system_cards
from apps.audit.services import require_usable_signing_keys
from apps.core.isolation import require_confined_role
from apps.core.locks import lock
from apps.core.tenancy import APP_DATABASE, OWNER_DATABASE, across_orgs, tenant
from apps.orgs.access import Person
from apps.orgs.models import Org, OrgRole
from apps.orgs.selectors import usable_members
from apps.orgs.services import create_api_key, found_first_org
from apps.pools.services import install_system_pools
from apps.projects.models import Project
from apps.projects.services import create_project_named
from rensei.home import Home, write_private
from rensei.stack import first_schema


def prepare(home: Home) -> None:
    with across_orgs("prepare the installation"), lock("prepare"):
        first_schema.create_if_empty(connections[OWNER_DATABASE])
        call_command(
            "migrate", database=OWNER_DATABASE, interactive=False, skip_checks=True, verbosity=0
        )
        _grant_tables()
        require_confined_role()
        require_usable_signing_keys()
        install_system_pools()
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
