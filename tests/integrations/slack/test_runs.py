"""Runs that are answered in Slack."""

from uuid import UUID

import pytest

from apps.core import events
from apps.core.unit import unit
from apps.integrations.slack.models import SlackPost
from apps.workflows.events import RunChanged
from tests.integrations.connected import Connected, project_on
from tests.integrations.slack.blockkit import buttons_of, links_of, words_of
from tests.support.agents import ESCALATE, action, agent, implement, verdict, workflow
from tests.support.team import Run
from tests.support.waiting import eventually

AGAIN = {"id": "again", "type": "loop", "config": {"maxRetries": 2}}
SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
ONLY_SIGNOFF = workflow(SIGNOFF)
TO_MERGE = workflow(
    AGAIN,
    implement(),
    action("open_pr", "pr.open"),
    SIGNOFF | {"branches": {"rejected": "again"}},
    action("merge", "pr.merge"),
)


@pytest.fixture
def slack(stand_in):
    return stand_in("slack")


@pytest.fixture
def connected(team, repo, slack):
    project_on(team, repo)
    connected = Connected(team, slack)
    connected.bind("#shipping")
    return connected


def post(slack, number=1, saying=""):
    def look():
        return [each for each in slack.posts()[number - 1 : number] if saying in words_of(each)]

    return eventually(look)[0]


def test_changes_are_requested_and_only_the_newest_button_approves(team, repo, slack, connected):
    title = "Fix <!channel> & <https://example.org|this>"
    obeys = 'grep -o "Say hello" >> fix.txt; echo fixed >> fix.txt'
    run = team.start(repo, title=title, workflow=TO_MERGE, agent_command=agent(develop=obeys))
    first = post(slack)
    assert title in words_of(first)
    assert links_of(first) == [run.url]
    assert buttons_of(first)[0] == f"Approve {run.refresh().head_sha[:8]}"

    slack.press(first, "Request changes", by="ada")
    connected.logged("Say what must change")
    slack.press(first, "Request changes", by="ada", typed="Say hello")
    second = post(slack, 2)
    assert buttons_of(post(slack, 1, "Changes were requested")) == []

    slack.press(first, "Approve", by="ada")
    connected.logged("already rejected")
    assert run.refresh().status == "waiting"

    click = slack.click(second, "Approve", by="ada")
    assert [slack.deliver(click).status_code for _ in range(2)] == [200, 200]
    connected.reaches(run, "succeeded")
    assert "Say hello" in repo.read("fix.txt")
    assert buttons_of(post(slack, 2, f"by {team.me['username']}")) == []
    assert [name for name, _ in slack.whispers] == ["ada", "ada"]
    assert len(slack.posts()) == 2


def test_only_a_mapped_member_with_the_role_can_answer(team, repo, slack, connected):
    run = team.start(repo, workflow=ONLY_SIGNOFF)
    connected.map("vic", team.colleague(project=run.project, role="viewer"))
    connected.map("otto", team.colleague())
    connected.map("mia", mia := team.colleague(project=run.project, role="member"))
    message = post(slack)

    forged = slack.click(message, "Approve", by="ada")
    headers, body = slack.signed(forged, secret="a guess")
    assert team.http.post(connected.hook_url, headers=headers, content=body).status_code == 401
    for name, label in [("eve", "Approve"), ("vic", "Approve"), ("otto", "Cancel")]:
        slack.press(message, label, by=name)
    eventually(lambda: len(slack.whispers) == 3)

    assert [name for name, _ in slack.whispers] == ["eve", "vic", "otto"]
    refusals = team.chain("request.refused")
    assert [each["data"]["code"] for each in refusals] == [
        "unmapped_account",
        "role_required",
        "role_required",
    ]
    assert refusals[0]["actor"] == "slack:UEVE"
    assert run.refresh().status == "waiting"

    slack.press(message, "Cancel", by="mia")
    connected.reaches(run, "cancelled", mia.me["username"])


def test_an_escalation_is_retried_with_guidance(team, repo, slack, connected):
    asks = f'grep -q "Use teal" || {{ {verdict("blocked", "Which colour?")}; }}'
    run = team.start(
        repo,
        workflow=workflow(implement(branches={"blocked": "escalate"}), ESCALATE),
        agent_command=agent(develop=f"{asks}; echo teal > fix.txt"),
    )

    slack.press(post(slack, saying="Which colour?"), "Retry", by="ada", typed="Use teal")

    connected.reaches(run, "succeeded")
    assert buttons_of(post(slack, saying="Use teal")) == []


def test_a_lost_reply_and_a_repeated_event_post_nothing_twice(team, repo, slack, connected):
    slack.fail(lambda call: call.path.endswith("postMessage"), after_acting=True)
    slack.fail(lambda call: call.path.endswith("history"), times=100)
    run = team.start(repo, workflow=ONLY_SIGNOFF)
    post(slack)
    with team.inside():
        # Someone else's message with our mark, and enough chatter to put ours on a later page.
        mark = {"type": "divider", "block_id": str(SlackPost.objects.get().id)}
        for _ in range(60):
            slack.say("Me too", by="eve", blocks=[mark])
        slack.heal()
        with unit():
            events.publish(RunChanged(UUID(run.id)))
        eventually(SlackPost.objects.exclude(ts="").exists)

    run.approve()

    assert buttons_of(post(slack, saying="Approved")) == []
    assert len(slack.posts()) == 1


def test_a_wait_for_the_forge_is_told_of_with_no_buttons(team, slack, stand_in):
    github = stand_in("github")
    github.require_approvals(1, code_owner="olga")
    host = Connected(team, github, people=["ada", "olga"])
    host.bind()
    run = Run(team, team.post("runs", title="Fix it", project="app", workflow=TO_MERGE))
    host.reaches(run, "waiting")

    Connected(team, slack).bind("shipping")  # After the run began to wait.
    slack.press(post(slack), "Approve", by="ada")

    assert buttons_of(post(slack, 2, "olga")) == []
    github.approve(github.pulls[0].number, by="olga")
    post(slack, 2, "no longer waits")


def test_a_channel_that_refuses_says_why_and_holds_no_other_up(team, repo, slack, connected):
    other = slack.add_channel("other")
    connected.bind("other")
    slack.channels[slack.team]["invited"] = False

    run = team.start(repo, workflow=ONLY_SIGNOFF)

    eventually(lambda: slack.posts(other))
    [problem] = eventually(lambda: [s["problem"] for s in team.all("sources") if s["problem"]])
    assert "not_in_channel. Invite the app" in problem
    slack.channels[slack.team]["invited"] = True
    with team.inside(), unit():
        events.publish(RunChanged(UUID(run.id)))
    post(slack)
    eventually(lambda: not any(source["problem"] for source in team.all("sources")))


def test_a_channel_takes_no_rule(team, stand_in):
    slack = Connected(team, stand_in("slack"))

    refusal = team.refusal(f"connections/{slack.id}/bind", place="shipping", labels=["api"])

    assert "Slack starts no runs" in refusal["message"]
