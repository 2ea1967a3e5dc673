"""What the platform asks of a pool provider. It starts, stops and finds runners, and no more."""

from typing import Protocol

from apps.core.registry import Registry
from apps.pools.models import WorkArea
from apps.runner.protocol import Job


class Provider(Protocol):
    sandboxed: bool

    def obstacle(self) -> str | None:
        """Why no session can run here, with the remedy. None if one can."""

    def start(self, area: WorkArea, job: Job) -> None: ...

    def is_alive(self, area: WorkArea) -> bool: ...

    def remove(self, area: WorkArea) -> None: ...

    def stop(self, area: WorkArea) -> None:
        """End the runner, and its sandbox with it, at once."""


providers: Registry[Provider] = Registry("provider")
