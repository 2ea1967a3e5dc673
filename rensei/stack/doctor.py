"""What is missing on this host, and how to put it right."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from apps.core.errors import Problem
from apps.pools.diagnosis import sandbox_obstacle
from rensei import browser
from rensei.home import Home
from rensei.stack import database, health, processes, programs

OLDEST_GIT = (2, 30)
_FEWEST_FREE_BYTES = 2**30


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    detail: str


def examine(home: Home) -> Iterator[Finding]:
    checks: dict[str, Callable[[Home], str]] = {
        "git": _git,
        "home": _home,
        "programs": _programs,
        "browser": _browser,
        "sandbox": _sandbox,
        "postgres": _postgres,
        "redis": _redis,
        "stack": _stack,
    }
    for name, check in checks.items():
        try:
            yield Finding(name, True, check(home))
        except Problem as problem:
            yield Finding(name, False, problem.message)


def require_git() -> str:
    if shutil.which("git") is None:
        raise Problem("no_git", "git is not on PATH. Install it with your package manager.")
    said = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        raise Problem("old_git", f"This is {said}. Install {oldest} or later.")
    return said


def _git(home: Home) -> str:
    return require_git()


def _home(home: Home) -> str:
    nearest = next(folder for folder in (home.path, *home.path.parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Problem("no_home", f"Cannot write to {home.path}. Set RENSEI_HOME to another folder.")
    free = shutil.disk_usage(nearest).free
    if free < _FEWEST_FREE_BYTES:
        raise Problem("disk_full", f"{home.path} has under 1 GiB free. Make room, or move it.")
    return f"{home.path}, {free // 2**30} GiB free"


def _programs(home: Home) -> str:
    if programs.are_installed():
        return str(programs.prefix())
    return "PostgreSQL, Redis and bubblewrap are not here yet. `rensei up` downloads them."


def _browser(home: Home) -> str:
    if browser.folder().exists():
        return str(browser.folder())
    if home.is_ready():
        message = "The browser packages are missing. Let npm reach its registry, and start again."
        raise Problem("no_browser_packages", message)
    return "The browser packages are not here yet. `rensei up` downloads them."


def _sandbox(home: Home) -> str:
    if not (programs.are_installed() or os.environ.get("RENSEI_BWRAP")):
        return "Not tried: `rensei up` has yet to download bubblewrap."
    if obstacle := sandbox_obstacle(health.bwrap()):
        raise Problem("no_sandbox", obstacle)
    return "bubblewrap starts, with no network"


def _postgres(home: Home) -> str:
    if url := os.environ.get("DATABASE_URL"):
        database.require_ours(url)
        return "DATABASE_URL answers"
    return "embedded"


def _redis(home: Home) -> str:
    if url := os.environ.get("REDIS_URL"):
        health.require_redis(url)
        return "REDIS_URL answers"
    return "embedded"


def _stack(home: Home) -> str:
    state = home.state()
    alive = {name: processes.find(each) for name, each in state.get("processes", {}).items()}
    if not home.is_supervised():
        if any(alive.values()):
            raise Problem("orphaned", "The supervisor was killed. `rensei up` recovers from that.")
        return "Not running. `rensei up` starts it."
    if dead := [name for name, process in alive.items() if process is None]:
        raise Problem("unhealthy", f"{dead[0]} keeps stopping. See {home.logs / dead[0]}.log.")
    if not health.is_healthy(state.get("url", "")):
        raise Problem("unhealthy", f"It is not answering yet. If that lasts, see {home.logs}.")
    return f"running at {state['url']}"
