"""`submodule_survey.py look|note|compare NOTES IGNORED...`: what the tree's submodules hold.

It runs as a lone file in a sandbox like the agent's, because only there do lent submodules show,
and because a submodule's `.git` is the agent's. Its last line is JSON: the submodules and whether
each is empty or, for `compare`, the paths that have changed since `note`.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

_GITLINK = "160000"
_MOST_NAMED = 1000


def _git(folder: Path | str, *arguments: str) -> list[str]:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", folder, *arguments]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    return [each for each in os.fsdecode(done.stdout).split("\0") if each]


def _pins() -> dict[str, str]:
    """A submodule that is only named in `.gitmodules` so far has no commit."""
    named = _git(".", "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$")
    paths = (each.partition("\n")[2] for each in named)
    pins = {path: "" for path in paths if path and os.path.lexists(f"{path}/.git")}
    for entry in _git(".", "ls-files", "-sz"):
        if entry.startswith(_GITLINK):
            pins[entry.partition("\t")[2]] = entry.split()[1]
    return pins


class _Survey:
    def __init__(self, blank_repository: str, ignored: tuple[str, ...]) -> None:
        _git(blank_repository, "init", "--quiet", "--bare", "--template=")
        self._blank = [f"--git-dir={blank_repository}", "--work-tree=."]
        self._others = ["ls-files", "-oz", "--exclude-standard", *(f"-x{i}" for i in ignored)]

    def of(self, pins: dict[str, str]) -> dict[str, str]:
        return {k: v for path, pin in pins.items() for k, v in self._within(Path(path), pin)}

    def _within(self, folder: Path, pin: str, depth: int = 0) -> Iterator[tuple[str, str]]:
        """A digest of each file that could be a change, and any commit that nobody else has."""
        if (folder / ".git").exists():
            known = ["--not", "--remotes", "--tags", *filter(None, [pin])]
            for commit in _git(folder, "rev-list", "--ignore-missing", "-1", "HEAD", *known):
                yield str(folder), commit
            names = _git(folder, *self._others) + _git(folder, "diff", "--name-only", "-z", "HEAD")
        else:
            names = _git(folder, *self._blank, *self._others)
        for path in (folder / name for name in names):
            if path.is_dir() and not (depth and path.is_symlink()):
                # A submodule of its own or, with no sandbox, a link to a lent folder.
                yield from self._within(path, "", depth + 1)
            else:
                yield str(path), _digest_of(path)


def _digest_of(path: Path) -> str:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return str(path.readlink()) if path.is_symlink() else ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() + oct(path.stat().st_mode & 0o100)


def _is_empty(path: str) -> bool:
    return not (os.path.isdir(path) and os.listdir(path))


def main(mode: str, notes: str, *ignored: str) -> object:
    pins = _pins()
    with tempfile.TemporaryDirectory() as blank:
        if mode == "compare":
            is_noted = os.path.exists(notes)  # Not if the agent has added the first submodule.
            old_pins, before = json.loads(Path(notes).read_text() if is_noted else "[{}, {}]")
            pins |= old_pins
            removed = tuple(f"{path}/" for path in pins if not os.path.isdir(path))
            after = _Survey(blank, ignored).of(pins)
            changed = (path for path in before | after if before.get(path) != after.get(path))
            return sorted(path for path in changed if not path.startswith(removed))[:_MOST_NAMED]
        if mode == "note":
            Path(notes).write_text(json.dumps([pins, _Survey(blank, ignored).of(pins)]))
    return {path: _is_empty(path) for path in pins}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
