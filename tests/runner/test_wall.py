"""The server in a real sandbox, and its clients outside, as in two containers."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from apps.runner.bubblewrap import Hidden, Mount
from apps.runner.wall import client
from apps.runner.wall.link import Link
from tests.support.containers import Runtime, end
from tests.support.waiting import eventually

DETACHES = "(setsid sleep 600 >/dev/null 2>&1 &)"


class Wall:
    def __init__(self, folder, runtime):
        (inbox := folder / "in").mkdir()
        self.container = runtime.start(
            "agent",
            ["python", "-I", "-m", "apps.runner.wall.server", "/in", "/tmp"],
            user=1000,
            group=1000,
            mounts=[Mount(inbox, Path("/in")), Hidden(inbox, Path("/tmp"))],
            has_network=False,
            variables={"OF_THE_IMAGE": "yes"},
        )
        self.link = Link(folder / "agent.sock", meeting_folder=inbox)

    def start(self, *argv, **options):
        line = [sys.executable, "-I", "-S", client.__file__, self.link.address, *argv]
        usual = {"env": {}, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return subprocess.Popen(line, **usual | options)

    def run(self, script, given=b"", **options):
        process = self.start("/bin/sh", "-c", script, **options)
        return process.communicate(given)[0], process.returncode

    def hold(self, script):
        process = self.start("/bin/sh", "-c", f"{script}; echo up; exec cat")
        assert process.stdout.readline() == b"up\n"
        return process

    @property
    def sleepers(self):
        inside = psutil.Process(self.container.pid).children(recursive=True)
        return [each.name() for each in inside].count("sleep")


@pytest.fixture
def wall():
    # A socket's path must be shorter than pytest's folders allow.
    with tempfile.TemporaryDirectory() as folder, closing(Runtime(Path(folder))) as runtime:
        yield Wall(Path(folder), runtime)


def test_a_command_gets_its_streams_and_variables_and_gives_its_exit_code(wall):
    variables = {b"ODD": b"caf\xc3\xa9 \xff\n", b"LONG": b"x" * 100_000}
    script = 'cat; printf %s "$ODD" ${#LONG} $OF_THE_IMAGE; exit 3'

    assert wall.run(script, b"in ", env=variables) == (b"in caf\xc3\xa9 \xff\n100000yes", 3)
    assert wall.run("kill -TERM $$") == (b"", 143)
    assert wall.start("/no/such/program").wait() == 127


def test_a_command_holds_no_socket_of_the_wall_and_finds_none(wall):
    beside = wall.hold(":")

    assert wall.run("cd /proc/$$; ls fd /in")[0].split() == b"/in: fd: 0 1 2".split()
    end(beside)


def test_a_terminal_is_passed_through(wall):
    master, slave = os.openpty()
    process = wall.start("/bin/sh", "-c", "test -t 0 && echo a terminal", stdin=slave, stdout=slave)

    assert (process.wait(), os.read(master, 100)) == (0, b"a terminal\r\n")
    os.close(master)
    os.close(slave)


def test_what_a_command_leaves_ends_with_it_and_another_commands_does_not(wall):
    first = wall.hold(f"{DETACHES}; touch /tmp/kept")
    eventually(lambda: wall.sleepers == 1)

    assert wall.run(f"{DETACHES}; {DETACHES}; sleep 0.1; test -e /tmp/kept") == (b"", 0)
    assert wall.sleepers == 1

    end(first)
    wall.link.settle()
    assert wall.sleepers == 0
    assert wall.run("test -e /tmp/kept") == (b"", 1)


def test_a_command_that_signals_its_parents_harms_only_itself(wall):
    script = f"{DETACHES}; kill -INT 1; kill -KILL 1; kill -KILL $PPID; sleep 600"

    assert wall.run(script) == (b"", 137)
    assert wall.sleepers == 0
    assert wall.run("echo next") == (b"next\n", 0)


def test_a_command_is_reported_killed_when_its_container_is(wall):
    process = wall.hold(":")

    end(wall.container)

    assert process.wait() == 137
    assert b"has stopped" in process.stdout.read()
    assert wall.run(":")[1] == 137
