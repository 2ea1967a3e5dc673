"""Git in directories that are ours, deaf to the host's configuration."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

EXECUTABLE = shutil.which("git") or "git"
ISOLATED = {
    "PATH": f"{Path(EXECUTABLE).resolve().parent}:/usr/local/bin:/usr/bin:/bin",
    "LC_ALL": "C",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Rensei",
    "GIT_AUTHOR_EMAIL": "rensei@localhost",
    "GIT_COMMITTER_NAME": "Rensei",
    "GIT_COMMITTER_EMAIL": "rensei@localhost",
}
_ON_EVERY_CORE = ["-c", "checkout.workers=0", "-c", "checkout.thresholdForParallelism=500"]
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tfilemode = true
[gc]
\tauto = 0
[maintenance]
\tauto = false
[user]
\tname = Rensei
\temail = rensei@localhost
"""


class Staged(NamedTuple):
    mode: str
    blob: str
    path: str

    @property
    def is_a_file(self) -> bool:
        return self.mode.startswith("100")


def staged_in(listing: str) -> list[Staged]:
    """From what `git ls-files -sz` prints."""
    entries = (entry.partition("\t") for entry in listing.split("\0")[:-1])
    return [Staged(about[:6], about.split()[1], path) for about, _, path in entries]


def _git(tree: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [EXECUTABLE, *arguments],
        cwd=tree,
        env=ISOLATED,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )


def check_out(mirror: Path, tree: Path, *, branch: str, commit: str) -> None:
    """Make a repository that borrows the mirror's objects, with `commit` checked out."""
    git_dir = tree / ".git"
    for folder in ("objects/info", "refs/heads", "info"):
        (git_dir / folder).mkdir(parents=True)
    (git_dir / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
    (git_dir / "config").write_text(_CONFIG)
    (git_dir / "objects/info/alternates").write_bytes(bytes(mirror / "objects") + b"\n")
    if (mirror / "refs/tags").is_dir():  # A build may ask `git describe` for its version.
        shutil.copytree(mirror / "refs/tags", git_dir / "refs/tags")
    if (mirror / "shallow").exists():
        shutil.copy(mirror / "shallow", git_dir)
    if (result := _git(tree, *_ON_EVERY_CORE, "reset", "--quiet", "--hard", commit)).returncode:
        raise OSError(f"git could not check out {commit[:12]}: {result.stderr.strip()}")


def staged(tree: Path, pathspec: str) -> list[Staged]:
    return staged_in(_git(tree, "ls-files", "-sz", "--", pathspec).stdout)


def start_merge(tree: Path, commit: str) -> list[str]:
    """Merge without committing. Returns the files that conflict."""
    result = _git(tree, "merge", "--no-commit", "--no-ff", "--quiet", commit)
    unmerged = _git(tree, "diff", "--name-only", "-z", "--diff-filter=U").stdout
    if result.returncode and not unmerged:
        raise OSError(f"git could not merge {commit[:12]}: {result.stderr.strip()}")
    return unmerged.split("\0")[:-1]
