"""Runners on the platform's own host, detached so that they outlive the worker that starts them."""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict

from django.conf import settings

from apps.core.filelocks import is_held
from apps.pools.diagnosis import sandbox_obstacle
from apps.pools.models import WorkArea
from apps.pools.sweeping import remove_folder
from apps.runner.layout import Host, Layout
from apps.runner.protocol import Job

SETUP_CACHE = settings.RENSEI_HOME / "setup"


def _layout(area: WorkArea | str) -> Layout:
    return Layout(settings.RENSEI_HOME / "work" / str(area))


class _LocalProvider:
    bwrap = ""

    def start(self, area: WorkArea, job: Job) -> None:
        layout = _layout(area)
        layout.root.parent.mkdir(mode=0o700, exist_ok=True)
        layout.root.mkdir()
        host = Host(
            str(layout.root),
            self.bwrap,
            harnesses=settings.RENSEI_HARNESSES,
            hidden=settings.RENSEI_PRIVATE_FOLDERS,
            programs=settings.RENSEI_PROGRAMS,
            setup_cache=str(SETUP_CACHE),
            shared_tree=job.shared_area and str(_layout(job.shared_area).tree),
        )
        # The runner inherits the lock, so there is no moment at which it runs and seems not to.
        with layout.lock.open("w") as lock, layout.log.open("wb") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            runner = subprocess.Popen(
                [sys.executable, "-I", "-m", "apps.runner"],
                env={"PATH": os.environ.get("PATH", os.defpath), "PYTHONUTF8": "1"},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            lock.write(str(runner.pid))
        order = json.dumps({"host": asdict(host), "job": asdict(job)}).encode()
        threading.Thread(target=runner.communicate, args=[order], daemon=True).start()

    def is_alive(self, area: WorkArea) -> bool:
        return is_held(_layout(area).lock)

    def stop(self, area: WorkArea) -> None:
        if self.is_alive(area):
            with suppress(ProcessLookupError, ValueError):
                os.kill(int(_layout(area).lock.read_text()), signal.SIGKILL)

    def remove(self, area: WorkArea) -> None:
        if (root := _layout(area).root).exists():
            remove_folder(root)


class BubblewrapProvider(_LocalProvider):
    sandboxed = True
    bwrap = settings.RENSEI_BWRAP

    def obstacle(self) -> str | None:
        return sandbox_obstacle(self.bwrap)


class UnsandboxedProvider(_LocalProvider):
    sandboxed = False

    def obstacle(self) -> str | None:
        return None
