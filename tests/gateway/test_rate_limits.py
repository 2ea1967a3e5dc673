import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.profiles.faults import Complaint
from apps.profiles.resets import seconds_to_reset
from tests.gateway.caller import add_profile, asks_or_gives_up, assign, start
from tests.support.team import Team
from tests.support.waiting import eventually

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
LIMITED = {"error": {"message": "Slow down."}}


def complaint(status, body, headers=None):
    return Complaint(status, json.dumps(body).encode(), headers or {})


def says(message, **more):
    return {"error": {"message": message, **more}}


def length_of(pause):
    began, until = (datetime.fromisoformat(pause[name]) for name in ("created_at", "until"))
    return until - began


def test_a_short_limit_is_waited_out_and_the_agent_never_hears_of_it(caller, model):
    session = caller()
    model.answers = [(429, LIMITED, {"Retry-After": "1"})]

    reply = session.post()

    assert (reply.status_code, len(model.calls)) == (200, 2)
    assert len(session.run.team.chain("pause.created")) == 1
    assert session.run.session()["state"] == "running"


def test_a_long_limit_holds_for_every_org_with_that_key_until_it_is_lifted(team, repo, model):
    model.answers = [(429, LIMITED, {"Retry-After": "3600"})]
    other = Team.in_a_new_org(team.stack)
    for each in (team, other):
        add_profile(each, "ours", model)
        assign(each, asks_or_gives_up(), "ours")

    ours = start(team, repo)
    eventually(lambda: ours.refresh().reason)
    theirs = start(other, repo)
    eventually(lambda: theirs.refresh().reason)

    assert "goes on by itself" in ours.reason
    assert (theirs.status, theirs.sessions(), len(model.calls)) == ("running", [], 1)
    [pause] = team.all("pauses")
    assert (length_of(pause), pause["said"]) == (timedelta(hours=1), "Slow down.")
    assert other.all("pauses") == []
    assert team.colleague().refusal(f"pauses/{pause['id']}", method="DELETE")["status"] == 403

    team.browser().submit(f"/admin/profiles/pause/{pause['id']}/delete/", post="yes")

    assert [run.settle().status for run in (ours, theirs)] == ["succeeded"] * 2
    assert (ours.attempts, ours.reason) == (1, "")
    assert "+1\n+1" in team.get(f"runs/{ours.id}/diff")["text"]


def test_a_limit_with_no_reset_is_given_longer_each_time_even_from_within_a_stream(caller, model):
    session = caller(wire="openai_responses")
    team = session.run.team
    failed = {"type": "response.failed", "response": says("No quota.", code="insufficient_quota")}
    model.answers = [(200, [failed])] * 2
    aged = (
        "UPDATE profiles_pause SET until = until - %(by)s, created_at = created_at - %(by)s "
        "WHERE org_id = %(org)s"
    )

    lengths = []
    for _ in range(2):
        assert "No quota." in session.post("/v1/responses", stream=True).text
        lengths += map(length_of, team.all("pauses"))
        team.stack.sql(aged, {"by": lengths[-1], "org": team.me["org"]})

    assert lengths == [timedelta(minutes=15), timedelta(minutes=30)]
    assert session.run.cancel().budget["tokens"] == 0


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7", "retry-after-ms": "6500"}, {}, 6.5),
        ({"retry-after": "Sun, 01 Mar 2026 12:02:00 GMT"}, {}, 120),
        (
            {
                "anthropic-ratelimit-requests-remaining": "9",
                "anthropic-ratelimit-requests-reset": "2026-03-01T13:00:00Z",
                "anthropic-ratelimit-output-tokens-remaining": "0",
                "anthropic-ratelimit-output-tokens-reset": "2026-03-01T12:00:45Z",
            },
            {},
            45,
        ),
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0.5s"}, {}, 360.5),
        ({"x-ratelimit-reset-requests-day": "33011.5"}, {}, 33011.5),
        ({"x-ratelimit-reset": str(int(NOW.timestamp()) + 90)}, {}, 90),
        ({}, says("Limit 30000. Please try again in 1m2s. Visit us."), 62),
        ({}, says("Quota exceeded.", details=[{"retryDelay": "37s"}]), 37),
        ({}, says("You will regain access on 2026-03-02 at 00:00 UTC."), 12 * 3600),
        ({"retry-after": "soon"}, LIMITED, None),
    ],
)
def test_each_providers_way_of_naming_the_reset_is_read(headers, body, seconds):
    assert seconds_to_reset(complaint(429, body, headers), NOW) == seconds


@given(st.text("0123456789.-:+ TZmshde", max_size=30) | st.text(max_size=9), st.binary(max_size=30))
def test_no_complaint_breaks_the_reading(stated, body):
    unread = Complaint(429, body, {"retry-after": stated, "x-ratelimit-reset": stated})

    assert abs(seconds_to_reset(unread, NOW) or 0) < float("inf")
    assert (unread.fault, "\n" in unread.said(key="")) == ("rate_limited", False)


@pytest.mark.parametrize(
    ("status", "body", "fault", "said"),
    [
        (400, says("Your credit balance is too low to access the API."), "rate_limited", "Your"),
        (400, says("Your credit balance is too low: Extra inputs"), "rejected", "Your"),
        (429, says("Request too large for gpt on tokens per min"), "rejected", "Request"),
        (400, says("API key not valid.", reason="API_KEY_INVALID"), "wrong_key", "API key"),
        (400, {"code": "x", "error": "Incorrect API key provided"}, "wrong_key", "Incorrect"),
        (403, {"error": "It has used all available credits"}, "rate_limited", "It has"),
        (402, says("Pay up."), "rate_limited", "Pay up."),
        (404, {"message": "No such model", "type": "not_found_error"}, "unknown_model", "No such"),
        (529, [says("Overloaded")], "unavailable", "Overloaded"),
    ],
)
def test_each_providers_shape_of_error_is_read(status, body, fault, said):
    read = complaint(status, body)

    assert (read.fault, read.said(key="")[: len(said)]) == (fault, said)
