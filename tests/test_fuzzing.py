"""schemathesis against a real stack. `PYTEST_FUZZ_EXAMPLES=200` makes a longer search."""

import json
import os
import re
from collections import Counter
from contextlib import closing
from random import Random
from urllib.parse import quote, urlencode

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.integrations.standins import stand_in_for
from tests.support.furnished import Furnished
from tests.support.routes import api_routes
from tests.support.servers import Server
from tests.support.team import Team

EXAMPLES = int(os.environ.get("PYTEST_FUZZ_EXAMPLES", 4))
AN_ADDRESS = re.compile("url|uri|host|endpoint|issuer|location|address|registries|plugins")
A_COMMAND = re.compile("command|arms|services|suites")
A_UUID = re.compile("[0-9a-f]{8}-[0-9a-f-]{27}", re.IGNORECASE)
LAST = ("cancel", "unbind", "withdraw", "revoke", "destroy")
ROWS_OF = {"extends": "cards", "forked_from": "cards", "repository": "repositories"}


@pytest.fixture
def trap(serve):
    """The stack's proxy for every other host, should a request ever get past `confined`."""

    class Trap(Server):
        def __init__(self):
            super().__init__()
            self._http.verify_request = lambda *connection: self.requests.append(connection)

    return serve(Trap)


@pytest.fixture
def org(new_stack, trap, repo, model, tmp_path):
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), trap.url)
    stack = new_stack(RENSEI_RATE_LIMIT="0", no_proxy="127.0.0.1", **proxies)
    stack.up()
    with closing(stand_in_for("gitlab")(tmp_path / "gitlab")) as forge:
        org = Furnished(Team(stack, stack.owner_key), repo=repo, forge=forge, model=model)
        org.start_run()
        for name, body in org.changes.items():
            if name.endswith(".create"):
                org.team.post(name.removesuffix(".create"), **body)
        org.team.post("halts/lift")
        stack.sql("UPDATE orgs_user SET is_superuser = false")
        assert not org.team.get("members/me")["is_operator"]
        yield org


def confined(value, url):
    """With each address at our own server, and each command harmless, at any depth."""
    if isinstance(value, list):
        return [confined(each, url) for each in value]
    if not isinstance(value, dict):
        return value
    pinned = {}
    for name, inner in value.items():
        if AN_ADDRESS.search(name):
            pinned[name] = _every_string(
                inner, url.removeprefix("http://") if "host" in name else url
            )
        elif A_COMMAND.search(name):
            pinned[name] = _every_string(inner, "true")
        else:
            pinned[name] = confined(inner, url)
    # With no address, these stand for a hosted service.
    return pinned | {"base_url": url} if "provider" in pinned else pinned


def _every_string(value, text):
    match value:
        case str():
            return text
        case list():
            return [_every_string(each, text) for each in value]
        case dict():
            return {name: _every_string(each, text) for name, each in value.items()}
    return value


class Fuzzer:
    def __init__(self, org):
        self.org, self.http = org, org.team.http
        self.statuses, self.failures = Counter(), {}
        listed = {route.resource for route in api_routes() if route.action == "retrieve"}
        own = {org.team.me["id"], org.team.all("keys")[-1]["id"]}
        self.ids = {
            resource: [row["id"] for row in org.team.all(resource) if row["id"] not in own]
            for resource in sorted(listed)
        }
        named = {"project": "app", "environment": "default"}
        self.accepted = org.changes | {
            "runs.create": named | {"title": "Fix it", "deployed": "short", "trigger": "by_hand"},
            "workflows.run": {"trigger": "by_hand"},
            "signals.create": named | {"type": "ping"},
        }

    def send(self, route, case, random):
        """Three times in four, with real ids, and as a change to a request that is accepted."""
        is_realistic = random.random() < 0.75
        arguments, body = dict(case.path_parameters or {}), case.body
        if not isinstance(body, dict | list | str | int | float):
            body = None
        if is_realistic and (ids := self.ids.get(route.resource)):
            arguments["id"] = random.choice(ids)
        if is_realistic and isinstance(body, dict):
            kept = random.sample(sorted(body), min(len(body), random.randint(1, 3)))
            accepted = self.accepted.get(route.name)
            body = {name: self._real(name, value, random) for name, value in body.items()}
            body = accepted | {name: body[name] for name in kept} if accepted else body
        body = confined(body, self.org.model.url)
        if route.name == "connections.create" and isinstance(body, dict):
            body["url"] = self.org.forge.api_url
        if route.name == "runs.create" and isinstance(body, dict) and body.get("repository"):
            body["repository"] = self.org.forge.url
        escaped = {
            name: quote(str(value), "", errors="replace") for name, value in arguments.items()
        }
        query = urlencode(case.query or {}, doseq=True, errors="replace")
        path = f"{case.path.removeprefix('/api/v1/').format(**escaped)}?{query}"
        content, kind = json.dumps(body), {"Content-Type": "application/json"}
        reply = self.http.request(route.method, path, content=content, headers=kind)
        self.statuses[reply.status_code] += 1
        if reply.is_server_error:
            self.failures.setdefault(route.name, f"{path} {content[:600]} {reply.text[:200]}")

    def _real(self, name, value, random):
        ids = self.ids.get(ROWS_OF.get(name, f"{name}s"))
        return random.choice(ids) if ids and A_UUID.fullmatch(str(value)) else value

    def search(self, route, operation):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)
        choices = Random(route.name)

        @settings(
            max_examples=EXAMPLES * (1 if route.method in ("GET", "DELETE") else 2),
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases)
        def try_each(case):
            self.send(route, case, choices)

        try_each()


def test_schemathesis_finds_no_server_error(org, trap):
    stack, fuzzer = org.team.stack, Fuzzer(org)
    document = httpx.get(f"{stack.url}/openapi.json", trust_env=False, timeout=120).json()
    schema = schemathesis.openapi.from_dict(document)
    routes = sorted(api_routes(), key=lambda route: (route.action in LAST, route.method != "GET"))
    assert len(routes) == len(list(schema.get_all_operations()))

    for route in routes:
        path = re.sub(r"<\w+:(\w+)>", r"{\1}", route.pattern).replace("{pk}", "{id}")
        fuzzer.search(route, schema[f"/api/v1/{path}"][route.method])

    print(fuzzer.statuses)
    assert not fuzzer.failures, (stack.home / "logs/web.log").read_text()[-20_000:]
    assert not fuzzer.statuses[401], "It lost its own key, and so tried nothing after that."
    assert fuzzer.statuses[200] + fuzzer.statuses[201] > fuzzer.statuses.total() / 5
    assert not trap.requests
