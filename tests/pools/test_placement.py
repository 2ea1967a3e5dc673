from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.sessions.capacity import _fairly
from tests.pools.hosts import daemon_pool_of
from tests.pools.work import UNTIL_WRITTEN_TO, let_go, prefer
from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST
from tests.support.team import Team
from tests.support.waiting import eventually
from tests.swarm.pools import default_pool_of


def reasons_in(session):
    return {each["pool"]: each["excluded"] for each in session["placement"]["options"]}


def cancel_and_free_their_places(*runs):
    """The next test counts the places that are taken."""
    for run in runs:
        run.cancel()
    eventually(lambda: all(run.session()["ended_at"] for run in runs))


def test_work_stays_local_until_that_is_full_and_then_takes_a_new_pool(team, repo, new_host, latch):
    team.post("pools", name="local", capacity=1)
    first = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=UNTIL_WRITTEN_TO)
    first.until_held("implement")
    second = team.start(repo, workflow=ONLY_TEST)
    borrowing = team.start(repo, workflow=ONLY_TEST, toolchain=latch.toolchain)
    eventually(lambda: second.sessions() and borrowing.sessions())

    new_host("box")

    assert second.settle().status == "succeeded"
    assert first.session()["placement"]["chosen"] == "local"
    assert second.session()["placement"]["machine"] == "box"
    reasons = {"local": "share_used", "unsandboxed": "not_granted", "machines": None}
    assert reasons_in(second.session()) == reasons
    assert borrowing.session()["state"] == "queued"
    assert reasons_in(borrowing.session())["machines"] == "borrows_from_host"
    let_go(first)
    assert borrowing.settle().status == "succeeded"


def test_policy_can_demand_a_level_of_isolation(team, repo):
    team.post("pools", name="macs", provider="daemon", capacity=5, options={"unsandboxed": True})
    prefer(team, repo, "macs")
    rule = 'forbid (principal, action == Action::"pool.use", resource)'
    team.post("policies", text=rule + " when { resource.isolation < 2 };")

    run = team.run(repo, workflow=ONLY_TEST)
    refused = team.run(repo, workflow=ONLY_TEST, unsandboxed=True)

    assert (run.status, reasons_in(run.session())["macs"]) == ("succeeded", "policy")
    assert refused.status == "failed"
    assert "unsandboxed: policy" in refused.reason


def test_work_never_overflows_to_a_pool_with_no_sandbox(team, repo):
    team.post("pools", name="macs", provider="daemon", capacity=5, options={"unsandboxed": True})
    unnamed = team.run(repo, workflow=ONLY_TEST).session()
    [project] = team.all("projects")
    assert team.cli("pools", "prefer", project["slug"], "local", "macs").returncode == 0
    named = team.run(repo, workflow=ONLY_TEST).session()

    assert [reasons_in(each)["macs"] for each in (unnamed, named)] == ["not_granted", "no_sandbox"]


def test_an_org_with_a_long_queue_does_not_starve_another(stack, team, repo):
    other = Team.in_a_new_org(stack)
    elsewhere = stack.sql("SELECT id FROM agent_sessions_session WHERE state = 'running'")
    order = {"workflow": ONLY_IMPLEMENT, "agent_command": "echo holding; sleep 600"}
    with default_pool_of(0, stack):
        runs = [each.start(repo, **order) for each in (team, team, team, other)]
        eventually(lambda: all(run.sessions() for run in runs))
        with default_pool_of(len(elsewhere) + 2, stack):
            runs[-1].until_held("implement")
            states = [run.session()["state"] for run in runs]
            cancel_and_free_their_places(*runs)

    assert sorted(states[:3]) == ["queued", "queued", "running"]


def test_a_lent_place_takes_a_ticket_only_from_an_org_that_has_none(stack, team, repo):
    elsewhere = stack.sql("SELECT id FROM agent_sessions_session WHERE state = 'running'")
    with default_pool_of(len(elsewhere) + 1, stack):
        lender = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=UNTIL_WRITTEN_TO)
        lender.until_held("implement")
        eventually((own := team.start(repo, workflow=ONLY_TEST)).sessions)

        assert Team.in_a_new_org(stack).run(repo, workflow=ONLY_TEST).status == "succeeded"
        assert own.session()["state"] == "queued"
        cancel_and_free_their_places(own, lender)


@given(st.lists(st.tuples(st.integers(0, 3), st.none() | st.uuids()), max_size=30))
def test_no_org_is_served_twice_while_one_with_less_waits(queue):
    now, room = timezone.now(), SimpleNamespace(taken=Counter())
    queued = [
        SimpleNamespace(org_id=org, parent_id=parent, created_at=now + timedelta(place))
        for place, (org, parent) in enumerate(queue)
    ]
    waiting = sorted(queued, key=lambda each: each.parent_id is None)

    for session in _fairly(queued, room):
        assert room.taken[session.org_id] == min(room.taken[each.org_id] for each in waiting)
        assert session is next(each for each in waiting if each.org_id == session.org_id)
        room.taken[session.org_id] += 1
        waiting.remove(session)

    assert waiting == []


def test_who_may_make_which_pool(team, repo):
    admin, project = team.colleague(org_role="admin"), prefer(team, repo)

    def said_to(person, **fields):
        pool = {"name": "mine", "provider": "daemon", "capacity": 1} | fields
        return person.refusal("pools", **pool)["message"]

    assert "operator" in said_to(admin, provider="bubblewrap")
    assert "one org" in said_to(team, for_every_org=True)
    assert "colour" in said_to(admin, options={"colour": 1})
    assert "system pool" in said_to(admin, name="local")
    unknown = team.refusal(f"projects/{project['id']}", "PATCH", pools=["x"])
    assert "no pool named" in unknown["message"]
    path = f"pools/{daemon_pool_of(admin)['id']}"
    assert "isolation" in admin.refusal(path, "PATCH", options={"unsandboxed": True})["message"]


def test_the_command_line_adds_a_machine_and_sets_a_pools_limits(team):
    added = team.cli("machines", "add", "box").stdout
    changed = team.cli("pools", "set", "machines", "--memory-mb", 512, "--json").json()

    assert f"rensei daemon --url {team.stack.url} --token rensei_enrol_" in added
    assert changed["memory_mb"] == 512
    assert "daemon, sealed isolation" in team.cli("pools", "list").stdout
