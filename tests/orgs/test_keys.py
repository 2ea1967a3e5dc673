from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from apps.orgs import scopes
from apps.orgs.models import Scope
from tests.support.routes import api_routes
from tests.support.team import Run, Team

HOUR = 3600


def holding(team, **order):
    return Team(team.stack, team.post("keys", name="ci", **order)["key"])


def row_of(team, holder):
    return next(key for key in team.all("keys") if holder.key.endswith(key["ends_with"]))


def test_a_key_that_starts_work_can_neither_sign_it_off_nor_change_its_tests(team, repo):
    team.post("runs", **team.order(repo))
    runner, reviewer = holding(team, scopes=["run"]), holding(team, scopes=["signoff"])

    run = runner.run_until_signoff(repo)

    assert "`signoff`" in runner.refusal(f"runs/{run.id}/approve")["message"]
    for wider in ({"test_command": "false"}, {"unsandboxed": True}):
        assert runner.refusal("runs", **team.order(repo, **wider))["code"] == "scope_required"
    assert "`run`" in reviewer.refusal(f"runs/{run.id}/cancel")["message"]
    assert Run(reviewer, run.fields).approve().settle().status == "succeeded"
    refusals = [entry["data"] for entry in team.chain("request.refused")]
    assert {"attempted": "runs.approve", "code": "scope_required"} in refusals


def test_the_table_of_scopes_names_only_routes_that_exist():
    assert scopes.OF_ACTIONS.keys() <= {route.name for route in api_routes()}
    assert scopes.OF_READS.keys() <= {route.resource for route in api_routes()}


def test_a_route_is_closed_to_every_key_that_lacks_its_scope(team):
    """One that names no scope is closed even to a key that has them all."""
    lacking = {
        scope: holding(team, scopes=[other for other in Scope if other != scope])
        for scope in (None, *Scope)
    }
    lacking[Scope.READ] = holding(team, scopes=["audit"])
    for route in api_routes():
        if route.name == "members.me":
            continue
        is_read = route.method == "GET"
        scope = (
            scopes.OF_READS.get(route.resource) if is_read else scopes.OF_ACTIONS.get(route.name)
        )
        reply = lacking[scope].http.request(route.method, route.path(uuid4()))
        assert (reply.status_code, reply.json()["code"]) == (403, "scope_required"), route
    assert lacking[Scope.READ].chain()
    assert holding(team, scopes=["read"]).all("runs") == []


def test_a_key_makes_nothing_wider_or_longer_lived_than_itself(team):
    team.post("projects", name="App", slug="app")
    minter = holding(team, scopes=["keys", "run"], expires_in_seconds=HOUR)
    own = row_of(team, minter)

    inherited = minter.post("keys", name="child", scopes=None)
    assert (inherited["scopes"], inherited["expires_at"]) == (own["scopes"], own["expires_at"])
    assert minter.post("spawn-keys", name="spawn")["expires_at"] == own["expires_at"]
    assert minter.post("keys", name="less", scopes=["read"], expires_in_seconds=60)
    assert minter.refusal("keys", name="x", scopes=["signoff"])["code"] == "scope_required"
    for kind in ("keys", "spawn-keys"):
        assert minter.refusal(kind, name="x", expires_in_seconds=2 * HOUR)["code"] == "outlives_key"
    only_keys = holding(team, scopes=["keys"])
    assert only_keys.refusal("spawn-keys", name="x")["code"] == "scope_required"
    expiring = holding(team, expires_in_seconds=HOUR)
    assert expiring.refusal("sign-in-links")["code"] == "unlimited_key_required"
    assert holding(team).post("sign-in-links")["url"]


@pytest.mark.parametrize(
    "order",
    [
        {"scopes": []},
        {"scopes": ["root"]},
        {"expires_in_seconds": 0},
        {"expires_in_seconds": 10**30},
    ],
)
def test_a_mistake_makes_no_key(team, order):
    assert team.refusal("keys", name="x", **order)["status"] == 400
    assert len(team.all("keys")) == 1


def test_a_key_from_the_command_line_shows_its_last_use_and_expires(stack, team):
    made = team.cli("keys", "create", "ci", "--scope", "read,audit", "--expires", "2h", "--json")
    assert (made.json()["scopes"], made.json()["last_used_at"]) == (["audit", "read"], None)
    holder = Team(stack, made.json()["key"])
    first_use = row_of(team, holder)["last_used_at"]

    holder.all("runs")
    assert row_of(team, holder)["last_used_at"] == first_use
    age = "UPDATE orgs_apikey SET {0} = {0} - interval '3 hours' WHERE id = %s"
    stack.sql(age.format("last_used_at"), [made.json()["id"]])
    holder.all("runs")
    assert row_of(team, holder)["last_used_at"] > first_use

    stack.sql(age.format("expires_at"), [made.json()["id"]])
    refusal = holder.refusal("runs", method="GET")
    assert refusal["status"] == 401
    assert "expired at" in refusal["message"]
    assert "expired ci  (audit, read; until " in team.cli("keys", "list").stdout


def test_an_admin_makes_a_scoped_key_in_a_browser(team):
    browser = team.colleague(org_role="admin").browser()

    browser.submit("/admin/orgs/apikey/add/", name="nightly", scopes=["run", "audit"], days=30)

    key = next(key for key in team.all("keys") if key["name"] == "nightly")
    assert key["scopes"] == ["audit", "run"]
    life = datetime.fromisoformat(key["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=29) < life <= timedelta(days=30)
    assert "audit, run" in browser.get("/admin/orgs/apikey/").text
