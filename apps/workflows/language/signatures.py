"""What a kind of node is configured with, what it gives, and how it can end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from apps.workflows.language.shapes import Shape

BLOCKED = "blocked"
"""Something is in the way that is no fault of the work. Every verb can end so."""
TIMEOUT = "timeout"
DAY = 86_400


class Output(BaseModel):
    """What later steps can read, beside `outcome` and `summary`."""

    model_config = ConfigDict(defer_build=True)


@dataclass(frozen=True)
class Signature:
    config: type[Shape]
    outcomes: tuple[str, ...]
    """The first is the usual one, which `next` follows."""
    output: type[BaseModel] = Output
    summary: str = ""
    needs: tuple[str, ...] = ()
    """The kinds of step that must have come before."""
    is_quick: bool = False
    """It waits for nothing, and changes nothing but its own step."""
    major: int = 1
    run: Callable[..., Any] | None = None
    """A plugin's function. A built-in kind has a handler, which needs Django."""
