"""The several ways in which a step's data says where it leads, and names other steps."""

import re
from functools import reduce
from operator import getitem
from typing import Any

from apps.workflows.language import expressions
from apps.workflows.language.controls import DEFAULT
from apps.workflows.language.grammar import END, FAIL
from apps.workflows.language.graph import Node
from apps.workflows.language.signatures import TIMEOUT
from apps.workflows.language.source import Location

Json = dict[str, Any]

_SPELLINGS = {"yes": "true", "no": "false"}


def leads_of(node: Node) -> dict[str, list[str]]:
    """For each outcome that the file says something about: its steps, or `end`, or `fail`."""
    return {
        outcome: [each.rpartition("/")[2] for each in node.edges.get(outcome, ())]
        or [END if outcome in node.ends_well_on else FAIL]
        for outcome in dict.fromkeys([*node.outcomes, *sorted(node.written)])
        if outcome in node.written
    }


def sections_of(step: Json) -> list[Json]:
    return [step[key] for key in ("gateConfig", "config") if isinstance(step.get(key), dict)]


def value_at(data: Any, place: Location) -> Any:
    """None if a key on the way is misspelt. The compiler reads past that, and the data does not."""
    try:
        return reduce(getitem, place, data)
    except (LookupError, TypeError):
        return None


def put(holder: Json, key: str, value: Any) -> None:
    """None takes the key away."""
    if value is None:
        holder.pop(key, None)
    else:
        holder[key] = value


def put_in(holder: Json, section: str, key: str, value: Any) -> None:
    """The section is there only while it holds something."""
    inner = holder[section] if isinstance(holder.get(section), dict) else {}
    put(inner, key, value)
    put(holder, section, inner or None)


def lead(step: Json, node: Node, outcome: str, to: list[str]) -> None:
    """Say it where the step says it already."""
    branches = step["branches"] if isinstance(step.get("branches"), dict) else {}
    spelling = _SPELLINGS.get(outcome) if node.kind == "boolean" else None
    key = next((each for each in branches if each.lower() == spelling), outcome)
    handle = step.get("defaultHandle")
    usual = handle if handle and node.kind != "switch" else node.outcomes[0]
    if outcome == TIMEOUT:
        for section in sections_of(step):
            section.pop("onTimeout", None)
    if outcome == DEFAULT and node.kind == "switch":
        step.pop("defaultHandle", None)
    is_simple = not branches and node.type not in ("condition", "loop")
    if outcome == usual and key not in branches and (step.get("next") or is_simple):
        put(step, "next", _like(step.get("next", []), to))
    else:
        put_in(step, "branches", key, _like(branches.get(key), to))


def _like(before: Any, names: list[str]) -> Any:
    return names[0] if len(names) == 1 and not isinstance(before, list) else names or None


def redirect(step: Json, old: str, new: list[str]) -> None:
    """Whatever leads to `old` leads to `new` in its place."""

    def swapped(written: Any) -> Any:
        names = written if isinstance(written, list) else [written]
        if old not in names:
            return written
        names = [each for name in names for each in (new if name == old else [name])]
        return _like(written, [each for n, each in enumerate(names) if each not in names[:n]])

    if step.get("next"):
        put(step, "next", swapped(step["next"]))
    if isinstance(branches := step.get("branches"), dict):
        for outcome, written in list(branches.items()):
            if (now := swapped(written)) is not written:
                put_in(step, "branches", outcome, now)
    for section in sections_of(step):
        if str(section.get("onTimeout")).replace(" ", "") == f"branch:{old}":
            put(section, "onTimeout", f"branch:{new[0]}" if new else None)


def with_step_renamed(value: Any, old: str, new: str) -> Any:
    """A setting whose expressions read the step under its new name."""
    if isinstance(value, dict):
        return {key: with_step_renamed(each, old, new) for key, each in value.items()}
    if isinstance(value, list):
        return [with_step_renamed(each, old, new) for each in value]
    if not isinstance(value, str):
        return value
    return expressions.EXPRESSION.sub(lambda found: renamed_in(found[0], old, new), value)


def renamed_in(expression: str, old: str, new: str) -> str:
    dotted = rf"nodes\.{old}\b" if "-" not in old else "(?!)"
    is_a_word = "-" not in new
    spellings = {
        rf"has\({dotted}\)": f"has(nodes.{new})" if is_a_word else f'("{new}" in nodes)',
        dotted: f"nodes.{new}" if is_a_word else f'nodes["{new}"]',
        **{rf"nodes\[{q}{old}{q}\]": f"nodes[{q}{new}{q}]" for q in "'\""},
        **{rf"{q}{old}{q} +in +nodes\b": f"{q}{new}{q} in nodes" for q in "'\""},
    }
    a_string = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    any_of = "|".join(rf"(?<![\w.])({each})" for each in spellings)
    replacements = list(spellings.values())
    return re.sub(
        f"{any_of}|{a_string}",
        lambda found: replacements[found.lastindex - 1] if found.lastindex else found[0],
        expression,
    )
