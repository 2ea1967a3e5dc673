"""What an environment provides. A run keeps a copy, which names secrets and holds none."""

from dataclasses import dataclass
from typing import Any

from apps.runner.provisions import Provisions


@dataclass(frozen=True)
class Reach:
    """Each `host:port` that the baseline policy lets a session connect to."""

    during_setup: list[str]
    always: list[str]


def reach_of(toolchain: dict[str, Any], provisions: dict[str, Any]) -> Reach:
    return Reach(during_setup=toolchain.get("registries", []), always=[])


def for_runner(provisions: dict[str, Any], *, is_check: bool) -> Provisions:
    """Called inside the session's org, as it is launched."""
    return Provisions()
