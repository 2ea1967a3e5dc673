"""Values that can be changed in many places at once, and merged in any order to one result.

Each is immutable, and each `merge` is commutative, associative and idempotent.
"""

from typing import Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

T = TypeVar("T")

Stamp = tuple[int, str]
"""A logical time, and the node that wrote then. No node uses one time twice."""


class Crdt(BaseModel):
    """Merges field by field, so a record of such values is one too."""

    model_config = ConfigDict(frozen=True)

    def merge(self, other: Self) -> Self:
        return self.but(**{name: mine.merge(getattr(other, name)) for name, mine in self})

    def but(self, **fields: object) -> Self:
        return self.model_copy(update=fields)


class GCounter(Crdt):
    counts: dict[str, int] = {}

    @property
    def value(self) -> int:
        return sum(self.counts.values())

    def of(self, node: str) -> int:
        return self.counts.get(node, 0)

    def increment(self, node: str) -> Self:
        return self.but(counts=self.counts | {node: self.of(node) + 1})

    def merge(self, other: Self) -> Self:
        nodes = self.counts.keys() | other.counts.keys()
        return self.but(counts={node: max(self.of(node), other.of(node)) for node in nodes})


class VectorClock(GCounter):
    """How many of each node's events have been seen."""

    def stamp(self, node: str) -> Stamp:
        """Later than the stamp of every event that this clock has seen."""
        return self.value, node


class GSet(Crdt, Generic[T]):
    members: frozenset[T] = frozenset()

    def add(self, member: T) -> Self:
        return self.but(members=self.members | {member})

    def merge(self, other: Self) -> Self:
        return self.but(members=self.members | other.members)


class LWWRegister(Crdt, Generic[T]):
    value: T | None = None
    stamp: Stamp = (0, "")

    def set(self, value: T, stamp: Stamp) -> Self:
        return self.merge(self.but(value=value, stamp=stamp))

    def merge(self, other: Self) -> Self:
        return other if other.stamp > self.stamp else self


class LWWMap(Crdt, Generic[T]):
    entries: dict[str, tuple[Stamp, T]] = {}

    def get(self, key: str) -> T | None:
        return self.entries[key][1] if key in self.entries else None

    def set(self, key: str, value: T, stamp: Stamp) -> Self:
        return self.merge(self.but(entries={key: (stamp, value)}))

    def merge(self, other: Self) -> Self:
        newer = {
            key: entry
            for key, entry in other.entries.items()
            if key not in self.entries or entry[0] > self.entries[key][0]
        }
        return self.but(entries=self.entries | newer)


class ORSet(Crdt, Generic[T]):
    """A removal takes out only the additions that it has seen, so one made meanwhile wins."""

    added: frozenset[tuple[T, Stamp]] = frozenset()
    removed: frozenset[tuple[T, Stamp]] = frozenset()

    @property
    def members(self) -> frozenset[T]:
        return frozenset(member for member, _ in self.added - self.removed)

    def add(self, member: T, stamp: Stamp) -> Self:
        return self.but(added=self.added | {(member, stamp)})

    def remove(self, member: T) -> Self:
        return self.but(removed=self.removed | {each for each in self.added if each[0] == member})

    def merge(self, other: Self) -> Self:
        return self.but(added=self.added | other.added, removed=self.removed | other.removed)
