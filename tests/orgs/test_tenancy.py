import pytest
from django.apps import apps
from django.db import Error, connection

from apps.agents.models import AgentCard
from apps.core.models import OrgScoped
from apps.projects.models import Environment, Project
from rensei.urls import api
from tests.support.agents import ONLY_TEST
from tests.support.team import Team
from tests.support.workflows import deploy

TENANT_TABLES = [each._meta.db_table for each in apps.get_models() if issubclass(each, OrgScoped)]
WITHOUT_ROWS_HERE = {"audit", "pauses", "providers", "services", "sign-in-links", "usage"}
WITHOUT_ROWS_HERE |= {"bindings", "connections", "deliveries", "identities", "pairings", "sources"}
WITHOUT_ROWS_HERE |= {"firings", "signals", "triggers"}  # See tests/workflows/test_triggers.py.
WITHOUT_ROWS_HERE |= {"folder"}


def orgs_seen_in(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT DISTINCT org_id::text FROM {table} WHERE org_id IS NOT NULL")
        return {org for (org,) in cursor.fetchall()}


def test_every_table_that_names_an_org_is_under_forced_row_level_security(stack):
    tables = stack.sql(
        "SELECT relname, relrowsecurity AND relforcerowsecurity FROM pg_class "
        "JOIN pg_attribute ON attrelid = pg_class.oid WHERE attname = 'org_id' AND relkind = 'r'"
    )

    assert dict(tables) == dict.fromkeys(TENANT_TABLES, True)


def test_one_org_sees_nothing_of_another_in_sql_in_the_api_or_on_a_page(team, repo):
    run = team.run_until_signoff(repo)
    team.post("secrets", name="token", value="a secret value")
    team.post("profiles", name="p", provider="openai", model="m", secret_name="token")
    team.post("caps", limit_usd="10")
    team.post("policies", text="")
    team.post("cards", name="c", work_type="qa", system_prompt="Review.")
    team.post("invitations", name="Ada")
    team.post("spawn-keys", name="laptop")
    team.post("spawn-limits", depth=1)
    team.post("recording-policies", records="output")
    deploy(team, run.project, ONLY_TEST)
    team.colleague(project=run.project, role="viewer")
    stranger = Team.in_a_new_org(team.stack, operator=False)

    for table in TENANT_TABLES:
        assert orgs_seen_in(table) == set()
        with stranger.inside():
            assert orgs_seen_in(table) <= {stranger.me["org"]}
    for prefix in {prefix for prefix, _, _ in api.registry} - WITHOUT_ROWS_HERE:
        visible = {row["id"] for row in stranger.all(prefix)}
        ours = [row["id"] for row in team.all(prefix) if row.get("org", True)]
        assert ours, prefix
        assert visible.isdisjoint(ours)
        assert stranger.refusal(f"{prefix}/{ours[0]}", method="GET")["status"] == 404
    assert stranger.refusal(f"runs/{run.id}/approve")["status"] == 404
    assert stranger.browser().get(run.url).status_code == 404
    assert run.refresh().status == "waiting"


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
