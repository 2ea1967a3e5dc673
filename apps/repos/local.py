"""The local forge: any repository that git can reach. Its pull requests are our own rows."""

import os
from collections.abc import Mapping
from pathlib import Path

from apps.core.errors import Invalid
from apps.repos.contract import Check, Moved, Obstructed, Standing
from apps.repos.git import GitError, git
from apps.repos.mirror import Mirror
from apps.repos.models import BRANCH_PREFIX, PullRequest, Repository

_HEADS = "refs/heads/"
_ORIGINS_HEAD = "refs/remotes/origin/HEAD"
_LOOK_TIMEOUT_SECONDS = 20

Moves = Mapping[str, tuple[str | None, str]]
"""For each branch, where it must be now and where it is to go."""


class LocalForge:
    def resolve_base(self, repository: Repository, branch: str) -> str:
        location = repository.location
        if repository.is_on_host and not os.path.isdir(location):
            raise Invalid("no_repository", f"There is no folder {location}. Check the path.")
        try:
            listing = _ls_remote(repository, "--symref", "HEAD", _ORIGINS_HEAD, f"{_HEADS}*")
        except GitError as error:
            if repository.is_on_host and "not appear to be a git repository" in error.said:
                problem = f"{location} is not a git repository. Run `git init` there and commit."
            else:
                problem = f"git cannot read {location} ({error.said}) Try `git ls-remote` on it."
            raise Invalid("no_repository", problem) from None

        branches = [ref.removeprefix(_HEADS) for ref in listing if ref.startswith(_HEADS)]
        if not branches:
            raise Invalid("empty_repository", f"{location} has no commits. Commit something first.")
        _require_usable(repository, commit=listing[_HEADS + branches[0]])
        for candidate in [branch] if branch else _likely_defaults(listing, branches):
            if candidate in branches:
                return candidate
        problem = f"has no branch {branch}" if branch else "has no default branch"
        raise Invalid(
            "no_base_branch",
            f"{location} {problem}. Name one with --base: {', '.join(branches[:10])}.",
        )

    def fetch(self, repository: Repository, branch: str) -> str | None:
        mirror, tip = Mirror(repository), _tip(repository, branch)
        if tip is None or mirror.has(tip):
            return tip
        return mirror.fetch(repository.location, _HEADS + branch)

    def publish(self, pull: PullRequest, *, commit: str) -> None:
        tip = _tip(pull.repository, pull.branch)
        if tip == commit:
            return
        if tip not in (None, pull.head_sha):
            raise Moved
        _push(pull, {pull.branch: (tip, commit)})

    def standing(self, pull: PullRequest, *, fresh: bool = False) -> Standing:
        """Git alone has no checks and no reviews."""
        return Standing(pull.head_sha)

    def watch_checks(self, pull: PullRequest) -> None:
        raise Obstructed(
            "no_ci",
            f"{pull.repository} is on no forge that Rensei is connected to, so no CI reports on "
            "it. Use `repo.test` in place of the `ci` gate, or bind it with `rensei connect`.",
        )

    def log(self, pull: PullRequest, check: Check) -> str:
        return ""

    def withdraw(self, pull: PullRequest) -> None:
        """It has no queue."""

    def merge(self, pull: PullRequest, *, base_sha: str, message: str) -> str:
        repository, mirror = pull.repository, Mirror(pull.repository)
        base_tip = self.fetch(repository, pull.base_branch)
        if base_tip != base_sha:
            if base_tip and mirror.contains(base_tip, pull.head_sha):
                return mirror.commit_that_merged(pull.head_sha, into=base_tip)
            raise Moved
        merge = mirror.commit(
            files_of=pull.head_sha, parents=[base_sha, pull.head_sha], message=message
        )
        moves = {pull.branch: (pull.head_sha, pull.head_sha), pull.base_branch: (base_sha, merge)}
        if checkout := _checkout_of(pull):
            _fast_forward(pull, checkout, moves)
        else:
            _push(pull, moves)
        return merge


def _likely_defaults(listing: Mapping[str, str], branches: list[str]) -> list[str]:
    """In a clone, its origin's default. Else the branch that it is on, unless that is a run's."""
    origins = listing.get(_ORIGINS_HEAD, "").removeprefix("ref: refs/remotes/origin/")
    current = listing.get("HEAD", "").removeprefix(f"ref: {_HEADS}")
    own = [name for name in branches if not name.startswith(BRANCH_PREFIX)]
    only = own if len(own) == 1 else []
    return [name for name in (origins, current, "main", "master", *only) if name in own]


def _require_usable(repository: Repository, *, commit: str) -> None:
    if len(commit) != 40:
        raise Invalid("unusable_repository", f"{repository} uses SHA-256 ids. Use a SHA-1 one.")
    if repository.is_on_host:
        settings = git(repository.location, "config", "--list", "--local", as_user=True)
        if ".promisor=true" in settings:
            raise Invalid(
                "unusable_repository",
                f"{repository} is a partial clone. Clone it without --filter, or give its URL.",
            )


def _ls_remote(repository: Repository, option: str, *patterns: str) -> dict[str, str]:
    arguments = ["ls-remote", option, "--", repository.location, *patterns]
    lines = git("/", *arguments, as_user=True, timeout=_LOOK_TIMEOUT_SECONDS).splitlines()
    listing: dict[str, str] = {}
    for value, _, ref in (line.partition("\t") for line in lines):
        listing.setdefault(ref, value)
    return listing


def _tip(repository: Repository, branch: str) -> str | None:
    return _ls_remote(repository, "--refs", _HEADS + branch).get(_HEADS + branch)


def _require_unmoved(repository: Repository, moves: Moves) -> None:
    tips = _ls_remote(repository, "--refs", *(_HEADS + branch for branch in moves))
    if any(tips.get(_HEADS + branch) != now for branch, (now, _) in moves.items()):
        raise Moved


def _push(pull: PullRequest, moves: Moves) -> None:
    """Move every branch or none."""
    repository = pull.repository
    leases = [f"--force-with-lease={_HEADS}{name}:{now or ''}" for name, (now, _) in moves.items()]
    refspecs = [f"{to}:{_HEADS}{name}" for name, (_, to) in moves.items()]
    arguments = ["push", "--quiet", "--atomic", "--no-signed", "--no-follow-tags", *leases]
    arguments += ["--", repository.location]
    try:
        git(Mirror(repository).path, *arguments, *refspecs, as_user=True)
    except GitError as error:
        _require_unmoved(repository, moves)
        if "checked out" in error.said:
            problem = f"{pull.branch} is checked out in {repository}. Switch to another branch"
        else:
            problem = f"{repository} refused the push ({error.said}). Clear that"
        raise Obstructed("push_refused", f"{problem}, then retry.") from None


def _checkout_of(pull: PullRequest) -> str | None:
    """The work tree in which someone has the base branch checked out, if there is one."""
    location = pull.repository.location
    if not pull.repository.is_on_host:
        return None
    ref = _HEADS + pull.base_branch
    common = Path(location, git(location, "rev-parse", "--git-common-dir", as_user=True))
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        if any(note.read_text().strip() == ref for note in common.glob(pattern)):
            raise Obstructed(
                "uncommitted_work",
                f"A rebase of {pull.base_branch} is under way in {location}. Finish it, then "
                f"retry. The work is on the branch {pull.branch}.",
            )
    for block in git(location, "worktree", "list", "--porcelain", as_user=True).split("\n\n"):
        lines = block.splitlines()
        if f"branch {ref}" in lines:
            return lines[0].removeprefix("worktree ")
    return None


def _fast_forward(pull: PullRequest, checkout: str, moves: Moves) -> None:
    """Let git move the branch and the files together. It stops rather than lose a change."""
    merge = moves[pull.base_branch][1]
    quietly = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"]
    mirror = str(Mirror(pull.repository).path)
    git(checkout, "fetch", *quietly, "--", mirror, f"refs/kept/{merge}", as_user=True)
    _require_unmoved(pull.repository, moves)
    if git(checkout, "branch", "--show-current", as_user=True) != pull.base_branch:
        raise Moved
    carefully = ["--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash"]
    try:
        git(checkout, "merge", "--quiet", "--no-verify-signatures", *carefully, merge, as_user=True)
    except GitError as error:
        _require_unmoved(pull.repository, moves)
        raise Obstructed(
            "uncommitted_work",
            f"Uncommitted work in {checkout} is in the way, so nothing was merged. The change is "
            f"on the branch {pull.branch}. Commit or stash, then retry. git said: {error.said}",
        ) from None
