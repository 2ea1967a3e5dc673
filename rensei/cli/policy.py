"""`rensei policy`: the rules, the calls that wait for a person, and the stop switch."""

from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer
from typer import Argument, Option

from apps.console.unseen import spelt_out
from apps.core.errors import NotFound, Problem
from apps.core.text import one_line
from apps.policy.layers import PRESETS, SAFE_DEFAULT, SCHEMA, summary_of
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.spawn_keys import day_and_time
from rensei.cli.terminal import Json, WrongCall, option

_MAX_FILE_CHARACTERS = 1_000_000

commands = typer.Typer()
policy = typer.Typer(help="What agents may do, and the stop switch.", no_args_is_help=True)
commands.add_typer(policy, name="policy")

Fields = dict[str, Any]
Project = Annotated[str, option("SLUG", "A project's own policy, in place of the org's.")]
Draft = Annotated[Path | None, Argument(help="Cedar; - is stdin. Without it, the text stays.")]
Presets = Annotated[str | None, option("NAMES", "With commas, or `none`. Without it, they stay.")]
AskId = Annotated[str, Argument(metavar="ASK", help="Its id, or the start of that.")]
Note = Annotated[str, option("TEXT", "With a denial, the agent is shown it.")]


@policy.command()
def schema(json: Json = False) -> None:
    """Print the Cedar schema. It needs no server."""
    terminal.result({"schema": SCHEMA}, SCHEMA.rstrip())


@policy.command()
def presets(json: Json = False) -> None:
    """Print each preset's rules. It needs no server."""
    rows = [
        {"name": name, "summary": summary_of(name), "default": name in SAFE_DEFAULT, "text": text}
        for name, text in PRESETS.items()
    ]
    headings = {name: f"// {name}{' (on by default)' * (name in SAFE_DEFAULT)}" for name in PRESETS}
    terminal.result(
        rows, "\n".join(f"{headings[n]}\n{text}" for n, text in PRESETS.items()).strip()
    )


@policy.command()
def check(
    file: Annotated[Path, Argument(help="Cedar; - is stdin.")],
    for_project: Annotated[bool, Option("--for-project", help="It may only forbid.")] = False,
    json: Json = False,
) -> None:
    """Check a policy against the schema. It needs no server."""
    from apps.policy.mistakes import mistakes_in

    text = terminal.read_text(file, limit=_MAX_FILE_CHARACTERS)
    mistakes = mistakes_in(text, for_a_project=for_project)
    terminal.result(
        {"mistakes": [{"line": each.line, "message": each.message} for each in mistakes]},
        "\n".join(f"{file}:{each.line}: {each.message}" for each in mistakes) or "It is valid.",
    )
    raise typer.Exit(bool(mistakes))


@policy.command()
def show(project: Project = "", json: Json = False) -> None:
    """Print the revision in force, and say if the org is stopped."""
    api = Api.current()
    revision = _in_force(api, project)
    halt = next((each for each in api.get("halts")["results"] if not each["lifted_at"]), None)
    if halt:
        terminal.say(_about_halt(halt))
    terminal.say(_about_revision(revision))
    terminal.result(revision | {"halt": halt}, revision["text"].rstrip())


@policy.command()
def publish(
    file: Draft = None, presets: Presets = None, project: Project = "", json: Json = False
) -> None:
    """Put a policy in force, as the next revision."""
    api = Api.current()
    revision = api.post("policies", **_draft(api, file, presets, project))
    terminal.result(revision, _about_revision(revision))


@policy.command()
def replay(
    file: Draft = None,
    presets: Presets = None,
    project: Project = "",
    limit: Annotated[int, option("N", "The latest calls: 1,000 by default.")] = 1000,
    json: Json = False,
) -> None:
    """Show what a draft would change about recorded calls. Nothing is published."""
    api = Api.current()
    found = api.post("policies/replay", limit=limit, **_draft(api, file, presets, project))
    which = f"{'the latest ' * found['has_more']}{found['calls']:,} recorded calls"
    total = f"{found['changed']:,} of {which} would fare differently."
    total += f" {found['not_judged']:,} cannot be judged." * bool(found["not_judged"])
    terminal.result(found, "\n".join([*map(_finding, found["changes"] + found["doubts"]), total]))


@policy.command()
def asks(json: Json = False) -> None:
    """List the calls that wait for a person."""
    waiting = list(Api.current().get_all("asks", open="true"))
    terminal.result(waiting, "\n\n".join(map(_about_ask, waiting)) or "No call is waiting.")


@policy.command()
def allow(ask: AskId, note: Note = "", json: Json = False) -> None:
    """Let a waiting call go ahead."""
    _answer(ask, "allow", note)


@policy.command()
def deny(ask: AskId, note: Note = "", json: Json = False) -> None:
    """Deny a waiting call."""
    _answer(ask, "deny", note)


@policy.command()
def stop(
    reason: Annotated[str, option("TEXT", "Every member is shown it.")] = "", json: Json = False
) -> None:
    """Stop every session of the org, and start nothing until `rensei policy resume`."""
    halt = Api.current().post("halts", reason=one_line(reason, 500))
    terminal.result(halt, _about_halt(halt))


@policy.command()
def resume(json: Json = False) -> None:
    """Lift the stop. Runs go on from their saved work."""
    terminal.result(Api.current().post("halts/lift"), "The stop is lifted.")


def _project_id(api: Api, slug: str) -> str | None:
    if not slug:
        return None
    if found := next((each for each in api.get_all("projects") if each["slug"] == slug), None):
        return found["id"]
    raise NotFound("project")


def _in_force(api: Api, slug: str) -> Fields:
    unchosen = [] if slug else list(SAFE_DEFAULT)
    none = {"project": _project_id(api, slug), "number": 0, "text": "", "presets": unchosen}
    revisions = api.get("policies", **({"project": slug} if slug else {}))["results"]
    latest = max(revisions, key=lambda each: each["number"], default=none)
    return latest | {"presets": unchosen} if latest["presets"] is None else latest


def _draft(api: Api, file: Path | None, presets: str | None, slug: str) -> Fields:
    if file is None and presets is None:
        raise WrongCall("Give a file of Cedar, --presets, or both.")
    in_force = _in_force(api, slug)
    text = terminal.read_text(file, limit=_MAX_FILE_CHARACTERS) if file else in_force["text"]
    draft = {"project": in_force["project"], "text": text}
    if presets is not None:
        draft["presets"] = [name for name in presets.replace(",", " ").split() if name != "none"]
    return draft


def _answer(reference: str, answer: str, note: str) -> None:
    api, wanted = Api.current(), reference.strip().rstrip("/").rpartition("/")[2].lower()
    waiting = api.get_all("asks", open="true")
    matches = [ask for ask in waiting if len(wanted) >= 4 and ask["id"].startswith(wanted)]
    if len(matches) > 1:
        raise WrongCall(f"Several asks begin with {wanted}. Give more of the id.")
    if not matches:
        raise Problem("not_found", "No such call is waiting. See `rensei policy asks`.")
    ask = api.post(f"asks/{matches[0]['id']}/{answer}", note=note)
    terminal.result(ask, f"{ask['answer'].capitalize()}: {ask['action']} {one_line(ask['target'])}")


def _about_revision(revision: Fields) -> str:
    name = f"Revision {revision['number']}" if revision["number"] else "The default"
    return f"{name} is in force. Presets: {', '.join(revision['presets']) or 'none'}."


def _about_halt(halt: Fields) -> str:
    since = f"All agents are stopped, by {halt['by']} at {day_and_time(halt['created_at'])}."
    return " ".join(filter(None, [since, halt["reason"], "Lift it with `rensei policy resume`."]))


def _about_ask(ask: Fields) -> str:
    until = f"{', '.join(ask['rules'])}, until {day_and_time(ask['expires_at'])}"
    call = indent(spelt_out(ask["target"]), "    ")
    return f"{ask['id'][:8]}  {ask['action']}  ({until})\n{call}"


def _finding(finding: Fields) -> str:
    fate = f"{finding['before']} -> {finding['after']}" if finding["after"] else "not judged"
    call = f"{finding['action']} {one_line(finding['target'], 100)}"
    return f"{fate:<18} {finding['times']:>4}x  {call}\n{'':<26}{finding['reason']}".rstrip()
