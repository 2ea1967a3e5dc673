"""What a node's handler is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

from django.utils import timezone

from apps.core.errors import Problem
from apps.core.registry import Registry
from apps.repos.contract import Forge, forges
from apps.repos.mirror import Mirror
from apps.workflows.lanes import Lane
from apps.workflows.language.controls import Timed
from apps.workflows.language.graph import Node
from apps.workflows.language.signatures import TIMEOUT
from apps.workflows.models import Run, Step
from apps.workflows.position import Position
from apps.workflows.scope import Scope

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)


class RunFailure(Exception):
    """Nothing that this run could try would help. The message says what to correct."""


class RunCancelled(Exception):
    """The work is no longer wanted. The message says why."""


class Waiting(Exception):
    """The step stays open, and is visited again. The message says what it waits for."""


class Asleep(Waiting):
    """It is not visited again before `until`, unless something wakes it."""

    def __init__(self, message: str = "", *, until: datetime | None = None) -> None:
        super().__init__(message)
        self.until = until or _NEVER


@dataclass(frozen=True)
class Result:
    outcome: str
    reason: str = ""
    """Why it was a setback, in a line. Empty if it was none."""
    detail: str = ""
    output: dict[str, Any] = field(default_factory=dict)
    otherwise: tuple[str, ...] = ()
    """Where to go, if the workflow has no branch for the outcome."""
    leaves_its_agent: bool = False


@dataclass
class Visit:
    """A handler changes `run` in memory. The engine saves it as it ends the step."""

    position: Position
    step: Step
    node: Node
    entries: list[tuple[str, dict[str, Any]]] = field(default_factory=list)

    @property
    def run(self) -> Run:
        return self.position.run

    @property
    def lane(self) -> Lane:
        return Lane(self.step.lane)

    @property
    def forge(self) -> Forge:
        return forges[self.run.repository.forge]

    @property
    def mirror(self) -> Mirror:
        return Mirror(self.run.repository)

    @cached_property
    def history(self) -> list[Step]:
        """The steps that ended on the way here, without those of branches beside this one."""
        earlier = self.run.steps.filter(number__lt=self.step.number, ended_at__isnull=False)
        return [step for step in earlier if not self.lane.runs_beside(Lane(step.lane))]

    def base_tip(self) -> str:
        """Where the base branch is now."""
        run = self.run
        if tip := self.forge.fetch(run.repository, run.base_branch):
            return tip
        raise Problem(
            "no_base_branch",
            f"{run.repository} has lost {run.base_branch}. Restore it, then retry.",
        )

    def waiting_since(self, what: str) -> datetime:
        """When this step first waited for that: now, if it never has."""
        waits = self.step.output.setdefault("waits", {})
        if what not in waits:
            waits[what] = timezone.now().isoformat()
            self.step.save(update_fields=["output"])
        return datetime.fromisoformat(waits[what])

    def has_waited_for(self, what: str) -> bool:
        return what in self.step.output.get("waits", {})

    def record(self, entry_type: str, **data: Any) -> None:
        """Put an entry on the chain, in the unit that ends the step."""
        self.entries.append((entry_type, data))

    def scope(self, settings: Any) -> Scope:
        return Scope(self.position, self.lane, self.node.group, for_settings=settings)

    def deadline(self, config: Timed) -> datetime | None:
        return self.step.created_at + config.timeout if config.timeout else None

    def timed_out(self, awaited: str) -> Result:
        return Result(TIMEOUT, f"{self.node.name} timed out while it waited for {awaited}.")


Handler = Callable[[Visit, Any], Result | None]
"""Takes the visit and the node's configuration. None means that it is waiting for something.

It is called again after every event and every crash, so it must adopt what it did before.
"""

H = TypeVar("H", bound=Handler)

handlers: Registry[Handler] = Registry("verb")


def handles(kind: str) -> Callable[[H], H]:
    def register(handler: H) -> H:
        handlers.register(kind, handler)
        return handler

    return register
