"""A compiled workflow, as the engine walks it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

from apps.core.errors import Invalid
from apps.core.validation import shaped
from apps.workflows.language import expressions
from apps.workflows.language.grammar import Cron, GroupDefinition, SignalTrigger, Trigger, Webhook
from apps.workflows.language.mistakes import suggest
from apps.workflows.language.shapes import Shape, conform
from apps.workflows.language.signatures import Signature
from apps.workflows.language.source import Location
from apps.workflows.language.types import Type
from apps.workflows.language.values import keepable

S = TypeVar("S", bound=Shape)

ASSIGNED = "ticket.assigned"


def closure(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    reached, waiting = set(), list(starts)
    while waiting:
        if (each := waiting.pop()) not in reached:
            reached.add(each)
            waiting.extend(following(each))
    return reached


@dataclass(frozen=True, kw_only=True)
class Configured:
    config: Shape
    """As it was written: a field that holds an expression has no value yet."""
    settings: Mapping[str, Any]
    place: Location = field(compare=False)

    @cached_property
    def templates(self) -> dict[str, Any]:
        keys = (key for key in self.config.templated_keys() if key in self.settings)
        return {
            key: self.settings[key] for key in keys if expressions.holds_one(self.settings[key])
        }

    def config_in(self, context: Mapping[str, Any]) -> Any:
        """With each expression's value in its place. Raises `Invalid` if one does not fit."""
        filled = expressions.render(self.templates, context)
        return shaped({**self.settings, **filled}, type(self.config))


@dataclass(frozen=True, kw_only=True)
class Start(Configured):
    """A trigger, and the step at which its runs begin."""

    id: str
    kind: str
    config: Trigger
    node: str = ""

    def data_from(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What its runs read as `trigger.data`. Raises `Invalid` if it is not as declared."""
        data = keepable(dict(given), "The trigger's data")
        if isinstance(self.config, Cron):
            return {"scheduled_at": str(data.get("scheduled_at") or datetime.now(UTC).isoformat())}
        if isinstance(self.config, Webhook):
            ports = self.config.inputs
            return conform(data, ports, "inputs", strict=False) if ports else data
        return conform(data, getattr(self.config, "inputs", {}), "inputs")


@dataclass(frozen=True, kw_only=True)
class Node(Configured):
    id: str
    """In a group, it is `GROUP/STEP`."""
    type: str
    kind: str
    """An action's verb, a gate's type or a condition's mode. For the others, their type again."""
    signature: Signature = field(compare=False, repr=False)
    outcomes: tuple[str, ...]
    edges: Mapping[str, tuple[str, ...]]
    ends_well_on: frozenset[str]
    """An outcome that is in neither this nor `edges` is a failure."""
    written: frozenset[str] = field(compare=False)
    """The outcomes that the file says something about."""
    output: Type = field(repr=False)
    labels: Mapping[str, str]

    @property
    def group(self) -> str:
        return self.id.rpartition("/")[0]

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def goes_back(self) -> bool:
        """An escalation that leads nowhere returns to the step that escalated."""
        return self.kind == "escalation" and not self.written

    def targets(self, *, counted: bool = True) -> list[str]:
        """Without those that a loop counts, a graph has no cycle."""
        skipped = None if counted or self.type != "loop" else "again"
        return [each for outcome, ids in self.edges.items() if outcome != skipped for each in ids]


@dataclass(frozen=True)
class Group:
    start: str
    definition: GroupDefinition


@dataclass(frozen=True)
class Fork:
    """Where one outcome leads to several steps, which then run side by side."""

    join: str | None
    branches: tuple[frozenset[str], ...]
    """The steps of each. To go to any other is to leave, which stops the rest."""


@dataclass(frozen=True)
class Graph:
    name: str
    description: str
    project: str
    triggers: Mapping[str, Start]
    nodes: Mapping[str, Node]
    groups: Mapping[str, Group]
    forks: Mapping[tuple[str, str], Fork]

    @cached_property
    def forks_around(self) -> Counter[str]:
        """For each step, how many parallel branches it lies in."""
        branches = (branch for fork in set(self.forks.values()) for branch in fork.branches)
        return Counter(name for branch in branches for name in branch)

    def redone_by(self, loop: str) -> set[str]:
        return self.ahead_of(self.nodes[loop].edges.get("again", ()))

    def ahead_of(self, starts: Iterable[str]) -> set[str]:
        """These steps, and all that they lead to without going round a loop."""
        return closure(starts, lambda name: self.nodes[name].targets(counted=False))

    @property
    def signals(self) -> frozenset[str]:
        configs = (each.config for each in self.triggers.values())
        return frozenset(c.signal_event_type for c in configs if isinstance(c, SignalTrigger))

    def trigger_for(self, name: str = "", *, signal: str = "") -> Start:
        """The one named; or that for the signal; or the one that suits a ticket filed by hand."""
        if name and name not in self.triggers:
            advice = suggest(name, self.triggers)
            raise Invalid("unknown_trigger", f"{self.name} has no such trigger. {advice}")

        def rank(each: Start) -> list[bool]:
            hears = getattr(each.config, "signal_event_type", None)
            return [each.id == name, hears == signal, each.kind == "manual", hears == ASSIGNED]

        return max(self.triggers.values(), key=rank)

    def configs(self, shape: type[S]) -> list[S]:
        return [node.config for node in self.nodes.values() if isinstance(node.config, shape)]

    def as_json(self) -> dict[str, Any]:
        nodes = self.nodes.values()
        return {
            "name": self.name,
            "start": self.trigger_for().node,
            "triggers": [
                {"id": each.id, "kind": each.kind, "node": each.node, "config": each.settings}
                for each in self.triggers.values()
            ],
            "nodes": [
                {"id": node.id, "type": node.type, "kind": node.kind, "config": node.settings}
                for node in nodes
            ],
            "edges": [
                {"from": node.id, "on": outcome, "to": target}
                for node in nodes
                for outcome, targets in node.edges.items()
                for target in targets
            ],
        }
