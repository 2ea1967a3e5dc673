"""Each route, socket and agent tool, as all who may not use it, and as the least who may."""

import json
import re

import pytest
from django.db import connection
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from apps.console.sockets.terminal import ACCESS_LOST
from apps.core.agent_tools import agent_tools
from tests.access import table
from tests.access.askers import PEOPLE, Who, less_than
from tests.access.routes import LINES, ROUTES
from tests.access.rules import needs
from tests.access.stock import TENANT_MODELS
from tests.access.trials import Trial
from tests.support.waiting import PATIENCE_SECONDS

TRIALS = {name: trial for route in ROUTES for name, trial in route.trials()}
ADVICE = {name: route.advice for route in ROUTES for name, _ in route.trials()}


def call_of(tool, door, least, **more):
    params = {"name": tool, "arguments": table.TOOLS[tool]}
    rule = needs(least, jsonrpc="2.0", id=1, method="tools/call", params=params)
    return Trial("POST", door, rule.but(as_json=True), **more)


def in_the_order_of_their_lines(name):
    """Reads, then programs while their sessions last, then people's writes, then deletions."""
    method, least = TRIALS[name].method, TRIALS[name].rule.least
    place = list(LINES).index(name) if name in LINES else 0
    return method != "GET", method == "DELETE", least in PEOPLE, place


@pytest.mark.parametrize("name", TRIALS)
def test_a_route_refuses_everyone_below_its_line(prober, name):
    faults = prober.faults_of_the_lesser(TRIALS[name])

    assert not faults, "\n".join([*faults, f"If that is meant, say so in {ADVICE[name]}"])


@pytest.mark.parametrize("tool", table.TOOLS)
def test_a_tool_refuses_other_orgs_other_projects_and_a_card_without_it(prober, tool):
    lesser = less_than(Who.AGENT) + ([] if tool == "finish" else [Who.AGENT_WITHOUT_TOOLS])
    inside = call_of(tool, "/agent/v1/mcp", Who.AGENT, askers=lesser)
    keys = [Who.SPAWN_KEY, Who.STRANGERS_KEY] if agent_tools[tool].needs_a_session else []
    outside = call_of(tool, "/mcp", Who.NO_ONE if keys else Who.SPAWN_KEY, askers=keys)

    assert prober.faults_of_the_lesser(inside) == []
    assert prober.faults_of_the_lesser(outside) == []


def socket_at(prober, path, who):
    stock = prober.stock
    path = re.sub("<session_id>", stock.names["live_session"], path)
    return connect(
        stock.stack.url.replace("http", "ws", 1) + path,
        origin=stock.stack.url,
        additional_headers=stock.headers[who],
        proxy=None,
    )


def answer_on(socket, kind):
    while (message := json.loads(socket.recv(PATIENCE_SECONDS)))["type"] != kind:
        pass
    return message


@pytest.mark.parametrize(("path", "least"), table.SOCKETS.items())
def test_a_socket_closes_on_everyone_below_its_line_before_it_says_a_word(prober, path, least):
    for who in less_than(least):
        with socket_at(prober, path, who) as socket, pytest.raises(ConnectionClosed) as closed:
            socket.recv(PATIENCE_SECONDS)
        assert closed.value.rcvd.code == ACCESS_LOST, who
    with socket_at(prober, path, least) as socket:
        assert socket.recv(PATIENCE_SECONDS)


def test_a_viewer_can_send_a_terminal_nothing_that_acts(prober):
    def code_for(who, kind):
        with socket_at(prober, "/sessions/<session_id>/terminal", who) as socket:
            socket.send(json.dumps({"type": kind, **table.SOCKET_MESSAGES[kind].body}))
            return answer_on(socket, "problem")["code"]

    acts = [kind for kind, rule in table.SOCKET_MESSAGES.items() if rule.least is not Who.VIEWER]
    before = prober.versions()

    codes = {kind: code_for(Who.VIEWER, kind) for kind in acts}

    assert codes == dict.fromkeys(acts, "pen_moved") | {"take": "role_required"}
    assert code_for(Who.MEMBER, "take") == "no_pen"  # The session has yet to start.
    assert prober.versions() == before


def test_choosing_an_org_that_is_not_theirs_leaves_a_person_in_their_own(prober):
    prober.send(TRIALS["POST /org"], Who.STRANGER)

    for name in ("GET /", "GET /admin/"):
        page = prober.send(TRIALS[name], Who.STRANGER).raise_for_status()
        assert prober.leaks(page.text, Who.STRANGER) == []


@pytest.mark.parametrize("name", [each._meta.db_table for each in TENANT_MODELS])
def test_the_database_shows_a_table_only_to_its_org(prober, name):
    def rows():
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT count(*) FROM {name} WHERE org_id = %s", [prober.stock.org])
            return cursor.fetchone()[0]

    assert rows() == 0
    with prober.stock.stranger.inside():
        assert rows() == 0
    with prober.stock.team.inside():
        assert rows() > 0


_END_SESSIONS = (
    *("cancel_session", "finish", "POST /runner/v1/report"),
    *("POST /api/v1/halts/", "POST /api/v1/halts/lift/", "POST /policy/switch"),
)
_CONTROLS = {
    **{tool: call_of(tool, "/agent/v1/mcp", Who.AGENT) for tool in table.TOOLS},
    **{name: TRIALS[name] for name in sorted(TRIALS, key=in_the_order_of_their_lines)},
}
_CONTROLS |= {name: _CONTROLS.pop(name) for name in _END_SESSIONS}


@pytest.mark.parametrize(
    "name",
    [n for n, trial in _CONTROLS.items() if trial.rule.least not in (Who.ANYONE, Who.NO_ONE)],
)
def test_the_least_that_a_line_names_is_answered(prober, name):
    faults = prober.faults_of_the_least(_CONTROLS[name])

    assert not faults, "\n".join([*faults, f"Correct its line: {ADVICE.get(name, 'TOOLS')}"])
