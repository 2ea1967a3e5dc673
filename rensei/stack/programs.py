"""PostgreSQL, pgvector, Redis and bubblewrap, as conda-forge builds them."""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from apps.core.errors import Problem
from apps.core.text import digest, one_line
from rensei.home import cache_folder

# A data directory belongs to one major version of PostgreSQL.
_WANTED = ["postgresql 18.*", "pgvector", "redis-server 8.*"]
_WANTED += ["bubblewrap >=0.11"] if sys.platform == "linux" else []
_COMPLETE = ".complete"

OnProgress = Callable[[int, int], None]


def prefix() -> Path:
    return cache_folder() / f"programs-{digest(' '.join(_WANTED))[:8]}"


def path_of(program: str) -> str:
    return str(prefix() / "bin" / program)


def are_installed() -> bool:
    return (prefix() / _COMPLETE).exists()


def install(on_progress: OnProgress) -> None:
    """Once for every home. An install that was cut short starts again."""
    umask = os.umask(0o022)  # The servers may run as another user.
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with (cache_folder() / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not are_installed():
                shutil.rmtree(prefix(), ignore_errors=True)
                download(_WANTED, prefix(), on_progress)
                (prefix() / _COMPLETE).touch()
    except OSError as error:
        raise Problem(
            "no_cache", f"Cannot write to {cache_folder()} ({error.strerror}). Set RENSEI_CACHE."
        ) from None
    finally:
        os.umask(umask)


def download(wanted: list[str], into: Path, on_progress: OnProgress = lambda *_: None) -> None:
    asyncio.run(_download(wanted, into, on_progress))


async def _download(wanted: list[str], into: Path, on_progress: OnProgress) -> None:
    import rattler
    from rattler.install import InstallerReporter

    class Reporter(InstallerReporter):
        total = done = 0

        def on_transaction_start(self, total_operations: int) -> None:
            self.total = total_operations

        def on_transaction_operation_complete(self, operation: int) -> None:
            self.done += 1
            on_progress(self.done, self.total)

    downloads = cache_folder() / "downloads"
    try:
        records = await rattler.solve(
            [os.environ.get("RENSEI_CONDA_CHANNEL") or "conda-forge"],
            wanted,
            gateway=rattler.Gateway(cache_dir=downloads),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        reporter = Reporter()  # type: ignore[abstract]  # Its other hooks are optional.
        await rattler.install(records, into, downloads, show_progress=False, reporter=reporter)
    except Exception as error:  # rattler's errors share no base class.
        raise Problem(
            "download_failed",
            f"{', '.join(wanted)} could not be downloaded ({one_line(str(error))}). "
            "Check the network, or name a mirror of conda-forge in RENSEI_CONDA_CHANNEL.",
        ) from None
