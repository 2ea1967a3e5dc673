"""`rensei serve`."""

from typing import Annotated

import typer

commands = typer.Typer()
serve = typer.Typer(
    help="Run one role in the foreground, from environment settings alone.", no_args_is_help=True
)
commands.add_typer(serve, name="serve")

_CLOSE = "Set the local pools' capacity to 0. Their runners would die with a worker's container."


@serve.command()
def prepare(
    close_local_pools: Annotated[bool, typer.Option("--close-local-pools", help=_CLOSE)] = False,
) -> None:
    """Migrate, and on the first start make an org, a project and an owner."""
    from rensei.serving import roles

    roles.prepare(close_local_pools=close_local_pools)


@serve.command()
def web() -> None:
    """Serve pages, the API, rulings and the model gateway, on RENSEI_LISTEN."""
    from rensei.cli.stack import fetch_browser_packages
    from rensei.serving import roles

    roles.web(before=fetch_browser_packages)


@serve.command()
def worker() -> None:
    """Take runs through their steps, and start their sessions."""
    from rensei.serving import roles

    roles.worker()


@serve.command()
def beat() -> None:
    """Keep the timetable, and serve the queue for what has a deadline."""
    from rensei.serving import roles

    roles.beat()
