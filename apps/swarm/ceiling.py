"""How much an agent may hand down. Authority only narrows.

A ceiling is a list of grants, each from one scope. Its quantities are their least and its sets are
their intersections. A child's is its parent's with one grant more, so it cannot be the larger.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, TypeAdapter

from apps.core.errors import Forbidden
from apps.core.text import one_line
from apps.runner.tools.names import with_equivalents

Quantity = Literal["depth", "children", "subtree", "seconds"]
Capability = Literal["tools", "plugins", "work_types", "repositories", "hosts", "models", "pools"]
QUANTITIES: tuple[Quantity, ...] = get_args(Quantity)
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)

USUAL: Mapping[Quantity, int] = {"depth": 2, "children": 8, "subtree": 24, "seconds": 3600}
"""Each holds unless the org or the project has a limit of its own."""
MOST: Mapping[Quantity, int] = {"depth": 8, "children": 100, "subtree": 500, "seconds": 86_400}

_NOUNS: Mapping[Capability, str] = {
    "tools": "tool",
    "plugins": "plugin",
    "work_types": "work_type",
    "repositories": "repository",
    "hosts": "host",
    "models": "model",
    "pools": "pool",
}
_WHO_CAN_WIDEN = {
    "default": "an admin can set a spawn limit for the project or the org",
    "org": "an org admin can change the org's spawn limit",
    "project": "a project admin can change the project's spawn limit",
    "ticket": "a project admin can raise sessions_per_ticket",
    "key": "its owner can make a wider spawn key",
    "stage": "a person can change the step's card, its timeout or the run's environment",
    "agent": "its parent can dispatch an agent with more",
    "card": "you can choose another card",
    "environment": "a project admin can add it to the environment",
}


class Limits(BaseModel):
    """None sets no limit. Zero, and the empty set, allow nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    depth: int | None = None
    """Of the deepest agent, where a workflow's stage and an outside coordinator are at 0."""
    children: int | None = None
    subtree: int | None = None
    seconds: int | None = None
    tools: frozenset[str] | None = None
    plugins: frozenset[str] | None = None
    work_types: frozenset[str] | None = None
    repositories: frozenset[str] | None = None
    hosts: frozenset[str] | None = None
    models: frozenset[str] | None = None
    pools: frozenset[str] | None = None


class Grant(Limits):
    scope: str
    """A kind of scope, and after a colon, which one."""


grant_list = TypeAdapter(list[Grant])


class OverCeiling(Forbidden):
    def __init__(self, code: str, fact: str, *, scope: str) -> None:
        self.scope = scope
        self.remedy = f"Do without it, or {_WHO_CAN_WIDEN[scope.partition(':')[0]]}."
        super().__init__(code, f"{fact} The binding scope is {scope}. {self.remedy}")

    def as_json(self) -> dict[str, str]:
        return {**super().as_json(), "scope": self.scope, "remedy": self.remedy}


@dataclass(frozen=True)
class Bound:
    value: int
    scope: str


@dataclass(frozen=True)
class Ceiling:
    grants: tuple[Grant, ...]

    @classmethod
    def under(cls, stored: list[Grant], inherited: Iterable[Grant]) -> "Ceiling":
        """`stored` are the org's and the project's limits as they are now."""
        unset = [name for name in QUANTITIES if all(getattr(g, name) is None for g in stored)]
        default = Grant.model_validate({"scope": "default"} | {name: USUAL[name] for name in unset})
        return cls((default, *stored, *inherited))

    def bound(self, quantity: Quantity) -> Bound:
        """Of scopes that agree the widest is named: raising a nearer one would not help."""
        given = [(getattr(grant, quantity), grant.scope) for grant in self.grants]
        return min((Bound(*each) for each in given if each[0] is not None), key=lambda b: b.value)

    def allows(self, capability: Capability, member: str) -> bool:
        return self._lacking(capability, member) is None

    def require(self, capability: Capability, members: Iterable[str]) -> None:
        noun = _NOUNS[capability]
        for member in sorted(members):
            if grant := self._lacking(capability, member):
                fact = (
                    f"The {noun.replace('_', ' ')} {one_line(member, 100)!r} is not yours to give."
                )
                raise OverCeiling(f"{noun}_not_granted", fact, scope=grant.scope)

    def _lacking(self, capability: Capability, member: str) -> Grant | None:
        names = with_equivalents([member]) if capability == "tools" else [member]
        sets = ((grant, getattr(grant, capability)) for grant in self.grants)
        return next((g for g, held in sets if held is not None and held.isdisjoint(names)), None)

    def require_room(self, quantity: Quantity, *, used: int, whose: str) -> None:
        bound = self.bound(quantity)
        if used >= bound.value:
            fact = f"{whose} has reached its limit on {quantity}, which is {bound.value}."
            raise OverCeiling(f"{quantity}_exhausted", fact, scope=bound.scope)

    def narrowed(self, asked: Grant) -> tuple[Grant, list[str]]:
        """What a child gets of all that was asked for it, and a note on each quantity clamped."""
        for capability in CAPABILITIES:
            self.require(capability, getattr(asked, capability) or ())
        clamped, notes = dict[str, int](), []
        for quantity in QUANTITIES:
            bound, wanted = self.bound(quantity), getattr(asked, quantity)
            if wanted is not None and wanted > bound.value:
                clamped[quantity] = bound.value
                notes.append(
                    f"{quantity} is clamped from {wanted} to {bound.value} by {bound.scope}."
                )
        return asked.model_copy(update=clamped), notes

    def and_then(self, grant: Grant) -> "Ceiling":
        return Ceiling((*self.grants, grant))

    def as_limits(self) -> Limits:
        limits: dict[str, object] = {name: self.bound(name).value for name in QUANTITIES}
        for name in CAPABILITIES:
            if sets := [held for g in self.grants if (held := getattr(g, name)) is not None]:
                limits[name] = frozenset(each for each in sets[-1] if self.allows(name, each))
        return Limits.model_validate(limits)
