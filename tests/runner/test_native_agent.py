import json

import pytest

from tests.memory.support import NOTE, pin_a_note
from tests.support.agents import ONLY_IMPLEMENT
from tests.support.servers import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.swarm import project_of

pytestmark = pytest.mark.usefixtures("no_phases")


def results(run):
    return [each["text"] for each in run.activity() if each["kind"] in ("tool_result", "error")]


def diff(run):
    return run.team.get(f"runs/{run.id}/diff")["text"]


@pytest.mark.parametrize(
    ("provider", "wire", "route"),
    [
        ("anthropic", "", "/v1/messages"),
        ("openai", "openai_responses", "/v1/responses"),
        ("google", "", "/v1beta/models/test-model:generateContent"),
        ("local", "", "/v1/chat/completions"),
    ],
)
def test_the_agent_works_in_each_providers_own_format(team, repo, model, provider, wire, route):
    team.post("secrets", name="key", value=model.key)
    profile = {"provider": provider, "wire": wire, "model": "test-model", "base_url": model.url}
    team.post("profiles", name="ours", secret_name="key", **profile)
    team.post("assignments", arms=[{"harness": "native", "profile": "ours"}])
    model.script = [("write", {"path": "docs/new.txt", "content": "héllo\n"})]
    pin_a_note(team, project_of(team, repo))

    run = team.run(repo, agent_command=None, workflow=ONLY_IMPLEMENT)

    assert run.status == "succeeded", run.activity()
    assert "+héllo" in diff(run)
    assert [call.path for call in model.calls] == [route] * 2
    assert "You make the change that a ticket asks for" in json.dumps(model.calls[0].body)
    assert NOTE in json.dumps(model.calls[0].body)
    assert "Wrote docs/new.txt." in json.dumps(model.calls[1].body)
    assert run.budget["tokens"] == 2 * (INPUT_TOKENS + OUTPUT_TOKENS)
    assert (run.session()["ruled_on"], run.session()["summary"]) == ("every_tool_call", "Done.")
    if provider == "anthropic":
        kinds = [each["kind"] for each in run.activity()]
        assert kinds == ["thought", "response", "tool_call", "tool_result"] * 2


def test_every_tool_is_ruled_on_and_then_does_its_job(team, repo, model):
    repo.commit({"app.py": "a = 1\r\nb = 2\r\n", "notes.txt": "b = 2\nb = 2\n"})
    model.script = [
        ("search", {}),
        ("search", {"pattern": r"^a ="}),
        ("read", {"path": "app.py", "start_line": 2}),
        ("edit", {"path": "app.py", "old": "a = 1\nb = 2", "new": "a = 1\nb = 3"}),
        ("edit", {"path": "notes.txt", "old": "b = 2", "new": "b = 3"}),
        ("run", {"command": "od -An -c app.py | tr -d ' '; echo \"[$RENSEI_TOKEN]\"; exit 4"}),
        ("run", {"command": "sleep 60", "timeout_seconds": 1}),
        ("read", {"file": "app.py"}),
        ("delete", {"path": "app.py"}),
    ]

    run = team.run(repo, model=model.choice(), workflow=ONLY_IMPLEMENT)

    listed, found, read, edited, ambiguous, ran, slow, malformed, unknown, _ = results(run)
    assert listed == "README.md\napp.py\nnotes.txt"
    assert (found, read, edited) == ("app.py:1: a = 1", "2\tb = 2", "Edited app.py.")
    assert "occurs 2 times" in ambiguous
    assert ran == "a=1\\r\\nb=3\\r\\n\n[]\n\n[Exit code 4]"
    assert "Stopped after 1 s" in slow
    assert "path\n  Field required" in malformed
    assert "no such tool" in unknown
    assert [ruling["action"] for ruling in run.rulings()] == [
        *["file.read"] * 4,
        *["file.write"] * 2,
        *["shell.run"] * 2,
        "mcp.call",
    ]
    on_the_chain = [entry["data"]["ruling"] for entry in team.chain("ruling.allowed")]
    assert on_the_chain == [ruling["id"] for ruling in run.rulings()]


def test_a_denied_call_does_not_happen_and_the_model_is_told_why(team, repo, model):
    repo.commit({"private/plans.txt": "the launch date\n"})
    (repo.path / "shortcut").symlink_to("private/plans.txt")
    repo.commit({})
    team.post(
        "policies",
        text="""@id("keep-out") forbid (principal, action, resource is File)
                when { resource.path like "private/*" };""",
    )
    model.script = [
        ("write", {"path": "./x/../private/marker", "content": "x"}),
        ("read", {"path": "shortcut"}),
        ("search", {"pattern": "launch"}),
        ("write", {"path": "/tmp/outside", "content": "x"}),
        ("write", {"path": ".git/config", "content": "x"}),
        ("write", {"path": "allowed.txt", "content": "x"}),
    ]

    run = team.run(repo, model=model.choice(), workflow=ONLY_IMPLEMENT)

    assert results(run)[:5] == [
        "Error: Denied by the policy: keep-out.",
        "Error: Denied by the policy: keep-out.",
        "[No matches.]",
        "Error: Denied: no policy permits this file.write.",
        "Error: Denied by the policy: no-writing-git-internals.",
    ]
    assert diff(run).count("diff --git") == 1
    assert "the launch date" not in json.dumps(model.calls[-1].body)
    assert len(team.chain("ruling.denied")) == 5
