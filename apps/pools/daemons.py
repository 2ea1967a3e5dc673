"""Runners on an org's own machines. Nothing calls a daemon: it asks what its rows say."""

import json
from dataclasses import asdict, replace

from apps.core import crypto
from apps.core.wakeups import wake
from apps.pools.contract import Isolation, Options, Provider
from apps.pools.models import Pool, WorkArea
from apps.runner.protocol import Job


class DaemonOptions(Options):
    unsandboxed: bool = False


class DaemonProvider(Provider):
    options_shape = DaemonOptions
    has_machines = True

    def isolation(self, pool: Pool) -> Isolation:
        return Isolation.NONE if DaemonOptions(**pool.options).unsandboxed else Isolation.SEALED

    def has_harness(self, pool: Pool, name: str) -> bool:
        having = pool.machines.filter(revoked_at=None, harnesses__contains=[name])
        return super().has_harness(pool, name) or having.exists()

    def obstacle(self, pool: Pool) -> str | None:
        return None

    def start(self, area: WorkArea, job: Job) -> None:
        text = json.dumps(asdict(with_only_its_own_secrets(job)))
        sealed = crypto.encrypt(text.encode(), bound_to=area.id)
        _tell(area, encrypted_job=sealed, was_started=False, must_stop=False, has_stopped=False)

    def is_alive(self, area: WorkArea) -> bool:
        return not area.has_stopped

    def stop(self, area: WorkArea) -> None:
        _tell(area, encrypted_job="", must_stop=True)

    def remove(self, area: WorkArea) -> None:
        """Its daemon does, once it hears that the row is marked as removed."""


def _tell(area: WorkArea, **changes: object) -> None:
    WorkArea.objects.filter(id=area.id).update(**changes)
    wake(area.machine_id)


def with_only_its_own_secrets(job: Job) -> Job:
    """A runner is told the org's secrets to mask them. A machine must not learn the others so."""
    given = json.dumps(asdict(replace(job, secrets=[])))
    known = [secret for secret in job.secrets if json.dumps(secret.strip())[1:-1] in given]
    return replace(job, secrets=known)
