"""A real stack, driven through the `rensei` command as a user would drive it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from apps.core.filelocks import is_held
from rensei.home import Home, cache_folder

RENSEI = str(Path(sys.executable).with_name("rensei"))
_FOR_INSTALLING = ("PIP_", "UV_", "SSL_CERT_", "RENSEI_CONDA_CHANNEL", "RENSEI_CACHE", "PYTEST_")
_FOR_INSTALLING += ("HF_HUB_",)
_KEPT = {"PATH", "HOME", "TERM", "CI", "TMPDIR", "HTTPS_PROXY", "https_proxy", "XDG_CACHE_HOME"}


def clean_environment():
    """What installing needs, and no key, database or model setting of whoever runs the tests."""
    kept = {name for name in os.environ if name in _KEPT or name.startswith(_FOR_INSTALLING)}
    return {name: os.environ[name] for name in kept} | {"LANG": "C.UTF-8"}


class Outcome(subprocess.CompletedProcess):
    def json(self):
        return json.loads(self.stdout)

    @property
    def complaint(self):
        """The one line that a refusal is."""
        assert self.returncode != 0, self
        assert len(self.stderr.splitlines()) == 1, self
        return self.stderr.strip()


class Stack:
    def __init__(self, folder, *, program=RENSEI, **settings):
        self.home = folder / "state"
        self.user_home = folder / "user"
        self.user_home.mkdir(parents=True)
        self.program = program
        self.environment = clean_environment() | {
            "HOME": str(self.user_home),
            "PATH": os.defpath,
            "RENSEI_HOME": str(self.home),
            "RENSEI_CACHE": str(cache_folder()),
            "RENSEI_EMBEDDER": str(folder / "embedder"),  # Empty, unless a test lends it the model.
            **settings,
        }

    def cli(self, *arguments, env=None, cwd=None, stdin=""):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            env=self.environment | (env or {}),
            cwd=cwd or self.user_home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Outcome(done.args, done.returncode, done.stdout, done.stderr)

    def up(self):
        first_port = [] if self.state else ["--port", "0"]
        outcome = self.cli("up", "--detach", "--json", *first_port)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.json()

    def close(self):
        for runner in self.runners():
            with suppress(psutil.Error):
                runner.kill()
        self.cli("down")

    @property
    def state(self):
        return Home(self.home).state()

    @property
    def url(self):
        return self.state["url"]

    @property
    def owner_key(self):
        return (self.home / "api-key").read_text()

    def logs(self):
        return "".join(path.read_text(errors="replace") for path in self.home.glob("logs/*"))

    def connect(self):
        return psycopg.connect(self.state["settings"]["DATABASE_URL"], autocommit=True)

    def sql(self, query, parameters=None):
        with self.connect() as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else None

    def process(self, name):
        identities = {"supervisor": self.state["supervisor"], **self.state["processes"]}
        return psutil.Process(identities[name][0])

    def runners(self):
        found = []
        for lock in filter(is_held, self.home.glob("work/*/runner.lock")):
            with suppress(OSError, ValueError, psutil.Error):
                found.append(psutil.Process(int(lock.read_text())))
        return found

    def every_process(self):
        """The supervisor first, then all that it and the runners started."""
        roots = [self.process("supervisor"), *self.runners()]
        return list(dict.fromkeys([*roots, *descendants_of(roots)]))


def ask_each(processes, question):
    """A process may end between being listed and being asked."""
    answers = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            answers[process] = question(process)
    return answers


def descendants_of(processes):
    families = ask_each(processes, lambda process: process.children(recursive=True))
    return [each for family in families.values() for each in family]


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
