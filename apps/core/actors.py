"""Who did something, as the audit chain names them."""

from dataclasses import dataclass
from typing import Protocol


class Actor(Protocol):
    @property
    def label(self) -> str: ...


@dataclass(frozen=True)
class System:
    label: str = "system"


SYSTEM = System()
