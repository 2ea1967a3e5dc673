"""`rensei daemon`."""

import fcntl
import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from typer import Option

from apps.core.errors import Problem
from apps.pools.diagnosis import EXPOSURE, sandbox_obstacle
from rensei.cli import terminal
from rensei.cli.terminal import WrongCall, option
from rensei.home import Home, harness_folder

commands = typer.Typer()


@commands.command()
def daemon(
    url: Annotated[str, option("URL", "Rensei's address. It is kept for the next start.")] = "",
    token: Annotated[
        str,
        Option(metavar="TOKEN", envvar="RENSEI_DAEMON_TOKEN", help="From `rensei machines add`."),
    ] = "",
    capacity: Annotated[
        int | None, Option(min=1, max=1000, help="Sessions at once. By default, one for each core.")
    ] = None,
    mount: Annotated[
        list[Path] | None, option("PATH", "Lend this folder to sandboxes, read-only.")
    ] = None,
    env: Annotated[list[str] | None, option("NAME[=VALUE]", "Set this in sandboxes.")] = None,
    plain_http: Annotated[
        bool, Option("--plain-http", help="Allow http:// on a network that you trust.")
    ] = False,
    unsandboxed: Annotated[
        bool, Option("--unsandboxed", help=f"Use no sandbox. {EXPOSURE}")
    ] = False,
) -> None:
    """Run an org's sessions on this machine. Stopping the daemon leaves them running."""
    from apps.runner.site import Site
    from rensei.daemon.keeper import Keeper
    from rensei.daemon.line import Line
    from rensei.stack import health, programs
    from rensei.toolchain.discovery import named

    if not re.fullmatch(r"[!-~]*", token := token.strip()):
        raise WrongCall("The token holds characters that no token has. Copy it again.")
    (home := Home.current()).create()
    folder = home.path / "daemon"
    (folder / "work").mkdir(mode=0o700, parents=True, exist_ok=True)
    line = Line(folder, url=_vetted(url, plain_http=plain_http), enrolment_token=token)
    toolchain = named(mounts=mount or [], variables=env or [])
    if not programs.are_installed():
        terminal.say("Downloading the sandbox, and the servers that tests may ask for.")
        programs.install(lambda *_: None)
    if not unsandboxed and (obstacle := sandbox_obstacle(health.bwrap())):
        raise Problem("no_sandbox", obstacle)
    site = Site(
        folder,
        "" if unsandboxed else health.bwrap(),
        harnesses=str(harness_folder()),
        programs=str(programs.prefix()),
        hidden=[str(home.path)],
        has_the_mirrors=False,
        toolchain=toolchain,
    )
    keeper = Keeper(site, line, capacity=capacity or os.cpu_count() or 1, say=terminal.say)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (folder / "daemon.lock").open("w") as lock, suppress(KeyboardInterrupt):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            said = "A daemon is already running here. Give a second one its own RENSEI_HOME."
            raise Problem("already_up", said) from None
        line.enrol(keeper.facts())
        keeper.run()


def _vetted(url: str, *, plain_http: bool) -> str:
    if url and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", url, re.ASCII):
        raise WrongCall("--url must be Rensei's address alone, such as https://rensei.example.com.")
    is_loopback = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    if url.startswith("http:") and not (is_loopback or plain_http):
        raise WrongCall("Code and secrets travel to this machine. Use https://, or --plain-http.")
    return url.rstrip("/")
