"""The stand-in is only as good as its judge."""

import graphql
import httpx
import pytest

from apps.integrations.github import queries
from tests.support.packages import npm_file


@pytest.fixture
def world(stand_in):
    world = stand_in("github")
    world.file("Fix it", by="ada")
    return world


def violations_of(world, method, path, **options):
    headers = {
        "Authorization": f"Bearer {world.credentials['token']}",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    with httpx.Client(trust_env=False, headers=headers) as client:
        client.request(method, f"{world.api_url}/repos/acme/app{path}", **options)
    found, world.violations = world.violations, []
    return "\n".join(found)


def test_a_wrong_request_is_caught(world):
    assert violations_of(world, "GET", "/issues?state=all") == ""

    assert "no such operation" in violations_of(world, "GET", "/tickets")
    assert "no parameter status" in violations_of(world, "GET", "/issues?status=all")
    assert "'any' is not one of" in violations_of(world, "GET", "/issues?state=any")
    assert "'body' is a required" in violations_of(world, "POST", "/issues/1/comments", json={})
    invented = {"state": "open", "resolution": "done"}
    assert "'resolution'" in violations_of(world, "PATCH", "/issues/1", json=invented)


def test_a_wrong_reply_is_caught(world, monkeypatch):
    right = world.issue_json(world.find(1))
    wrong = {
        "$.number": right | {"number": "1"},
        "$.user.id": right | {"user": right["user"] | {"id": None}},
        "'title' is a required": {name: right[name] for name in right.keys() - {"title"}},
        "'priority' was unexpected": right | {"priority": 1},
    }

    for complaint, reply in wrong.items():
        monkeypatch.setattr(world, "issue_json", lambda _, reply=reply: reply)
        assert complaint in violations_of(world, "GET", "/issues/1")
        assert complaint in violations_of(world, "GET", "/issues")

    assert list(world.spec.judge_reply("GET", "/repos/acme/app/issues/1", 201, right))


def test_each_query_is_valid_in_githubs_own_graphql_schema():
    text = npm_file("@octokit/graphql-schema", "16.0.0", "schema.graphql").read_text()
    schema = graphql.build_schema(text, assume_valid=True, no_location=True)
    written = [query for name, query in vars(queries).items() if name.isupper()]

    def mistakes(query):
        return graphql.validate(schema, graphql.parse(query))

    assert [mistakes(query) for query in written] == [[]] * 4
    assert mistakes(queries.PULL.replace("isInMergeQueue", "isQueued"))
