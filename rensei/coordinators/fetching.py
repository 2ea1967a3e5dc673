"""Bringing a child's commit into a person's own clone."""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from apps.core.errors import Problem
from apps.repos.git import GitError, git
from rensei.coordinators.door import Door

_git = partial(git, as_user=True)
_RENAME = "Give the child's work another name with --branch NAME."


async def fetch_work(door: Door, handle: str, *, clone: Path, branch: str) -> dict[str, str]:
    """A branch that is already there only ever moves forward."""
    try:
        _git(clone, "rev-parse", "--git-dir")
    except GitError as error:
        raise Problem("no_clone", f"Run this in your clone ({error.said}).") from None
    receipt = await door.call_tool("get_session_receipt", session_id=handle, collect=True)
    work = receipt["collected"]
    commit, base = work["commit"], work["base"]
    branch = branch or _not_the_persons_own(clone, work["branch"], commit)
    if not _commit_at(clone, base):
        raise Problem(
            "no_base",
            f"This clone lacks {base[:12]}, on which {handle} built. "
            "Check that it is the project's repository, and run `git fetch`.",
        )
    with tempfile.NamedTemporaryFile(suffix=".bundle") as bundle:
        await door.download_bundle(handle, bundle)
        _git(clone, "bundle", "unbundle", bundle.name)
    _move_forward(clone, branch, commit)
    return {"branch": branch, "commit": commit, "base": base}


def _commit_at(clone: Path, name: str) -> str:
    with suppress(GitError):
        return _git(clone, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return ""


def _not_the_persons_own(clone: Path, branch: str, commit: str) -> str:
    """An agent chose the name, and `main` must not gain a commit that nobody has read."""
    tip = _commit_at(clone, f"refs/heads/{branch}")
    if tip not in ("", commit) and not branch.startswith("swarm/"):
        raise Problem("branch_exists", f"You have a branch {branch} already. {_RENAME}")
    return branch


def _move_forward(clone: Path, branch: str, commit: str) -> None:
    if tip := _commit_at(clone, f"refs/heads/{branch}"):
        if not _git(clone, "rev-list", "-1", commit, f"^{tip}"):
            return
        if _git(clone, "rev-list", "-1", tip, f"^{commit}"):
            raise Problem("diverged", f"Your branch {branch} has commits of its own. {_RENAME}")
    try:  # Git refuses a name that is not valid, and a branch that is checked out.
        _git(clone, "branch", "--no-track", *(["--force"] if tip else []), "--", branch, commit)
    except GitError as error:
        raise Problem("no_branch", f"Cannot set {branch} ({error.said}). {_RENAME}") from None
