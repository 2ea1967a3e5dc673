"""The real runner and sandbox, under small limits. Every program here ends by itself."""

from dataclasses import dataclass, field, replace

import pytest

from apps.runner.protocol import Limits
from rensei.harnesses.rehearsal import Rehearsal
from rensei.stack import health
from tests.support.agents import ONLY_IMPLEMENT, agent, python
from tests.support.swarm import script

SMALL = Limits(memory_mb=100, processes=40, disk_mb=30)
HOLD = "sleep 20"
USES_MEMORY = python("import time; held = b'x' * 150 * 2**20; time.sleep(20)")
USES_THREADS = python(
    "import threading, time\nfor _ in range(60): threading.Timer(20, print).start()"
)
FORKS_AND_RESERVES = python(
    "import mmap, os, time\n"
    "held, reserved = b'x' * 40 * 2**20, mmap.mmap(-1, 2**36, mmap.MAP_PRIVATE, prot=0)\n"
    "os.fork(); os.fork(); time.sleep(1.2)"
)


def fill(path, megabytes):
    return f"head -c {megabytes}M /dev/zero > {path}"


@dataclass
class Limited(Rehearsal):
    """The scripted platform, with a command where it would have a harness."""

    changes: dict = field(default_factory=dict)

    def _job(self, url):
        return replace(super()._job(url), **{"harness": "", "limits": SMALL, **self.changes})


@pytest.fixture
def report_of(tmp_path):
    def run(*, sandboxed=True, **changes):
        session = Limited("pi", tmp_path, health.bwrap() if sandboxed else "", changes=changes)
        session.perform()
        return session.report

    return run


@pytest.mark.parametrize(
    ("job", "limit"),
    [
        ({"command": USES_MEMORY, "harness": "command"}, "memory_mb"),
        ({"command": USES_MEMORY, "sandboxed": False}, "memory_mb"),
        ({"command": "; ".join([*(fill(f"{f}/x", 35) for f in ("/tmp", "/dev/shm", "")), HOLD])},
         "memory_mb"),
        ({"command": f"for n in $(seq 60); do (setsid {HOLD} &); done; {HOLD}"}, "processes"),
        ({"command": USES_THREADS, "harness": "command", "interactive": True}, "processes"),
        ({"command": f"{fill('x', 20)}; {fill('~/x', 20)}; {HOLD}"}, "disk_mb"),
    ],
    ids=["agent", "unsandboxed", "tmpfs", "detached", "terminal", "disk"],
)  # fmt: skip
def test_a_session_past_a_limit_is_ended_and_told_how_to_raise_it(report_of, job, limit):
    report = report_of(**job | {"command": f"{job['command']}; echo went on"})

    assert report["ending"] == "over_limit"
    assert f"raise `{limit}` on its pool" in report["note"]
    assert "went on" not in report["output"]


def test_set_up_is_held_too_and_files_count_however_quickly_they_were_written(report_of):
    report = report_of(setup_command=fill("x", 40), command="true")

    assert report["ending"] == "setup_failed"
    assert "its limit of 30 MiB of disk" in report["note"]


def test_shared_pages_and_hard_links_count_once_and_address_space_not_at_all(report_of):
    report = report_of(command=f"{fill('x', 20)}; ln x y; ln -s /usr z; {FORKS_AND_RESERVES}")

    assert (report["ending"], report["exit_code"]) == ("exited", 0), report


@pytest.fixture
def small_pool(team):
    [pool] = [each for each in team.all("pools") if each["name"] == "local"]
    team.patch(f"pools/{pool['id']}", memory_mb=300, disk_mb=30)
    yield
    team.patch(f"pools/{pool['id']}", memory_mb=pool["memory_mb"], disk_mb=pool["disk_mb"])


def test_a_pools_limit_fails_the_run_by_name_and_work_that_fits_is_delivered(
    team, repo, small_pool
):
    in_a_second_sandbox = script(f"tool('run_command', command='{fill('/tmp/x', 320)}; {HOLD}')")
    scripts = (f"echo half > x; {in_a_second_sandbox}", f"{fill('x', 40)}; {HOLD}")

    memory, disk = (
        team.run(repo, agent_command=agent(develop=each), workflow=ONLY_IMPLEMENT)
        for each in scripts
    )

    assert (memory.status, memory.session()["state"]) == ("failed", "failed")
    assert "its limit of 300 MiB of memory" in memory.reason
    assert "+half" in team.get(f"runs/{memory.id}/diff")["text"]
    assert "raise `disk_mb` on its pool" in disk.reason
    assert "At 40 MiB, it is too large to copy." in disk.reason
    assert not disk.head_sha
