"""Keeping a machine's work areas as the platform says that they should be."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from uuid import UUID

from apps.core.errors import Problem
from apps.pools.protocol import Facts, Held, Instructions, Standing, Start
from apps.runner.harnesses import DRIVEN
from apps.runner.nursery import nursery
from apps.runner.protocol import Job
from apps.runner.site import Site
from rensei.cli.client import Unreachable
from rensei.daemon.line import Line, is_revocation
from rensei.home import write_private

_RETRY_SECONDS = 1
_SETTLE_SECONDS = 0.02
_REMOVE_AGAIN_SECONDS = 60
_SWEEP_SECONDS = 600


class Keeper:
    def __init__(
        self, site: Site, line: Line, *, capacity: int, say: Callable[[str], None]
    ) -> None:
        self._site = site
        self._line = line
        self._capacity = capacity
        self._say = say
        self._version = version("rensei")
        self._going: set[UUID] = set()
        self._last_said = ""

    def facts(self) -> Facts:
        folder = Path(self._site.harnesses)
        return Facts(
            hostname=socket.gethostname(),
            version=self._version,
            capacity=self._capacity,
            harnesses=[name for name, harness in DRIVEN.items() if harness.is_installed(folder)],
            sandboxed=bool(self._site.bwrap),
        )

    def run(self) -> None:
        """Until it is interrupted or revoked. Only a revocation stops its runners."""
        nursery.open()
        threading.Thread(target=self._sweep, daemon=True).start()
        while True:
            try:
                self._obey(self._line.poll(Standing(facts=self.facts(), areas=self._held())))
            except Unreachable as away:
                self._tell(f"{away.message} Sessions wait, and the daemon keeps trying.")
                time.sleep(_RETRY_SECONDS)
            except Problem as problem:
                if is_revocation(problem):
                    for area in self._site.areas():
                        self._site.stop(area)
                raise

    def _tell(self, news: str) -> None:
        if news != self._last_said:
            self._say(news)
        self._last_said = news

    def _starts_file(self, area: object) -> Path:
        return self._site.layout(str(area)).root / "starts"

    def _held(self) -> dict[UUID, Held]:
        held = {}
        for name in self._site.areas():
            with suppress(FileNotFoundError, NotADirectoryError, ValueError):
                if UUID(name) not in self._going:
                    starts = int(self._starts_file(name).read_text())
                    held[UUID(name)] = Held(starts=starts, is_alive=self._site.is_alive(name))
        return held

    def _obey(self, instructions: Instructions) -> None:
        for area in instructions.stop:
            self._site.stop(str(area))
        for start in instructions.start:
            self._start(start)
        for area in instructions.remove:
            self._going.add(area)
            threading.Thread(target=self._remove, args=[area], daemon=True).start()
        if not instructions.is_draining:
            self._tell(f"{self._line.identity.name} is ready, for {self._capacity} at once.")
        elif any(held.is_alive for held in self._held().values()):
            self._tell("Draining: it finishes its sessions, and takes no more.")
        else:
            self._tell("Drained: no session is left, so the machine can be stopped.")
        time.sleep(_SETTLE_SECONDS)

    def _start(self, start: Start) -> None:
        """The start is noted first, so that one which fails is reported as a runner that ended."""
        area, noted = str(start.area), self._starts_file(start.area)
        if self._site.is_alive(area) or (noted.exists() and int(noted.read_text()) >= start.starts):
            return
        try:
            noted.parent.mkdir(parents=True, exist_ok=True)
            write_private(noted, str(start.starts))
            job = replace(Job.from_json(start.job), platform_url=self._line.identity.url)
            self._site.start(area, job)
        except (KeyError, TypeError):
            self._tell("A job could not be read. Upgrade Rensei here to the platform's version.")
        except OSError as error:
            self._tell(f"A session could not start: {error}")
            time.sleep(_RETRY_SECONDS)

    def _remove(self, area: UUID) -> None:
        try:
            self._site.stop(str(area))
            self._site.remove(str(area))
        except OSError as error:
            self._say(f"The work area {area} could not be removed yet: {error}")
            with suppress(OSError):
                write_private(self._starts_file(area), "1")  # Or it would not be reported again.
            time.sleep(_REMOVE_AGAIN_SECONDS)
        finally:
            self._going.discard(area)

    def _sweep(self) -> None:
        while True:
            with suppress(OSError):
                self._site.sweep()
            time.sleep(_SWEEP_SECONDS)
