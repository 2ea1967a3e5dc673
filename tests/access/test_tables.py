"""The database holds each org to its own rows, whatever the code above it does."""

import pytest
from django.db import Error

from apps.agents.models import AgentCard
from apps.projects.models import Environment, Project
from tests.access.stock import TENANT_MODELS
from tests.access.table import OF_NO_TENANT
from tests.support.team import Team

_TABLES = """
SELECT relname, relrowsecurity AND relforcerowsecurity AND ARRAY(
    SELECT polname::text FROM pg_policy WHERE polrelid = pg_class.oid ORDER BY 1
) = '{owner,system,tenant}'
FROM pg_class
WHERE relkind IN ('r', 'p', 'v', 'm') AND relnamespace = current_schema()::regnamespace
"""


def test_every_table_has_a_row_policy_or_a_reason_to_belong_to_no_tenant(stack):
    tables = dict(stack.sql(_TABLES))
    unguarded = {name for name, is_guarded in tables.items() if not is_guarded}

    assert unguarded == set(OF_NO_TENANT), (
        'Make it a TenantModel, or add "TABLE": "REASON" to OF_NO_TENANT in tests/access/table.py.'
    )
    assert set(tables) - unguarded == {"orgs_org", *(each._meta.db_table for each in TENANT_MODELS)}


def test_the_database_refuses_a_row_that_crosses_orgs(team):
    project = team.post("projects", name="App", slug="app")
    stranger = Team.in_a_new_org(team.stack)

    with stranger.inside():
        with pytest.raises(Error, match="row-level security"):
            Project.objects.create(org_id=team.me["org"], name="Planted", slug="planted")
        with pytest.raises(Error, match="not in this org"):
            Environment.objects.create(project_id=project["id"], name="planted")
        with pytest.raises(Error, match="row-level security"):
            AgentCard.objects.create(org=None, name="planted")
        assert Project.objects.update(name="Renamed") == 0
    assert stranger.refusal("environments", project=project["id"], name="x")["status"] == 400
