"""Giving disk back: a work area's folders, scraps, and the set-up results used longest ago."""

import fcntl
import json
import os
import shutil
import stat
import time
from contextlib import suppress
from pathlib import Path

from apps.runner.setup_cache import MANIFEST

MAX_CACHE_BYTES = 10 * 2**30
KEEP_UNUSED_SECONDS = 7 * 24 * 3600
SCRAP_PREFIX = "tmp"
KEEP_SCRAPS_SECONDS = 24 * 3600


def remove_folder(root: Path) -> None:
    """Go's module cache and overlay scratch folders are made without write permission."""
    for parent, folders, _ in os.walk(root):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(stat.S_IRWXU)
    shutil.rmtree(root)


def sweep_scraps(mirrors: Path) -> None:
    """A process that is killed as it merges leaves a whole checkout beside the mirrors."""
    for scrap in mirrors.glob(f"{SCRAP_PREFIX}*"):
        with suppress(FileNotFoundError):  # It was in use, and its user has removed it.
            if scrap.stat().st_mtime > time.time() - KEEP_SCRAPS_SECONDS:
                continue
            if scrap.is_dir():
                remove_folder(scrap)
            else:
                scrap.unlink()


def sweep_setup_cache(cache: Path) -> None:
    room, oldest_use = MAX_CACHE_BYTES, time.time() - KEEP_UNUSED_SECONDS
    entries = sorted(((*_use_of(entry), entry) for entry in cache.glob("*")), reverse=True)
    for last_used, size, entry in entries:
        room -= size
        if room < 0 or last_used < oldest_use:
            with suppress(BlockingIOError):  # It is being copied out, and goes next time.
                _withdraw(entry)
                remove_folder(entry)


def _use_of(entry: Path) -> tuple[float, int]:
    manifest = entry / MANIFEST
    try:
        return manifest.stat().st_mtime, json.loads(manifest.read_text())["bytes"]
    except (FileNotFoundError, ValueError):
        return 0, 0


def _withdraw(entry: Path) -> None:
    with suppress(FileNotFoundError), (entry / MANIFEST).open() as manifest:
        fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (entry / MANIFEST).unlink()
