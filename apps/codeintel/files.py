"""Edits on disk: one at a time in a folder, and each whole or not at all."""

import fcntl
import os
import secrets
import stat
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Thread

from apps.codeintel.edits import Operation, edited
from apps.codeintel.errors import EditRefused
from apps.codeintel.languages import FilePath
from apps.codeintel.sources import MAX_BYTES, require_size

LOCK_SECONDS = 30.0


@contextmanager
def locked(path: FilePath, *, seconds: float = LOCK_SECONDS) -> Iterator[None]:
    """Keep other editors out of the file's folder, which must exist. It is not re-entrant.

    The lock is on the folder because each edit replaces the file, and with it any lock on it.
    """
    with _explained(path):
        folder = os.open(_real(path).parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with _explained(path):
            try:
                _lock_in_turn(folder).result(seconds)
            except TimeoutError:
                message = f"Other edits have held the folder of {path} for {seconds:g} s. Retry."
                raise EditRefused("file_busy", message) from None
        yield
    finally:
        os.close(folder)


def read_source(path: FilePath) -> bytes:
    with _explained(path):
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise EditRefused("file_error", f"{path} is not a regular file. Name a source file.")
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    require_size(path, len(content))
    return content


def replace_atomically(path: FilePath, content: bytes) -> None:
    """Readers see the old file or the new one. Its mode is kept, and a link stays a link."""
    target = _real(path)
    draft = target.with_name(f".rensei-{secrets.token_hex(8)}.tmp")
    with _explained(path):
        old = target.stat() if target.exists() else None
        if old and not os.access(target, os.W_OK):
            raise EditRefused("file_error", f"{path} is read-only. Make it writable first.")
        try:
            with draft.open("xb") as file:
                if old:
                    with suppress(OSError):  # Only root may give a file away.
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def edit_file(
    path: FilePath,
    entity: str,
    operation: Operation | str,
    content: str = "",
    *,
    expected_version: str = "",
) -> bool:
    """Say whether it changed. It does not when, say, the import was already there."""
    with locked(path):
        before = read_source(path)
        after = edited(path, before, entity, operation, content, expected_version=expected_version)
        if after != before:
            replace_atomically(path, after)
    return after != before


def _real(path: FilePath) -> Path:
    return Path(os.path.realpath(path))


def _lock_in_turn(folder: int) -> Future[None]:
    """`flock` has no timeout, and those who poll it starve behind a busy editor. So a thread waits.

    The lock lasts while either descriptor is open: if the caller gives up, it is let go at once.
    """
    taken: Future[None] = Future()
    twin = os.dup(folder)

    def wait() -> None:
        try:
            with ExitStack() as cleanups:
                cleanups.callback(os.close, twin)
                fcntl.flock(twin, fcntl.LOCK_EX)
        except OSError as error:
            taken.set_exception(error)
        else:
            taken.set_result(None)

    Thread(target=wait, daemon=True).start()
    return taken


@contextmanager
def _explained(path: FilePath) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise EditRefused("missing_file", f"There is no file {path}. Check the path.") from None
    except OSError as error:
        raise EditRefused("file_error", f"Cannot use {path}: {error.strerror}.") from None
