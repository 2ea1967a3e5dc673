"""`rensei up`, `down`, `status` and `doctor`."""

import os
from dataclasses import asdict
from typing import Annotated

import typer

from apps.core.errors import Problem
from rensei.cli import terminal
from rensei.cli.client import Api, names_another_host
from rensei.cli.terminal import Json, WrongCall
from rensei.home import Home
from rensei.stack import public

commands = typer.Typer()

Port = Annotated[int | None, typer.Option(min=0, max=65535, help="0 takes the last, or any.")]
PublicUrl = Annotated[str, terminal.option("URL", "Where a tunnel or a TLS proxy serves it.")]


def _provide(home: Home, port: int | None) -> None:
    """All that can be checked or fetched before a stack starts."""
    from rensei.stack import control, doctor

    doctor.require_git()
    control.require_free_port(home, port)
    fetch_programs()
    fetch_browser_packages()


def fetch_browser_packages() -> None:
    from rensei.browser.install import install

    try:
        install(say=terminal.say)
    except Problem as problem:  # Tickets can be worked and signed off without them.
        terminal.say(f"{problem.message} Until then, pages have no terminal and do not update.")


def fetch_programs() -> None:
    from rensei.stack import programs

    if programs.are_installed():
        return
    from rich.console import Console
    from rich.progress import Progress

    terminal.say("Downloading PostgreSQL, Redis and bubblewrap: about 55 MB, this once.")
    with Progress(console=Console(stderr=True)) as progress:
        bar = progress.add_task("Installing", total=None)
        programs.install(lambda done, total: progress.update(bar, completed=done, total=total))


def ensure_running(home: Home, *, port: int | None = None) -> bool:
    """Returns whether the stack had to be started."""
    if home.is_ready():
        return False
    from rensei.stack import control

    if control.wait_until_settled(home):
        return False
    _provide(home, port)
    terminal.say(f"Starting Rensei in {home.path}")
    control.start_detached(home, port=port)
    return True


def started_api() -> Api:
    if not names_another_host() and ensure_running(Home.current()):
        terminal.say("It goes on running until `rensei down`.")
    return Api.current()


def _public_url_of(home: Home) -> str | None:
    return home.state().get("settings", {}).get(public.VARIABLE) or None


def _announce(home: Home, *, advice: str) -> None:
    api = Api.of(home)
    try:
        link = api.sign_in_link()
    except Problem:  # The command line's own key was revoked.
        link = f"{api.url}/sign-in/"
    lines = [f"Rensei is running at {api.url}", f"Sign in (the link works once): {link}"]
    if public_url := _public_url_of(home):
        lines.append(f"Its public address is {public_url}. Sign a phone in with `rensei pair`.")
    addresses = {"url": api.url, "public_url": public_url, "sign_in_url": link}
    terminal.result(
        {"running": True, **addresses, "home": str(home.path)}, "\n".join([*lines, advice])
    )


def _require_running_as_asked(home: Home, *, port: int | None, public_url: str) -> None:
    if port and port != home.state()["port"]:
        url = home.state()["url"]
        raise Problem("already_up", f"Rensei is already running at {url}. Run `rensei down`.")
    if public_url and public_url != (current := _public_url_of(home)):
        has = f"the public address {current}" if current else "no public address"
        raise Problem("already_up", f"Rensei is already running with {has}. Run `rensei down`.")


@commands.command()
def up(
    port: Port = None,
    public_url: PublicUrl = "",
    detach: Annotated[bool, typer.Option("--detach", help="Return once it is ready.")] = False,
    json: Json = False,
) -> None:
    """Run the stack on loopback. The first start makes an org, a project and an owner."""
    home = Home.current()
    if public_url := public.origin_of(public_url, given_as="--public-url"):
        os.environ[public.VARIABLE] = public_url
    if detach or home.is_supervised():
        ensure_running(home, port=port)
        _require_running_as_asked(home, port=port, public_url=public_url)
        _announce(home, advice="Stop it with `rensei down`.")
        return
    from rensei.stack.supervisor import Supervisor

    _provide(home, port)
    terminal.say(f"Starting Rensei in {home.path}")
    Supervisor(home, port=port).run(lambda: _announce(home, advice="Stop it with Ctrl-C."))
    terminal.say(_stopped(home))


def _stopped(home: Home) -> str:
    from rensei.stack import control

    if runners := control.live_runners(home):
        return f"Stopped. Sessions under way ({runners}) wait half an hour for `rensei up`."
    return "Stopped."


@commands.command()
def down(json: Json = False) -> None:
    """Stop the stack. Runs go on from where they are when it next starts."""
    from rensei.stack import control

    home = Home.current()
    control.stop(home)
    terminal.result({"running": False}, _stopped(home))


@commands.command("rotate-encryption-key")
def rotate_encryption_key(json: Json = False) -> None:
    """Encrypt every secret with a new key: RENSEI_NEW_ENCRYPTION_KEY, or one made now."""
    from rensei.stack import rotation

    if names_another_host():
        raise WrongCall("Run this on the host that runs Rensei, with RENSEI_URL unset.")
    started_api()
    home = Home.current()
    terminal.say("Changing the key. Rensei stops answering until that is done.")
    done = rotation.rotate(home, given_key=os.environ.get(rotation.NEW_KEY_VARIABLE, ""))
    advice = (
        f"It is in {home.secrets}. Back that up."
        if done.is_kept_in_the_home
        else "Put it in RENSEI_ENCRYPTION_KEY before Rensei next starts."
    )
    aside = done.old_key_file(home)
    fate = (
        f"It is in {aside}. Move that off this host, or destroy it if you need none of them."
        if aside
        else "Keep it for as long as you need them."
    )
    terminal.result(
        {"rotated": True, "old_key_file": aside and str(aside)},
        f"The new key is in use. {advice}\n"
        f"Only the old key opens earlier backups, and any other database that used it. {fate}",
    )


@commands.command()
def status(json: Json = False) -> None:
    """Say whether the stack is running. Exits with 1 if it is not."""
    from rensei.stack import health, processes

    if names_another_host():
        api = Api.current()
        member = api.get("members/me")
        terminal.result({"running": True, "url": api.url}, f"{member['username']} at {api.url}")
        return
    home = Home.current()
    state = home.state()
    identities = {"supervisor": state.get("supervisor"), **state.get("processes", {})}
    pids = {name: found.pid for name, each in identities.items() if (found := processes.find(each))}
    running = home.is_ready() and health.is_healthy(state["url"])
    headline = (
        f"Running at {state['url']}" if running else "Not running. Start it with `rensei up`."
    )
    terminal.result(
        {
            "running": running,
            "url": state["url"] if running else None,
            "public_url": _public_url_of(home) if running else None,
            "home": str(home.path),
            "processes": pids,
        },
        "\n".join([headline, *(f"  {name:<11}{pid}" for name, pid in pids.items())]),
    )
    raise typer.Exit(0 if running else 1)


@commands.command()
def doctor(json: Json = False) -> None:
    """Name what is missing, and the fix. Exits with 1 if anything is wrong."""
    from rensei.stack.doctor import examine

    findings = list(examine(Home.current()))
    healthy = all(finding.ok for finding in findings)
    terminal.result(
        {"ok": healthy, "checks": [asdict(finding) for finding in findings]},
        "\n".join(f"{'ok' if f.ok else 'FIX':<5}{f.name:<10}{f.detail}" for f in findings),
    )
    raise typer.Exit(0 if healthy else 1)
