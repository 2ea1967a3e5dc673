"""`rensei routing`."""

from collections.abc import Iterator
from enum import StrEnum
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from uuid import UUID

import typer

from apps.core.errors import Invalid
from apps.core.text import one_line
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall, option

if TYPE_CHECKING:
    from apps.routing.explanation import Record, RecordedPlacement

_MAX_RECORD_CHARACTERS = 10_000_000
_HOW_TO_SAVE = "Save one with `rensei routing explain ID --json`."
_BASES = {
    "": "It is the first usable arm. The record is from before arms were ranked.",
    "pinned": "It is the first usable arm, and there was nothing to rank.",
    "killed": "It is the first usable arm, since a kill switch was on.",
    "shadow": "It is the first usable arm, since the org was in shadow mode.",
    "live": "It was drawn by the live ranking.",
}

routing = typer.Typer(help="Which arm gets the work, and why.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(routing, name="routing")

Everywhere = Annotated[bool, typer.Option("--everywhere", help="For every org. An operator's.")]


class Mode(StrEnum):
    SHADOW = "shadow"
    LIVE = "live"


@routing.command()
def status(json: Json = False) -> None:
    """Show the mode, the kill switches and each arm's posterior."""
    found = Api.current().get("routing/status")
    lines = [
        f"{each['work_type']:<13}{each['mean']:.2f}  Beta({each['alpha']:.1f}, {each['beta']:.1f})"
        f"  {each['rewards']} rewards  ${each['cost_usd']:.2f} a session  {each['arm_key']}"
        for each in found["posteriors"]
    ]
    _print(found, [_standing(found), *(lines or ["No work has had a reward yet."])])


@routing.command()
def mode(mode: Mode, json: Json = False) -> None:
    """Let the ranking choose (live), or only record what it would choose (shadow)."""
    _change("configure", mode=mode)


@routing.command()
def cost_weight(
    weight: Annotated[float, typer.Argument(help="At 0.05, a dollar counts as 5 points.")],
    json: Json = False,
) -> None:
    """Set how much reward each dollar of a session's cost is worth. 0 ignores cost."""
    if not 0 <= weight <= 100:
        raise WrongCall("The cost weight must be a number from 0 to 100.")
    _change("configure", cost_weight=weight)


@routing.command()
def kill(everywhere: Everywhere = False, json: Json = False) -> None:
    """From the next decision on, use the first usable arm and rank nothing."""
    _change("kill", everywhere=everywhere)


@routing.command()
def restore(everywhere: Everywhere = False, json: Json = False) -> None:
    """Turn the kill switch off."""
    _change("restore", everywhere=everywhere)


def _change(action: str, **body: Any) -> None:
    found = Api.current().post(f"routing/{action}", **body)
    _print(found, [_standing(found)])


def _standing(found: dict[str, Any]) -> str:
    said = f"The mode is {found['mode']}, with a cost weight of {found['cost_weight']:g}."
    if found["killed_everywhere"]:
        return f"{said} Nothing is ranked until an operator runs `restore --everywhere`."
    return f"{said} Nothing is ranked until `rensei routing restore`." if found["killed"] else said


@routing.command("list")
def list_decisions(json: Json = False) -> None:
    """Show the latest 100 decisions."""
    rows = Api.current().get("decisions")["results"]
    lines = [f"{r['id']}  {r['work_type']:<13}{r['basis']:<8}{r['arm_key']}" for r in rows]
    _print(rows, lines or ["Nothing has been routed yet."])


@routing.command()
def explain(
    decision: Annotated[
        str,
        typer.Argument(metavar="ID", help="A decision's or its session's; or a file from --json."),
    ],
    json: Json = False,
) -> None:
    """Rebuild a decision from its record, and say if it does not match."""
    from apps.routing.explanation import mismatches

    record = _shaped(given := _record_named(decision))
    faults = mismatches(record)
    verdict = ["The record does not match:", *faults] if faults else ["Rebuilt, it matches."]
    digest = record.ranking and record.ranking.digest
    checked = {"matches": not faults, "mismatches": faults, "ranking_digest": digest}
    _print(given | checked, [*_story(record), "", *verdict])
    raise typer.Exit(1 if faults else 0)


def _record_named(reference: str) -> Any:
    try:
        wanted = UUID(reference)
    except ValueError:
        if reference != "-" and not Path(reference).exists():
            advice = "Give a whole id from `rensei routing list`, or a saved record."
            raise WrongCall(f"{one_line(reference)} is no id and no file. {advice}") from None
        try:
            return loads(terminal.read_text(Path(reference), limit=_MAX_RECORD_CHARACTERS))
        except (ValueError, RecursionError):
            raise Invalid("bad_record", f"{reference} is not JSON. {_HOW_TO_SAVE}") from None
    api = Api.current()
    of_a_session = api.get("decisions", session=wanted)["results"]
    return api.get(f"decisions/{of_a_session[0]['id'] if of_a_session else wanted}")


def _shaped(given: Any) -> "Record":
    from pydantic import ValidationError

    from apps.routing.explanation import Record

    try:
        return Record.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc'])) or 'the whole'}: {first['msg']}"
        raise Invalid(
            "bad_record", f"That is no routing record ({fault}). {_HOW_TO_SAVE}"
        ) from None


def _story(record: "Record") -> Iterator[str]:
    ranking = record.ranking
    yield f"Decision {record.id}: {record.work_type} work, under policy {record.policy_hash[:8]}."
    yield f"The candidates come from the {record.scope} scope:"
    ranked = {each.candidate: each for each in ranking.contenders} if ranking else {}
    for index, candidate in enumerate(record.candidates):
        name = " on ".join(filter(None, [candidate.arm.harness, candidate.arm.profile]))
        name += f" ({candidate.key})" if candidate.key not in ("", name) else ""
        fate = "chosen" if index == record.chosen else "spare"
        if candidate.excluded:
            fate = f"excluded{f' at {candidate.stage}' if candidate.stage else ''}"
            fate += f": {candidate.excluded}"
        yield f"  {index + 1}. {name}: {fate}"
        if each := ranked.get(index):
            yield (
                f"     Beta({each.alpha:.2f}, {each.beta:.2f}), ${each.cost_usd:.2f} a session, "
                f"wins {each.wins:.1%}, drawn with {each.probability:.1%}"
            )
    if ranking:
        yield f"The floor is {ranking.floor:.0%}, and the cost weight {ranking.cost_weight:g}."
        yield f"The seed {ranking.seed} draws candidate {ranking.drawn + 1}."
    yield f"Candidate {record.chosen + 1} was chosen, with propensity {record.propensity:.4g}."
    yield _BASES[record.basis]
    if record.placement:
        yield from _story_of_pools(record.placement)
    if record.evidence:
        yield "The evidence since:"
    for fact in record.evidence:
        where = f"day {fact.number}" if fact.kind == "survival" else f"step {fact.number}"
        yield f"  {fact.kind}, at {where}: {fact.value:.2g}"
    yield (
        "It has no reward yet." if record.reward is None else f"Its reward is {record.reward:.2g}."
    )


def _story_of_pools(placement: "RecordedPlacement") -> Iterator[str]:
    preferred = ", ".join(placement.preference) or "no pool"
    yield f"The card's runtime is {placement.needs.runtime}, and the project prefers {preferred}:"
    for each in placement.options:
        fate = "spare" if placement.chosen else "open; the session has not started"
        if each.excluded:
            fate = f"passed over: {each.excluded}"
        elif each.pool == placement.chosen:
            fate = f"chosen, on {placement.machine}" if placement.machine else "chosen"
        yield f"  {each.pool} ({each.provider}, isolation {each.isolation}): {fate}"


@routing.command()
def evaluate(
    work_type: Annotated[str, option("TYPE", "Such as research or qa.")] = "development",
    days: Annotated[int, option("N", "How far back to read.")] = 90,
    json: Json = False,
) -> None:
    """Estimate from the log what each way of choosing would have earned."""
    found = Api.current().get("routing/evaluation", work_type=work_type, days=days)
    counts = f"Decisions among several arms: {found['decisions']}"
    lines = [f"{counts}, of which {found['without_reward']} have no reward."]
    for each in found["estimates"]:
        lines += [each["policy"], f"  {each['why_not'] or _figures(each, found['confidence'])}"]
        if each["unsupported"] and each["decisions"]:
            lines.append(f"  Left out, since their choice was fixed: {each['unsupported']}.")
    if not found["estimates"]:
        lines.append("There is nothing to evaluate. Assign two arms or more, and let work finish.")
    _print(found, lines)


def _figures(estimate: dict[str, Any], confidence: float) -> str:
    low, high = estimate["interval"]
    return (
        f"IPS {estimate['ips']:.3f}, SNIPS {estimate['snips']:.3f}, {confidence:.0%} interval "
        f"{low:.3f} to {high:.3f}, effective sample {estimate['effective_sample_size']:.0f} "
        f"of {estimate['decisions']}"
    )


def _print(value: Any, lines: list[str]) -> None:
    terminal.result(value, "\n".join(lines))
