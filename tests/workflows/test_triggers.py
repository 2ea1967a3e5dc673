"""Deployed workflows that a webhook, the clock or a signal starts."""

import base64
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import UUID, uuid4

import httpx
import pytest

from apps.core import events
from apps.core.locks import lock
from apps.workflows.events import SignalSent
from apps.workflows.models import Firing
from apps.workflows.triggers import starting, tasks
from tests.support.agents import action, workflow
from tests.support.team import Run, Team
from tests.support.waiting import eventually
from tests.support.workflows import deploy, project_on

NOTE = action("note", "data.set", values={"heard": "{{ trigger.data.version }}"})
WAIT = {"id": "wait", "type": "gate", "gateConfig": {"gateType": "approval"}}


def started_by(kind, *steps, name="short", **config):
    definition = json.loads(workflow(*steps))
    definition["metadata"]["name"] = name
    definition["triggers"] = [{"id": "go", "kind": kind, "config": config}]
    definition["spec"]["steps"][0]["config"]["triggerId"] = "go"
    return json.dumps(definition)


@pytest.fixture
def project(team, repo):
    return project_on(team, repo)


def post(url, body, headers):
    return httpx.post(url, content=body, headers=headers, trust_env=False, verify=False, timeout=60)


def signed(secret, body, *, delivery, age=0):
    sent_at = int(time.time()) - age
    key = base64.b64decode(secret.removeprefix("whsec_"))
    signature = base64.b64encode(
        hmac.digest(key, f"{delivery}.{sent_at}.{body}".encode(), "sha256")
    )
    return {
        "webhook-id": delivery,
        "webhook-timestamp": str(sent_at),
        "webhook-signature": f"v1,b2xk v1,{signature.decode()}",
    }


def bearing(secret):
    return {"Authorization": f"Bearer {secret}"}


def settled(team, firing):
    """`firing` is its id, or the reply that gave it."""
    path = f"firings/{firing if isinstance(firing, str) else firing.json()['firing']}"
    eventually(lambda: team.get(path)["outcome"] != "pending")
    return team.get(path)


def firings(team, count):
    """Oldest first, once there are that many and none is pending."""

    def look():
        found = team.all("firings")[::-1]
        return len(found) >= count and all(not each["due_at"] for each in found) and found

    return eventually(look)


def run_of(team, firing):
    assert firing["run"], firing
    return Run(team, {"id": firing["run"]}).settle()


def test_a_webhook_starts_one_run_for_each_delivery_and_says_why_when_it_does_not(team, project):
    releases = {
        "inputs": {"version": "string", "draft": {"type": "boolean", "default": False}},
        "filter": "{{ !trigger.data.draft }}",
        "title": "Release {{ trigger.data.version }}",
    }
    deploy(team, project, started_by("webhook", NOTE, **releases), budget_usd="2")
    hook = team.cli("triggers", "secret", "short", "go", "--json").json()
    url, secret, body = hook["url"], hook["secret"], '{"version": "{{ 1 + 1 }}", "by": "ada"}'

    with ThreadPoolExecutor() as senders:
        headers = signed(secret, body, delivery="msg_1")
        replies = list(senders.map(lambda _: post(url, body, headers), range(4)))
    assert {(each.status_code, each.text) for each in replies} == {(202, replies[0].text)}
    run = run_of(team, settled(team, replies[0]))
    assert (run.status, run.title) == ("succeeded", "Release {{ 1 + 1 }}")
    assert run.steps[-1]["output"] == {"heard": "{{ 1 + 1 }}"}
    assert float(run.budget["limit_usd"]) == 2

    github = {
        "X-Hub-Signature-256": f"sha256={hmac.digest(secret.encode(), b'{}', 'sha256').hex()}"
    }
    lacking, replayed = (post(url, "{}", github | {"X-GitHub-Delivery": each}) for each in "ab")
    assert lacking.json() == replayed.json()
    assert "inputs.version is missing" in settled(team, lacking)["reason"]
    draft = '{"version": "2", "draft": true}'
    once, twice = (post(url, draft, bearing(secret) | {"Idempotency-Key": "k"}) for _ in "ab")
    assert once.json() == twice.json()
    assert settled(team, once)["outcome"] == "skipped"
    listed = team.cli("triggers", "list").stdout
    assert all(words in listed for words in (url, "Its filter is false.", f"run {run.id[:8]}"))
    assert len(team.all("runs")) == 1

    [trigger] = team.all("triggers")
    turned_away = [
        post(url, body, {}),
        post(url, body, github),
        post(url, body, bearing("wrong")),
        post(url, draft, signed(secret, body, delivery="msg_2")),
        post(url, body, signed(secret, body, delivery="msg_2", age=400)),
        post(url.replace(trigger["id"], str(uuid4())), body, bearing(secret)),
    ]
    assert {(each.status_code, each.text) for each in turned_away} == {(401, turned_away[0].text)}
    unusable = ["payload=1", "[]", '{"a": NaN}', "[" * 100_000, " " * 300_000]
    assert [post(url, each, bearing(secret)).status_code for each in unusable] == [*[400] * 4, 413]
    assert len(team.all("firings")) == 3

    deployment = deploy(team, project, started_by("webhook", NOTE))
    assert team.post(f"triggers/{trigger['id']}/secret") == hook
    rotated = team.post(f"triggers/{trigger['id']}/rotate")["secret"]
    assert post(url, body, bearing(secret)).status_code == 401
    team.post(f"deployments/{deployment['id']}/withdraw")
    assert "is withdrawn" in settled(team, post(url, body, bearing(rotated)))["reason"]

    with team.inside():
        sent = {"trigger_id": trigger["id"], "outcome": "skipped", "due_at": None}
        Firing.objects.bulk_create(Firing(key=number, **sent) for number in range(60))
    slowed = post(url, body, bearing(rotated))
    assert (slowed.status_code, slowed.headers["Retry-After"]) == (429, "60")

    member = team.colleague(project=project["id"], role="member")
    assert member.refusal(f"triggers/{trigger['id']}/secret")["status"] == 403
    assert member.refusal(f"triggers/{trigger['id']}/rotate")["status"] == 403
    stored = team.stack.sql("SELECT * FROM workflows_deployedtrigger")
    assert rotated not in str([stored, member.all("triggers"), team.chain()])
    for outsider in (team.colleague(), Team.in_a_new_org(team.stack)):
        assert outsider.all("triggers") == outsider.all("firings") == []


def test_a_firing_waits_for_its_repository_and_for_a_deployer_with_a_role(team, project, repo):
    admin, source = team.colleague(project=project["id"], role="admin"), started_by("webhook", NOTE)
    deploy(admin, project, source)
    hook = admin.post(f"triggers/{team.all('triggers')[0]['id']}/secret")

    def send():
        return post(hook["url"], '{"version": 1}', bearing(hook["secret"])).json()["firing"]

    away = repo.path.rename(repo.path.with_name("away"))
    waiting = send()
    eventually(lambda: "There is no folder" in team.get(f"firings/{waiting}")["reason"])
    away.rename(repo.path)
    assert settled(team, waiting)["outcome"] == "started"  # Only the reconciler tries again.
    assert team.refusal(f"firings/{waiting}/retry")["code"] == "already_started"

    [role] = (each for each in team.all("project-members") if each["member"] == admin.me["id"])
    team.patch(f"project-members/{role['id']}", role="viewer")
    refused = settled(team, send())
    assert f"{admin.me['username']}, who deployed it and may no longer" in refused["reason"]
    deploy(team, project, source)
    team.post(f"firings/{refused['id']}/retry")
    assert run_of(team, settled(team, refused["id"])).status == "succeeded"


def test_a_schedule_fires_once_for_what_it_missed_and_not_while_its_run_is_live(team, project):
    def yearly(month, **more):
        return started_by("cron", WAIT, schedule=f"0 9 1 {month} *", timezone="Asia/Tokyo", **more)

    def sleep_since(year):
        missed = "UPDATE workflows_deployedtrigger SET next_due_at = %s WHERE id = %s"
        team.stack.sql(missed, [datetime(year, 1, 1, tzinfo=UTC), trigger["id"]])

    def latest(month):
        now = datetime.now(UTC)
        return datetime(now.year - (now.month < month), month, 1, tzinfo=UTC).isoformat()

    deploy(team, project, yearly(1))
    [trigger] = team.all("triggers")
    assert trigger["next_due_at"] == f"{datetime.now(UTC).year + 1}-01-01T00:00:00Z"

    sleep_since(2020)
    [first] = firings(team, 1)
    assert team.get(f"firings/{first['id']}")["payload"] == {"scheduled_at": latest(1)}
    assert run_of(team, first).status == "waiting"
    sleep_since(2020)  # As if the clock had been put back.
    tasks.tend(team.me["org"], trigger["id"])
    deploy(team, project, yearly(1, title="Again"))
    assert team.all("triggers")[0]["next_due_at"] == trigger["next_due_at"]
    assert len(team.all("firings")) == 1

    deploy(team, project, yearly(2))
    sleep_since(2020)
    deploy(team, project, yearly(3))  # What was due under the old schedule still fires.
    second = firings(team, 2)[1]
    assert team.get(f"firings/{second['id']}")["payload"] == {"scheduled_at": latest(2)}
    assert f"earlier run {first['run'][:8]} is still live" in second["reason"]

    deployment = deploy(team, project, yearly(3, allowOverlap=True))
    sleep_since(2020)
    tasks.tend(team.me["org"], trigger["id"])
    assert [each["outcome"] for each in firings(team, 3)] == ["started", "skipped", "started"]
    team.post(f"deployments/{deployment['id']}/withdraw")
    assert team.all("triggers")[0]["next_due_at"] is None


def test_a_signal_starts_one_run_unless_it_is_for_a_single_run(team, project, tmp_path):
    gate = {"gateType": "signal", "signalEventType": "built"}
    hear = {"id": "hear", "type": "gate", "gateConfig": gate | {"match": {"version": "2"}}}
    deploy(team, project, started_by("signal", NOTE, hear, signalEventType="built"))
    (file := tmp_path / "data.json").write_text('{"version": "1"}')

    sending = ("signal", "built", "--project", "app", "--data", f"@{file}", "--key", "k", "--json")
    sent = team.cli(*sending).json()
    assert team.post("signals", project="app", type="built", key="k")["id"] == sent["id"]
    team.post("signals", project="app", type="another")
    [firing] = firings(team, 1)
    with team.inside():
        events.publish(SignalSent(UUID(sent["id"])))
    team.cli("signal", "built", "--run", firing["run"][:8], "--data", '{"version": "2"}')

    run = run_of(team, firing)
    assert (run.status, run.steps[1]["output"]) == ("succeeded", {"heard": "1"})
    undelivered = "SELECT FROM core_outboxevent WHERE org_id = %s AND type = 'SignalSent'"
    eventually(lambda: not team.stack.sql(undelivered, [team.me["org"]]))
    assert [each["signal"] for each in team.all("firings")] == [sent["id"]]
    assert "is not JSON" in team.cli("signal", "built", "--project", "app", "--data", "{").complaint
    viewer = team.colleague(project=project["id"], role="viewer")
    assert viewer.refusal("signals", project="app", type="built")["status"] == 403
    assert team.colleague().all("signals") == Team.in_a_new_org(team.stack).all("signals") == []


def echoing(times):
    sends = (action(f"send{n}", "signal.send", signalEventType="echo") for n in range(times))
    return started_by("signal", *sends, signalEventType="echo")


def test_runs_that_start_runs_stop_five_deep(team, project):
    deploy(team, project, echoing(1))

    team.post("signals", project="app", type="echo")

    *started, last = firings(team, 7)
    assert [each["outcome"] for each in started] == ["started"] * 6
    assert f"at most 5 deep, counted from run {started[0]['run'][:8]}" in last["reason"]


def test_runs_that_start_runs_cannot_multiply(team, project, monkeypatch):
    """The test takes the worker's place, since a hundred runs would take too long."""
    monkeypatch.setattr(starting, "MAX_DESCENDANTS", 3)
    deploy(team, project, echoing(2))
    [trigger] = team.all("triggers")

    with team.inside(), lock(f"firings:{trigger['id']}"):
        team.post("signals", project="app", type="echo")

        def all_are_weighed():
            starting.start_runs(trigger["id"])
            return Firing.objects.filter(due_at=None).count() >= 9

        eventually(all_are_weighed)

    assert len(team.all("runs")) == 4
    assert "has led to 3 runs, which is the limit" in team.all("firings")[0]["reason"]
