import hashlib

import pytest
from django.core.exceptions import ImproperlyConfigured

from apps.orgs.models import Secret


def test_a_key_is_shown_once_kept_as_a_hash_and_stops_when_revoked(team):
    key = team.cli("keys", "create", "ci", "--json").json()["key"]
    remote = {"RENSEI_URL": team.stack.url, "RENSEI_API_KEY": key}

    assert team.cli("list", env=remote).returncode == 0
    assert key not in team.cli("keys", "list", "--json").stdout
    query = "SELECT token_hash FROM orgs_apikey WHERE org_id = %s AND name = 'ci'"
    assert team.stack.sql(query, [team.me["org"]]) == [(hashlib.sha256(key.encode()).hexdigest(),)]

    team.cli("keys", "revoke", "ci")

    assert "unknown or revoked" in team.cli("list", env=remote).complaint


def test_a_member_who_is_deactivated_loses_their_key_and_their_browser(team, repo):
    colleague = team.colleague()
    browser = colleague.browser()

    team.patch(f"members/{colleague.me['id']}", is_active=False)

    assert colleague.refusal("runs", method="GET")["status"] == 401
    assert "not a member" in browser.get("/").text


def test_a_secret_is_encrypted_for_its_own_row_and_never_read_back(team):
    stored = [team.post("secrets", name=name, value=f"the {name} value") for name in ("a", "b")]

    assert "value" not in str([stored, team.all("secrets"), team.chain()])
    with team.inside():
        first, second = Secret.objects.order_by("name")
    assert (first.reveal(), "the a value" in first.ciphertext) == ("the a value", False)
    second.ciphertext = first.ciphertext
    with pytest.raises(ImproperlyConfigured):
        second.reveal()


def test_a_plain_member_cannot_configure_the_org(team):
    member = team.colleague()

    for path, body in {
        "projects": {"name": "App", "slug": "app"},
        "secrets": {"name": "a", "value": "b"},
        "policies": {"text": ""},
        "assignments": {"arms": [{"profile": "x"}]},
        "cards": {"name": "c", "work_type": "qa", "system_prompt": "Review."},
        "profiles": {"name": "p", "provider": "openai", "model": "m", "secret_name": "a"},
    }.items():
        assert member.refusal(path, **body)["code"] == "org_admin_required"
    assert member.refusal("audit/entries", method="GET")["status"] == 403
    assert member.refusal(f"members/{member.me['id']}", method="PATCH", role="admin")
    assert len(team.chain("request.refused")) == 8


def test_only_an_operator_grants_what_belongs_to_the_host(team, repo, model):
    admin = team.colleague(org_role="admin")
    project = admin.post("projects", name="App", slug="app")["id"]
    [environment] = admin.all("environments")
    local = {"provider": "local", "model": "m", "auth_mode": "none", "base_url": model.url}

    refusals = [
        admin.refusal("runs", **admin.order(repo)),
        admin.refusal("repositories", project=project, location=str(repo)),
        admin.refusal("profiles", name="p", **local),
        admin.refusal(f"environments/{environment['id']}", "PATCH", toolchain={"paths": ["/etc"]}),
    ]

    assert environment["name"] == "default"
    assert {refusal["code"] for refusal in refusals} == {"operator_required"}


def test_a_member_runs_in_the_environment_that_an_operator_bound(team, repo):
    repo.git("branch", "next")
    project = team.post("projects", name="App", slug="app")["id"]
    repository = team.post("repositories", project=project, location=str(repo))["id"]
    tracker = team.post("trackers", project=project, name="Backlog")["id"]
    bound = {"repository": repository, "tracker": tracker, "base_branch": "next"}
    commands = {"setup_command": "touch ~/ready", "test_command": "test -e ~/ready"}
    team.post("environments", project=project, name="staging", **bound, **commands)
    member = team.colleague(project=project, role="member")
    place = {"repository": None, "project": "app", "environment": "staging", "test_command": None}

    run = member.run_until_signoff(repo, **place).approve().settle()

    assert repo.tip("next") == run.merge_sha != repo.tip("main")
    assert member.get(f"tickets/{run.ticket}")["tracker"] == tracker
