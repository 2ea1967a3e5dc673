"""The work areas of one machine, and their runners, which outlive whoever starts them."""

import fcntl
import json
import os
import signal
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from apps.core.filelocks import is_held
from apps.runner.layout import Host, Layout
from apps.runner.nursery import nursery
from apps.runner.protocol import Job, Toolchain
from apps.runner.sweeping import remove_folder, sweep_scraps, sweep_setup_cache


@dataclass(frozen=True)
class Site:
    home: Path
    bwrap: str
    harnesses: str
    programs: str
    hidden: list[str]
    has_the_mirrors: bool
    """It is the platform's own host. Any other keeps copies."""
    toolchain: Toolchain | None = None

    def layout(self, area: str) -> Layout:
        return Layout(self.home / "work" / area)

    def areas(self) -> list[str]:
        return [folder.name for folder in self.home.glob("work/*")]

    def start(self, area: str, job: Job) -> None:
        layout = self.layout(area)
        layout.root.parent.mkdir(mode=0o700, exist_ok=True)
        layout.root.mkdir(exist_ok=True)
        host = Host(
            str(layout.root),
            self.bwrap,
            harnesses=self.harnesses,
            hidden=self.hidden,
            programs=self.programs,
            setup_cache=str(self.home / "setup"),
            shared_tree=job.shared_area and str(self.layout(job.shared_area).tree),
            mirrors="" if self.has_the_mirrors else str(self.home / "mirrors"),
            toolchain=self.toolchain,
        )
        order = json.dumps({"host": asdict(host), "job": asdict(job)}).encode()
        # The runner inherits the lock, so there is no moment at which it runs and seems not to.
        with layout.lock.open("w") as lock, layout.log.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lock.write(str(nursery.start(order, log=log.fileno(), lock=lock.fileno())))

    def is_alive(self, area: str) -> bool:
        return is_held(self.layout(area).lock)

    def stop(self, area: str) -> None:
        if self.is_alive(area):
            with suppress(ProcessLookupError, ValueError):
                os.kill(int(self.layout(area).lock.read_text()), signal.SIGKILL)

    def remove(self, area: str) -> None:
        if (root := self.layout(area).root).exists():
            remove_folder(root)

    def sweep(self) -> None:
        sweep_setup_cache(self.home / "setup")
        sweep_scraps(self.home / "mirrors")
