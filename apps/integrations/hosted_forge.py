"""Any hosted forge, as the rest of the platform sees one: its adapter, and git with its token."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from django.utils import timezone

from apps.core.errors import Invalid, Problem, Unavailable
from apps.integrations import credentials, pulls
from apps.integrations.models import Pull, Remote
from apps.integrations.pulls import adapter_of
from apps.integrations.tickets import web_address
from apps.repos.contract import Check, Moved, Obstructed, Standing
from apps.repos.git import GitError, Login, git
from apps.repos.mirror import Mirror
from apps.repos.models import PullRequest, Repository

T = TypeVar("T")

_HEADS = "refs/heads/"
_LOOK_TIMEOUT_SECONDS = 60
_FORGES_CATCH_UP_IN = timedelta(seconds=4)
_NOT_SIGNED_IN = ("could not read Username", "Authentication failed", "error: 401")
_REFUSED = (
    "rejected]",
    "returned error: 403",
    "returned error: 404",
    "not found",
    ": 403",
    ": 301",
)


class HostedForge:
    def resolve_base(self, repository: Repository, branch: str) -> str:
        remote = _remote_of(repository)
        branch = branch or adapter_of(remote).describe().default_branch
        if _tip(remote, branch) is None:
            raise Invalid("no_base_branch", f"{remote} has no branch {branch}. Push it first.")
        return branch

    def fetch(self, repository: Repository, branch: str) -> str | None:
        remote, mirror = _remote_of(repository), Mirror(repository)
        if (tip := _tip(remote, branch)) is None or mirror.has(tip):
            return tip
        ref = _HEADS + branch
        return _signed_in(remote, lambda login: mirror.fetch(repository.location, ref, login=login))

    def publish(self, pull: PullRequest, *, commit: str) -> None:
        remote = _remote_of(pull.repository)
        if (tip := _tip(remote, pull.branch)) != commit:
            if tip not in (None, pull.head_sha):
                raise Moved
            _push(remote, pull.branch, expected=tip, commit=commit)
        pulls.refresh(_open(remote, pull))

    def standing(self, pull: PullRequest, *, fresh: bool = False) -> Standing:
        row = _row_of(pull)
        read_at = row.read_at if row.is_open else None  # Nobody watched it while its run was over.
        behind = read_at is None or (
            row.standing.head_sha != pull.head_sha
            and read_at < timezone.now() - _FORGES_CATCH_UP_IN
        )
        standing = pulls.refresh(row) if fresh or behind else row.standing
        # Someone who has asked for changes holds the merge up until the run has heard them.
        objectors = [review.handle for review, _ in pulls.unheard(row) if not review.approves]
        wanted = dict.fromkeys([*standing.missing_approvals, *objectors])
        return replace(standing, missing_approvals=tuple(wanted), has_objection=bool(objectors))

    def watch_checks(self, pull: PullRequest) -> None:
        if not (row := _row_of(pull)).last_standing or row.standing.reported is None:
            pulls.refresh(row, every_check=True)

    def log(self, pull: PullRequest, check: Check) -> str:
        try:
            return adapter_of(_remote_of(pull.repository)).log(check)
        except Unavailable:
            raise
        except Problem as problem:
            return f"Its log cannot be read. {problem.message}"

    def withdraw(self, pull: PullRequest) -> None:
        row = _row_of(pull)
        adapter_of(row.remote).withdraw(row.number)
        pulls.refresh(row)

    def merge(self, pull: PullRequest, *, base_sha: str, message: str) -> str | None:
        row = _row_of(pull)
        # No hosted forge can pin a merge to its base, so the base is checked as late as can be.
        if not row.standing.has_queue and _tip(row.remote, pull.base_branch) != base_sha:
            raise Moved
        trailers = message.rpartition("\n\n")[2]
        merge_sha = adapter_of(row.remote).merge(
            row.number, head_sha=pull.head_sha, title=pull.title, message=trailers
        )
        pulls.reread_soon(Pull.objects.filter(id=row.id), row.remote.connection)
        return merge_sha


def _remote_of(repository: Repository) -> Remote:
    if remote := Remote.objects.filter(repository=repository).select_related("connection").first():
        return remote
    raise Invalid(
        "not_connected",
        f"{repository} is not connected. Run `rensei connect {repository.forge} --bind`.",
    )


def _row_of(pull: PullRequest) -> Pull:
    remote = _remote_of(pull.repository)
    return remote.pulls.filter(branch=pull.branch).first() or _open(remote, pull)


def _open(remote: Remote, pull: PullRequest) -> Pull:
    opened = adapter_of(remote).open(pull)
    pull.url = web_address(opened.url)
    return remote.pulls.update_or_create(branch=pull.branch, defaults={"number": opened.number})[0]


def _signed_in(remote: Remote, act: Callable[[Login], T]) -> T:
    adapter = adapter_of(remote)
    credentials.note_use(remote.connection, purpose="git")
    for renew in (False, True):
        try:
            return act(adapter.git_login(renew=renew))
        except GitError as error:
            said = error.said
            if not any(sign in said for sign in _NOT_SIGNED_IN):
                break
    else:
        adapter.describe()  # If the token is no good at all, this marks the connection as broken.
    if any(sign in said for sign in (*_REFUSED, *_NOT_SIGNED_IN)):
        raise Obstructed("push_refused", f"{remote} refused git ({said}). Clear that, then retry.")
    raise Unavailable(f"git cannot reach {remote} ({said}). We keep trying.")


def _tip(remote: Remote, branch: str) -> str | None:
    arguments = ["ls-remote", "--refs", "--", remote.repository.location, _HEADS + branch]
    listing = _signed_in(
        remote, lambda login: git("/", *arguments, login=login, timeout=_LOOK_TIMEOUT_SECONDS)
    )
    tips = {ref: commit for commit, ref in map(str.split, listing.splitlines())}
    return tips.get(_HEADS + branch)


def _push(remote: Remote, branch: str, *, expected: str | None, commit: str) -> None:
    repository, ref = remote.repository, _HEADS + branch
    arguments = ["push", "--quiet", f"--force-with-lease={ref}:{expected or ''}", "--"]
    arguments += [repository.location, f"{commit}:{ref}"]
    try:
        _signed_in(remote, lambda login: git(Mirror(repository).path, *arguments, login=login))
    except Obstructed:
        if _tip(remote, branch) != expected:
            raise Moved from None
        raise
