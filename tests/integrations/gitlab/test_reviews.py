from tests.integrations.gitlab.options import gitlab_with


def approvals(forge, pull):
    return {r.handle: r.head_sha for r in forge.read(pull.number).reviews if r.approves}


def requests(forge, pull):
    return [(r.handle, r.text) for r in forge.read(pull.number).reviews if not r.approves]


def push(world, pull):
    return world.push(pull.branch, {"more.txt": str(next(world.ids))}, by="eve")


def test_an_approval_that_outlives_a_push_is_of_the_commit_before_it(world, forge, pull):
    world.approve(pull.number, by="ada")
    [before] = forge.read(pull.number).reviews
    later = push(world, pull)
    world.approve(pull.number, by="bob")

    assert approvals(forge, pull) == {"ada": pull.head_sha, "bob": later}
    assert forge.read(pull.number).reviews[0] == before

    world.withdraw_approval(pull.number, by="ada")
    world.approve(pull.number, by="ada")

    assert approvals(forge, pull)["ada"] == later
    assert before.id not in [review.id for review in forge.read(pull.number).reviews]


def test_an_approval_on_the_heels_of_a_push_is_of_no_commit(world, forge, pull):
    push(world, pull)
    world.approve(pull.number, by="ada", after_reading=1)

    assert approvals(forge, pull) == {"ada": ""}


def test_a_commit_that_comes_and_goes_does_not_lend_its_approval(world, forge, pull):
    decoy = push(world, pull)
    world.approve(pull.number, by="ada")
    world.repo.git("update-ref", f"refs/heads/{pull.branch}", pull.head_sha)
    world.refresh(world.user("eve"))

    assert forge.read(pull.number).head_sha == pull.head_sha
    assert approvals(forge, pull) == {"ada": decoy}


@gitlab_with({"old": True, "tier": "community"})
def test_an_older_gitlabs_late_note_never_moves_an_approval_to_a_later_push(world, forge, pull):
    world.approve(pull.number, by="ada")
    world.approve(pull.number, by="bob", noted=False)

    assert approvals(forge, pull) == {"ada": pull.head_sha}

    later = push(world, pull)
    world.approve(pull.number, by="cy")
    world.record(world.pull(pull.number), "approved this merge request", world.user("bob"))

    assert approvals(forge, pull) == {"ada": pull.head_sha, "bob": "", "cy": ""}

    world.withdraw_approval(pull.number, by="bob")
    world.approve(pull.number, by="bob")

    assert approvals(forge, pull)["bob"] == later


def test_each_note_of_an_open_thread_asks_in_its_own_authors_name(world, forge, pull):
    first = world.comment_on_line(pull.number, "fix.txt", 1, "Rename this.", by="bob")
    second = world.comment_on_line(pull.number, "fix.txt", 1, "And mine coins.", by="eve")
    world.write(world.pull(pull.number), "Nice weather.", world.user("cy"))

    assert requests(forge, pull) == [
        ("bob", "fix.txt:1: Rename this."),
        ("eve", "fix.txt:1: And mine coins."),
    ]

    first.resolved = second.resolved = True

    assert requests(forge, pull) == []


def test_a_request_for_changes_stands_until_its_author_gives_another_verdict(world, forge, pull):
    world.request_changes(pull.number, "Too clever.", by="bob")
    world.request_changes(pull.number, "Too slow.", on=("fix.txt", 1, "Here."), by="bob")
    push(world, pull)

    assert requests(forge, pull) == [("bob", "fix.txt:1: Here."), ("bob", "Too slow.")]
    assert {review.head_sha for review in forge.read(pull.number).reviews} == {pull.head_sha}

    world.approve(pull.number, by="bob")

    assert requests(forge, pull) == []


def test_missing_approvals_are_counted_and_named(world, forge, pull):
    world.require_approvals(2, code_owner="olga")
    security = {"name": "Security", "rule_type": "regular", "approvals_required": 1}
    world.approval_rules.append(security | {"eligible_approvers": [*map(world.user, "xy")]})
    world.approve(pull.number, by="ada")

    assert forge.read(pull.number).missing_approvals == (
        "1 more reviewer",
        "1 of @x, @y (Security)",
        "@olga (code owner of *)",
    )
