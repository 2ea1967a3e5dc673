"""A stack of a benchmark's own, driven through the `rensei` command."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = Home(folder / "state")
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.startswith("SSL_CERT_")},
            **ISOLATED,
            "HOME": str(folder / "user"),
            "RENSEI_HOME": str(self.home.path),
            "RENSEI_CACHE": str(cache_folder()),
        }

    def call(self, *command: str, cwd: Path | None = None, **variables: str) -> str:
        environment = self.environment | variables
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def rensei(self, *arguments: str) -> str:
        return self.call(str(Path(sys.executable).with_name("rensei")), *arguments)

    @property
    def api(self) -> Api:
        return Api.of(self.home)

    @cached_property
    def database(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.home.state()["settings"]["DATABASE_URL"], autocommit=True)

    def sql(self, query: str, parameters: Sequence[object] | None = None) -> list[Any]:
        cursor = self.database.execute(query, parameters)
        return cursor.fetchall() if cursor.description is not None else []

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
        self.call("sh", "-ec", "git init -qb main; git add .; git commit -qm Start", cwd=repo)
        return repo


@contextmanager
def running(**settings: str) -> Iterator[Stack]:
    stack = Stack(Path(tempfile.mkdtemp(prefix="rensei-bench-")))
    stack.environment |= settings
    try:
        stack.rensei("up", "--detach", "--port", "0")
        yield stack
    finally:
        stack.rensei("down")
        shutil.rmtree(stack.folder)
