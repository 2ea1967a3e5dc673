from contextlib import closing
from unittest import mock

from celery import current_app
from django.conf import settings

from apps.routing.models import Evidence
from apps.survival import services
from tests.support.agents import agent
from tests.support.pod import Puppet
from tests.support.repos import Repo
from tests.support.survival import land, landed, later, merging, scan, scans_of, shares_in, writer
from tests.support.swarm import script
from tests.support.waiting import eventually


def figures(run):
    return {
        day: each["code"] or each["lines_surviving"] for day, each in sorted(scans_of(run).items())
    }


def test_a_late_scan_sees_the_base_as_it_stood_on_its_day_and_counts_once(team, repo):
    run = land(team, repo, writer("a"))
    lines = repo.read("a0.py").splitlines(keepends=True)
    with later(days=3):
        on_day_three = repo.commit({"a0.py": "".join(lines[:3])})
    with later(days=20):
        repo.commit({"a0.py": "".join(lines[:1])})

    scan(team, hours=23)
    assert figures(run) == {1: None, 7: None, 30: None, 90: None}
    scan(team, days=40)
    scan(team, days=41)

    assert figures(run) == {1: 4, 7: 3, 30: 1, 90: None}
    assert scans_of(run)[7]["head_sha"] == on_day_three
    assert shares_in(scans_of(run)[7]) == {run.session("implement")["id"]: (4, 3)}
    assert [entry["data"]["day"] for entry in team.chain("survival.measured")] == [1, 7, 30]
    assert team.colleague().all("survival-scans") == []

    repo.git("reset", "-q", "--soft", f"{run.merge_sha}^")
    repo.commit({})
    scan(team, days=90)

    assert (scans_of(run)[90]["status"], figures(run)[90]) == ("skipped", "history_rewritten")
    with team.inside():
        told = Evidence.objects.filter(kind="survival").order_by("number")
        assert list(told.values_list("number", "value")) == [(1, 1), (7, 0.75), (30, 0.25)]


def test_the_timer_scans_and_waits_for_a_forge_that_is_away(stack, team, repo):
    run = land(team, repo, writer("a"))

    def after_a_round(condition):
        task = settings.CELERY_BEAT_SCHEDULE["survival.scan"]["task"]
        return eventually(lambda: current_app.send_task(task) and condition(scans_of(run)))

    def fall_due():
        due = "UPDATE survival_scan SET next_try_at = now() WHERE run_id = %s AND day = 1"
        stack.sql(due, [run.id])

    after_a_round(len)
    away = repo.path.rename(repo.path.with_name("away"))
    fall_due()
    after_a_round(lambda scans: scans[1]["code"])
    assert (scans_of(run)[1]["status"], scans_of(run)[1]["tries"]) == ("pending", 1)

    away.rename(repo.path)
    fall_due()
    after_a_round(lambda scans: scans[1]["status"] == "measured")
    assert figures(run)[1] == 4

    repo.git("branch", "-m", "trunk")
    scan(team, days=7)
    repo.path.rename(away)
    with mock.patch.object(services, "MAX_TRIES", 1):
        scan(team, days=30)
        scan(team, days=30, minutes=1)
        assert figures(run)[30] == "git_failed"
        scan(team, days=31)
    assert figures(run) == {1: 4, 7: "branch_gone", 30: "gave_up", 90: None}


ATTEMPTS = """
case $RENSEI_ATTEMPT in
1) printf 'kept = first(1, 2)\\nalso = first(3)\\ndropped = first(4)\\n' > a.py; echo ours > both;;
2) printf 'kept = first(\\n  1,\\n  2,\\n)\\nalso = first(3)\\nsecond = 2\\n' > a.py;;
3) printf 'theirs\\nours\\nresolved\\n' > both;;
esac
"""


def test_lines_go_to_the_attempt_that_wrote_them_and_a_persons_to_nobody(team, repo):
    run = team.run_until_signoff(repo, agent_command=agent(develop=ATTEMPTS))
    run.reject("Drop the last line.").settle()
    repo.push_to(run.branch, {"mine.py": "mine = 1\n"})
    run.approve().settle()
    repo.commit({"both": "theirs\n", "main.py": "on_main = 1\n"})
    landed(run.approve())
    repo.commit({"a.py": "kept = first(1, 2)\nsecond = 2\n"})

    scan(team, days=1)

    first, second, third = (session["id"] for session in run.sessions("implement"))
    found = scans_of(run)[1]
    assert (found["lines_total"], found["lines_surviving"]) == (9, 8)
    assert shares_in(found) == {first: (6, 5), second: (1, 1), third: (1, 1)}


COORDINATOR = """
if os.environ["RENSEI_WORK_TYPE"] == "development":
    child = tool("dispatch_child", goal="Write.", name="ada", command=%r, test=False)
    ended("ada")
    tool("get_session_receipt", session_id="ada", collect=True)
    sh("git merge --no-edit swarm/ada && echo 'glue = 1' >> child0.py")
    finish(child["session_id"])
"""


def test_a_childs_lines_are_its_own_though_its_parent_delivered_them(team, repo):
    command = script(COORDINATOR % writer("child"))
    run = land(team, repo, command, workflow=merging(card="coordinator"))

    scan(team, days=1)

    parent = run.session("implement")
    assert shares_in(scans_of(run)[1]) == {parent["summary"]: (4, 4), parent["id"]: (1, 1)}


def test_in_a_pod_a_tools_edit_is_its_authors_and_the_rest_is_the_leads(team, tmp_path):
    repo = Repo(tmp_path / "pod")
    with closing(Puppet.leading(team, repo, workflow=merging(card="pod-lead"))) as lead:
        ada = lead.spawn("ada")
        ada.write_file(path="ada.py", content="one = 1\ntwo = 2\n")
        ada.leave()
        (lead.tree / "shell.py").write_text("three = 3\n")
        lead.leave()
    run = landed(lead.run)

    scan(team, days=1)

    assert shares_in(scans_of(run)[1]) == {ada.id: (2, 2), lead.id: (1, 1)}
