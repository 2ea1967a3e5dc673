"""Where a step stands among parallel branches and groups."""

from typing import NamedTuple


class Turn(NamedTuple):
    """The step numbered `origin` opened several lanes, and this is the one at `place`."""

    into_a_group: bool
    origin: int
    place: int

    @property
    def family(self) -> str:
        return f"{'g' if self.into_a_group else 'b'}{self.origin}."


class Lane(str):
    """A path such as `g4.0/b7.1/`. The run's own lane is empty. A lane has one open step."""

    __slots__ = ()

    @property
    def turns(self) -> list[Turn]:
        parts = (part for part in self.split("/") if part)
        return [Turn(part[0] == "g", *map(int, part[1:].split("."))) for part in parts]

    def into(self, turn: Turn) -> "Lane":
        return Lane(f"{self}{turn.family}{turn.place}/")

    @property
    def parent(self) -> "Lane":
        return Lane(self[: self.rfind("/", 0, -1) + 1])

    @property
    def kin(self) -> str:
        """What this lane and those opened with it start with."""
        return self.parent + self.turns[-1].family

    @property
    def scope(self) -> "Lane":
        """That of the one call of a group that it is in, or the run's own."""
        return Lane(self[: self.find("/", start) + 1] if (start := self.rfind("g")) >= 0 else "")

    @property
    def forks(self) -> int:
        """How often it has branched within its scope."""
        return self.count("/", len(self.scope))

    def order_of(self, number: int) -> list[tuple[int, int]]:
        """A key that sorts a lane's steps together, after the step that opened the lane."""
        return [*((turn.origin, turn.place) for turn in self.turns), (number, -1)]

    def runs_beside(self, other: "Lane") -> bool:
        for ours, theirs in zip(self.turns, other.turns, strict=False):
            if ours != theirs:
                return ours.origin == theirs.origin
        return False
