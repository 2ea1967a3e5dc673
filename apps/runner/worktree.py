"""A session's work tree: checked out before any agent runs, and delivered after the last.

Once a command has run, the tree and its `.git` are the agent's. From then on git runs only in a
sandbox of its own, on a copy of `.git` that was set aside beforehand.
"""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from apps.core.text import one_line, storable
from apps.runner import git, process
from apps.runner.clock import AwakeClock
from apps.runner.lfs import IN_LFS, LargeFiles
from apps.runner.protocol import MAX_BUNDLE_BYTES, Job
from apps.runner.sandbox import Surroundings

_GIT_TIMEOUT_SECONDS = 600
_MOST_BYTES_TO_COPY = 4 * MAX_BUNDLE_BYTES
_GITLINK_MODE = (0o160000).to_bytes(4)
NEVER_DELIVERED = ["__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/"]
NEVER_DELIVERED += [".rensei-*.tmp"]  # The draft of an agent that was killed as it wrote.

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
git ls-files -sz -- ':(attr:filter=lfs)' > "$GIT_DIR/in-lfs"
[ ! -s "$GIT_DIR/in-lfs" ] || git diff-index --cached --name-only -z "$1" > "$GIT_DIR/staged"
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
        self.large_files = LargeFiles(self._layout.tree)
        self.may_have_submodules = False
        self.left_out: dict[str, str] = {}
        """The files that the last bundle could not carry, and why."""

    def check_out(self) -> None:
        checkout, tree = self._job.checkout, self._layout.tree
        git.check_out(Path(checkout.mirror), tree, branch=checkout.branch, commit=checkout.commit)
        (tree / ".git/refs/heads/base").write_text(f"{checkout.merge or checkout.base}\n")
        if checkout.merge:
            git.start_merge(tree, checkout.merge)
        index = (tree / ".git/index").read_bytes()  # Far quicker to search than to ask git.
        self.may_have_submodules = _GITLINK_MODE in index
        if b".gitattributes" in index:
            self.large_files = LargeFiles(tree, git.staged(tree, IN_LFS))
        if self._job.commit_message:
            shutil.copytree(tree / ".git", self._layout.delivery, dirs_exist_ok=True)
            (self._layout.delivery / "message").write_text(self._job.commit_message)
            (self._layout.delivery / "info/exclude").write_text("\n".join([*NEVER_DELIVERED, ""]))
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

    def require_room_to_copy(self) -> None:
        """To commit a change is to write it again, and then once more as a bundle."""
        size = 0
        for path in self.changed_paths():
            with suppress(OSError):
                size += (self._layout.tree / path).lstat().st_size
        half_the_limit = self._job.limits.disk_mb * 2**19 or _MOST_BYTES_TO_COPY
        if size > min(half_the_limit, _MOST_BYTES_TO_COPY):
            raise Undeliverable(f"At {size // 2**20:,} MiB, it is too large to copy.")

    def bundle(self, *, without: Collection[str] = ()) -> Path:
        """Everything in the tree, committed by the agent or not, as one new commit."""
        parents = self._job.checkout.commit, self._job.checkout.merge
        self._git(_DELIVER, *parents, *without)
        # What is salvaged is never merged, so it may hold anything.
        in_lfs = {} if self._job.salvage else self.large_files.refusals(self._changed_in_lfs())
        if in_lfs:
            self._git(_DELIVER, *parents, *without, *in_lfs)
        self.left_out = {path: reason for path, reason in in_lfs.items() if reason}
        bundle = self._layout.delivery / "work.bundle"
        if bundle.stat().st_size > MAX_BUNDLE_BYTES:
            raise Undeliverable("The change is over 256 MiB. Keep large files out of the tree.")
        return bundle

    def _changed_in_lfs(self) -> list[git.Staged]:
        delivery = self._layout.delivery
        if not (in_lfs := git.staged_in(os.fsdecode((delivery / "in-lfs").read_bytes()))):
            return []
        changed = set(os.fsdecode((delivery / "staged").read_bytes()).split("\0"))
        return [each for each in in_lfs if each.path in changed]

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
