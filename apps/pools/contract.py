"""What the platform asks of a pool provider. It starts, stops and finds runners, and no more."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from apps.core.registry import Registry
from apps.pools.models import Pool, WorkArea
from apps.runner.harnesses import DRIVEN
from apps.runner.protocol import Job


class Isolation(IntEnum):
    """What really stands between an agent and the machine that it runs on."""

    NONE = 0
    CONTAINER = 1
    """Files and processes of its own, but its runner's network."""
    SEALED = 2
    """No network either: its only way out is its runner's socket."""

    @property
    def label(self) -> str:
        return self.name.lower()


class Options(BaseModel):
    """The shape of a pool's `options`."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Provider(ABC):
    """Each method that acts is safe to repeat, and raises `Unavailable` if its engine is away."""

    options_shape: ClassVar[type[Options]] = Options
    runtime: ClassVar[Literal["local", "cloud"]] = "local"
    on_this_host: ClassVar[bool] = False
    """Its runners see the platform's disk, and so the toolchain that a run borrows from it."""
    has_machines: ClassVar[bool] = False
    """They are an org's own, so its admins manage the pool, and not an operator."""
    keeps_areas: ClassVar[bool] = True
    """A work area outlives its runner, so that a second one can save what is in it."""
    shares_trees: ClassVar[bool] = True
    """One session can work in another's tree, as a pod's do."""
    seconds_to_start: ClassVar[float] = 0
    """Added to a session's first lease, where its runner may wait for a node and an image."""

    @abstractmethod
    def isolation(self, pool: Pool) -> Isolation: ...

    def has_harness(self, pool: Pool, name: str) -> bool:
        """Asked within a unit of work, so it calls nothing."""
        return name not in DRIVEN

    def can_be_asked_here(self, pool: Pool) -> bool:
        """Whether this process has what `obstacle` needs. A worker is taken to."""
        return True

    @abstractmethod
    def obstacle(self, pool: Pool) -> str | None:
        """Why no session can start here now, with the remedy. None if one can."""

    def obstacle_after_mending(self, pool: Pool) -> str | None:
        """It may take minutes, so it is never asked under the pool's lock."""
        return self.obstacle(pool)

    @abstractmethod
    def start(self, area: WorkArea, job: Job) -> None:
        """`area.starts` counts this start. After the first, the last runner has ended."""

    @abstractmethod
    def is_alive(self, area: WorkArea) -> bool:
        """Whether its runner runs, or is on its way."""

    @abstractmethod
    def stop(self, area: WorkArea) -> None:
        """End the runner, and its sandbox with it, at once."""

    @abstractmethod
    def remove(self, area: WorkArea) -> None: ...


providers: Registry[Provider] = Registry("provider")
