"""Running git from the platform. Never in a directory that an agent could write."""

import base64
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from apps.core.errors import Problem
from apps.core.text import one_line
from apps.runner.git import EXECUTABLE, ISOLATED

TIMEOUT_SECONDS = 1800
# A merge brings in files that an agent wrote, and a hook in the checkout could run them.
_SAFE = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", "-c", "gc.auto=0"]
_USERS_OWN = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG", "GIT_EXEC_PATH")
_OUR_SECRETS = ("RENSEI_", "DATABASE_URL", "REDIS_URL")
_NETWORK = re.compile(r"(https?|all|no)_proxy|GIT_SSL_CA\w+|SSL_CERT_\w+", re.IGNORECASE)

Login = tuple[str, str]
"""A user name and a password."""


class GitError(Problem):
    def __init__(self, said: str) -> None:
        self.said = one_line(said.replace("fatal: ", "").replace("error: ", ""), 400)
        super().__init__("git_failed", f"git failed: {self.said}")


def _as_the_user() -> dict[str, str]:
    """The host's credentials and filters apply, but nothing may stop to ask a question."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_USERS_OWN) or not name.startswith(("GIT_", *_OUR_SECRETS))
    }
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}


def _signed_in(login: Login) -> dict[str, str]:
    """An org's token, and none of the host's keys or rewrites. It stays off the command line."""
    basic = base64.b64encode(":".join(login).encode()).decode()
    settings = {
        "http.extraHeader": f"Authorization: Basic {basic}",
        "http.followRedirects": "false",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "60",
    }
    variables = {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_ALLOW_PROTOCOL": "http:https"}
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    network = {name: value for name, value in os.environ.items() if _NETWORK.fullmatch(name)}
    return ISOLATED | network | variables | {"GIT_TERMINAL_PROMPT": "0"}


def git(
    directory: Path | str,
    *arguments: str,
    as_user: bool = False,
    login: Login | None = None,
    stdin: IO[bytes] | None = None,
    timeout: int = TIMEOUT_SECONDS,
) -> str:
    try:
        result = subprocess.run(
            [EXECUTABLE, *_SAFE, "-C", directory, *arguments],
            env=_signed_in(login) if login else _as_the_user() if as_user else ISOLATED,
            stdin=stdin or subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            start_new_session=True,  # Stopping a worker must not stop git half-way through a merge.
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"no answer within {timeout} s") from None
    if result.returncode < 0:
        raise InterruptedError(f"git {arguments[0]} was killed")
    if result.returncode:
        raise GitError((result.stderr or result.stdout).decode(errors="replace"))
    return result.stdout.decode(errors="replace").removesuffix("\n")


@contextmanager
def streamed(
    directory: Path, *arguments: str, stdin: IO[bytes] | None = None
) -> Iterator[IO[bytes]]:
    """For output that may be of any size. The caller may stop reading early."""
    command = [EXECUTABLE, *_SAFE, "-C", str(directory), *arguments]
    with subprocess.Popen(
        command, env=ISOLATED, stdin=stdin or subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout is not None
        yield process.stdout
        if not process.stdout.read(1) and process.wait():
            raise GitError(f"{arguments[0]} ended with code {process.returncode}")
