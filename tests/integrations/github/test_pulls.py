from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.integrations.github import merging
from apps.repos.contract import Moved, Obstructed
from apps.repos.models import PullRequest
from tests.integrations.github.standin import QUEUE

either_kind_of_rule = pytest.mark.parametrize("classic", [False, True])
either_edition = pytest.mark.parametrize("enterprise", [False, True])


def states(ours, pull):
    return {check.name: check.state for check in ours.forge.read(pull.number).checks}


def reviews(ours, pull):
    return [(it.handle, it.approves, it.text) for it in ours.forge.read(pull.number).reviews]


def missing(ours, pull):
    return ours.forge.read(pull.number).missing_approvals


def parents_of_trunk(world):
    return len(world.repo.git("log", "-1", "--format=%P", "trunk").split())


@either_kind_of_rule
def test_only_the_required_apps_latest_attempt_counts(github, classic):
    world, ours = github(classic=classic)
    pull = ours.propose()
    world.require_check("tests", app="github-actions")
    world.require_check("docs")
    world.report_check(pull.head, name="docs", passed=True, result="skipped")
    world.report_check(pull.head, name="optional", passed=False)
    world.report_check(pull.head, passed=True, app="other-ci")
    world.report_status(pull.head, "success", by="eve")
    world.report_status(pull.head, "success", by="other-ci[bot]")

    assert states(ours, pull) == {"tests": "pending", "docs": "passed"}

    for passed, result, state in [
        (False, "timed_out", "failed"),
        (None, None, "pending"),
        (True, "neutral", "passed"),
    ]:
        world.report_check(pull.head, passed=passed, result=result)
        assert states(ours, pull)["tests"] == state


def test_a_commit_status_is_a_check_and_must_agree_with_a_run_of_its_name(github):
    world, ours = github()
    pull = ours.propose()
    world.require_check("tests", app="other-ci")
    world.report_status(pull.head, "success", by="other-ci[bot]")

    assert states(ours, pull) == {"tests": "passed"}

    world.report_status(pull.head, "error", by="other-ci[bot]", description="Out of memory.")
    world.report_check(pull.head, passed=True, app="other-ci")
    [failed] = ours.forge.read(pull.number).named("failed")

    assert ours.forge.log(failed) == "Out of memory."


def test_a_log_is_the_jobs_end_or_else_what_the_check_said(github):
    world, ours = github(app=True)
    pull = ours.propose()
    world.require_check()

    def log():
        return ours.forge.log(*ours.forge.read(pull.number).named("failed"))

    world.report_check(pull.head, passed=False, log="noise\n" * 9000 + "assert 1 == 2")
    assert log().endswith("noise\nassert 1 == 2\n##[error]Process completed with exit code 1.")
    assert len(log()) <= 20_000

    del world.permissions["actions"]
    assert log() == ".github:9: Process completed with exit code 1."

    world.report_check(pull.head, passed=False, app="other-ci", log="3 tests failed")
    assert log() == "tests\n3 tests failed"


def test_each_reviewers_last_word_stands(github):
    world, ours = github()
    pull = ours.propose()
    world.request_changes(pull.number, "No.", by="ada")
    world.approve(pull.number, by="ada")
    world.review(pull.number, "COMMENTED", "Nice.", by="ada")
    world.review(pull.number, "COMMENTED", on=("fix.txt", 1, "Thanks."), reply_to=1, by="ada")
    world.review(pull.number, "PENDING", on=("fix.txt", 1, "A draft."), by=world.login)
    world.request_changes(pull.number, "Hm.", by="cy")
    world.approve(pull.number, by="cy")
    world.withdraw_approval(pull.number, by="cy")
    world.approve(pull.number, by="bob")
    world.review(pull.number, "COMMENTED", on=("fix.txt", 1, "Rename."), by="bob")
    world.review(pull.number, "COMMENTED", on=("fix.txt", 2, "And this."), by="bob")

    assert reviews(ours, pull) == [
        ("ada", True, ""),
        ("bob", False, "fix.txt:1: Rename.\n\nfix.txt:2: And this."),
    ]

    world.push(pull.branch, {"fix.txt": "renamed"}, by="ada")
    world.request_changes(pull.number, "Nearly.", by="bob")

    assert reviews(ours, pull)[-1] == ("bob", False, "Nearly.")


@either_kind_of_rule
def test_whoever_must_still_approve_is_named(github, classic):
    world, ours = github(classic=classic)
    world.teams["acme/owners"] = ["olga"]
    world.require_approvals(2, code_owner="acme/owners")
    pull = ours.propose()

    assert missing(ours, pull) == ("@acme/owners", "1 more reviewer")

    world.approve(pull.number, by="ada")
    world.approve(pull.number, by="bob")
    assert missing(ours, pull) == ("@acme/owners",)

    world.review(pull.number, "COMMENTED", "Looking.", by="olga")
    assert missing(ours, pull) == ("a code owner",)

    world.approve(pull.number, by="olga")
    world.request_changes(pull.number, "Wait.", by="bob")
    assert missing(ours, pull) == ("@bob",)

    world.approve(pull.number, by="bob")
    assert missing(ours, pull) == ()


def test_an_approval_without_write_access_is_not_enough(github):
    world, ours = github()
    world.require_approvals(1)
    world.readers.add("eve")
    pull = ours.propose()
    world.approve(pull.number, by="eve")

    assert missing(ours, pull) == ("a reviewer with write access",)


def test_a_protection_rule_is_reported_without_admin_rights(github):
    world, ours = github(classic=True)
    world.require_approvals(2, code_owner="olga")
    world.require_check()
    world.require_signed_commits()
    world.rules.linear = True
    world.allow_only("merge")

    named = " ".join(ours.forge.obstacles("trunk"))

    for rule in ("2 reviewers", "code owner", "pass: tests", "signed", "no merge method"):
        assert rule in named


def test_a_private_repository_on_the_free_plan_has_no_rules(github):
    world, ours = github()
    world.is_on_free_plan = True

    assert ours.merge(ours.propose()) == world.repo.tip()


@either_edition
@pytest.mark.parametrize("rule", [{"linear": True}, {"methods": ("squash", "rebase")}])
def test_the_branchs_rules_narrow_the_merge_method(github, enterprise, rule):
    world, ours = github(enterprise=enterprise)
    vars(world.rules).update(rule)

    assert ours.merge(ours.propose()) == world.repo.tip()
    assert parents_of_trunk(world) == 1
    assert world.repo.git("log", "-1", "--format=%B", "trunk") == "Fix\n\nRun: 1"


def test_an_admins_token_does_not_go_past_the_rules(github):
    world, ours = github(enterprise=True, classic=True)
    world.is_admin = True
    world.require_check()
    world.require_approvals(1)
    pull = ours.propose()

    with pytest.raises(Obstructed, match="tests"):
        ours.merge(pull)
    world.report_check(pull.head, passed=True)
    with pytest.raises(Obstructed, match="1 more reviewer"):
        ours.merge(pull)

    assert pull.state == "open"


@either_edition
@pytest.mark.parametrize("queue", [False, True])
def test_a_push_at_the_last_moment_is_not_merged(github, monkeypatch, enterprise, queue):
    world, ours = github(enterprise=enterprise)
    world.rules.queue = queue
    pull, admit = ours.propose(), world.admit

    def push_first(call):
        if call.path.endswith("/merge-async"):
            world.push(pull.branch, {"extra.txt": "extra"}, by="eve")
        admit(call)

    monkeypatch.setattr(world, "admit", push_first)

    with pytest.raises(Moved):
        ours.merge(pull)

    assert (pull.state, pull.is_queued) == ("open", False)


@either_edition
def test_githubs_own_refusal_is_passed_on(github, enterprise):
    world, ours = github(enterprise=enterprise)
    pull = ours.propose()
    world.push("trunk", {"fix.txt": "another fix"}, by="bob")

    with pytest.raises(Obstructed, match="merge conflicts"):
        ours.merge(pull)


def test_a_merge_never_takes_others_in_a_stack_with_it(github):
    _, ours = github()
    pull = ours.propose()
    pull.stack = {"position": 2, "size": 2}

    with pytest.raises(Obstructed, match="stack"):
        ours.merge(pull)


def test_a_slow_merge_is_found_again_and_not_asked_for_twice(github, monkeypatch):
    monkeypatch.setattr(merging, "_PAUSES_SECONDS", (0,))
    world, ours = github()
    pull = ours.propose()
    world.holds_merges = True

    with pytest.raises(Unavailable, match="still working"):
        ours.merge(pull)
    world.holds_merges = False

    assert ours.merge(pull) == world.repo.tip() == pull.merge_sha
    assert [call.status for call in world.calls if call.method == "PUT"] == [202, 409]


def test_an_enterprise_servers_queue_is_joined_through_graphql(github):
    world, ours = github(enterprise=True, classic=True, app=True)
    world.use_merge_queue()
    pull = ours.propose()

    assert ours.merge(pull) is ours.merge(pull) is None
    assert ours.forge.read(pull.number).is_queued

    world.finish_queue(pull.number, passed=True)

    assert ours.forge.read(pull.number).merge_sha == world.repo.tip()


def test_why_the_queue_put_it_out_holds_until_the_next_push(github):
    world, ours = github()
    world.use_merge_queue()
    pull = ours.propose()

    def after_leaving(reason):
        ours.merge(pull)
        world.leave_queue(pull, reason, QUEUE)
        standing = ours.forge.read(pull.number)
        return standing.is_queued, [check.name for check in standing.queue_failures]

    assert after_leaving("manual") == (False, [])
    assert after_leaving("merged") == (True, [])
    assert after_leaving("merge_conflict") == (False, ["merge queue (merge conflict)"])

    world.push(pull.branch, {"fix.txt": "resolved"}, by="ada")

    assert ours.forge.read(pull.number).queue_failures == ()


def test_a_body_that_is_too_long_for_github_is_shortened(github):
    _, ours = github()

    pull = ours.propose(body="The plan. " * 10_000 + "The cost.")

    assert pull.body.endswith("The cost.")


def test_fifty_open_pull_requests_use_under_half_the_quota(github):
    world, ours = github(classic=True)
    world.require_check()
    world.require_approvals(1, code_owner="olga")
    world.use_merge_queue()
    first = ours.propose()
    world.approve(first.number, by="ada")
    for number in range(2, 51):
        world.repo.git("branch", branch := f"rensei/{number}", first.head)
        ours.forge.open(PullRequest(branch=branch, base_branch="trunk", title="Fix"))
    for pull in world.pulls:
        ours.forge.read(pull.number)

    def cost_of_a_poll():
        before = world.quota_used
        assert len(list(ours.forge.changes(since=timezone.now() - timedelta(hours=1)))) == 50
        for pull in world.pulls[:10]:
            assert ours.forge.read(pull.number).named("pending")
        return world.quota_used - before

    cost_of_a_poll()

    assert cost_of_a_poll() == 0
    assert world.quota_used < world.quota / 10
    assert sum(call.path == "/graphql" for call in world.calls) == 2


def test_a_pull_request_for_another_base_is_not_adopted(github):
    _, ours = github()
    theirs = ours.propose()
    theirs.base, theirs.state = "release", "closed"

    opened = ours.forge.open(PullRequest(branch=theirs.branch, base_branch="trunk", title="Fix"))

    assert opened.number != theirs.number
