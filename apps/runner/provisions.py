"""What an environment provides in each of its sandboxes, as the runner is told it."""

from dataclasses import dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Provisions:
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(**data)
