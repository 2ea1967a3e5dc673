import time
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.datastructures import CaseInsensitiveMapping

from apps.core.signatures import BadSignature
from apps.integrations import credentials, readings
from apps.integrations.contract import services
from apps.integrations.http import Broken
from tests.integrations.gitlab.options import gitlab_with

gitlab = services["gitlab"]


def received(connection, headers, body):
    return gitlab.receive(connection, CaseInsensitiveMapping(headers), body)


def test_an_address_works_with_or_without_its_api_path(world, connection, tracker):
    connection.url = f"{world.url}/"

    assert tracker.read(world.file("Fix it", by="ada")).title == "Fix it"
    assert gitlab.is_hosted_at("https://gitlab.com/api/v4")
    assert not gitlab.is_hosted_at("https://gitlab.com.example.test")


def test_a_token_that_can_only_read_is_broken_and_the_scope_is_named(world, connection):
    world.scopes = ["read_api", "write_repository"]

    with pytest.raises(Broken, match=r"lacks the `api` scope \(it has read_api, write_repository"):
        gitlab.inspect(connection)


def test_a_call_beyond_the_tokens_scope_breaks_the_connection(world, connection, tracker):
    world.scopes = ["read_user"]

    with pytest.raises(Broken, match=r"`api` scope.*rensei connect gitlab"):
        tracker.read(world.file("Fix it", by="ada"))


@pytest.mark.parametrize(
    ("part", "said"),
    [({"token": ""}, "RENSEI_GITLAB_TOKEN"), ({"signing_token": "whsec_é"}, "Base64")],
)
def test_a_missing_or_mistyped_part_is_named(connection, part, said):
    credentials.update(connection, lambda held: part)

    with pytest.raises(Broken, match=said):
        gitlab.inspect(connection)


def test_a_token_that_will_soon_expire_is_warned_of(world, connection):
    assert gitlab.inspect(connection).warnings == ()

    world.expires_on = timezone.now().date() + timedelta(days=6)

    assert f"expires on {world.expires_on}" in gitlab.inspect(connection).warnings[0]


@gitlab_with({"signing": True})
def test_with_a_signing_token_only_a_fresh_signature_of_this_body_will_do(world, connection):
    world.file("Fix it", by="ada")
    [webhook] = world.webhooks
    headers, body = world.signed(webhook)
    token, an_hour_ago = world.credentials["signing_token"], int(time.time()) - 3600
    several = headers | {"webhook-signature": f"v1,b2xk {headers['webhook-signature']}"}

    assert received(connection, several, body).key == webhook.id
    for wrong_headers, wrong_body in (
        (headers, body.replace(b"Fix it", b"Fix me")),
        (headers | {"webhook-id": "another"}, body),
        (headers | world.signature(token, webhook.id, body, at=an_hour_ago), body),
        ({"X-Gitlab-Token": headers["X-Gitlab-Token"]}, body),
    ):
        with pytest.raises(BadSignature):
            received(connection, wrong_headers, wrong_body)


@gitlab_with({"old": True})
def test_an_older_gitlabs_retry_is_known_by_its_body(world, connection):
    world.assign(world.file("Fix it", by="ada"), by="ada")
    filed, assigned = world.webhooks

    keys = [received(connection, *world.signed(each)).key for each in (filed, filed, assigned)]

    assert keys[0] == keys[1] != keys[2]


def test_each_webhook_names_its_trigger_and_what_to_look_at(world):
    world.repo.git("branch", "fix", "trunk")
    head = world.push("fix", {"fix.txt": "fixed\n"}, by="ada")
    issue, number = world.file("Fix it", "Ask @someone.", by="ada"), "1"
    world.label(issue, "rensei", by="ada")
    world.unlabel(issue, "rensei", by="ada")
    world.comment(issue, "No names here.", by="ada")
    world.close_issue(issue, by="ada")
    world.propose("fix", "Fix", by="ada")
    world.report_check(head, passed=True)
    world.use_merged_results()
    world.report_check(head, passed=True)
    world.comment_on_line(1, "fix.txt", 1, "Why?", by="bob")
    world.approve(1, by="bob")
    world.merge_by_hand(1, by="bob")

    found = [readings.read("gitlab", "", each.payload) for each in world.webhooks]

    assert [(r.trigger, s.kind, s.id, s.may_start) for r in found for s in r.subjects] == [
        ("ticket.updated", "issue", issue, True),
        ("ticket.assigned", "issue", issue, True),
        ("ticket.updated", "issue", issue, False),
        ("ticket.commented", "issue", issue, False),
        ("ticket.closed", "issue", issue, False),
        ("pull_request.updated", "pull", number, False),
        ("checks.reported", "commit", head, False),
        ("checks.reported", "pull", number, False),
        ("pull_request.reviewed", "pull", number, False),
        ("pull_request.reviewed", "pull", number, False),
        ("pull_request.closed", "pull", number, False),
    ]
    assert {subject.place for each in found for subject in each.subjects} == {world.team}


PROJECT = {"project": {"path_with_namespace": "acme/app"}}


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ({"object_kind": "push"}, "merge request's own event"),
        ({"object_kind": "wiki_page"}, "`wiki_page` event starts nothing"),
        ({"event_name": "user_add_to_group"}, "starts nothing"),
        ({"object_kind": "work_item", "project": None}, "in a group"),
        ({"object_kind": "note", "object_attributes": {}, "commit": {}} | PROJECT, "neither"),
        ({}, "no event of GitLab's"),
    ],
)
def test_any_other_event_has_a_reason(payload, reason):
    reading = readings.read("gitlab", "", payload)

    assert (reading.trigger, reading.subjects) == ("", ())
    assert reason in reading.reason
