"""A stack of a benchmark's own, driven through the `rensei` command."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from apps.runner.git import ISOLATED
from rensei.home import Home, cache_folder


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

    def repository(self, *, files: int = 1) -> Path:
        repo = Path(tempfile.mkdtemp(dir=self.folder))
        for number in range(files):
            (repo / f"module_{number}.py").write_text(f"VALUE = {number}\n" * 50)
        self.call("sh", "-ec", "git init -qb main; git add .; git commit -qm Start", cwd=repo)
        return repo


@contextmanager
def running() -> Iterator[Stack]:
    stack = Stack(Path(tempfile.mkdtemp(prefix="rensei-bench-")))
    try:
        stack.rensei("up", "--detach", "--port", "0")
        yield stack
    finally:
        stack.rensei("down")
        shutil.rmtree(stack.folder)
