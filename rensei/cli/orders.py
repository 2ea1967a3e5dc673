"""From the flags of `rensei run` to the order that the API takes."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from apps.core.errors import Invalid, Problem
from apps.profiles.catalog import SHIPPED, key_variables
from rensei.cli import terminal
from rensei.cli.client import Api, names_another_host
from rensei.cli.terminal import WrongCall
from rensei.toolchain.checkouts import caveats
from rensei.toolchain.discovery import discover
from rensei.toolchain.installations import unknown_program

MAX_BODY_CHARACTERS = 10_000_000
_AWS_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def place(*, repo: str, project: str, environment: str) -> dict[str, str]:
    if bool(repo) == bool(project):
        raise WrongCall("Name the repository with --repo PATH_OR_URL, or a project with --project.")
    return {"repository": repo and _location(repo), "project": project, "environment": environment}


def _location(repo: str) -> str:
    path = Path(os.path.expanduser(repo))
    if not os.path.exists(path):
        if re.match(r"\w+://|[\w.-]+@[\w.-]+:", repo) or names_another_host():
            return repo
        raise Problem("no_repository", f"There is no repository at {repo}. Check the path.")
    # A folder inside a checkout stands for the checkout.
    command = ["git", "-C", str(path), "rev-parse", "--show-toplevel"]
    try:
        top = subprocess.run(command, capture_output=True).stdout.removesuffix(b"\n")
    except OSError:
        top = b""
    return os.fsdecode(top) or str(path.resolve())


def notes_on(repo: str, location: str) -> Iterator[str]:
    """What may surprise someone who has just named this checkout."""
    if os.path.isdir(location):
        if Path(repo).expanduser().resolve() != Path(location):
            yield f"Commands run at the repository's root, {location}. Begin with `cd` if need be."
        yield from caveats(Path(location))


def model_choice(model: str, *, base_url: str) -> dict[str, str] | None:
    """Only the named provider's variable is read, so no key goes where it was not meant to."""
    if not model:
        if base_url:
            raise WrongCall("--base-url needs a model: add --model local:NAME.")
        return None
    provider, _, name = model.partition(":")
    if not (provider and name):
        raise WrongCall(f"Give --model as PROVIDER:MODEL. The providers: {', '.join(SHIPPED)}.")
    key = _first_set(*key_variables(provider))
    choice = {"provider": provider, "model": name, "base_url": base_url, "api_key": key}
    if provider in SHIPPED and SHIPPED[provider].aws_service:
        choice["region"] = _first_set("AWS_REGION", "AWS_DEFAULT_REGION")
        if not key:
            choice["cloud_credentials"] = "\n".join(map(_first_set, _AWS_CREDENTIALS)).strip()
    return choice


def _first_set(*variables: str) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def amount(dollars: str | None) -> str | None:
    if dollars is None:
        return None
    if not re.fullmatch(r"\$?(\d{1,8}(\.\d{0,6})?|\.\d{1,6})", dollars):
        raise WrongCall("Give --budget in dollars, such as 5 or 0.50.")
    return dollars.removeprefix("$")


def count(tokens: str | None) -> int | None:
    if tokens is None:
        return None
    if not re.fullmatch(r"[0-9][0-9,_]{0,20}", tokens):
        raise WrongCall("Give --budget-tokens as a whole number, such as 500000.")
    return int(re.sub("[,_]", "", tokens))


def checked_workflow(path: Path) -> str:
    from apps.workflows.language.compiler import compile_workflow

    compile_workflow(text := workflow_text(path))
    return text


def workflow_text(path: Path) -> str:
    """A bare name that no file has is a built-in template's."""
    from apps.workflows.language import source

    is_a_file = os.path.exists(path) and not os.path.isdir(path)
    if is_a_file or not re.fullmatch(r"\w[\w-]*", str(path)):
        return terminal.read_text(path, limit=source.MAX_CHARACTERS)
    try:
        return source.template(str(path))
    except Invalid as unknown:
        raise WrongCall(f"There is no file {path}. {unknown.message}") from None


def toolchain(
    api: Api,
    order: dict[str, Any],
    *,
    mounts: list[Path],
    variables: list[str],
    registries: list[str],
) -> dict[str, Any] | None:
    """What this shell has, if the sandbox will be on this host and it is ours to lend."""
    if not (api.is_local and api.get("members/me")["is_operator"]):
        if mounts or variables or registries:
            raise WrongCall("--mount, --env and --registry are for an operator, on Rensei's host.")
        return None
    where = {name: order[name] for name in ("repository", "project") if order[name]}
    known = api.get("environments", name=order["environment"], **where)["results"]
    stored = known[-1] if known else {}
    location = order["repository"]
    if stored.get("repository") and not location:
        location = api.get(f"repositories/{stored['repository']}")["location"]
    setup, test = (
        stored.get(name, "") if order[name] is None else order[name]
        for name in ("setup_command", "test_command")
    )
    if not (setup or mounts or variables) and (
        word := unknown_program(order["test_command"] or "")
    ):
        raise WrongCall(f"This shell has no program {word}. Correct --test, or add --setup.")
    found = discover(
        repository=Path(location) if location.startswith("/") else None,
        setup=setup,
        commands=[test, order["agent_command"]],
        mounts=mounts,
        variables=variables,
        registries=registries,
    )
    return asdict(found)
