"""The credential, the lists and the signature, with no run."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apps.core.errors import Unavailable
from apps.core.signatures import BadSignature
from apps.integrations.contract import services
from apps.integrations.http import Broken
from apps.integrations.messages import Message, Tone
from apps.integrations.slack import blocks
from tests.integrations.direct import connection_to
from tests.integrations.slack.blockkit import elements_of, mistakes_in
from tests.integrations.slack.standin import SCOPES

service = services["slack"]


@pytest.fixture(autouse=True)
def _in_an_org(team):
    with team.inside():
        yield


def test_missing_scopes_are_named(stand_in):
    with pytest.raises(Broken, match=r"lacks channels:history, users:read\. Add"):
        connection_to(stand_in("slack", scopes=["chat:write", "channels:read"]))


def test_without_the_scopes_for_private_channels_only_public_ones_are_offered(stand_in):
    slack = stand_in("slack", scopes=SCOPES)
    slack.add_channel("secret", private=True)
    connection = connection_to(slack)

    assert "groups:history, groups:read" in service.inspect(connection).warnings[0]
    assert [place.name for place in service.places(connection)] == ["#shipping"]


def test_every_channel_that_the_app_is_in_is_listed_or_none_is(stand_in):
    slack = stand_in("slack")
    joined = [slack.add_channel(f"c{number}", private=number == 3) for number in range(70)]
    slack.add_channel("elsewhere", invited=False)
    connection = connection_to(slack)

    assert [place.key for place in service.places(connection)] == [slack.team, *joined]
    slack.fail(slack.is_second_page)
    with pytest.raises(Unavailable):
        list(service.places(connection))


def test_a_person_is_found_by_name_or_id_and_a_bot_is_not(stand_in):
    slack = stand_in("slack")
    *_, last = [slack.person(f"p{number}") for number in range(60)]
    connection = connection_to(slack)

    found = [service.find_account(connection, each) for each in ("@P59", last, "rensei", "nobody")]

    assert [each and each.id for each in found] == [last, last, None, None]


def test_a_rate_limit_pauses_calls_and_a_revoked_token_breaks_the_connection(stand_in):
    slack = stand_in("slack")
    connection = connection_to(slack)
    slack.limit_rate(60)
    for _ in range(2):
        with pytest.raises(Unavailable, match="rate limit"):
            service.inspect(connection)
    assert [call.status for call in slack.calls] == [200, 429]

    connection.paused_until, slack.limited_until, slack.revoked = None, 0, True
    connection.save()
    with pytest.raises(Broken, match=r"account_inactive.*rensei connect slack"):
        service.inspect(connection)


def test_only_a_fresh_request_signed_with_the_secret_is_taken(stand_in):
    slack = stand_in("slack")
    connection = connection_to(slack)
    form = [{"block_id": "b", **each} for each in blocks.escalation_form("a-gate")]
    click = slack.click({"ts": "1.0", "blocks": form}, "Retry", by="ada", typed="a & b = ü")
    headers, body = slack.signed(click)

    hook = service.receive(connection, *slack.signed(click, age=200))

    assert hook.payload["state"] == click.payload["state"]
    assert not {"token", "response_url"} & set(hook.payload)
    for forged in [
        slack.signed(click, age=400),
        slack.signed(click, age=-400),
        slack.signed(click, secret="another"),
        (headers, body.replace(b"UADA", b"UEVE")),
        (headers | {"X-Slack-Request-Timestamp": "soon"}, body),
        ({}, body),
    ]:
        with pytest.raises(BadSignature):
            service.receive(connection, *forged)


@given(st.text(), st.sampled_from([1, 500]))
@example("<!channel> <@U1> <https://example.org|here> & ", 500)
def test_others_words_are_only_ever_a_text_element_within_the_limits(words, times):
    block = blocks.saying(Message(Tone.QUESTION, "Ours.", words * times), block_id="b")

    assert mistakes_in([block]) == []
    assert len(elements_of(block, "text")) == sum(len(p["elements"]) for p in block["elements"])
    assert not set("<>") & set(blocks.notification(words))
