import asyncio
from contextlib import closing
from uuid import uuid4

import httpx
import pytest

from apps.console import proxies
from apps.core import rates
from apps.core.errors import TooManyRequests
from tests.support.stack import Stack
from tests.support.team import Team

LIMITS = {"RENSEI_RATE_LIMIT": "20", "RENSEI_ANONYMOUS_RATE_LIMIT": "5"}


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    with closing(Stack(tmp_path_factory.mktemp("limited"), **LIMITS)) as stack:
        stack.up()
        yield Team(stack, stack.owner_key)


def until_turned_away(send):
    """How many requests were let in first."""
    for count in range(200):
        if (reply := send()).status_code == 429:
            assert 1 <= int(reply.headers["Retry-After"]) <= 12
            assert reply.json()["code"] == "too_many_requests"
            return count
    pytest.fail("Nothing was turned away.")


def another_key(owner):
    return Team(owner.stack, owner.post("keys", name="busy")["key"])


def test_a_busy_key_is_turned_away_alone_and_the_command_line_waits(owner):
    busy = another_key(owner)

    assert until_turned_away(lambda: busy.http.get("runs/")) >= 19

    assert owner.all("runs") == []
    listed = busy.cli("keys", "list", "--json")  # Two requests, so one of them must wait.
    assert "busy" in [key["name"] for key in listed.json()]


def test_a_person_and_a_spawn_key_are_limited(owner):
    browser, url = owner.browser(), owner.stack.url
    assert until_turned_away(lambda: browser.get("/inbox/")) >= 15

    key = {"Authorization": f"Bearer {owner.post('spawn-keys', name='busy')['key']}"}
    with httpx.Client(base_url=url, headers=key, trust_env=False) as door:
        assert until_turned_away(lambda: door.get("/mcp")) >= 20
        assert until_turned_away(lambda: door.post("/a2a", json={})) < 20


def test_strangers_are_limited_whatever_address_they_claim_and_lock_nobody_out(owner):
    claimed = (f"192.0.2.{number % 250}" for number in range(10_000))
    with httpx.Client(base_url=owner.stack.url, trust_env=False) as stranger:

        def send(method, path):
            headers = {"X-Forwarded-For": next(claimed), "Authorization": "Bearer wrong"}
            return lambda: stranger.request(method, path, headers=headers)

        assert until_turned_away(send("GET", "/api/v1/runs/")) >= 5
        for path in ("/mcp", "/a2a", f"/hooks/{uuid4()}/", f"/hooks/triggers/{uuid4()}/"):
            assert until_turned_away(send("POST", path)) < 5
        assert until_turned_away(send("GET", "/schemas/workflow-v1.json")) >= 5
        for path in ("/verify", "/.well-known/agent-card.json"):
            until_turned_away(send("GET", path))

        for path in ("/runner/v1/bundle", "/agent/v1/mcp"):
            assert 429 not in {send("POST", path)().status_code for _ in range(8)}
        assert stranger.get("/healthz").is_success
    assert owner.all("runs") == []


def test_the_api_answers_and_counts_while_redis_does_not(owner):
    busy, redis = another_key(owner), owner.stack.process("redis")
    redis.suspend()
    try:
        assert busy.all("runs") == []
        until_turned_away(lambda: busy.http.get("runs/"))
    finally:
        redis.resume()


def test_a_bucket_refills_evenly_and_holds_no_more_than_a_minute():
    now = 0
    limit = rates.Limit(2, of="requests", clock=lambda: now)

    def let_in(tries):
        for count in range(tries):
            try:
                limit.count("caller")
            except TooManyRequests as problem:
                return count, problem.headers["Retry-After"]
        return None

    assert let_in(9) == (2, "30")
    now = 45
    assert let_in(9) == (1, "15")
    now = 10_000
    assert let_in(9) == (2, "30")


@pytest.mark.parametrize(
    ("trusted", "forwarded", "network"),
    [
        (0, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.66, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.66, 192.0.2.1, 10.0.0.1", "192.0.2.1"),
        (2, "192.0.2.66", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
        (1, "2001:db8::1:2", "2001:db8::/64"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
    ],
)
def test_only_what_our_own_proxies_add_is_believed(settings, trusted, forwarded, network):
    settings.RENSEI_TRUSTED_PROXIES = trusted
    headers = [(b"x-forwarded-for", forwarded.encode())]
    scope = {"type": "http", "client": ("127.0.0.1", 1), "headers": headers}

    async def application(scope, receive, send):
        """Only what it is given matters."""

    asyncio.run(proxies.behind_proxies(application)(scope, None, None))

    assert rates.network_of(scope["client"][0]) == network
