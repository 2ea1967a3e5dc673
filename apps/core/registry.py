"""How an upper floor plugs into a lower one."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from apps.core.errors import Invalid

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._members: dict[str, T] = {}

    def register(self, name: str, member: T) -> None:
        self._members[name] = member

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._members))

    def __getitem__(self, name: str) -> T:
        self.require(name)
        return self._members[name]

    def require(self, name: str) -> None:
        if name not in self._members:
            raise Invalid(
                f"unknown_{self._noun}",
                f"There is no {self._noun} named {name!r}. Use one of: {', '.join(self)}.",
            )
