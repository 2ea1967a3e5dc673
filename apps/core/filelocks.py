"""A process shows that it lives by holding a lock on a file. The kernel lets go when it dies."""

import fcntl
from pathlib import Path


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
