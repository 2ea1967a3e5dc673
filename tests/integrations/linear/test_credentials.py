"""Tokens that rotate, and credentials that fall short."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from uuid import uuid4

import pytest
from django.db import connections

from apps.core.errors import Unavailable
from apps.integrations import credentials
from apps.integrations.http import Broken
from apps.integrations.linear.client import LinearClient
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Connection
from tests.integrations.direct import connection_to
from tests.integrations.linear.helpers import row, workspace

CALLERS = 4


def test_a_token_expires_three_times_with_calls_in_flight(
    team, world, service, connection, source, monkeypatch
):
    issues = [row(source, world.file("Fix it", by="ada")) for _ in range(CALLERS)]
    all_hold_the_token = Barrier(CALLERS, action=world.expire_token, timeout=60)
    fresh_credentials = LinearClient.fresh_credentials

    def about_to_expire(client):
        held = fresh_credentials(client)
        all_hold_the_token.wait()
        return held

    def caller(issue):
        with team.inside():
            own = Connection.objects.get(id=connection.id)
            for number in range(3):
                message = Message(Tone.PROGRESS, f"Update {number}")
                service.tracker(own).post(issue, key=uuid4(), message=message)
                credentials.update(own, lambda _: {f"note-{issue.id}": message.text})  # noqa: B023
        connections.close_all()

    monkeypatch.setattr(LinearClient, "fresh_credentials", about_to_expire)
    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(caller, issues))

    connection.refresh_from_db()
    assert [call.path for call in world.calls].count("/oauth/token") == world.refreshes == 3
    assert [call.status for call in world.calls].count(401) == 3 * CALLERS
    for issue in issues:
        assert world.said_on(issue.external_id) == ["Update 0", "Update 1", "Update 2"]
        assert connection.credentials[f"note-{issue.id}"] == "Update 2"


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
