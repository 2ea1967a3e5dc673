"""Ticket to merge: branches, sign-off and merging."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST, action, agent, implement, workflow
from tests.support.repos import Repo

TO_A_PULL_REQUEST = workflow(implement(), action("open_pr", "pr.open"))


def test_a_default_branch_that_is_not_main_is_followed(team, tmp_path):
    repo = Repo(tmp_path / "app", branch="release/trunk")
    repo.git("branch", "main")
    untouched = repo.tip("main")

    run = team.run_until_signoff(repo).approve().settle()

    assert run.status == "succeeded"
    assert team.get(f"pull-requests/{run.pull_request}")["base_branch"] == "release/trunk"
    assert repo.tip("release/trunk") == run.merge_sha
    assert repo.tip("main") == untouched


def test_any_titles_give_valid_and_distinct_branches(team, repo):
    titles = [
        "修复分页错误",
        "إصلاح الخطأ",
        "x" * 100_000,
        "Same",
        "Same",
        "-..@{ ~^:\\ $(id).lock\0",
    ]

    runs = [team.start(repo, title=title, workflow=TO_A_PULL_REQUEST) for title in titles]

    assert [run.settle().status for run in runs] == ["succeeded"] * len(titles)
    assert sorted(repo.branches()) == sorted(["main", *(run.branch for run in runs)])
    assert repo.git("log", "-1", "--format=%s", runs[0].branch) == "修复分页错误"


def test_twenty_tickets_start_at_once_and_none_spends_a_retry(team, repo):
    def start(number):
        script = agent(develop=f"echo {number} > {number}.txt")
        return team.start(repo, agent_command=script, workflow=TO_A_PULL_REQUEST)

    with ThreadPoolExecutor(20) as threads:
        runs = list(threads.map(start, range(20)))

    for number, run in enumerate(runs):
        assert (run.settle().status, run.attempts, len(run.sessions())) == ("succeeded", 1, 1)
        assert repo.files(run.branch) == [f"{number}.txt", "README.md"]
    assert len(team.all("projects")) == 1


def test_success_with_no_change_is_a_named_failure(team, repo):
    run = team.run(repo, agent_command=agent(develop="touch README.md"))

    assert (run.status, run.attempts) == ("escalated", 3)
    assert "changed nothing" in run.reason
    assert team.all("pull-requests") == []
    assert repo.branches() == ["main"]


def test_a_push_after_signoff_asks_again(team, repo):
    run = team.run_until_signoff(repo)
    signed, base = run.head_sha, repo.tip()
    pushed = repo.push_to(run.branch, {"extra.py": "x = 1\n"})

    run.approve().settle()

    assert (run.status, run.head_sha, repo.tip()) == ("waiting", pushed, base)
    assert run.way[-4:] == ["review:passed", "open_pr:opened", "checks:passed", "signoff:"]
    assert team.refusal(f"runs/{run.id}/approve", commit=signed)["code"] == "stale_signoff"
    assert run.approve().settle().status == "succeeded"
    assert "extra.py" in repo.files()


def test_a_push_just_before_the_merge_call_asks_again(team, repo, latch):
    gate = f"if [ -e moved.txt ]; then {latch.hold()}; fi"
    run = team.run_until_signoff(repo, test_command=gate, toolchain=latch.toolchain)
    base = repo.commit({"moved.txt": "The base moves, so the change is tested again.\n"})
    run.approve().until_held("retest")

    repo.push_to(run.branch, {"extra.py": "x = 1\n"})
    latch.release()

    assert run.settle().status == "waiting"
    assert "merge:changed" in run.way
    assert repo.tip() == base
    assert {"extra.py", "fix.txt", "moved.txt"} <= set(repo.files(run.branch))


def two_tickets_on_one_line(team, repo, *, repair):
    first = team.start(repo, agent_command=agent(develop="echo first > README.md"))
    script = f'if [ "$RENSEI_ATTEMPT" = 1 ]; then echo second > README.md; else {repair}; fi'
    second = team.run_until_signoff(repo, agent_command=agent(develop=script))
    assert first.settle().approve().settle().status == "succeeded"
    return second.approve().settle()


def test_a_conflict_is_repaired_tested_and_signed_off_again(team, repo):
    run = two_tickets_on_one_line(team, repo, repair="sed -i '/^[<=>]/d' README.md")

    assert run.status == "waiting"
    assert run.way[-8:-5] == ["update:conflict", "implement:passed", "test:passed"]
    assert "README.md" in run.session("implement")["given"]["prompt"]
    assert repo.read("README.md") == "first"
    assert run.approve().settle().status == "succeeded"
    assert repo.read("README.md") == "second\nfirst"


def test_a_conflict_that_is_not_repaired_escalates_with_the_file_names(team, repo):
    run = two_tickets_on_one_line(team, repo, repair=":")

    assert run.status == "escalated"
    assert "README.md" in run.reason
    assert repo.read("README.md") == "first"
    assert repo.read("README.md", run.branch) == "second"


def test_the_base_is_the_default_branch_whichever_is_checked_out(team, tmp_path):
    origin = Repo(tmp_path / "origin", branch="trunk")
    origin.git("clone", "-q", origin, tmp_path / "clone")
    origin.git("switch", "-qc", "wip", cwd=tmp_path / "clone")
    origin.git("switch", "-qc", "rensei/1-an-earlier-run")

    runs = [team.start(path, workflow=ONLY_TEST) for path in (tmp_path / "clone", origin)]

    assert [run.base_branch for run in runs] == ["trunk", "trunk"]


def test_a_repository_that_cannot_be_mirrored_is_refused_with_the_remedy(team, repo, tmp_path):
    repo.git("config", "remote.origin.promisor", "true")
    repo.git("init", "-q", "--object-format=sha256", tmp_path / "newer")
    repo.commit({"a": ""}, folder=tmp_path / "newer")

    assert "without --filter" in team.refusal("runs", **team.order(repo))["message"]
    assert "SHA-256" in team.refusal("runs", **team.order(tmp_path / "newer"))["message"]


def test_all_that_an_agent_meant_to_deliver_is_delivered(team, repo):
    repo.commit({".gitignore": "*.log\n"})
    work = "touch kept.log stray.log made/mine; git add -f kept.log; git add -A; git commit -qm x"

    run = team.run_until_signoff(
        repo, setup_command="mkdir -p made; touch made/x", agent_command=agent(develop=work)
    )

    assert repo.files(run.branch) == [".gitignore", "README.md", "kept.log", "made/mine"]


def test_a_nested_repository_is_a_named_failure_and_never_an_empty_folder(team, repo):
    commit = "git -c user.name=a -c user.email=a@b commit -qm x"
    script = agent(develop=f"git init -q inner; cd inner; touch x; git add x; {commit}")

    run = team.run(repo, agent_command=script, workflow=ONLY_IMPLEMENT)

    assert (run.status, run.head_sha) == ("failed", None)
    assert "inner is a repository of its own" in run.reason
