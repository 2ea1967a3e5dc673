"""A session's work tree: checked out before any agent runs, and delivered after the last.

Once a command has run, the tree and its `.git` are the agent's. From then on git runs only in a
sandbox of its own, on a copy of `.git` that was set aside beforehand.
"""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from apps.core.text import one_line, storable
from apps.runner import git, process
from apps.runner.clock import AwakeClock
from apps.runner.protocol import MAX_BUNDLE_BYTES, Job
from apps.runner.sandbox import Surroundings

_GIT_TIMEOUT_SECONDS = 600
_NEVER_DELIVERED = ["__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"]
_NEVER_DELIVERED += [".rensei-*.tmp"]  # The draft of an agent that was killed as it wrote.

# File by file, so that the agent can add to a folder that set-up made. Past 2,000 that is too slow.
_NOTE_SETUP = """
[ "$(git ls-files --others --exclude-standard | wc -l)" -le 2000 ] || folders=--directory
git ls-files --others $folders --exclude-standard -z > "$GIT_DIR/left-by-setup"
git diff-files --name-only --diff-filter=MD -z > "$GIT_DIR/changed-by-setup"
git checkout-index --force --quiet -z --stdin < "$GIT_DIR/changed-by-setup" || true
"""

_LIST_CHANGES = 'git ls-files --modified --others --exclude-standard -z > "$GIT_DIR/changed"'

_SHARE_EXCLUDES = 'cp "$GIT_DIR/info/exclude" .git/info/exclude || true'

# An ignored file goes too if the agent insisted on adding it. Only its index is read for that.
_DELIVER = """
git add --all --no-warn-embedded-repo
GIT_INDEX_FILE=.git/index git ls-files -zci --exclude-standard > "$GIT_DIR/insisted" || true
git update-index --add --remove -z --stdin < "$GIT_DIR/insisted"
(
    ours=$1 theirs=$2; shift 2; export GIT_LITERAL_PATHSPECS=1
    for path; do  # Each goes back to how it was. In a merge, a change that the base made is kept.
        git diff --quiet "$ours...${theirs:-$ours}" -- "$path" && parent=$ours || parent=$theirs
        git reset --quiet "$parent" -- "$path"
    done
)
nested=$(git diff-index --cached --diff-filter=A "${2:-$1}" | grep '^:000000 160000' | cut -f 2)
if [ -n "$nested" ] && git diff-index --cached --quiet "$1" -- .gitmodules; then
    echo "$nested is a repository of its own. Remove its .git folder."; exit 1
fi
commit=$(git commit-tree "$(git write-tree)" -p "$1" ${2:+-p "$2"} < "$GIT_DIR/message")
git update-ref refs/heads/delivery "$commit"
git bundle create --quiet "$GIT_DIR/work.bundle" refs/heads/delivery "^$1" ${2:+"^$2"}
"""


class Undeliverable(Exception):
    pass


class WorkTree:
    def __init__(self, job: Job, sandbox: Surroundings, clock: AwakeClock) -> None:
        self._job = job
        self._sandbox = sandbox
        self._layout = sandbox.layout
        self._clock = clock

    def check_out(self) -> None:
        checkout, tree = self._job.checkout, self._layout.tree
        git.check_out(Path(checkout.mirror), tree, branch=checkout.branch, commit=checkout.commit)
        (tree / ".git/refs/heads/base").write_text(f"{checkout.merge or checkout.base}\n")
        if checkout.merge:
            git.start_merge(tree, checkout.merge)
        if self._job.commit_message:
            shutil.copytree(tree / ".git", self._layout.delivery)
            (self._layout.delivery / "message").write_text(self._job.commit_message)
            (self._layout.delivery / "info/exclude").write_text("\n".join([*_NEVER_DELIVERED, ""]))
            borrowed = map(Path, self._job.toolchain.dependencies)
            self._exclude(
                [
                    bytes(path.relative_to(checkout.appears_at))
                    for path in borrowed
                    if path.is_relative_to(checkout.appears_at)
                ]
            )
            shutil.copy(self._layout.delivery / "info/exclude", tree / ".git/info")
        self._sandbox.borrow_dependencies()

    def disown_setup(self) -> None:
        """What set-up did to the tree is not the agent's work: undo its edits, ignore its files."""
        if self._job.commit_message:
            self._git(_NOTE_SETUP)
            self._exclude((self._layout.delivery / "left-by-setup").read_bytes().split(b"\0")[:-1])
            self._git(_SHARE_EXCLUDES)

    def _exclude(self, paths: list[bytes]) -> None:
        with (self._layout.delivery / "info/exclude").open("ab") as rules:
            for path in paths:
                literal = re.sub(rb"([\\*?\[ ])", rb"\\\1", path).replace(b"\n", b"?")
                rules.write(b"/" + literal + b"\n")

    def changed_paths(self) -> set[str]:
        """The files that a delivery would now add, change or delete."""
        self._git(_LIST_CHANGES)
        listed = os.fsdecode((self._layout.delivery / "changed").read_bytes()).split("\0")[:-1]
        return {path for path in listed if storable(path) == path}

    def require_smaller_than(self, limit: int) -> None:
        """To commit a change is to write it again, and then once more as a bundle."""
        size = 0
        for path in self.changed_paths():
            with suppress(OSError):
                size += (self._layout.tree / path).lstat().st_size
        if size > min(limit // 2, MAX_BUNDLE_BYTES):
            raise Undeliverable(f"At {size // 2**20:,} MiB, it is too large to copy.")

    def bundle(self, *, without: Iterable[str] = ()) -> Path:
        """Everything in the tree, committed by the agent or not, as one new commit."""
        self._git(_DELIVER, self._job.checkout.commit, self._job.checkout.merge, *without)
        bundle = self._layout.delivery / "work.bundle"
        if bundle.stat().st_size > MAX_BUNDLE_BYTES:
            raise Undeliverable("The change is over 256 MiB. Keep large files out of the tree.")
        return bundle

    def _git(self, script: str, *arguments: str) -> None:
        tree = str(self._sandbox.tree)
        variables = {**git.ISOLATED, "GIT_DIR": str(self._sandbox.delivery), "GIT_WORK_TREE": tree}
        argv = ["/bin/sh", "-ec", f'cd "$GIT_WORK_TREE"\n{script}', "sh", *arguments]
        deadline = self._clock.now() + _GIT_TIMEOUT_SECONDS
        said = process.Tail(500)
        code = process.run(
            self._sandbox.git_command(argv, variables),
            on_output=said.add,
            should_stop=lambda: self._clock.now() > deadline,
        )
        if code != 0:
            raise Undeliverable(f"git could not commit the tree: {one_line(said.text, 500)}")
