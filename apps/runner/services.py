"""An environment's services, seen from outside. `service_starter.py` starts them in the sandbox."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from apps.runner.door import Door, Knock
from apps.runner.layout import Host
from apps.runner.protocol import Job, Report
from apps.runner.provisions import POSTGRES, REDIS, Service
from apps.runner.spool import Spool

PLAN = "services.json"

# Each sandbox has a loopback and a /tmp of its own, so the usual ports are free and no data is old.
_COMMANDS = {
    POSTGRES: (
        "export PGDATA=/tmp/rensei-postgres"
        " && initdb -U postgres --auth=trust --no-sync --encoding=UTF8"
        " --locale-provider=builtin --builtin-locale=C.UTF-8"
        " && exec postgres -k /tmp -h 127.0.0.1 -c fsync=off -c jit=off",
        "createdb -h 127.0.0.1 -U postgres test",
    ),
    REDIS: ("exec redis-server --bind 127.0.0.1 --dir /tmp --save ''", "redis-cli -e ping"),
}
_VARIABLES = {
    POSTGRES: {
        "DATABASE_URL": "postgresql://postgres:postgres@127.0.0.1:5432/test",
        "PGHOST": "127.0.0.1",
        "PGPORT": "5432",
        "PGUSER": "postgres",
        "PGDATABASE": "test",
    },
    REDIS: {"REDIS_URL": "redis://127.0.0.1:6379/0"},
}


def built_in(services: Sequence[Service]) -> list[str]:
    return [service.name for service in services if not service.command]


def variables_of(services: Sequence[Service]) -> dict[str, str]:
    return {name: value for each in built_in(services) for name, value in _VARIABLES[each].items()}


class Services:
    def __init__(self, job: Job, host: Host, spool: Spool) -> None:
        self.failure: Report | None = None
        self._declared = job.provisions.services
        self._must_start = job.setup_must_pass
        self._host = host
        self._programs = Path(host.programs, "bin")
        self._spool = spool
        self._heard = False

    def obstacle(self) -> str:
        if self._host.containers and (named := built_in(self._declared)):
            advice = "Install it in the pool's image, and give the service a command."
            return f"A container pool has no built-in {named[0]}. {advice}"
        if self._declared and not (self._host.bwrap or self._host.containers):
            return "Services need the sandbox's own loopback. Run without --unsandboxed."
        if built_in(self._declared) and not (self._programs / "postgres").exists():
            return "PostgreSQL and Redis are not installed. Start Rensei again with `rensei up`."
        return ""

    def lay_on(self, inbox: Path, door: Door) -> None:
        """From now on, each command of the session starts them first."""
        if not self._declared:
            return
        door.routes["services"] = self._hear
        plan = {
            "services": [asdict(self._spelled_out(service)) for service in self._declared],
            "must_start": self._must_start,
            "programs": str(self._programs) if built_in(self._declared) else "",
        }
        (inbox / PLAN).write_text(json.dumps(plan))

    def _spelled_out(self, service: Service) -> Service:
        if service.command:
            return service
        # The project's variables, such as PGDATA or a locale, are not meant for these.
        alone = ["/usr/bin/env", "-i", f"PATH={self._programs}", "/bin/sh", "-c"]
        command, ready = (shlex.join([*alone, each]) for each in _COMMANDS[service.name])
        return replace(service, command=command, ready=ready)

    def _hear(self, knock: Knock) -> dict[str, Any]:
        """How the start went. Only the first word counts: after that, the agent can speak too."""
        first, self._heard = not self._heard, True
        match json.loads(knock.body) if first else None:
            case {"complaint": str(complaint), "output": str(output)} if complaint:
                self._spool.add("error", f"{complaint}\n{output}")
                if self._must_start:
                    self.failure = Report("setup_failed", note=complaint, output=output)
        return {}
