import io

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from drf_spectacular.management.commands.spectacular import Command

from rensei.urls import api
from tests.support.agents import ONLY_TEST


def test_the_openapi_document_is_valid_and_has_every_route(team):
    call_command(Command(), validate=True, fail_on_warn=True, stdout=io.StringIO())
    document = team.http.get(f"{team.stack.url}/openapi.json", headers={"Authorization": ""}).json()

    documented = {path.split("/")[3] for path in document["paths"]}
    assert documented == {prefix for prefix, _, _ in api.registry}


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"{not json", 400),
        (b"[]", 400),
        (b'{"title": "x", "repository": "/a\\u0000b"}', 400),
        (b'{"title": "x", "repository": "--upload-pack=touch x"}', 400),
        (b'{"title": "x", "repository": "https://me:password@example.test/a"}', 400),
        (b'{"title": "x", "project": "default", "budget_usd": "NaN"}', 400),
        (b"[" * 100_000, 413),
    ],
    ids=["syntax", "shape", "nul", "option", "password", "number", "nesting"],
)
def test_a_bad_request_gets_a_code_and_a_message(team, content, status):
    reply = team.http.post("runs/", content=content, headers={"Content-Type": "application/json"})

    assert (reply.status_code, set(reply.json())) == (status, {"code", "message"})


def test_a_request_past_the_limit_is_refused(team):
    reply = team.http.post("runs/", content=b" " * (32 * 2**20 + 1))

    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")


def test_no_key_and_no_such_route_are_errors_of_the_same_shape(team):
    anonymous = team.http.get("runs/", headers={"Authorization": ""})

    assert (anonymous.status_code, anonymous.json()["code"]) == (401, "not_authenticated")
    assert "/openapi.json" in team.refusal("nothing")["message"]


def test_a_list_of_runs_takes_one_query_however_long_it_is(team, repo):
    for _ in range(3):
        team.start(repo, workflow=ONLY_TEST)
    client = Client(headers={"Authorization": f"Bearer {team.key}", "Host": "localhost"})

    with CaptureQueriesContext(connection) as queries:
        listed = client.get("/api/v1/runs/").json()["results"]

    assert (len(listed), len(queries)) == (3, 1)
