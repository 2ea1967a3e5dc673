import json

import httpx

from apps.core.text import digest
from apps.runner.protocol import RUNNER_ROUTES
from tests.pools.hosts import daemon_pool_of
from tests.pools.work import (
    SECRET,
    UNTIL_WRITTEN_TO,
    area_of,
    let_go,
    prefer,
    saved_work_of,
    until_replaced,
)
from tests.support.agents import ONLY_IMPLEMENT, ONLY_TEST, verdict
from tests.support.swarm import script
from tests.support.team import Team
from tests.support.waiting import eventually

FACTS = {"hostname": "box", "version": "1", "capacity": 2, "harnesses": [], "sandboxed": True}


def let_a_minute_pass_for(host, session):
    """Again and again, since a heartbeat that was on its way may still fill the lease."""
    silence = "UPDATE pools_machine SET seen_at = now() - interval '1 minute' WHERE id = %s"
    expiry = "UPDATE agent_sessions_session SET lease_seconds_left = 0 WHERE id = %s"

    def has_ended():
        host.team.stack.sql(silence, [host.record["id"]])
        return not host.team.stack.sql(
            f"{expiry} AND ended_at IS NULL RETURNING 1", [session["id"]]
        )

    eventually(has_ended)


def test_work_outlives_a_host_that_is_cut_off_and_one_that_is_killed(
    team, repo, new_host, tmp_path
):
    waits = f"while [ ! -e {tmp_path}/go/$RENSEI_SESSION ]; do sleep 0.1; done"
    command = f"echo $RENSEI_SESSION > work.txt; echo holding; {waits}; {verdict('passed')}"
    (tmp_path / "go").mkdir()
    hosts = {name: new_host(name, "--mount", tmp_path / "go") for name in ("a", "b", "c")}
    for host in hosts.values():
        host.until_ready()
    prefer(team, repo, "machines")
    run = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=command)

    stale = run.until_held("implement").session()
    (cut := hosts.pop(stale["placement"]["machine"])).cut_off()
    (tmp_path / "go" / stale["id"]).touch()
    eventually(lambda: list(cut.home.glob("daemon/work/*/delivery/work.bundle")))
    let_a_minute_pass_for(cut, stale)
    killed = until_replaced(run, stale)
    (dead := hosts.pop(killed["placement"]["machine"])).kill()
    let_a_minute_pass_for(dead, killed)
    last = until_replaced(run, killed)
    [runner] = cut.runners()
    cut.reconnect()
    eventually(lambda: runner not in cut.runners())
    hosts[last["placement"]["machine"]].restart_daemon()
    (tmp_path / "go" / last["id"]).touch()

    assert (run.settle().status, run.attempts) == ("succeeded", 1)
    endings = [(each["state"], each["delivered_sha"]) for each in run.sessions()]
    assert endings == [("crashed", ""), ("crashed", ""), ("passed", run.head_sha)]
    assert f"+{stale['id']}" in saved_work_of(team, stale)
    (tmp_path / "saved.patch").write_text(team.cli("saved-work", stale["id"]).stdout)
    repo.git("apply", tmp_path / "saved.patch")
    assert (repo.path / "work.txt").read_text().strip() == stale["id"]


def test_a_machine_drains_and_is_revoked(team, repo, new_host):
    host = new_host("box").until_ready()
    prefer(team, repo, "machines")
    run = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=UNTIL_WRITTEN_TO)
    first = run.until_held("implement").session()

    drained = team.cli("machines", "drain", "box", "--json").json()
    meanwhile = team.run(repo, workflow=ONLY_TEST).session()["placement"]
    assert (drained["state"], drained["sessions"]) == ("draining", 1)
    assert (meanwhile["chosen"], meanwhile["options"][0]["excluded"]) == ("local", "no_machine")
    assert run.session()["state"] == "running"

    team.cli("machines", "revoke", "box")
    assert until_replaced(run, first)["placement"]["chosen"] == "local"
    assert let_go(run).settle().status == "succeeded"
    eventually(lambda: "exited with 1" in host.log.read_text() and not host.runners())
    assert "was revoked" in host.log.read_text()
    assert str(area_of(team, first)) in str(host.areas())
    assert "revoked" in team.refusal(f"sessions/{first['id']}/saved-work", "GET")["message"]


def test_a_childs_branch_reaches_its_parent_on_another_machine(team, repo, new_host):
    for host in [new_host(name, "--capacity", "2") for name in ("a", "b")]:
        host.until_ready()
    team.post("secrets", name="key", value=SECRET)
    repo.commit({"leak.txt": SECRET})
    prefer(team, repo, "machines")
    child = f"echo hello > child.txt; {verdict('passed')}"
    parent = script(f"""
        tool("dispatch_child", goal="Greet.", name="child", command={child!r}, test=False)
        ended("child")
        tool("get_session_receipt", session_id="child", collect=True)
        sh("git merge --quiet swarm/child")
        print(sh("cat leak.txt"))
        finish(sh("cat child.txt leak.txt"))
    """)

    run = team.run(repo, workflow=ONLY_IMPLEMENT, agent_command=parent)

    assert run.status == "succeeded", run.session()["output"]
    sessions = team.all("sessions")
    assert {each["placement"]["machine"] for each in sessions} == {"a", "b"}
    assert run.session()["summary"].startswith("hello")
    assert SECRET not in json.dumps([run.session(), run.activity()])


class Caller:
    """A daemon's side of the protocol, with no runners."""

    def __init__(self, team, name="box"):
        self.url = f"{team.stack.url}/daemon/v1"
        self.machine = team.post("machines", name=name, pool=daemon_pool_of(team)["id"])
        self.token = f"rensei_machine_{self.machine['id']}"

    def _post(self, route, token, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.post(f"{self.url}/{route}", json=body, headers=headers, timeout=60)

    def enrol(self, own_token=None, **facts):
        own = {"token_hash": digest(own_token or self.token), "facts": FACTS | facts}
        return self._post("enrol", self.machine["token"], **own)

    def poll(self, **areas):
        return self._post("poll", self.token, facts=FACTS, areas=areas)


def test_a_token_enrols_one_machine_of_the_pools_isolation_within_a_day(stack, team):
    box, late = Caller(team), Caller(team, "late")
    stack.sql(
        "UPDATE pools_machine SET created_at = now() - interval '25 hours' WHERE name = 'late'"
    )

    assert box.poll().status_code == 401
    assert "without --unsandboxed" in box.enrol(sandboxed=False).json()["message"]
    assert [box.enrol().status_code for _ in range(2)] == [200, 200]
    assert "already enrolled" in box.enrol("another").json()["message"]
    assert "another machine's" in Caller(Team.in_a_new_org(stack)).enrol(box.token).text
    assert "24 hours" in late.enrol().json()["message"]
    assert len(team.chain("machine.enrolled")) == 1


def test_a_machine_gets_its_orgs_work_alone_and_only_the_secrets_of_that_work(stack, team, repo):
    stranger = Team.in_a_new_org(stack)
    ours, theirs = Caller(team), Caller(stranger)
    for each in (ours, theirs):
        each.enrol()
    stack.sql("UPDATE pools_machine SET seen_at = now(), capacity = 2 WHERE hostname = ''")
    team.post("secrets", name="key", value=SECRET)
    prefer(team, repo, "machines")
    run = team.start(repo, workflow=ONLY_TEST)

    [start] = eventually(lambda: ours.poll().json()["start"])
    answer = theirs.poll(**{start["area"]: {"starts": 1, "is_alive": True}}).json()

    assert start["job"]["session_id"] == run.session()["id"]
    assert SECRET not in json.dumps(start)
    assert (answer["start"], answer["stop"]) == ([], [start["area"]])
    assert ours.poll().json()["start"] == [start]

    def fetch():
        headers = {"Authorization": f"Bearer {start['job']['runner_token']}"}
        wants = {"commits": [start["job"]["checkout"]["commit"]], "known": []}
        return httpx.post(f"{stack.url}{RUNNER_ROUTES}/objects", json=wants, headers=headers)

    assert fetch().status_code == 200
    team.post(f"machines/{ours.machine['id']}/revoke")
    assert (fetch().status_code, ours.poll().status_code) == (401, 401)
    ended, revoked = team.chain("session.ended")[0], team.chain("machine.revoked")[0]
    assert ended["seq"] == revoked["seq"] + 1
    run.settle()


def test_the_daemon_says_what_is_wrong_with_its_call(team, tmp_path):
    def complaint(*arguments):
        return team.cli("daemon", *arguments, env={"RENSEI_HOME": str(tmp_path)}).complaint

    assert "rensei machines add" in complaint()
    assert "--plain-http" in complaint("--url", "http://rensei.invalid", "--token", "x")
    assert "token is unknown" in complaint("--url", team.stack.url, "--token", "x")
