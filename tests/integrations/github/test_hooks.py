import hmac
import json
from urllib.parse import urlencode

import pytest
from typer.testing import CliRunner

from apps.integrations import readings
from apps.integrations.readings import Subject
from rensei.cli import offline
from tests.support.packages import npm_file


@pytest.fixture(scope="module")
def examples():
    path = npm_file("@octokit/webhooks-examples", "7.6.1", "api.github.com/index.json")
    events = json.loads(path.read_bytes())
    return [(event["name"], payload) for event in events for payload in event["examples"]]


def test_every_published_payload_is_explained_alike_with_and_without_its_event(examples, tmp_path):
    file, runner = tmp_path / "payload.json", CliRunner()

    def explained(*options):
        arguments = ["webhook", "explain", "github", str(file), "--json", *options]
        result = runner.invoke(offline.commands, arguments, catch_exceptions=False)
        assert result.exit_code == 0
        return json.loads(result.stdout)

    assert len(examples) == 329
    for event, payload in examples:
        file.write_text(json.dumps(payload))
        named, unnamed = explained("--event", event), explained()

        assert "shape" not in named.pop("reason") + unnamed.pop("reason")
        assert named == unnamed
        assert bool(named["trigger"]) == bool(named["subjects"])


def test_the_real_program_explains_a_published_payload(examples, new_stack, tmp_path):
    file = tmp_path / "payload.json"
    file.write_text(json.dumps(dict(examples)["pull_request_review"]))

    said = new_stack().cli("webhook", "explain", "github", file).stdout

    assert said.startswith("It fires pull_request.reviewed.")


@pytest.mark.parametrize(
    ("event", "action", "trigger"),
    [
        ("issues", "assigned", "ticket.assigned"),
        ("issues", "labeled", "ticket.assigned"),
        ("issues", "unlabeled", "ticket.updated"),
        ("issues", "deleted", "ticket.closed"),
        ("issue_comment", "created", "ticket.commented"),
        ("issue_comment", "deleted", ""),
        ("pull_request", "synchronize", "pull_request.updated"),
        ("pull_request", "closed", "pull_request.closed"),
        ("pull_request_review", "dismissed", "pull_request.reviewed"),
        ("check_run", "completed", "checks.reported"),
        ("check_run", "created", ""),
        ("discussion_comment", "created", ""),
    ],
)
def test_a_published_payload_fires_its_trigger(examples, event, action, trigger):
    chosen = [each for name, each in examples if (name, each.get("action")) == (event, action)]

    assert {readings.read("github", event, each).trigger for each in chosen} == {trigger}


def test_a_hook_names_what_to_look_at(github):
    world, ours = github()
    issue, other = world.file("a", "@rensei-bot go", by="ada"), world.file("b", by="ada")
    pull = ours.propose()
    world.block(issue, other)
    world.add_child(other, issue)
    world.comment(pull.number, "@rensei-bot go", by="ada")
    world.report_status(pull.head, "failure")

    assert [readings.read("github", "", each.payload).subjects for each in world.webhooks] == [
        (Subject("issue", issue, "acme/app", may_start=True),),
        (Subject("issue", other, "acme/app"),),
        (Subject("pull", "3", "acme/app"),),
        (Subject("issue", issue, "acme/app"),),
        (Subject("issue", other, "acme/app"),),
        (),
        (Subject("commit", pull.head, "acme/app"),),
    ]


def test_a_webhook_that_was_left_as_a_form_is_read_too(github):
    world, ours = github()
    payload = {"zen": "1 + 1 = 2 & 日本語"}
    body = urlencode({"payload": json.dumps(payload, ensure_ascii=False)}).encode()
    signature = hmac.new(world.credentials["webhook_secret"].encode(), body, "sha256").hexdigest()

    hook = ours.service.receive(
        ours.connection, {"X-Hub-Signature-256": f"sha256={signature}"}, body
    )

    assert hook.payload == payload
