"""Approvals, quorums, pauses and retries, as Slack, a tracker and a forge see them."""

from tests.integrations.connected import Connected, project_on, started_by_a_ticket
from tests.integrations.slack.blockkit import buttons_of, words_of
from tests.support.agents import action, gate, implement, workflow
from tests.support.gates import LEGAL, MONEY, side_by_side
from tests.support.team import Run
from tests.support.waiting import eventually

_FOLLOWED = "SELECT 1 FROM integrations_pull WHERE branch = %s AND is_open"


def test_each_parallel_approval_has_its_own_slack_message(team, repo, stand_in):
    project, slack = project_on(team, repo), stand_in("slack")
    connected = Connected(team, slack)
    connected.bind("#shipping")
    connected.map("mia", team.colleague(project=project["id"], role="member"))

    def post(*words):
        def look():
            return [each for each in slack.posts() if all(w in words_of(each) for w in words)]

        return eventually(look)[0]

    run = team.start(repo, workflow=side_by_side(LEGAL, MONEY))

    assert buttons_of(post("licence", "0 of 2"))[:2] == ["Approve legal", "Reject legal"]
    slack.press(post("May we spend it?", "admin role", "times out"), "Approve", by="mia")
    connected.logged("You need the admin role")
    slack.press(post("licence"), "Approve", by="mia", typed="It is MIT.")
    post("licence", "1 of 2")

    team.post(f"runs/{run.id}/pause")
    eventually(lambda: not any(map(buttons_of, slack.posts())))
    post("The run is paused")
    team.post(f"runs/{run.id}/resume")
    slack.press(post("licence", "1 of 2"), "Approve", by="ada")

    assert buttons_of(post("Approved by", "It is MIT.")) == []
    slack.press(post("May we spend it?"), "Reject", by="ada", typed="Too dear.")
    post("Rejected by", "Too dear.")
    assert len(slack.posts()) == 2


def test_an_issue_hears_of_approvals_and_a_reply_answers_none(team, repo, stand_in):
    project_on(team, repo)
    world = stand_in("github")
    tracker = Connected(team, world)
    brief = gate("brief", timeoutSeconds=0.01, onTimeout="skip")
    tracker.bind(as_repository=False, workflow=started_by_a_ticket(brief, LEGAL))
    issue = world.file("Buy the font", by="ada")
    world.assign(issue, by="ada")
    run = tracker.run()
    tracker.said(issue, "timed out before it was approved")
    tracker.said(issue, "0 of 2 approvals")

    world.mention(issue, "No, never.", by="ada")
    tracker.logged("The next agent is told")
    run.approve()
    tracker.said(issue, "1 of 2 approvals")
    for control, words in {"pause": "is paused", "resume": "was resumed"}.items():
        team.post(f"runs/{run.id}/{control}")
        tracker.said(issue, words)
    tracker.until(lambda: len(tracker.said(issue, "1 of 2 approvals")) == 2)
    run.cancel()
    tracker.said(issue, "was cancelled")

    run.retry(from_node="legal")

    tracker.until(lambda: len(tracker.said(issue, "0 of 2 approvals")) == 2)
    assert not [text for text in world.said_on(issue) if "sign-off" in text]


def test_reviews_count_once_each_towards_a_signoff_and_no_other_gate(team, stand_in):
    world = stand_in("github")
    host = Connected(team, world, people=["ada", "ada-at-home"])
    host.bind(as_source=False)
    signoff = gate("signoff", "signoff", role="admin", quorum=2)
    steps = workflow(implement(), action("open", "pr.open"), gate("budget"), signoff)
    run = Run(team, team.post("runs", title="Fix it", project="app", workflow=steps))
    for handle, role in {"bob": "admin", "mia": "member"}.items():
        host.map(handle, team.colleague(project=run.project, role=role))
    run.until_asking("budget")
    [pull] = world.pulls

    for handle in ("ada", "ada-at-home", "mia"):
        world.approve(pull.number, by=handle)
    host.quiet()
    run.until_asking("budget")
    run.cancel()
    host.until(lambda: not team.stack.sql(_FOLLOWED, [run.branch]))
    run.retry(from_node="budget").until_asking("budget")
    run.approve()

    host.reaches(run, "waiting", "1 of 2 approvals")

    team.post(f"runs/{run.id}/pause")
    world.approve(pull.number, by="bob")
    host.quiet()
    assert len(run.refresh().gates[0]["approvers"]) == 1
    team.post(f"runs/{run.id}/resume")

    host.reaches(run, "succeeded")
