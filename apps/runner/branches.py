"""Giving a work tree a branch, while its `.git` is the agent's and may hold any link."""

import os
import secrets
from contextlib import ExitStack, suppress
from pathlib import Path

_A_REAL_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def point(tree: Path, *, branch: str, commit: str) -> None:
    """The tree borrows the mirror's objects, so the name is all that it lacks."""
    *folders, name = f".git/refs/heads/{branch}".split("/")
    with ExitStack() as opened:
        opened.callback(os.close, here := os.open(tree, _A_REAL_FOLDER))
        for folder in folders:
            with suppress(FileExistsError):
                os.mkdir(folder, dir_fd=here)
            opened.callback(os.close, here := os.open(folder, _A_REAL_FOLDER, dir_fd=here))
        draft = f"{secrets.token_hex(8)}.lock"
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=here), "w"
        ) as ref:
            ref.write(f"{commit}\n")
        os.rename(draft, name, src_dir_fd=here, dst_dir_fd=here)
