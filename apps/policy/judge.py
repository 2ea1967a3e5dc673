"""The only place that calls Cedar.

Left to itself Cedar fails open: a `forbid` that errors is skipped, and a denial is truthy.
So its result never leaves this module.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cedarpy

from apps.core.text import digest, one_line
from apps.policy.vocabulary import Caller, caller_entities, entity, resource_entities
from apps.runner.protocol import ToolCall

BASELINE = Path(__file__).with_name("baseline.cedar").read_text()
MAX_NESTING = 50
"""Cedar's parser recurses, and a deep enough policy would overflow its stack."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Judgement:
    allowed: bool
    reason: str
    rules: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.allowed


@cache
def _schema() -> cedarpy.Schema:
    return cedarpy.Schema.from_str(Path(__file__).with_name("schema.cedarschema").read_text())


@lru_cache(maxsize=256)
def _policies(org_policy: str) -> cedarpy.PolicySet:
    return cedarpy.PolicySet.from_str(f"{BASELINE}\n{org_policy}")


def policy_hash(org_policy: str) -> str:
    return digest(f"{BASELINE}\n{org_policy}")


def mistakes_in(policy: str) -> list[str]:
    depth = 0
    for character in policy:
        depth = max(0, depth + (character in "([{") - (character in ")]}"))
        if depth > MAX_NESTING:
            return [f"Brackets are nested more than {MAX_NESTING} deep."]
    result = cedarpy.validate_policies(policy, _schema())
    if result.validation_passed:
        return []
    return [one_line(str(mistake.error), 300) for mistake in result.errors] or ["It is not valid."]


def judge(caller: Caller, call: ToolCall, *, org_policy: str, during_setup: bool) -> Judgement:
    """Allowed only if every part of the call is."""
    if not (resources := resource_entities(call)):
        unknown = one_line(f"{call.action} {call.target}", 80)
        return Judgement(False, f"Denied: {unknown!r} is not a known action.")
    context = {"tool": call.tool, "during_setup": during_setup}
    entities, rules = caller_entities(caller), set[str]()
    for resource in resources:
        if not (judgement := _ask(call.action, [*entities, resource], context, org_policy)):
            return judgement
        rules.update(judgement.rules)
    return Judgement(True, "Allowed.", tuple(sorted(rules)))


def judge_harness(
    name: str,
    gaps: Sequence[str],
    *,
    project_id: str,
    project_slug: str,
    work_type: str,
    org_policy: str,
) -> Judgement:
    entities = [
        entity("Project", project_id, slug=project_slug),
        entity("Harness", name, name=name, gaps=list(gaps)),
    ]
    return _ask("harness.use", entities, {"work_type": work_type}, org_policy)


def _ask(
    action: str, entities: list[dict[str, Any]], context: dict[str, Any], org_policy: str
) -> Judgement:
    """The first entity is the principal, and the last is the resource."""
    request = {
        "principal": entities[0]["uid"],
        "action": {"type": "Action", "id": action},
        "resource": entities[-1]["uid"],
        "context": context,
    }
    try:
        result = cedarpy.is_authorized(request, _policies(org_policy), entities, _schema())
    except Exception:
        logger.exception("Cedar could not rule")
        return Judgement(False, "Denied: the policy could not be evaluated.")

    diagnostics = result.diagnostics
    if diagnostics.errors:
        said = one_line(str(diagnostics.errors[0]))
        return Judgement(False, f"Denied: the policy could not be evaluated ({said}).")
    names = diagnostics.id_annotations_by_reason
    rules = tuple(sorted(names.get(reason, reason) for reason in diagnostics.reasons))
    if result.decision is cedarpy.Decision.Allow:
        return Judgement(True, "Allowed.", rules)
    if rules:
        return Judgement(False, f"Denied by the policy: {', '.join(rules)}.", rules)
    return Judgement(False, f"Denied: no policy permits this {action}.")
