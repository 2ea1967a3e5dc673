"""`rensei environment`: what each sandbox of a project is provided with."""

import io
import json as jsonlib
import os
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from apps.core.errors import NotFound
from apps.core.text import digest, one_line
from rensei.cli import orders, terminal
from rensei.cli.client import Api
from rensei.cli.stack import started_api
from rensei.cli.terminal import Json, WrongCall, option
from rensei.toolchain.logins import netrc_login
from rensei.toolchain.presets import PRESETS, access_for

commands = typer.Typer()

Fields = dict[str, Any]

_FIELDS = ["setup_command", "test_command", "suites", "variables", "test_secrets", "services"]
_FIELDS += ["registries", "hosts", "private_addresses", "lock_files"]
_MAX_FILE_CHARACTERS = 1_000_000


@commands.command()
def environment(
    repo: Annotated[str, option("PATH_OR_URL", "It gets its own project on first use.")] = "",
    project: Annotated[str, option("SLUG", "In place of --repo.")] = "",
    name: Annotated[str, Option(help="One of the project's environments.")] = "default",
    file: Annotated[Path | None, option("FILE", "YAML, whose fields replace the old.")] = None,
    service: Annotated[list[str] | None, option("NAME", "Add postgres or redis.")] = None,
    lock_file: Annotated[list[str] | None, option("GLOB", "Cache set-up by these.")] = None,
    test_secret: Annotated[
        list[str] | None, option("VARIABLE", "Store this shell's value, for the test gate.")
    ] = None,
    preset: Annotated[
        list[str] | None, option("|".join(PRESETS), "Store this client's registries and tokens.")
    ] = None,
    json: Json = False,
) -> None:
    """Print an environment, after any changes that the flags ask for."""
    where = orders.place(repo=repo, project=project, environment=name)
    changes = _fields_in(file) if file else {}
    if unknown := sorted(set(preset or []) - PRESETS.keys()):
        raise WrongCall(f"There is no preset {unknown[0]}. The presets: {', '.join(PRESETS)}.")
    if unset := [variable for variable in test_secret or [] if not os.environ.get(variable)]:
        raise WrongCall(f"--test-secret {unset[0]} is not set here. Export it first.")
    api = started_api()
    changing = bool(changes or service or lock_file or test_secret or preset)
    stored = environment_at(api, where, make=changing)
    if changes:
        stored = _patch(api, stored, changes)
    draft = _Draft(api, stored)
    for each in service or []:
        draft.add("services", {"name": each}, key="name")
    for pattern in lock_file or []:
        draft.add("lock_files", pattern)
    for variable in test_secret or []:
        draft.put("test_secrets", variable, draft.store_secret(variable, os.environ[variable]))
    if preset:
        checkout = where["repository"]
        draft.adopt(preset, Path(checkout) if os.path.isdir(checkout) else None)
    if draft.changes:
        stored = _patch(api, stored, draft.changes)
    terminal.result(stored, _as_yaml({field: stored[field] for field in _FIELDS}))


def _fields_in(path: Path) -> Fields:
    from ruamel.yaml import YAML, YAMLError

    text = terminal.read_text(path, limit=_MAX_FILE_CHARACTERS)
    try:
        fields = jsonlib.loads(jsonlib.dumps(YAML(typ="safe").load(text)))
    except (YAMLError, TypeError, ValueError, RecursionError) as error:
        raise WrongCall(f"{path} is not plain YAML ({one_line(str(error))}). Correct it.") from None
    if not isinstance(fields, dict) or fields.keys() - _FIELDS:
        raise WrongCall(f"{path} may hold only these fields: {', '.join(_FIELDS)}.")
    if isinstance(fields.get("variables"), dict):  # As typed: `PORT: 8080` and `DEBUG: true` too.
        fields["variables"] = YAML(typ="base").load(text)["variables"]
    return fields


def _as_yaml(fields: Fields) -> str:
    from ruamel.yaml import YAML

    text = io.StringIO()
    YAML().dump(fields, text)
    return text.getvalue().rstrip()


def environment_at(api: Api, where: dict[str, str], *, make: bool) -> Fields:
    return _find(api, where) or _make(api, where, wanted=make)


def _find(api: Api, where: dict[str, str]) -> Fields | None:
    place = {name: where[name] for name in ("repository", "project") if where[name]}
    known = api.get("environments", name=where["environment"], **place)["results"]
    return known[-1] if known else None


def _make(api: Api, where: dict[str, str], *, wanted: bool) -> Fields:
    """A new repository gets its project now, since its first run may need a database."""
    location = where["repository"]
    first_use = wanted and location and where["environment"] == "default"
    if not (first_use and api.get("members/me")["is_operator"]):
        raise NotFound("environment")
    name = re.split("[/:]", location.rstrip("/"))[-1].removesuffix(".git")
    project = api.post("projects", name=name)
    repository = api.post("repositories", project=project["id"], location=location)
    [made] = api.get("environments", project=project["slug"])["results"]
    return _patch(api, made, {"repository": repository["id"]})


def _patch(api: Api, stored: Fields, changes: Fields) -> Fields:
    return api.patch(f"environments/{stored['id']}", **changes)


class _Draft:
    """Additions to what an environment has. Each replaces the entry of the same name."""

    def __init__(self, api: Api, stored: Fields) -> None:
        self.changes: Fields = {}
        self._api = api
        self._stored = stored

    def add(self, field: str, entry: Any, *, key: str = "") -> None:
        entries = (self._stored | self.changes)[field]
        others = [each for each in entries if (each[key] != entry[key] if key else each != entry)]
        self.changes[field] = [*others, entry]

    def put(self, field: str, name: str, value: str) -> None:
        self.changes[field] = (self._stored | self.changes)[field] | {name: value}

    def store_secret(self, purpose: str, value: str) -> str:
        """Under a name of this environment's own, so that it replaces no other secret."""
        words = re.sub(r"[^a-z0-9]+", "-", purpose.lower()).strip("-")[:80]
        name = f"{words}-{digest(self._stored['id'] + purpose)[:8]}"
        terminal.say(f"Storing the secret {name}.")
        return self._api.post("secrets", name=name, value=value)["name"]

    def adopt(self, presets: list[str], repository: Path | None) -> None:
        access = access_for(presets, repository)
        if not access.registries:
            raise WrongCall("That client names no registry. Check that it is installed here.")
        for url, login in access.registries.items():
            # An index lies in `simple/`, and its files lie beside that.
            registry = {"url": re.sub(r"(?<=[^/]/)\+?simple/?$", "", url)}
            if login := login or netrc_login(url):
                secret = self.store_secret(registry["url"].partition("//")[2], login.secret)
                registry |= {"secret": secret, "username": login.username}
            self.add("registries", registry, key="url")
        for name, value in access.variables.items():
            if not any(word.startswith(("/", "file:")) for word in value.split()):
                self.put("variables", name, value)
