"""A stack of a benchmark's own, driven through the `rensei` command."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
import psycopg

from apps.core.filelocks import is_held
from apps.runner.git import ISOLATED
from rensei.cli.client import Api
from rensei.home import Home, cache_folder

T = TypeVar("T")

ONE_AGENT = """
apiVersion: workflow/v1
kind: WorkflowDefinition
metadata: {name: one-agent}
triggers: [{id: by_hand, kind: manual}]
spec:
  steps:
    - {id: start, type: trigger, config: {triggerId: by_hand}, next: [implement]}
    - {id: implement, type: action, config: {action: agent.invoke, card: implementer}}
"""


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def until(look: Callable[[], T], *, pause: float = 0.02, seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise SystemExit(f"Still waiting for {look} after {seconds} s.")
        time.sleep(pause)
    return found


class Stack:
    def __init__(self, folder: Path, **settings: str) -> None:
        self.folder = folder
        self.home = Home(folder / "state")
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.startswith("SSL_CERT_")},
            **ISOLATED,
            "HOME": str(folder / "user"),
            "RENSEI_HOME": str(self.home.path),
            "RENSEI_CACHE": str(cache_folder()),
            **settings,
        }
        self._connection: psycopg.Connection | None = None
        self._querying = threading.Lock()

    def call(self, *command: str, cwd: Path | None = None, **variables: str) -> str:
        environment = self.environment | variables
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def rensei(self, *arguments: str, **variables: str) -> str:
        program = str(Path(sys.executable).with_name("rensei"))
        return self.call(program, *arguments, cwd=None, **variables)

    @property
    def database(self) -> psycopg.Connection[Any]:
        """Across orgs. The connection is kept, and made again if PostgreSQL was killed."""
        if not self._connection or self._connection.closed:
            url = self.home.state()["settings"]["DATABASE_URL"]
            self._connection = psycopg.connect(url, autocommit=True)
        return self._connection

    def sql(self, query: str, *parameters: object) -> list[Any]:
        with self._querying:
            with suppress(psycopg.OperationalError):
                return self._rows(query, parameters)
            return self._rows(query, parameters)

    def _rows(self, query: str, parameters: tuple[object, ...]) -> list[Any]:
        cursor = self.database.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description is not None else []

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()

    @property
    def api(self) -> Api:
        return Api.of(self.home)

    def start(self, repo: Path, **order: Any) -> str:
        run = self.api.post("runs", title="Fix", repository=str(repo), test_command="true", **order)
        return str(run["id"])

    def runners(self) -> list[psutil.Process]:
        locks = filter(is_held, self.home.path.glob("work/*/runner.lock"))
        return [psutil.Process(int(lock.read_text())) for lock in locks]

    def repository(self, *, files: int = 1) -> Path:
        repo = Path(tempfile.mkdtemp(dir=self.folder))
        for number in range(files):
            (repo / f"module_{number}.py").write_text(f"VALUE = {number}\n" * 50)
        script = "git init -qb main; git add .; git -c maintenance.auto=false commit -qm Start"
        self.call("sh", "-ec", script, cwd=repo)
        return repo


@contextmanager
def running(**settings: str) -> Iterator[Stack]:
    stack = Stack(Path(tempfile.mkdtemp(prefix="rensei-bench-")), **settings)
    try:
        stack.rensei("up", "--detach", "--port", "0")
        yield stack
    finally:
        stack.disconnect()
        stack.rensei("down")
        shutil.rmtree(stack.folder)
