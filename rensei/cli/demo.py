"""`rensei demo`."""

import sys
from typing import Annotated

import typer

from rensei.cli import runs, terminal
from rensei.cli.client import Api
from rensei.cli.progress import Follower, Run
from rensei.cli.stack import Port, ensure_running
from rensei.cli.terminal import Json
from rensei.home import Home

commands = typer.Typer()

_WATCHABLE_SECONDS_A_TURN = 2


@commands.command()
def demo(
    yes: Annotated[bool, typer.Option("--yes", help="Sign off, and exit once it merges.")] = False,
    swarm: Annotated[bool, typer.Option("--swarm", help="Watch agents share a ticket.")] = False,
    port: Port = None,
    unsandboxed: runs.Unsandboxed = False,
    json: Json = False,
) -> None:
    """Take one ticket through a sample repository. It needs no key, and uses none."""
    from rensei.stack import control

    terminal.say("In this demo only the model is scripted, by a small HTTP server on this machine.")
    terminal.say("Git, the sandbox, the tests, Cedar's rulings and the audit chain are all real.")
    home = Home.current()
    ours_to_stop = ensure_running(home, port=port)
    try:
        run = _take_a_ticket(home, yes=yes, as_swarm=swarm, unsandboxed=unsandboxed)
        ours_to_stop = ours_to_stop and yes
    finally:
        if ours_to_stop:
            control.stop(home)
    if not swarm:
        terminal.say(
            "To watch a swarm at work: `rensei demo --swarm`, or `make demo ARGS=--swarm`."
        )
    if not yes:
        terminal.say("Rensei goes on running until `rensei down`.")
    runs.conclude(run)


def _take_a_ticket(home: Home, *, yes: bool, as_swarm: bool, unsandboxed: bool) -> Run:
    from apps.workflows.language.source import template
    from rensei.demo import model, sample, swarm, ticket

    api = Api.of(home)
    repository = sample.create(home.path / "demo")
    terminal.say(f"The sample repository is {repository}")
    scripts = swarm.script_for if as_swarm else ticket.script_for
    pace = _WATCHABLE_SECONDS_A_TURN if as_swarm and not yes else 0
    with model.serving(scripts, seconds_a_turn=pace) as url:
        order = sample.order(repository, model_url=url) | {"unsandboxed": unsandboxed}
        if as_swarm:
            order |= swarm.TICKET | {"workflow": template("swarm")}
        follower = Follower(api, runs.start(api, order))
        if as_swarm:
            link = api.sign_in_link(onward=f"{follower.run['url']}swarm/")
            terminal.say(f"\nWatch the agents here (the link signs you in):\n\n  {link}\n")
        run = follower.follow()
        if run["status"] != "waiting":
            return run
        link = api.sign_in_link(onward=run["url"])
        if yes:
            terminal.say(
                f"Signing off, as --yes asks. Without it you would approve at {run['url']}"
            )
            follower.run = api.post(f"runs/{run['id']}/approve", commit=run["head_sha"])
            return follower.follow()
        terminal.say(f"\nReview and approve it here (the link signs you in):\n\n  {link}\n")
        if not sys.stdin.isatty():
            terminal.say("The scripted model stops here, so approve, and request no changes.")
            return run
        terminal.say("Waiting for you. Ctrl-C stops the demo.")
        return follower.follow(while_status=("running", "waiting"))
