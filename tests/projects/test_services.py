"""Each session and each test gate gets fresh services, on its own loopback."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.projects.places import Place, said_in
from tests.support.agents import (
    IMPLEMENT_AND_TEST,
    ONLY_IMPLEMENT,
    ONLY_TEST,
    PYTHON,
    action,
    agent,
    call,
    implement,
    python,
    workflow,
)
from tests.support.repos import Repo
from tests.support.stack import RENSEI, Stack
from tests.support.team import Team

POSTGRES_AND_REDIS = [{"name": "postgres"}, {"name": "redis"}]
# Both fail the second time that they meet the same server.
LEAVE_A_MARK = """
psql "$DATABASE_URL" -c 'CREATE EXTENSION vector; CREATE TABLE marks (at vector(2))' &&
test "$(redis-cli -u "$REDIS_URL" incr marks)" = 1"""


def test_the_agent_and_the_gate_each_get_a_fresh_postgres_and_redis(place):
    place.declare(services=POSTGRES_AND_REDIS, variables={"PGDATA": "/nowhere", "LC_ALL": "xx_XX"})
    script = agent(develop=f"{LEAVE_A_MARK} && echo fixed > fix.txt")

    run = place.run(agent_command=script, test_command=LEAVE_A_MARK, workflow=IMPLEMENT_AND_TEST)

    assert run.status == "succeeded", run.reason
    assert "CREATE TABLE" in run.session("test")["output"]


def test_any_command_is_a_service_and_keeps_off_the_agents_input_and_output(place):
    fetch = python("import urllib.request as u; u.urlopen('http://localhost:8123/README.md')")
    web = f"cat; echo noise; sleep 0.3; exec {PYTHON} -m http.server -b 127.0.0.1 8123"
    needs_the_first = {
        "name": "later",
        "command": f"{fetch} && touch /tmp/up",
        "ready": "ls /tmp/up",
    }
    place.declare(services=[{"name": "web", "command": web, "ready": fetch}, needs_the_first])
    script = agent(develop=f"grep -q 'Fix it' && {fetch} && echo fixed > fix.txt")

    run = place.run(agent_command=script, workflow=ONLY_IMPLEMENT)

    assert run.status == "succeeded", run.reason
    assert "noise" not in said_in(run)
    assert [ruling["action"] for ruling in run.rulings()] == ["shell.run"]


@pytest.mark.parametrize(
    ("service", "complaint"),
    [
        ({"command": "echo no licence; exit 3", "ready": "false"}, "exited with 3"),
        (
            {"command": "echo no licence", "ready": "sleep 99", "timeout_seconds": 1},
            "was not ready",
        ),
    ],
    ids=["exits", "hangs"],
)
def test_a_service_that_never_gets_ready_is_a_named_failure_of_set_up(place, service, complaint):
    place.declare(services=[{"name": "search", **service}])

    run = place.run(agent_command=agent(develop="echo the agent ran"), workflow=ONLY_IMPLEMENT)

    assert (run.status, run.session()["state"]) == ("failed", "setup_failed")
    assert f"The service search {complaint}" in run.reason
    assert "no licence" in run.reason
    assert "the agent ran" not in said_in(run)


def test_an_agent_gets_to_repair_a_service_that_it_broke_and_cannot_blame_one(place):
    place.declare(services=[{"name": "app", "command": "test ! -e bug", "ready": "test ! -e bug"}])
    blame = call(
        "env['RENSEI_MCP_URL'].replace('mcp', 'services')", {"complaint": "Down.", "output": ""}
    )
    script = agent(develop=f"{blame}; test -e bug && mv bug fixed || echo 1 > bug")
    repair = action("repair", "agent.invoke", card="implementer")

    run = place.run(agent_command=script, workflow=workflow(implement(), repair))

    assert run.way == ["implement:passed", "repair:passed"]
    assert "The service app exited with 1" in said_in(run, "repair")


def test_services_are_never_started_on_the_hosts_own_loopback(place):
    place.declare(services=POSTGRES_AND_REDIS)

    run = place.run(workflow=ONLY_TEST, unsandboxed=True)

    assert run.session()["state"] == "setup_failed"
    assert "without --unsandboxed" in run.reason


# Python may lie in root's home. In a mount namespace of its own, that home holds nothing else.
AS_NOBODY = """#!/usr/bin/env -S unshare --mount /bin/sh -e
mount --bind {python} {folder}/python
mount -t tmpfs -o mode=755 none {home}
mkdir -p {python}
mount --bind {folder}/python {python}
exec setpriv --reuid 65534 --regid 65534 --clear-groups {rensei} "$@"
"""


@pytest.fixture
def nobodys_folder():
    """A folder with a `rensei` that runs as another user."""
    if os.geteuid() != 0:
        pytest.skip("Every other test already runs as a user who is not root.")
    with tempfile.TemporaryDirectory() as name:
        folder, program = Path(name), Path(name, "rensei")
        (folder / "python").mkdir()
        places = {"python": sys.base_prefix, "folder": folder, "home": Path.home()}
        program.write_text(AS_NOBODY.format(rensei=RENSEI, **places))
        program.chmod(0o755)
        if subprocess.run([program, "--version"], capture_output=True).returncode:
            pytest.skip("Another user cannot run this checkout.")
        yield folder


def test_a_user_who_is_not_root_gets_services_and_the_cache_too(nobodys_folder):
    repo = Repo(nobodys_folder / "app")
    with closing(Stack(nobodys_folder, program=str(nobodys_folder / "rensei"))) as stack:
        subprocess.run(["chown", "-hR", "65534:65534", nobodys_folder], check=True)
        stack.up()
        place = Place(Team(stack, stack.owner_key), repo)
        place.declare(services=POSTGRES_AND_REDIS, lock_files=["README.md"])
        order = {"setup_command": "touch ~/made", "test_command": f"{LEAVE_A_MARK} && ls ~/made"}

        run = place.run(**order, workflow=IMPLEMENT_AND_TEST)

        assert run.status == "succeeded", run.reason
        assert "from the cache" in said_in(run, "test")
        assert stack.process("worker").uids().effective == 65534
