"""Rebuilding a decision from its record, with no database and no settings."""

from collections.abc import Iterator
from math import isclose
from typing import Literal

from pydantic import BaseModel, Field

from apps.routing.ranking import Ranking, distinct, draw, with_odds

_TOLERANCE = 1e-6
"""Far above what another machine or another scipy would round differently."""


class RecordedArm(BaseModel):
    harness: str
    profile: str = ""


class RecordedCandidate(BaseModel):
    arm: RecordedArm
    key: str = ""
    excluded: str | None = None
    stage: str | None = None


class RecordedEvidence(BaseModel):
    kind: str
    number: int
    value: float


class RecordedNeeds(BaseModel):
    runtime: str


class RecordedPool(BaseModel):
    pool: str
    provider: str
    isolation: str
    excluded: str | None = None


class RecordedPlacement(BaseModel):
    needs: RecordedNeeds
    preference: list[str]
    options: list[RecordedPool]
    chosen: str = ""
    """Empty until the session starts."""
    machine: str = ""


class Record(BaseModel):
    """A decision as the API gives it. The defaults are those of one from before any ranking."""

    id: str
    work_type: str
    scope: str
    policy_hash: str
    candidates: list[RecordedCandidate]
    chosen: int = Field(ge=0)
    basis: Literal["", "pinned", "shadow", "killed", "live"] = ""
    arm_key: str = ""
    propensity: float = 1
    ranking: Ranking | None = None
    placement: RecordedPlacement | None = None
    evidence: list[RecordedEvidence] = []
    reward: float | None = None


def mismatches(record: Record) -> list[str]:
    """Each way in which the record's outcome does not follow from its inputs."""
    return [*_mismatches(record), *_misplacements(record.placement)]


def _misplacements(placement: RecordedPlacement | None) -> Iterator[str]:
    if placement and placement.chosen:
        first = next((each.pool for each in placement.options if not each.excluded), "none")
        if placement.chosen != first:
            yield f"The pool is {placement.chosen}, and the first that could take it is {first}."


def _mismatches(record: Record) -> Iterator[str]:
    usable = {index: each.key for index, each in enumerate(record.candidates) if not each.excluded}
    if record.chosen not in usable:
        yield "The choice is no usable candidate."
        return
    if record.arm_key != usable[record.chosen]:
        yield f"The choice is {usable[record.chosen]}, and is recorded as {record.arm_key}."
    if (record.basis in ("shadow", "live")) != bool(ranking := record.ranking):
        yield "A record has a ranking exactly when its basis is shadow or live."
    chosen, propensity = min(usable), 1.0
    if ranking:
        yield from _mismatches_in(ranking, distinct(usable))
        if record.basis == "live":
            chosen, propensity = ranking.drawn, ranking.probability_of(ranking.drawn)
    if record.chosen != chosen:
        yield f"Candidate {record.chosen + 1} was chosen, and it should be {chosen + 1}."
    if not isclose(record.propensity, propensity, abs_tol=_TOLERANCE):
        yield f"The propensity is {record.propensity:.6f}, and should be {propensity:.6f}."


def _mismatches_in(ranking: Ranking, keys: dict[int, str]) -> Iterator[str]:
    if [(each.candidate, each.key) for each in ranking.contenders] != list(keys.items()):
        yield "The arms that were ranked are not the usable ones."
    again = with_odds(ranking.contenders, cost_weight=ranking.cost_weight, floor=ranking.floor)
    for logged, found in zip(ranking.contenders, again, strict=True):
        for what, name in (("wins", "chance of winning"), ("probability", "probability")):
            was, should_be = getattr(logged, what), getattr(found, what)
            if not isclose(was, should_be, abs_tol=_TOLERANCE):
                yield f"The {name} of {logged.key} is {was:.6f}, and should be {should_be:.6f}."
    if (drawn := draw(ranking.contenders, ranking.seed)) != ranking.drawn:
        yield f"The seed draws candidate {drawn + 1}, and the record says {ranking.drawn + 1}."
