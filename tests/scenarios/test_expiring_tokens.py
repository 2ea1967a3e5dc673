"""A token runs out with calls in flight, or in the middle of a run."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from uuid import uuid4

import pytest
from django.db import connections

from apps.integrations import credentials
from apps.integrations.contract import services
from apps.integrations.linear.client import LinearClient
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Connection, Source
from tests.integrations.connected import LANDING, Connected
from tests.integrations.direct import connection_to
from tests.integrations.linear.helpers import row

pytestmark = pytest.mark.integrations

CALLERS = 4


def test_a_token_expires_three_times_with_calls_in_flight(team, stand_in, monkeypatch):
    world, service = stand_in("linear"), services["linear"]
    with team.inside():
        connection = connection_to(world)
        source = Source.objects.create(connection=connection, key=world.team, name="Team")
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

    with team.inside():
        connection.refresh_from_db()
    assert [call.path for call in world.calls].count("/oauth/token") == world.refreshes == 3
    assert [call.status for call in world.calls].count(401) == 3 * CALLERS
    for issue in issues:
        assert world.said_on(issue.external_id) == ["Update 0", "Update 1", "Update 2"]
        assert connection.credentials[f"note-{issue.id}"] == "Update 2"


def test_an_app_on_an_enterprise_server_outlives_its_tokens(team, stand_in):
    world = stand_in("github", app=True, enterprise=True, classic=True)
    world.require_check(app="github-actions")
    world.require_approvals(1)
    host = Connected(team, world)
    host.bind(workflow=LANDING)
    admit = world.admit

    def expire_under_the_first_push(call):
        if call.query.get("service") == "git-receive-pack" and len(world.tokens) == 1:
            world.expire_tokens()
        admit(call)

    world.admit = expire_under_the_first_push
    issue = world.file("Fix it", by="ada")

    world.mention(issue, "please", by="ada")
    run = host.reaches(host.run(), "running", "Waiting for required checks")

    assert len(world.tokens) == 2

    world.report_check(run.head_sha, passed=True)
    host.reaches(run, "waiting", "1 more reviewer")
    world.expire_tokens()
    world.approve(world.pulls[0].number, by="ada")
    host.reaches(run, "succeeded")
    host.until(lambda: not world.is_open(issue))

    assert run.merge_sha == world.repo.tip()
    assert (len(world.tokens), world.times_closed(issue), host.fields["problem"]) == (3, 1, "")
