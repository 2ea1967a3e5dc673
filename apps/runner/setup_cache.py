"""What set-up added to the tree, the home and the toolchain, kept by the lock files' content.

Set-up runs the repository's code. So a result is kept only if it was made on the run's base,
before any agent started, and is used only on commits that descend from that one. It is copied
in and out, and no sandbox sees the cache.
"""

import fcntl
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from apps.core.text import digest, one_line
from apps.runner import git
from apps.runner.layout import Host, Layout
from apps.runner.protocol import Job

MAX_ENTRY_BYTES = 4 * 2**30
MANIFEST = "manifest.json"
"""An entry is whole while it has one. Its readers lock it, and its time is that of the last use."""

_LINK_MODE = "120000"

Stamp = tuple[int, int] | None
"""A file's size and change time. A folder has none."""


class NotKept(Exception):
    pass


class SetupCache:
    """Made on a fresh checkout, while git may still run in it."""

    def __init__(self, job: Job, host: Host) -> None:
        self._job = job
        self._layout = Layout(Path(host.work_area))
        self._folder = Path(host.setup_cache)
        # With no sandbox, set-up writes wherever it likes, and an agent could write here.
        self._wanted = bool(job.provisions.lock_files and host.setup_cache and host.bwrap)
        self._key = self._key_of_checkout() if self._wanted else ""
        on_the_base = job.checkout.commit == job.checkout.base and not job.checkout.merge
        self._may_keep = self._wanted and on_the_base
        self._before: dict[Path, Stamp] = {}

    def _git(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = [git.EXECUTABLE, "-C", str(self._layout.tree), *arguments]
        return subprocess.run(command, env=git.ISOLATED, capture_output=True)

    def _key_of_checkout(self) -> str:
        job, provisions = self._job, self._job.provisions
        patterns = [f":(glob){pattern}" for pattern in provisions.lock_files]
        locks = self._git("ls-files", "--stage", "--", *patterns).stdout.decode().splitlines()
        if not locks or any(lock.startswith(_LINK_MODE) for lock in locks):
            return ""
        given = [provisions.owner, job.setup_command, locks, provisions.variables]
        borrowed = [asdict(job.toolchain), job.checkout.appears_at, list(self._lent_packages())]
        return digest(json.dumps([given, borrowed], sort_keys=True))

    def _lent_packages(self) -> Iterator[int]:
        """Set-up installs only what these folders lack, so a change to one makes its result old."""
        toolchain = self._job.toolchain
        for path in map(Path, [*toolchain.paths, *toolchain.dependencies]):
            for folder in (path, *path.glob("lib/python*/site-packages")):
                if folder.name in ("site-packages", "node_modules") and folder.exists():
                    yield folder.stat().st_mtime_ns

    def restore(self) -> str:
        """The commit whose result was put in place. Empty if set-up has to run."""
        for entry in self._folder.glob(f"{self._key}-*") if self._key else ():
            made_at = entry.name.rpartition("-")[2]
            ancestry = self._git("merge-base", "--is-ancestor", made_at, self._job.checkout.commit)
            if ancestry.returncode == 0 and self._copy_out(entry):
                return made_at
        if self._may_keep:
            self._before = dict(self._stamps())
        return ""

    def _copy_out(self, entry: Path) -> bool:
        with suppress(FileNotFoundError), (entry / MANIFEST).open() as manifest:
            fcntl.flock(manifest, fcntl.LOCK_SH)
            paths = list(map(Path, json.load(manifest)["paths"]))
            if not all(map(self._is_free, paths)):
                return False
            os.utime(entry / MANIFEST)  # Fails if it was swept before the lock was ours.
            try:
                _copy(paths, entry, self._layout.root)
            except OSError:
                (entry / MANIFEST).unlink()  # The session that replaces this one runs set-up.
                raise
            return True
        return False

    def _is_free(self, path: Path) -> bool:
        """The commit may be an agent's, with a file in the way or a link that leads to the host."""
        root = self._layout.root
        above = [root / parent for parent in path.parents[:-1]]
        blocked = any(os.path.islink(each) or os.path.isfile(each) for each in above)
        return not (blocked or os.path.lexists(root / path))

    def keep(self) -> None:
        """Called once set-up has passed, and before anything else runs."""
        if not self._may_keep:
            return
        if not self._key:
            raise NotKept("the lock files are missing, or are links. Check lock_files.")
        paths = [*self._additions(), *self._layers()]
        size = sum(_size_of(self._layout.root / path) for path in paths)
        if size > MAX_ENTRY_BYTES:
            raise NotKept("what it made is over 4 GiB.")
        draft = self._layout.draft
        draft.mkdir()
        _copy(paths, self._layout.root, draft)
        (draft / MANIFEST).write_text(json.dumps({"paths": list(map(str, paths)), "bytes": size}))
        self._folder.mkdir(mode=0o700, exist_ok=True)
        with suppress(OSError):  # Another session was first.
            draft.rename(self._folder / f"{self._key}-{self._job.checkout.commit}")

    def _stamps(self) -> Iterator[tuple[Path, Stamp]]:
        """All of a fresh tree and home. Afterwards, it does not go into what is new."""
        layout = self._layout
        folders = [layout.tree, layout.home]
        while folders:
            for path in folders.pop().iterdir():
                name, details = path.relative_to(layout.root), path.lstat()
                if path.is_symlink() or not path.is_dir():
                    yield name, (details.st_size, details.st_ctime_ns)
                elif path != layout.tree / ".git":
                    yield name, None
                    folders += [path] if name in self._before or not self._before else []

    def _additions(self) -> list[Path]:
        after = dict(self._stamps())
        if changed := [path for path, was in self._before.items() if after.get(path, ()) != was]:
            name = one_line(str(Path(*changed[0].parts[1:])))
            raise NotKept(f"it changed {name}, and only what it adds can be kept.")
        return sorted(after.keys() - self._before.keys())

    def _layers(self) -> Iterator[Path]:
        for parent, folders, _ in os.walk(self._layout.layers):
            if Path(parent).name == ".layer":
                folders.clear()
                yield Path(parent, "changes").relative_to(self._layout.root)


def _size_of(path: Path) -> int:
    """On disk, where a small file takes a whole block."""
    blocks = path.lstat().st_blocks
    for parent, folders, files in () if path.is_symlink() else os.walk(path):
        blocks += sum(os.lstat(f"{parent}/{name}").st_blocks for name in folders + files)
    return 512 * blocks


def _copy(paths: list[Path], source: Path, target: Path) -> None:
    """With `cp`, which follows no link, and keeps the marks by which an overlay hides a file."""
    batches: dict[Path, list[Path]] = {}
    for path in paths:
        batches.setdefault(target / path.parent, []).append(source / path)
    for folder, batch in batches.items():
        folder.mkdir(parents=True, exist_ok=True)
        done = subprocess.run(["cp", "-a", *batch, folder], capture_output=True)
        if done.returncode:
            raise OSError(one_line(done.stderr.decode(errors="replace")))
