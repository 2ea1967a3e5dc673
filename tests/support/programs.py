"""Programs that only tests need, installed once into the shared cache."""

import fcntl
import shutil

from rensei.home import cache_folder
from rensei.stack.programs import download


def installed(name, wanted):
    """The folder that holds the programs of the conda-forge packages `wanted`."""
    folder = cache_folder() / "test-packages" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(draft := folder.with_name(f"{name}.draft"), ignore_errors=True)
            download(wanted, draft)
            draft.rename(folder)
    return folder / "bin"
