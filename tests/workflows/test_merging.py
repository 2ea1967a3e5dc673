from tests.support.agents import ESCALATE, action, agent, gate, implement, workflow
from tests.support.repos import Repo


def test_a_moved_base_is_merged_in_and_tested_and_the_signoff_carries_over(team, repo):
    run = team.run_until_signoff(repo, test_command="ls")
    signed = run.head_sha
    repo.commit({"other.txt": "Someone else's work.\n"})

    run.approve().settle()

    assert run.way[-4:] == ["update:updated", "retest:passed", "merge:merged", "close:closed"]
    assert run.session("retest")["output"].split() == repo.files()
    [carried] = team.chain("signoff.carried")
    assert (carried["data"]["signed"], carried["data"]["head_sha"]) == (signed, run.head_sha)


def test_a_clean_merge_that_alters_the_patch_asks_again(team, tmp_path):
    repo = Repo(tmp_path / "app", files={"list.txt": "a\nb\nc\nd\ne\n"})
    run = team.run_until_signoff(repo, agent_command=agent(develop="sed -i s/b/B/ list.txt"))
    base = repo.commit({"list.txt": "a\nb\nc\nd\nE\n"})

    run.approve().settle()

    assert (run.status, repo.tip()) == ("waiting", base)
    assert "update:changed" in run.way
    assert "no longer the one signed off" in run.reason


def test_a_change_that_breaks_on_the_new_base_goes_back_to_the_implementer(team, repo):
    script = agent(develop="rm -f breaks; echo fixed >> fix.txt")
    run = team.run_until_signoff(repo, agent_command=script, test_command="test ! -e breaks")
    base = repo.commit({"breaks": ""})

    run.approve().settle()

    assert (run.status, run.attempts, repo.tip()) == ("waiting", 2, base)
    assert "retest:failed" in run.way


def test_no_retry_steps_over_the_test_of_a_base_that_was_merged_in(team, repo, latch):
    test = f"if [ -e other.txt ]; then {latch.hold()}; fi"
    run = team.run_until_signoff(repo, test_command=test, toolchain=latch.toolchain)
    repo.commit({"other.txt": ""})

    run.approve().until_held("retest")

    assert run.refresh().cancel().retry_from == ["start", "plan", "implement", "test", "retest"]


def test_runs_approved_together_merge_one_at_a_time_each_on_a_tested_base(team, repo):
    runs = [team.start(repo, agent_command=agent(develop=f"touch {name}")) for name in "abc"]
    for run in runs:
        run.settle()

    for run in runs:
        run.approve()

    for run in runs:
        assert run.settle().status == "succeeded"
        assert "merge:moved" not in run.way
        assert repo.git("diff", run.head_sha, run.merge_sha) == ""
    assert repo.files() == ["README.md", "a", "b", "c"]


def test_uncommitted_work_in_the_way_is_named_and_kept(team, repo):
    run = team.run_until_signoff(repo, agent_command=agent(develop="echo theirs > README.md"))
    base = repo.tip()
    repo.write({"README.md": "mine\n", "draft.txt": "not in the way\n"})

    run.approve().settle()

    assert run.status == "escalated"
    assert "Uncommitted work" in run.reason
    assert run.branch in run.reason
    assert (repo.tip(), (repo.path / "README.md").read_text()) == (base, "mine\n")
    assert repo.read("README.md", run.branch) == "theirs"

    repo.git("checkout", "README.md")
    assert run.retry().settle().status == "succeeded"
    assert repo.git("status", "--porcelain") == "?? draft.txt"


def test_a_checkout_on_another_branch_is_left_alone(team, repo):
    run = team.run_until_signoff(repo)
    repo.git("switch", "-qc", "mine")
    repo.write({"README.md": "half-done\n"})

    assert run.approve().settle().merge_sha == repo.tip("main")
    assert repo.git("status", "--porcelain", "--branch") == "## mine\n M README.md"


def test_a_branch_that_was_merged_by_hand_is_adopted(team, repo):
    run = team.run_until_signoff(repo)
    repo.git("merge", "-q", "--no-ff", run.branch)
    by_hand = repo.tip()

    assert run.approve().settle().merge_sha == by_hand == repo.tip()


def test_a_repository_at_a_url_is_merged_into_the_branch_that_was_named(team, repo):
    repo.git("branch", "next")
    main = repo.make_bare().tip()

    run = team.run_until_signoff(f"file://{repo}", base_branch="next").approve().settle()

    assert (repo.tip("next"), repo.tip("main")) == (run.merge_sha, main)


def test_a_push_that_the_forge_refuses_waits_for_a_person(team, repo):
    repo.make_bare().hook("update", '[ "$1" != refs/heads/main ] || { echo Frozen; exit 1; }')

    run = team.run_until_signoff(repo).approve().settle()

    assert (run.status, run.merge_sha) == ("escalated", None)
    assert "Frozen" in run.reason


def test_no_workflow_can_merge_what_nobody_signed_off(team, repo):
    merge = action("merge", "pr.merge", branches={"blocked": "escalate"})
    pr = action("pr", "pr.open", branches={"changed": "signoff"})
    never_asked = gate("signoff", "signoff", branches={"approved": "merge"})
    steps = workflow(implement(), pr, merge, aside=[never_asked, ESCALATE])

    run = team.run(repo, workflow=steps)

    assert run.status == "escalated"
    assert "Nobody has signed off" in run.reason
    assert "fix.txt" not in repo.files()
