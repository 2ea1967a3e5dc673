"""Runners on the platform's own host."""

from pathlib import Path

from django.conf import settings

from apps.pools.contract import Isolation, Provider
from apps.pools.diagnosis import sandbox_obstacle
from apps.pools.models import Pool, WorkArea
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import Job
from apps.runner.site import Site


def this_host(*, bwrap: str = "") -> Site:
    return Site(
        settings.RENSEI_HOME,
        bwrap,
        harnesses=settings.RENSEI_HARNESSES,
        programs=settings.RENSEI_PROGRAMS,
        hidden=settings.RENSEI_PRIVATE_FOLDERS,
        has_the_mirrors=True,
    )


class _LocalProvider(Provider):
    on_this_host = True
    site: Site

    def has_harness(self, pool: Pool, name: str) -> bool:
        return HARNESSES[name].is_installed(Path(self.site.harnesses))

    def start(self, area: WorkArea, job: Job) -> None:
        self.site.start(str(area.id), job)

    def is_alive(self, area: WorkArea) -> bool:
        return self.site.is_alive(str(area.id))

    def stop(self, area: WorkArea) -> None:
        self.site.stop(str(area.id))

    def remove(self, area: WorkArea) -> None:
        self.site.remove(str(area.id))


class BubblewrapProvider(_LocalProvider):
    site = this_host(bwrap=settings.RENSEI_BWRAP)
    _has_worked = False

    def isolation(self, pool: Pool) -> Isolation:
        return Isolation.SEALED

    def obstacle(self, pool: Pool) -> str | None:
        """Every session asks, so once a sandbox has started, no other is tried."""
        obstacle = None if self._has_worked else sandbox_obstacle(self.site.bwrap)
        self._has_worked = obstacle is None
        return obstacle


class UnsandboxedProvider(_LocalProvider):
    site = this_host()

    def isolation(self, pool: Pool) -> Isolation:
        return Isolation.NONE

    def obstacle(self, pool: Pool) -> str | None:
        return None
