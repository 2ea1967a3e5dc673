import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.integrations import credentials
from apps.integrations.connections import check_connection
from apps.integrations.contract import services
from apps.integrations.github.shapes import Requirement
from apps.integrations.http import Broken, Rejected
from apps.integrations.models import Connection, Remote
from tests.integrations.github.server import private_key


def minted(world):
    return sum(call.path.endswith("/access_tokens") for call in world.calls)


def git_accepts(world, login):
    url = f"{world.url}/acme/app.git".replace("://", "://{}:{}@".format(*login))
    try:
        return bool(world.repo.git("ls-remote", url))
    except AssertionError:
        return False


@pytest.mark.parametrize("enterprise", [False, True])
def test_an_app_finds_its_one_installation_and_acts_as_its_bot(github, enterprise):
    world, ours = github(app=True, enterprise=enterprise)

    found = ours.service.inspect(ours.connection)

    assert (found.account.id, found.account.handle) == (world.account_id, "rensei[bot]")
    assert (found.workspace, found.warnings) == ("acme", ())
    assert [place.key for place in ours.service.places(ours.connection)] == ["acme/app"]
    assert ours.forge.obstacles("trunk") == []
    assert minted(world) == 1


def test_an_app_that_is_installed_twice_is_asked_which(stand_in, adapt):
    world = stand_in("github", app=True)
    world.installations[78] = "globex"

    with pytest.raises(Broken, match=r"installation_id.*77 \(acme\), 78 \(globex\)"):
        adapt(world)

    Connection.objects.all().delete()
    world.credentials["installation_id"] = "78"
    ours = adapt(world)

    assert ours.service.inspect(ours.connection).workspace == "globex"


def test_a_wrong_credential_says_what_is_wrong(stand_in, adapt):
    world = stand_in("github", app=True)
    app = world.credentials
    mistakes = {
        "needs a `token`": {"private_key": app["private_key"]},
        "not the text of an App's .pem": app | {"private_key": "/home/ada/app.pem"},
        "refuses the App.*could not be decoded": app | {"private_key": private_key("other")[0]},
        "refuses the App.*still installed": app | {"installation_id": "5"},
    }

    for complaint, world.credentials in mistakes.items():
        with pytest.raises(Broken, match=complaint):
            adapt(world)
        Connection.objects.all().delete()


def test_an_apps_missing_permissions_are_named(github):
    world, ours = github(app=True)
    world.permissions["issues"] = "read"

    [warning] = ours.service.inspect(ours.connection).warnings
    assert "issues: write" in warning

    world.permissions |= {"contents": "read"}
    del world.permissions["checks"]

    with pytest.raises(Broken, match="contents: write, checks: read"):
        ours.service.inspect(ours.connection)


def test_a_tokens_missing_scopes_are_named(github):
    world, ours = github()

    def warnings_with(scopes):
        world.scopes = scopes
        return " ".join(ours.service.inspect(ours.connection).warnings)

    assert warnings_with("repo, workflow") == ""
    assert "`workflow` scope" in warnings_with("read:org, repo")
    assert "fine-grained" in warnings_with(None)
    with pytest.raises(Broken, match="`repo` scope"):
        warnings_with("repo:status, gist")


def test_a_permission_that_is_taken_away_breaks_the_connection_by_name(github):
    world, ours = github(app=True)
    pull = ours.propose()
    world.require_check()
    del world.permissions["checks"]

    with pytest.raises(Broken, match="checks=read"):
        ours.forge.read(pull.number)


def test_a_permission_that_is_granted_works_as_soon_as_the_connection_is_checked(stand_in, adapt):
    world = stand_in("github", app=True)
    world.require_check()
    del world.permissions["checks"]
    with pytest.raises(Broken):
        adapt(world)
    world.permissions["checks"] = "read"

    connection = check_connection(Connection.objects.get())
    forge = services["github"].forge(Remote(connection=connection, key=world.repository))

    assert forge.checks.on(world.repo.tip(), [Requirement(context="tests")])


def test_a_fine_grained_token_that_cannot_read_checks_still_works_elsewhere(github):
    world, ours = github()
    pull = ours.propose()
    world.require_check()
    del world.permissions["checks"]

    with pytest.raises(Rejected, match="permission checks=read"):
        ours.forge.read(pull.number)

    assert ours.tracker.read(world.file("Fix it", by="ada")).is_open


def test_an_issue_that_we_may_not_see_is_not_gone(github):
    world, ours = github()
    issue = world.file("Fix it", by="ada")
    world.can_see_repository = False

    with pytest.raises(Rejected, match="credential may see it"):
        ours.tracker.read(issue)


def test_a_token_that_expires_with_calls_in_flight_is_renewed_once_each_time(github, team):
    world, _ = github(app=True)
    issue = world.file("Fix it", by="ada")

    def title(_):
        try:
            with team.inside():
                return services["github"].tracker(Connection.objects.get()).read(issue).title
        finally:
            connections.close_all()

    for expiries in (1, 2, 3):
        world.expire_tokens()
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(title, range(4))) == {"Fix it"}
        assert minted(world) == 1 + expiries


def test_two_gits_that_are_refused_share_one_new_token(github):
    world, ours = github(app=True)
    forges = [ours.new_forge(), ours.new_forge()]
    logins = [forge.git_login() for forge in forges]
    world.expire_tokens()

    assert not any(git_accepts(world, login) for login in logins)
    assert all(git_accepts(world, forge.git_login(renew=True)) for forge in forges)
    assert minted(world) == 2


def test_a_token_is_renewed_before_its_hour_is_up(github):
    world, ours = github(app=True)
    first = ours.forge.git_login()
    assert 3500 < float(ours.connection.credentials["expires_at"]) - time.time() <= 3600

    credentials.update(ours.connection, lambda _: {"expires_at": str(time.time() + 30)})

    assert ours.forge.git_login() != first
    assert minted(world) == 2


@pytest.mark.parametrize(("headers", "seconds"), [({"Retry-After": "300"}, 300), ({}, 60)])
def test_a_secondary_rate_limit_pauses_for_as_long_as_github_says(github, headers, seconds):
    world, ours = github()
    world.secondary_limit = headers

    with pytest.raises(Unavailable, match="rate limit"):
        ours.forge.describe()

    ours.connection.refresh_from_db()
    assert seconds - 30 < (ours.connection.paused_until - timezone.now()).total_seconds() <= seconds
    assert ours.connection.problem == ""


def test_graphql_reports_its_rate_limit_in_a_200(github):
    world, ours = github()
    world.limit_rate(600)

    with pytest.raises(Unavailable, match="rate limit holds"):
        ours.forge.client.graphql("query { node(id: 1) { isInMergeQueue } }")

    assert world.calls[-1].status == 200


def test_only_githubs_own_addresses_need_no_operator():
    is_own = services["github"].is_hosted_at

    assert is_own("https://api.github.com")
    assert is_own("https://api.acme.ghe.com")
    assert not is_own("https://api.github.com.evil.test")
    assert not is_own("https://github.acme.test/api/v3")
