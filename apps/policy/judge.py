"""The only place that asks Cedar for a decision.

Left to itself Cedar fails open: a `forbid` that errors is skipped, and a denial is truthy.
So its result never leaves this module.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

import cedarpy

from apps.core.text import one_line
from apps.policy.layers import BASELINE, SCHEMA, Layer, Policy
from apps.policy.statements import Statement, statements_in
from apps.policy.vocabulary import Caller, caller_entities, entity, resource_entities
from apps.runner.protocol import ToolCall

_MAX_REASON_CHARACTERS = 500
_ANYTHING = "permit (principal, action, resource);"
"""A project's layer is asked by itself, beneath this, so all that it can add is an objection."""

logger = logging.getLogger(__name__)

Outcome = Literal["allowed", "asked", "denied"]
Entity = dict[str, Any]


@dataclass(frozen=True)
class Judgement:
    allowed: bool
    reason: str
    rules: tuple[str, ...] = ()
    ask_seconds: int = 0
    """If a person may still allow it, how long they have."""

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def outcome(self) -> Outcome:
        return "allowed" if self.allowed else "asked" if self.ask_seconds else "denied"


@dataclass(frozen=True)
class _Rule:
    name: str
    reason: str
    ask_seconds: int


@dataclass(frozen=True)
class _Book:
    """A layer, as Cedar has parsed it."""

    whole: cedarpy.PolicySet
    permits: cedarpy.PolicySet
    rules: dict[str, _Rule]
    """By the name that Cedar gives to each, which is its place."""


class _NoRuling(Exception):
    pass


@cache
def schema() -> cedarpy.Schema:
    return cedarpy.Schema.from_str(SCHEMA)


def judge(caller: Caller, call: ToolCall, *, policy: Policy, during_setup: bool) -> Judgement:
    """Allowed only if every part of the call is, by the org and by the project."""
    if not (resources := resource_entities(call)):
        unknown = one_line(f"{call.action} {call.target}", 80)
        return Judgement(False, f"Denied: {unknown!r} is not a known action.")
    context = {"tool": call.tool, "during_setup": during_setup}
    return _judge(call.action, caller_entities(caller), resources, context, policy)


def judge_harness(
    name: str,
    gaps: Sequence[str],
    *,
    project_id: str,
    project_slug: str,
    work_type: str,
    policy: Policy,
) -> Judgement:
    project = entity("Project", project_id, slug=project_slug)
    harness = entity("Harness", name, name=name, gaps=list(gaps))
    return _judge("harness.use", [project], [harness], {"work_type": work_type}, policy)


def judge_pool(
    name: str,
    facts: Mapping[str, object],
    *,
    project_id: str,
    project_slug: str,
    work_type: str,
    policy: Policy,
) -> Judgement:
    project = entity("Project", project_id, slug=project_slug)
    pool = entity("Pool", name, name=name, **facts)
    return _judge("pool.use", [project], [pool], {"work_type": work_type}, policy)


def _judge(
    action: str,
    callers: list[Entity],
    resources: list[Entity],
    context: dict[str, Any],
    policy: Policy,
) -> Judgement:
    """The first of `callers` is the principal."""
    permits, asks = set[_Rule](), set[_Rule]()
    try:
        org = _book(BASELINE, policy.org, "org")
        own = [_book(_ANYTHING, policy.project, "project")] if any(policy.project.texts) else []
        for book, resource in ((book, each) for book in (org, *own) for each in resources):
            question = (action, [*callers, resource], context)
            allowed, places = _decide(book.whole, *question)
            rules = {book.rules[place] for place in places}
            if allowed:
                permits |= rules if book is org else set()
            elif firm := [rule for rule in rules if not rule.ask_seconds]:
                said = f"Denied by the policy: {', '.join(_names(firm))}. {_reasons(firm)}"
                return Judgement(False, said.strip(), _names(firm))
            elif rules and _decide(book.permits, *question)[0]:
                asks |= rules
            else:
                return Judgement(False, f"Denied: no policy permits this {action}.")
    except _NoRuling as error:
        return Judgement(False, f"Denied: the policy could not be evaluated ({error}).")
    except Exception:
        logger.exception("Cedar could not rule")
        return Judgement(False, "Denied: the policy could not be evaluated.")
    if asks:
        return Judgement(False, _reasons(asks), _names(asks), min(r.ask_seconds for r in asks))
    return Judgement(True, "Allowed.", _names(permits))


def _decide(
    policies: cedarpy.PolicySet, action: str, entities: list[Entity], context: dict[str, Any]
) -> tuple[bool, list[str]]:
    """Whether it is allowed, and by which rules. The last entity is the resource."""
    request = {
        "principal": entities[0]["uid"],
        "action": {"type": "Action", "id": action},
        "resource": entities[-1]["uid"],
        "context": context,
    }
    result = cedarpy.is_authorized(request, policies, entities, schema())
    if errors := result.diagnostics.errors:
        raise _NoRuling(one_line(str(errors[0])))
    return result.decision is cedarpy.Decision.Allow, result.diagnostics.reasons


@lru_cache(maxsize=256)
def _book(beneath: str, layer: Layer, whose: str) -> _Book:
    texts = [beneath, *layer.texts]
    statements = [each for text in texts for each in statements_in(text)]
    return _Book(
        whole=cedarpy.PolicySet.from_str("\n".join(texts)),
        permits=cedarpy.PolicySet.from_str("\n".join(s.text for s in statements if s.permits)),
        rules={f"policy{place}": _rule_in(each, whose) for place, each in enumerate(statements)},
    )


def _rule_in(statement: Statement, whose: str) -> _Rule:
    return _Rule(
        name=statement.name_in(whose),
        reason=one_line(statement.annotations.get("reason", ""), _MAX_REASON_CHARACTERS),
        ask_seconds=statement.ask_seconds,
    )


def _names(rules: Iterable[_Rule]) -> tuple[str, ...]:
    return tuple(sorted({rule.name for rule in rules}))


def _reasons(rules: Iterable[_Rule]) -> str:
    return " ".join(sorted({rule.reason for rule in rules if rule.reason}))
