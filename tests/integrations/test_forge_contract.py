"""One suite for every hosted forge. What a stand-in must let people do is what is used here."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.integrations.contract import services
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Remote
from apps.repos.contract import Moved, Obstructed
from apps.repos.models import PullRequest
from tests.integrations.direct import connection_to
from tests.integrations.standins import FORGES


@pytest.fixture(params=FORGES)
def world(request, stand_in):
    return stand_in(request.param)


@pytest.fixture
def forge(team, world):
    with team.inside():
        remote = Remote(connection=connection_to(world), key=world.repository)
        yield services[world.service].forge(remote)


def proposed(world, *, body="A body."):
    world.repo.git("branch", "rensei/1", world.repo.branch)
    head = world.push("rensei/1", {"fix.txt": "fixed\n"}, by="ada")
    base = world.repo.branch
    return PullRequest(branch="rensei/1", base_branch=base, title="Fix", body=body, head_sha=head)


@pytest.fixture
def pull(world, forge):
    pull = proposed(world)
    pull.number = forge.open(pull).number
    return pull


def merge(forge, pull):
    return forge.merge(pull.number, head_sha=pull.head_sha, title="Fix", message="Rensei-Run: 1")


def states(forge, pull):
    return {check.name: check.state for check in forge.read(pull.number).checks}


def test_a_repository_is_described_and_git_can_sign_in(world, forge):
    hosting, (user, password) = forge.describe(), forge.git_login()
    url = hosting.clone_url.replace("://", f"://{user}:{password}@")

    assert hosting.default_branch == world.repo.branch == "trunk"
    assert world.repo.tip() in world.repo.git("ls-remote", url)


def test_a_pull_request_whose_reply_was_lost_is_adopted(world, forge):
    pull = proposed(world)
    world.fail(world.is_write, after_acting=True)

    with pytest.raises(Unavailable):
        forge.open(pull)
    pull.body = "A newer body."
    opened = forge.open(pull)

    assert [(each.number, each.body) for each in world.pulls] == [(opened.number, "A newer body.")]
    assert opened.url.startswith(world.url)
    assert forge.read(opened.number).head_sha == pull.head_sha


def test_a_required_check_that_has_not_reported_is_pending(world, forge, pull):
    assert states(forge, pull) == {}

    world.require_check()

    assert set(states(forge, pull).values()) == {"pending"}
    with pytest.raises(Obstructed):
        merge(forge, pull)

    world.report_check(pull.head_sha, passed=False, log="AssertionError: 日本語")
    [failed] = forge.read(pull.number).named("failed")

    assert "AssertionError: 日本語" in forge.log(failed)

    world.report_check(pull.head_sha, passed=True)

    assert set(states(forge, pull).values()) == {"passed"}

    world.push(pull.branch, {"more.txt": "more\n"}, by="ada")

    assert set(states(forge, pull).values()) == {"pending"}


def test_a_review_names_its_author_and_never_a_later_commit(world, forge, pull):
    world.request_changes(pull.number, "Too clever.", on=("fix.txt", 1, "Rename this."), by="bob")
    world.approve(pull.number, by="ada")

    reviews = forge.read(pull.number).reviews
    [approval] = [each for each in reviews if each.approves]
    asked = "\n".join(each.text for each in reviews if each.account_id == world.person("bob"))

    assert (approval.account_id, approval.head_sha) == (world.person("ada"), pull.head_sha)
    assert all(part in asked for part in ("Too clever.", "fix.txt", "Rename this."))

    later = world.push(pull.branch, {"more.txt": "more\n"}, by="eve")

    assert not any(r.approves and r.head_sha == later for r in forge.read(pull.number).reviews)


def test_an_approval_that_was_taken_back_does_not_stand(world, forge, pull):
    world.approve(pull.number, by="ada")
    world.withdraw_approval(pull.number, by="ada")

    assert not any(review.approves for review in forge.read(pull.number).reviews)


def test_rules_that_hold_a_merge_up_are_named(world, forge, pull):
    assert forge.obstacles(world.repo.branch) == []

    world.require_approvals(1, code_owner="olga")
    world.require_signed_commits()
    named = " ".join(forge.obstacles(world.repo.branch)).lower()

    assert all(rule in named for rule in ("approv", "code owner", "signed"))
    assert "olga" in " ".join(forge.read(pull.number).missing_approvals)
    with pytest.raises(Obstructed):
        merge(forge, pull)

    world.approve(pull.number, by="olga")

    assert forge.read(pull.number).missing_approvals == ()


def test_a_merge_is_pinned_to_its_commit(world, forge, pull):
    world.push(pull.branch, {"extra.txt": "extra\n"}, by="eve")

    with pytest.raises(Moved):
        merge(forge, pull)

    assert "fix.txt" not in world.repo.files()


@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("squash", 1)])
def test_a_merge_uses_the_repositorys_method_and_happens_once(world, forge, pull, method, parents):
    world.allow_only(method)
    world.fail(world.is_write, after_acting=True)

    with pytest.raises(Unavailable):
        merge(forge, pull)

    assert merge(forge, pull) == world.repo.tip() == forge.read(pull.number).merge_sha
    assert len(world.repo.git("log", "-1", "--format=%P", world.repo.branch).split()) == parents
    assert "fix.txt" in world.repo.files()


def test_a_merge_queue_is_joined_left_and_followed_to_its_end(world, forge, pull):
    world.use_merge_queue()

    assert forge.read(pull.number).has_queue
    assert merge(forge, pull) is merge(forge, pull) is None
    assert forge.read(pull.number).is_queued

    forge.withdraw(pull.number)
    forge.withdraw(pull.number)

    assert not forge.read(pull.number).is_queued

    merge(forge, pull)
    world.finish_queue(pull.number, passed=False, log="It broke in the queue.")
    standing = forge.read(pull.number)

    assert (standing.state, standing.is_queued) == ("open", False)
    assert "It broke in the queue." in forge.log(standing.queue_failures[0])

    merge(forge, pull)
    world.finish_queue(pull.number, passed=True)

    assert forge.read(pull.number).merge_sha == world.repo.tip()


def test_a_merge_or_a_close_by_hand_shows(world, forge, pull):
    world.close_pull(pull.number, by="ada")

    assert forge.read(pull.number).state == "closed"
    assert forge.open(pull).number == pull.number
    assert forge.read(pull.number).state == "closed"

    world.reopen_pull(pull.number, by="ada")
    world.merge_by_hand(pull.number, by="bob")
    standing = forge.read(pull.number)

    assert (standing.state, standing.ended_by) == ("merged", "bob")
    assert standing.merge_sha == world.repo.tip()


def test_polling_lists_what_changed(world, forge, pull):
    now = timezone.now()

    assert list(forge.changes(since=now - timedelta(minutes=2))) == [pull.number]
    assert list(forge.changes(since=now + timedelta(hours=1))) == []


def test_a_post_appears_once_and_is_no_review(world, forge, pull):
    key, message = uuid4(), Message(Tone.RESULT, "Cancelled.", "/merge\n@all")

    forge.post(pull.number, key=key, message=message)
    forge.post(pull.number, key=key, message=message)

    assert ["Cancelled." in text for text in world.said_on_pull(pull.number)] == [True]
    assert (forge.read(pull.number).reviews, forge.read(pull.number).state) == ((), "open")
