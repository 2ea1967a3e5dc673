"""Fetching the browser packages with npm, which checks each against the lock file's hash."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from apps.core.errors import Problem
from rensei import browser
from rensei.harnesses.install import npm, provide_npm
from rensei.home import cache_folder


def install(*, say: Callable[[str], None]) -> None:
    if browser.folder().exists():
        return
    say("Downloading the console's terminal, player and graph layout: about 5 MB, this once.")
    provide_npm(say=say)
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
            served = _fetch_into(Path(scratch))
            with suppress(OSError):  # Another home was quicker.
                served.rename(browser.folder())
    except OSError as error:
        message = f"Cannot write to {cache_folder()} ({error.strerror}). Set RENSEI_CACHE."
        raise Problem("no_cache", message) from None


def _fetch_into(scratch: Path) -> Path:
    for pin in browser.PINS:
        shutil.copy(pin, scratch)
    npm("ci", "--fetch-retries=0", into=scratch, what="The browser packages")
    (served := scratch / "served").mkdir()
    for name in browser.SERVED:
        shutil.copy(scratch / "node_modules" / name, served)
    return served
