"""Tokens that rotate, and credentials that fall short."""

import time

import pytest

from apps.core.errors import Unavailable
from apps.integrations import credentials
from apps.integrations.http import Broken
from tests.integrations.direct import connection_to
from tests.integrations.linear.helpers import workspace


def test_a_refresh_whose_reply_is_lost_is_made_again(world, connection, tracker):
    issue = world.file("Fix it", by="ada")
    world.expire_token()
    world.fail(lambda call: call.path == "/oauth/token", after_acting=True)

    with pytest.raises(Unavailable, match="502"):
        tracker.read(issue)
    assert tracker.read(issue).title == "Fix it"

    world.expire_token()
    assert tracker.read(issue).title == "Fix it"
    assert world.refreshes == 2


def test_a_token_is_renewed_before_it_runs_out(world, connection, tracker):
    credentials.update(connection, lambda _: {"expires_at": str(time.time() + 30)})

    tracker.read(world.file("Fix it", by="ada"))

    assert world.refreshes == 1
    assert {call.status for call in world.calls} == {200}
    assert float(connection.credentials["expires_at"]) > time.time() + 80_000


def test_an_app_that_was_removed_offers_its_install_link_again(world, service, connection, tracker):
    assert service.install_url(connection) == ""
    world.revoked = True

    with pytest.raises(Broken, match="installed again"):
        tracker.read(world.file("Fix it", by="ada"))

    assert service.install_url(connection).startswith(f"{world.url}/oauth/authorize?")


@workspace(scopes=("read", "write", "app:mentionable"))
def test_a_scope_that_the_app_lacks_is_named(world, service, connection):
    world.expire_token()

    (warning,) = service.inspect(connection).warnings

    assert "`app:assignable`" in warning


@workspace(credential="api_key", scopes=("read",))
def test_a_key_that_can_only_read_is_refused_when_it_is_connected(team, world):
    with team.inside(), pytest.raises(Broken, match="`write` required"):
        connection_to(world)


@pytest.mark.parametrize(
    ("given", "missing"),
    [
        ({}, "needs an api_key"),
        ({"client_id": "the-client"}, "no client_secret"),
        ({"client_id": "the-client", "client_secret": "s"}, "not installed yet"),
    ],
)
def test_a_missing_part_is_named(team, world, given, missing):
    world.credentials = given

    with team.inside(), pytest.raises(Broken, match=missing):
        connection_to(world)


def test_a_person_is_found_by_email_too(world, service, connection):
    ada = world.person("ada")

    assert service.find_account(connection, "Ada@acme.test").id == ada
    assert service.find_account(connection, "@ada").id == ada
