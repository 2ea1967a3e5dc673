"""What a user's checkout holds beyond its commits, and how much of that a sandbox may see."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from apps.core.text import few_of
from rensei.toolchain.installations import is_environment

# Never all that is ignored: `.env` holds secrets, and `build/` holds stale results.
_DEPENDENCY_FOLDERS = {"node_modules", "vendor", ".bundle", ".yarn", "__pypackages__", "deps"}
_BUILT_IN_PLACE = ["*.so", "*.egg-info", "_version.py"]


def lent_from(repository: Path, *, needed: Iterable[Path]) -> Iterator[Path]:
    """Dependencies, what an editable install built, submodules, and what the shell names."""
    for path in _listed(repository, "ls-files", "-oiz", "--exclude-standard", "--directory"):
        is_built = any(map(path.match, _BUILT_IN_PLACE))
        if is_built or path.name in _DEPENDENCY_FOLDERS or is_environment(path):
            yield path
    # A virtualenv that ignores itself, by a .gitignore of its own, is listed file by file.
    yield from (marker.parent for marker in repository.glob("*/pyvenv.cfg"))
    for submodule in _submodules(repository):
        yield from _listed(submodule, "ls-tree", "-z", "--name-only", "HEAD")
    for path in needed:
        if not _listed(repository, "--literal-pathspecs", "ls-files", "-z", "--", str(path)):
            yield path


def caveats(repository: Path) -> Iterator[str]:
    """How the sandbox's work tree will differ from what a person might expect."""

    def named(paths: list[Path]) -> str:
        return few_of([str(path.relative_to(repository)) for path in paths])

    if lent := _submodules(repository):
        yield f"Submodules are lent as you have them, and cannot be changed: {named(lent)}."
    if large := _listed(repository, "ls-files", "-z", ":(attr:filter=lfs)"):
        yield f"Files in Git LFS appear in the sandbox as pointers: {named(large)}."


def _submodules(repository: Path) -> list[Path]:
    if not (repository / ".gitmodules").exists():
        return []
    return [path for path in _listed(repository, "ls-files", "-z") if (path / ".git").exists()]


def _listed(folder: Path, *arguments: str) -> list[Path]:
    listing = subprocess.run(["git", "-C", folder, *arguments], capture_output=True).stdout
    return [folder / name for name in os.fsdecode(listing).split("\0")[:-1]]
