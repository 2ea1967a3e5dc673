"""Fetching a pinned program from its makers, with the user's own client settings."""

import fcntl
import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

from apps.core.errors import Problem
from apps.core.text import one_line
from apps.runner.harnesses.packages import COMPLETE, NODE, Package
from rensei.home import cache_folder, harness_folder
from rensei.stack import programs


def install(package: Package, *, say: Callable[[str], None]) -> None:
    """Once for every home. An install that was cut short starts again."""
    within = harness_folder()
    if package.installer == "npm":
        provide_npm(say=say)
    for needed in package.needs:
        install(needed, say=say)
    folder = package.folder(within)
    try:
        within.mkdir(parents=True, exist_ok=True)
        with (within / f"{package.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / COMPLETE).exists():
                say(f"Installing {package.name} {package.version} in {folder}")
                shutil.rmtree(folder, ignore_errors=True)
                requirement = package.requirement.format(version=package.version)
                _INSTALLERS[package.installer](requirement, folder)
                (folder / COMPLETE).touch()
    except OSError as error:
        message = f"Cannot write to {within} ({error.strerror}). Set RENSEI_CACHE."
        raise Problem("no_cache", message) from None


def provide_npm(*, say: Callable[[str], None]) -> None:
    if not shutil.which("npm"):
        install(NODE, say=say)


def npm(*arguments: str, into: Path, what: str) -> None:
    quietly = ["--no-audit", "--no-fund", "--loglevel=error"]
    _run(what, "npm", *arguments, "--ignore-scripts", *quietly, "--prefix", into)


def _run(what: str, *command: str | Path) -> None:
    path = f"{os.environ.get('PATH', os.defpath)}:{NODE.folder(harness_folder()) / 'bin'}"
    done = subprocess.run(
        command,
        cwd=cache_folder(),
        env={**os.environ, "PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Problem(
            "download_failed",
            f"{what} could not be installed ({one_line(done.stderr, 400)}). "
            "Check the network, and your client's registry setting.",
        )


def _with_npm(requirement: str, folder: Path) -> None:
    npm("install", requirement, into=folder, what=requirement)


def _with_pip(requirement: str, folder: Path) -> None:
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-I", "-m", "pip", "--python", str(folder / "bin/python")]
    _run(requirement, *pip, "install", "--quiet", "--only-binary=:all:", requirement)


def _with_conda(requirement: str, folder: Path) -> None:
    programs.download([requirement], folder)


_INSTALLERS = {"npm": _with_npm, "pip": _with_pip, "conda": _with_conda}
