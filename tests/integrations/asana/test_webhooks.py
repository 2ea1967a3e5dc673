"""Asana's handshake, against the running platform."""

import httpx
import pytest

from apps.integrations.models import Connection
from tests.integrations.connected import WAITS, Connected, project_on
from tests.integrations.standins import Webhook

STRANGERS = "a-secret-that-a-stranger-chose"


@pytest.fixture
def asana(stand_in):
    return stand_in("asana")


@pytest.fixture
def connected(team, repo, asana):
    project_on(team, repo)
    return Connected(team, asana)


def shake_hands(url):
    with httpx.Client(trust_env=False, timeout=30) as client:
        return client.post(url, headers={"X-Hook-Secret": STRANGERS})


def heartbeat(asana, project):
    return asana.deliver(Webhook(project, {"events": []}, "")).status_code


def is_creation(call):
    return call.method == "POST" and call.path.endswith("/webhooks")


def test_each_bound_project_gets_one_webhook_with_a_secret_of_its_own(asana, connected):
    sales = asana.add_project("Sales")

    for place in ("Engineering", "Sales", "Engineering"):
        connected.bind(place, workflow=WAITS)

    assert len([call for call in asana.calls if is_creation(call)]) == 2
    assert [heartbeat(asana, project) for project in (asana.team, sales)] == [200, 200]
    connected.logged("heartbeat")

    task = asana.file("Fix it", by="ada", project=sales)
    asana.assign(task, by="ada")

    connected.said(task, "sign-off")


def test_a_handshake_that_we_did_not_ask_for_is_refused(asana, connected):
    before = shake_hands(connected.hook_url)
    connected.bind(workflow=WAITS)
    after = shake_hands(connected.hook_url)

    assert (before.status_code, after.status_code) == (403, 403)
    assert "X-Hook-Secret" not in after.headers
    assert heartbeat(asana, asana.team) == 200


def test_a_stranger_who_gets_in_before_asana_gains_nothing(asana, connected):
    asana.before_handshake = shake_hands

    bound = connected.bind(workflow=WAITS)
    asana.secrets[asana.team] = STRANGERS

    assert any("only polled" in warning for warning in bound["warnings"])
    assert heartbeat(asana, asana.team) == 401


def test_a_webhook_whose_reply_was_lost_is_adopted(asana, connected):
    asana.fail(is_creation, after_acting=True)
    connected.bind(workflow=WAITS)
    [made] = asana.all("webhook")

    connected.bind(workflow=WAITS)

    assert asana.all("webhook") == [made]
    assert heartbeat(asana, asana.team) == 200


def test_binding_again_replaces_a_webhook_that_was_dropped_or_whose_secret_was_lost(
    team, asana, connected
):
    connected.bind(workflow=WAITS)
    del asana.things[asana.all("webhook")[0]["gid"]]
    connected.bind(workflow=WAITS)
    [second] = asana.all("webhook")
    with team.inside():
        connection = Connection.objects.get(id=connected.id)
        connection.seal({"token": asana.credentials["token"]})
        connection.save(update_fields=["ciphertext"])

    connected.bind(workflow=WAITS)

    assert [each is second for each in asana.all("webhook")] == [False]
    assert heartbeat(asana, asana.team) == 200
