import asyncio
import json
from functools import partial

import pytest
from a2a.helpers import new_data_part, new_text_part

from apps.sessions.models import Session
from tests.agents.outside import TOKEN, OutsideAgent, keeps_working, says
from tests.memory.support import NOTE, pin_a_note
from tests.support.agents import ESCALATE, action, agent, implement, workflow
from tests.support.swarm import Coordinator, project_of, script
from tests.support.waiting import eventually

AUDIT = action("audit", "agent.invoke", card="auditor", branches={"blocked": "escalate"})
ONLY_AUDIT = workflow(AUDIT, ESCALATE)


@pytest.fixture
def outside(serve):
    return lambda *act, **options: serve(partial(OutsideAgent, *act, **options))


def publish(team, url, name="auditor", token=TOKEN):
    team.post("secrets", name=name, value=token)
    return team.post("cards", name=name, work_type="qa", a2a_url=url, a2a_secret_name=name)


def project_reaching(team, repo, *servers, **environment):
    hosts = [server.url for server in servers]
    return project_of(team, repo, **{"hosts": hosts, "private_addresses": hosts, **environment})


def ask(coordinator, card, **arguments):
    coordinator.dispatch_child(goal="Audit it.", name=card, card=card, **arguments)


def test_a_workflow_has_an_outside_agent_review_the_change(team, repo, outside):
    async def objects(task, text):
        await task.add_artifact([new_text_part(f"You sent {TOKEN[:9]}")], "notes")
        await task.add_artifact([new_text_part(TOKEN[9:])], "notes", append=True)
        await task.add_artifact([new_data_part({"verdict": "failed", "summary": "No test."})])
        await task.complete()

    publish(team, (auditor := outside(objects)).url)
    pin_a_note(team, project_reaching(team, repo, auditor))

    run = team.run(repo, workflow=workflow(implement(), AUDIT, ESCALATE))

    session = run.session("audit")
    assert run.way == ["implement:passed", "audit:failed"]
    assert (session["harness"], session["summary"]) == ("a2a", "No test.\n\nYou sent [redacted]")
    assert "+fixed" in auditor.texts[0]
    assert NOTE in auditor.texts[0]
    assert [each["text"] for each in run.activity("audit")][:2] == [
        "Reading it.",
        "You sent [redacted]",
    ]
    rulings = {(each["action"], each["target"], each["allowed"]) for each in run.rulings("audit")}
    assert rulings == {("net.connect", auditor.host, True)}


def test_a_session_calls_an_agent_of_0_3_that_does_not_stream(team, repo, outside):
    publish(team, (auditor := outside(version="0.3", streams=False)).url)
    project_reaching(team, repo, auditor)
    asks = script("""
        tool("dispatch_child", goal="Is the licence right?", name="law", card="auditor")
        finish(ended("law"))
    """)

    run = team.run(repo, agent_command=asks, workflow=workflow(implement(card="planner")))

    seen = json.loads(run.session()["summary"])
    assert seen["state"] == "passed"
    assert "It looks right." in json.dumps(seen)
    assert "Is the licence right?" in auditor.texts[0]
    assert auditor.headers[-1].get("a2a-version", "0.3") == "0.3"


def test_a_parent_shows_it_a_change_and_steers_it(team, repo, outside):
    publish(team, (auditor := outside(keeps_working, binding="HTTP+JSON")).url)
    parent = Coordinator(team, project_reaching(team, repo, auditor))
    parent.dispatch("author", agent(), test=False)
    parent.ended("author")
    ask(parent, "auditor", start_from="author")

    handing = parent.refused("dispatch_child", goal="More.", command=agent(), hand_to="auditor")
    parent.steer_child(session_id="auditor", text="Wrap up.")

    assert handing["code"] == "no_mailbox"
    assert parent.ended("auditor")["state"] == "passed"
    assert "+fixed" in auditor.texts[0]
    assert auditor.messages[1].task_id == auditor.messages[0].task_id
    assert [each["evidence"] for each in parent.rail() if each["kind"] == "steering"] == ["live"]


def test_a_message_that_its_task_ends_without_is_not_called_delivered(team, repo, outside):
    async def ends_once_written_to(task, text):
        while len(auditor.headers) < 3:  # The agent card, the prompt, and the message.
            await asyncio.sleep(0.05)
        await task.complete()

    publish(team, (auditor := outside(ends_once_written_to)).url)
    parent = Coordinator(team, project_reaching(team, repo, auditor))
    ask(parent, "auditor")

    parent.steer_child(session_id="auditor", text="One more thing.")

    assert parent.ended("auditor")["state"] == "passed"
    evidence = {each["kind"]: each["evidence"] for each in parent.rail()}
    assert (evidence["goal"], evidence["steering"]) == ("live", "nudged")


def test_a_stop_and_a_timeout_each_cancel_the_task(team, repo, outside):
    async def never_ends(task, text):
        await asyncio.Event().wait()

    publish(team, (stopped := outside(never_ends, version="0.3")).url, "stopped")
    publish(team, (slow := outside(never_ends)).url, "slow")
    parent = Coordinator(team, project_reaching(team, repo, stopped, slow))
    ask(parent, "stopped")
    ask(parent, "slow", timeout_seconds=2)
    eventually(lambda: stopped.messages)

    parent.cancel_session(session_id="stopped")

    states = [parent.ended(name)["state"] for name in ("stopped", "slow")]
    assert states == ["cancelled", "timed_out"]
    assert (len(stopped.cancelled), len(slow.cancelled)) == (1, len(slow.messages))


def test_a_session_that_replaces_a_crashed_one_sends_the_same_ids(team, repo, outside, stack):
    publish(team, (auditor := outside(keeps_working)).url)
    project_reaching(team, repo, auditor)
    run = team.start(repo, workflow=ONLY_AUDIT)
    eventually(lambda: auditor.messages)

    with team.inside():
        area = str(Session.objects.get().work_area_id)
    next(runner for runner in stack.runners() if runner.cwd().endswith(area)).kill()

    first, second = eventually(lambda: len(auditor.messages) == 2 and auditor.messages)
    assert (first.message_id, first.context_id) == (second.message_id, second.context_id)
    run.cancel()


def test_an_agent_that_is_down_blocks_the_step(team, repo, serve):
    publish(team, (auditor := serve()).url)
    auditor.respond = lambda request: (503, {})
    project_reaching(team, repo, auditor)

    run = team.run(repo, workflow=ONLY_AUDIT)

    assert (run.way[0], run.session("audit")["state"]) == ("audit:blocked", "provider_failed")
    assert "Check that it is up" in run.reason


def test_a_wrong_token_is_no_failure_of_the_work(team, repo, outside):
    publish(team, (auditor := outside()).url, token="not-the-right-token")
    project_reaching(team, repo, auditor)

    run = team.run(repo, workflow=ONLY_AUDIT)

    assert (run.status, run.session("audit")["state"]) == ("escalated", "provider_failed")
    assert "(HTTP 401). Correct the secret" in run.reason
    assert "not-the-right-token" not in json.dumps([run.session("audit"), run.activity("audit")])


ENDINGS = {
    "failed": ("failed", "task failed. Why."),
    "reject": ("blocked", "rejected the task. Why."),
    "requires_input": ("blocked", "needs more input. Why."),
    "quotes": ("failed", "I say"),
    "floods": ("provider_failed", "over 8 MiB"),
}


def test_each_way_to_end_has_its_own_reason(team, repo, outside):
    async def ends_as_asked(task, text):
        if "`floods" in text:
            await task.complete(says(task, "x" * 9 * 2**20))
        elif "`quotes" in text:
            await task.complete(says(task, 'I say {"verdict": "failed"}.'))
        else:
            await next(getattr(task, n) for n in ENDINGS if f"`{n}" in text)(says(task, "Why."))

    publish(team, (auditor := outside(ends_as_asked)).url)
    parent = Coordinator(team, project_reaching(team, repo, auditor))

    for name in ENDINGS:
        parent.dispatch_child(goal="Audit it.", name=name, card="auditor")

    for name, (state, reason) in ENDINGS.items():
        seen = parent.ended(name)
        assert (seen["state"], reason in seen["reason"]) == (state, True), seen


def test_an_agent_card_that_points_elsewhere_gets_no_further_and_no_token(
    team, repo, outside, serve
):
    listed, unlisted, private, moved = outside(), serve(), serve(), serve()
    listed.wants_token = False
    moved.respond = lambda request: (307, {}, {"Location": listed.url})
    targets = {"listed": listed, "unlisted": unlisted, "private": private, "moved": moved}
    fronts = {name: outside() for name in targets}
    for name, front in fronts.items():
        front.serves_at = targets[name].url
        publish(team, front.url, name)
    reachable = [each.url for each in (*fronts.values(), listed, moved)]
    project = project_of(team, repo, hosts=[*reachable, private.url], private_addresses=reachable)
    parent = Coordinator(team, project)

    for name in targets:
        ask(parent, name)

    seen = {name: parent.ended(name) for name in targets}
    states = [each["state"] for each in seen.values()]
    assert states == ["passed", "blocked", "blocked", "provider_failed"]
    assert "hosts must list it" in seen["unlisted"]["reason"]
    assert "private_addresses" in seen["private"]["reason"]
    assert "not followed" in seen["moved"]["reason"]
    assert unlisted.requests == private.requests == []
    assert [each.get("authorization") for each in listed.headers] == [None]


def test_an_unlisted_host_is_refused_before_anything_starts(team, repo, serve):
    publish(team, (auditor := serve()).url)
    parent = Coordinator(team, project_of(team, repo))

    by_a_workflow = team.refusal("runs", **team.order(repo, workflow=ONLY_AUDIT))
    by_a_parent = parent.refused("dispatch_child", goal="Audit it.", card="auditor")

    assert "Add it to the environment's hosts" in by_a_workflow["message"]
    assert by_a_parent["code"] == "host_not_granted"
    assert auditor.requests == []


def test_a_child_cannot_call_a_host_that_its_parent_was_not_given(team, repo, serve):
    publish(team, (auditor := serve()).url)
    parent = Coordinator(team, project_reaching(team, repo, auditor))
    asks = script('finish(tool("dispatch_child", goal="Audit it.", card="auditor"))')

    parent.dispatch("confined", asks, hosts=[])

    said = json.dumps(parent.ended("confined"))
    assert "host_not_granted" in said
    assert "agent:confined" in said


def test_a_fork_keeps_the_agent_and_a_token_does_not_follow_it_to_another(team, repo, serve):
    url = serve().url
    first = publish(team, url)

    same = team.post("cards", name="strict", extends=first["id"], system_prompt="Be strict.")
    other = team.post("cards", name="other", forked_from=first["id"], a2a_url=f"{url}/other")

    assert (same["a2a_url"], same["a2a_secret_name"]) == (url, "auditor")
    assert other["a2a_secret_name"] == ""
    mistakes = {
        "delivers no commits": {"work_type": "development"},
        "its own model and tools": {"tools": ["run"]},
        "no password": {"a2a_url": url.replace("//", "//me:secret@")},
    }
    for complaint, fields in mistakes.items():
        refusal = team.refusal("cards", name="bad", forked_from=first["id"], **fields)
        assert complaint in json.dumps(refusal)
    by_name = team.order(repo, workflow=workflow(implement(arms=[{"harness": "a2a"}])))
    assert "not chosen by name" in json.dumps(team.refusal("runs", **by_name))
