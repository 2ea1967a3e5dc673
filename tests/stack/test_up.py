import json
import signal
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit
from uuid import uuid4

import psutil
import psycopg
import pytest

from apps.pools.diagnosis import sandbox_obstacle
from tests.support.agents import ONLY_TEST
from tests.support.browser import Browser
from tests.support.stack import ask_each, is_gone
from tests.support.team import Team
from tests.support.waiting import PATIENCE_SECONDS, eventually


def findings(stack, **options):
    checks = stack.cli("doctor", "--json", **options).json()["checks"]
    return {check["name"]: check["detail"] for check in checks if not check["ok"]}


@contextmanager
def in_the_foreground(stack):
    """`rensei up`, and Ctrl-C however the block ends."""
    command = [stack.program, "up", "--port", "0"]
    with subprocess.Popen(command, env=stack.environment, stdout=subprocess.PIPE, text=True) as up:
        try:
            yield up
        finally:
            up.send_signal(signal.SIGINT)
            try:
                up.wait(PATIENCE_SECONDS)
            finally:
                up.kill()


def test_up_makes_its_own_world_on_loopback_and_ctrl_c_stops_all_of_it(new_stack):
    stack = new_stack()
    with in_the_foreground(stack) as up:
        link = up.stdout.readline() and up.stdout.readline().split()[-1]
        processes = stack.every_process()
        held = ask_each(processes, lambda process: process.net_connections("inet"))
        sockets = [each for sockets in held.values() for each in sockets]

        assert "Get to your first ticket" in Browser(stack.url).get(link).text
        assert [each["slug"] for each in Team(stack, stack.owner_key).all("projects")] == [
            "default"
        ]
        listening = {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}
        assert listening == {("127.0.0.1", urlsplit(stack.url).port)}
        assert stack.sql("SELECT '[1,2]'::vector <-> '[1,3]'") == [(1.0,)]
        assert (stack.home / "secrets.json").stat().st_mode & 0o077 == 0
        assert (stack.cli("status").returncode, findings(stack)) == (0, {})

    assert up.returncode == 0
    assert all(map(is_gone, processes))
    assert stack.cli("status", "--json").json()["running"] is False
    assert stack.cli("list").complaint == "Rensei is not running. Start it with `rensei up`."

    assert link.startswith(stack.cli("up", "--detach", "--json", "--port", "0").json()["url"] + "/")
    orphans = stack.every_process()
    orphans[0].kill()
    eventually(lambda: is_gone(orphans[0]))
    assert "`rensei up` recovers" in findings(stack)["stack"]

    stack.up()
    assert all(map(is_gone, orphans))
    assert len(Team(stack, stack.owner_key).all("projects")) == 1


def test_a_taken_port_gets_one_line_and_nothing_is_made(new_stack):
    stack = new_stack()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = stack.cli("up", "--port", taken.getsockname()[1])

    assert outcome.complaint.endswith("(address already in use). Pick another with --port.")
    assert not stack.home.exists()


@pytest.fixture
def outside(stack):
    """An empty database and a Redis that this installation did not start."""
    settings, name = stack.state["settings"], f"outside_{uuid4().hex}"
    password = json.loads((stack.home / "secrets.json").read_text())["superuser_password"]
    login = {"user": "postgres", "password": password, "autocommit": True}
    with psycopg.connect(settings["DATABASE_URL"], **login) as superuser:
        superuser.execute(f"CREATE DATABASE {name} OWNER rensei")
    database = f"{settings['DATABASE_URL'].rpartition('/')[0]}/{name}"
    return {"DATABASE_URL": database, "REDIS_URL": settings["REDIS_URL"]}


def test_outside_servers_replace_the_embedded_ones(new_stack, outside, repo):
    stack = new_stack(**outside)
    stack.up()

    run = Team(stack, stack.owner_key).run(repo, workflow=ONLY_TEST)

    assert run.status == "succeeded"
    assert set(stack.state["processes"]) == {"web", "worker", "beat"}
    assert not (stack.home / "postgres").exists()

    stack.cli("down")
    unconfined = stack.cli(
        "up", "--detach", env={"RENSEI_APP_DATABASE_URL": outside["DATABASE_URL"]}
    )
    assert "bypasses row-level security" in unconfined.stderr


def test_another_applications_database_is_left_alone(new_stack, outside):
    with psycopg.connect(outside["DATABASE_URL"], autocommit=True) as theirs:
        theirs.execute("CREATE TABLE customers (name text)")

        outcome = new_stack(**outside).cli("up", "--detach", "--port", "0")

        assert "another application's tables (customers)" in outcome.stderr
        tables = theirs.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert tables.fetchall() == [("customers",)]


def test_an_outside_database_without_pgvector_is_refused_with_the_fix(stack, new_stack, outside):
    password = json.loads((stack.home / "secrets.json").read_text())["superuser_password"]
    with psycopg.connect(outside["DATABASE_URL"], user="postgres", password=password) as superuser:
        superuser.execute("DROP EXTENSION vector")

    refused = new_stack(**outside).cli("up", "--detach", "--port", "0")

    assert refused.returncode == 1
    assert "run `CREATE EXTENSION vector` there as a superuser" in refused.stderr


def test_the_doctor_names_each_thing_that_is_missing_and_its_fix(new_stack, tmp_path):
    broken = {
        "PATH": str(tmp_path),
        "RENSEI_BWRAP": "/bin/false",
        "DATABASE_URL": f"postgresql://me:hunter2@/app?host={tmp_path}",
        "REDIS_URL": f"unix://{tmp_path}/redis.sock",
    }

    found = findings(new_stack(), env=broken)

    assert "Install it with your package manager" in found["git"]
    assert "--unsandboxed" in found["sandbox"]
    assert "Check DATABASE_URL" in found["postgres"]
    assert "Check REDIS_URL" in found["redis"]
    assert "hunter2" not in str(found)


def test_with_no_sandbox_a_run_is_refused_and_unsandboxed_still_works(new_stack, repo):
    stack = new_stack(RENSEI_BWRAP="/bin/false")
    stack.up()
    command = ["run", "Fix it", "--repo", repo, "--test", "true", "--workflow", "-"]

    assert "The sandbox cannot start" in stack.cli(*command, stdin=ONLY_TEST).complaint
    assert stack.cli("list", "--json").json() == []
    assert stack.cli(*command, "--unsandboxed", stdin=ONLY_TEST).returncode == 0


def test_the_remedy_fits_the_host(tmp_path, monkeypatch):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")

    remedy = sandbox_obstacle("/bin/false", sysctl=tmp_path)

    assert 'profile rensei-bwrap "/bin/false" flags=(unconfined) { userns, }' in remedy
    monkeypatch.setattr("sys.platform", "darwin")
    assert "needs Linux" in sandbox_obstacle("/bin/false")
