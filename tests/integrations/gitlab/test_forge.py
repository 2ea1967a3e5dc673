from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.integrations.http import Broken
from apps.repos.contract import Moved, Obstructed
from tests.integrations.gitlab.options import gitlab_with
from tests.integrations.gitlab.site import DEVELOPER


def merge(forge, pull):
    return forge.merge(pull.number, head_sha=pull.head_sha, title="Fix", message="Rensei-Run: 1")


def states(forge, pull):
    return {check.name: check.state for check in forge.read(pull.number).checks}


def push(world, pull):
    pull.head_sha = world.push(pull.branch, {"more.txt": str(next(world.ids))}, by="ada")


@gitlab_with({"old": False}, {"old": True})
def test_a_description_runs_no_quick_action_and_a_title_makes_no_draft(world, forge, proposal):
    proposal.title, proposal.body = "Draft: the contract", "/merge\n````\nx\n```\n/approve\n````"
    forge.open(proposal)
    proposal.body += "\n\n/close"
    forge.open(proposal)
    writes = sum(map(world.is_write, world.calls))
    forge.open(proposal)

    [opened] = world.pulls
    assert (world.commands_run, opened.state, opened.draft) == ([], "open", False)
    assert all(word in opened.body for word in ("/merge", "/approve", "/close"))
    assert sum(map(world.is_write, world.calls)) == writes


def test_a_persons_draft_stays_one_and_a_draft_by_our_commits_subject_does_not(world, forge, pull):
    world.retitle(pull.number, "Draft: Fix", by="ada")
    pull.body = "Newer."
    forge.open(pull)

    with pytest.raises(Obstructed, match="it is a draft"):
        merge(forge, pull)

    world.retitle(pull.number, "Fix", by="ada")
    pull.head_sha = world.commit_tree(f"{pull.head_sha}^{{tree}}", [pull.head_sha], "Draft: terms")
    world.repo.git("update-ref", f"refs/heads/{pull.branch}", pull.head_sha)
    world.refresh(world.us)

    assert world.pull(pull.number).draft
    assert merge(forge, pull) == world.repo.tip()


def test_a_forks_merge_request_from_a_branch_of_the_same_name_is_not_adopted(
    world, forge, proposal
):
    theirs = world.propose(proposal.branch, "Mine", by="eve", from_fork=True)

    assert forge.open(proposal).number != theirs.number


def test_a_merged_results_pipeline_counts_only_for_the_head_that_it_merged(world, forge, pull):
    world.require_check()
    world.use_merged_results()

    assert world.report_check(pull.head_sha, passed=True).sha != pull.head_sha
    assert states(forge, pull) == {"pipeline": "passed"}

    push(world, pull)

    assert states(forge, pull) == {"pipeline": "pending"}


def test_a_pipeline_that_waits_for_a_person_is_pending_and_says_why(world, forge, pull):
    world.require_check()
    for status in ("canceled", "manual", "skipped"):
        world.report_check(pull.head_sha, passed=False, status=status)

        assert states(forge, pull) == {f"pipeline ({status})": "pending"}

    world.settings["allow_merge_on_skipped_pipeline"] = True
    world.settings["only_allow_merge_if_all_status_checks_passed"] = True
    world.status_checks = [{"id": 1, "name": "licences", "status": "pending"}]

    assert states(forge, pull) == {"pipeline": "passed", "licences": "pending"}


def test_a_log_has_the_end_of_each_job_that_failed_the_pipeline(world, forge, pull):
    world.require_check()
    pipeline = world.report_check(pull.head_sha, passed=False, log="noise\n" * 50_000 + "It broke.")
    world.fail_in_child_pipeline(pipeline, "The child broke.")

    log = forge.log(forge.read(pull.number).named("failed")[0])

    assert all(part in log for part in ("Job test failed", "It broke.", "The child broke."))
    assert not any(part in log for part in ("Only advice.", "section_end", "\x1b"))
    assert len(log) < 13_000


@pytest.mark.parametrize("merged_results", [False, True])
def test_polling_finds_a_pipeline_that_ended_on_an_untouched_merge_request(
    world, forge, pull, merged_results
):
    world.settings["merge_pipelines_enabled"] = merged_results
    world.pull(pull.number).updated_at -= timedelta(hours=1)
    since = timezone.now() - timedelta(minutes=1)

    assert list(forge.changes(since=since)) == []

    world.report_check(pull.head_sha, passed=True)

    assert list(forge.changes(since=since)) == [pull.number]


def test_a_merge_waits_while_gitlab_checks_or_has_not_seen_our_push(world, forge, pull):
    world.is_checking = True

    with pytest.raises(Unavailable, match="still checking"):
        merge(forge, pull)

    world.is_checking, world.lags = False, True
    push(world, pull)

    with pytest.raises(Unavailable, match="still checking"):
        merge(forge, pull)

    world.refresh(world.us)

    assert merge(forge, pull) == world.repo.tip()
    assert "Rensei-Run: 1" in world.repo.git("log", "-1", "--format=%B", "trunk")


def test_a_push_in_the_instant_before_the_merge_is_not_merged(world, forge, pull):
    def pushes_first(call):
        if call.path.endswith("/merge"):
            world.push(pull.branch, {"extra.txt": "extra\n"}, by="eve")

    world.fail(pushes_first)

    with pytest.raises(Moved):
        merge(forge, pull)

    assert world.calls[-3].status == 409
    assert "extra.txt" not in world.repo.files()


def test_a_fast_forward_lands_the_head_itself_once_it_is_up_to_date(world, forge, proposal):
    world.allow_only("rebase")
    world.settings["remove_source_branch_after_merge"] = True
    proposal.number, base = forge.open(proposal).number, world.repo.tip()
    world.push("trunk", {"other.txt": "other\n"}, by="bob")

    with pytest.raises(Moved):
        merge(forge, proposal)

    world.repo.git("update-ref", "refs/heads/trunk", base)

    assert merge(forge, proposal) == merge(forge, proposal) == proposal.head_sha
    assert (world.repo.tip(), world.repo.branches()) == (proposal.head_sha, ["trunk"])


def test_a_project_that_encourages_squashing_gets_a_squash(world, forge, proposal):
    world.settings["squash_option"] = "default_on"
    proposal.number = forge.open(proposal).number

    merge(forge, proposal)

    assert proposal.head_sha not in world.repo.git("rev-list", "trunk")


def test_a_token_that_may_not_merge_is_an_obstacle_and_not_a_broken_one(
    world, connection, forge, pull
):
    world.role = DEVELOPER

    with pytest.raises(Obstructed, match="Allowed to merge"):
        merge(forge, pull)

    connection.refresh_from_db()
    assert connection.problem == ""
    assert [each.split(". ")[0] for each in forge.obstacles("trunk")] == [
        f"@{world.us['username']} may not merge into trunk",
        "There may be push rules that only a Maintainer's token can read.",
    ]

    world.revoked = True

    with pytest.raises(Broken):
        forge.git_login(renew=True)


def test_an_approval_rule_is_an_obstacle_only_on_the_branches_that_it_names(world, forge):
    world.require_approvals(2)
    world.approval_rules[0]["protected_branches"] = [{"name": "release/*"}]

    assert forge.obstacles("trunk") == []
    assert forge.obstacles("release/1.0") == ["The rule 'All Members' requires 2 approvals."]


@gitlab_with({"tier": "free"}, {"tier": "community"})
def test_without_a_paid_tier_an_approved_change_with_a_green_pipeline_lands(world, forge, pull):
    world.require_check()
    world.report_check(pull.head_sha, passed=True)
    world.approve(pull.number, by="ada")
    forge.withdraw(pull.number)

    standing = forge.read(pull.number)

    assert forge.obstacles("trunk") == ["Pipelines must succeed."]
    assert (standing.has_queue, standing.missing_approvals) == (False, ())
    assert [review.head_sha for review in standing.reviews] == [pull.head_sha]
    assert merge(forge, pull) == world.repo.tip()


def test_a_trains_pipeline_is_not_the_heads_and_its_failure_ends_with_a_push(world, forge, pull):
    world.require_check()
    world.use_merge_queue()
    world.report_check(pull.head_sha, passed=True)
    merge(forge, pull)

    assert states(forge, pull) == {"pipeline": "passed"}

    world.drop_from_train(pull.number, "the merge train pipeline could not be prepared")
    [failure] = forge.read(pull.number).queue_failures

    assert "could not be prepared" in failure.name

    push(world, pull)

    assert (states(forge, pull), forge.read(pull.number).queue_failures) == (
        {"pipeline": "pending"},
        (),
    )

    world.report_check(pull.head_sha, passed=True)
    merge(forge, pull)
    push(world, pull)
    standing = forge.read(pull.number)

    assert (standing.is_queued, standing.queue_failures) == (False, ())
