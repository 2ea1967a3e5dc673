"""The credential, the lists and the signature, with no run."""

import pytest

from apps.core.errors import Unavailable
from apps.core.signatures import BadSignature
from apps.integrations import readings
from apps.integrations.contract import services
from apps.integrations.http import Broken
from apps.integrations.vercel.client import VercelClient
from tests.integrations.direct import connection_to

service = services["vercel"]


@pytest.fixture
def vercel(stand_in, team):
    with team.inside():
        yield stand_in("vercel")


@pytest.mark.parametrize(
    ("wrong", "fix"),
    [({"token": "old"}, "refuses the credential"), ({"team": "other"}, "Check the team's slug")],
)
def test_a_wrong_token_or_team_is_named(vercel, wrong, fix):
    vercel.credentials = vercel.credentials | wrong

    with pytest.raises(Broken, match=fix):
        connection_to(vercel)


def test_lists_are_read_to_their_end_or_not_at_all(vercel):
    projects = [vercel.add_project(f"p{number}") for number in range(60)]
    deployments = [vercel.deploy(f"{number:040}") for number in range(120)]
    connection = connection_to(vercel)
    client = VercelClient(connection)

    assert [place.key for place in service.places(connection)] == [vercel.team, *projects]
    assert [each.id for each in client.deployments(vercel.team)] == deployments[::-1]
    vercel.fail(vercel.is_second_page)
    with pytest.raises(Unavailable):
        list(client.deployments(vercel.team))


def test_a_rate_limit_holds_calls_until_its_reset(vercel):
    connection = connection_to(vercel)
    vercel.limit_rate(600)

    with pytest.raises(Unavailable, match="rate limit"):
        service.inspect(connection)

    connection.refresh_from_db()
    assert connection.paused_until.timestamp() == int(vercel.limited_until) + 1


def test_a_webhook_is_taken_only_with_its_signature_and_says_what_it_fires(vercel):
    connection = connection_to(vercel)
    vercel.deploy("a" * 40, state="ERROR")
    vercel.deploy("b" * 40)

    hooks = [service.receive(connection, *vercel.signed(each)) for each in vercel.webhooks]

    assert len({hook.key for hook in hooks}) == 4
    triggers = [readings.read("vercel", "", hook.payload).trigger for hook in hooks]
    assert triggers == ["", "deployment.failed", "", "deployment.succeeded"]
    headers, body = vercel.signed(vercel.webhooks[1])
    with pytest.raises(BadSignature):
        service.receive(connection, headers, body + b" ")
