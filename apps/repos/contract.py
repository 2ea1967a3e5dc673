"""What the platform asks of a forge. A call that is repeated adopts what the first one did."""

from dataclasses import dataclass
from typing import Literal, Protocol

from apps.core.errors import Problem
from apps.core.registry import Registry
from apps.repos.models import PullRequest, Repository


class Moved(Exception):
    """A branch is no longer where the caller saw it. Nothing was changed."""


class Obstructed(Problem):
    """Something that only a person can clear is in the way. Nothing was changed."""


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["pending", "passed", "failed"]
    url: str = ""
    id: str = ""
    """What its forge needs in order to find its log."""


@dataclass(frozen=True)
class Review:
    id: str
    account_id: str
    handle: str
    approves: bool
    """If it does not, it asks for changes."""
    head_sha: str
    """The commit that the reviewer saw. Empty if the forge cannot say."""
    text: str = ""
    """With each comment on the code, and its file and line."""


@dataclass(frozen=True)
class Standing:
    """A pull request as its forge sees it."""

    head_sha: str
    state: Literal["open", "merged", "closed"] = "open"
    merge_sha: str = ""
    ended_by: str = ""
    checks: tuple[Check, ...] = ()
    """The required ones, on the head. One that has not reported is here, as pending."""
    reported: tuple[Check, ...] | None = None
    """Each that has reported on the head, required or not. None until someone asks for them."""
    reviews: tuple[Review, ...] = ()
    """Those that still stand, oldest first: not dismissed, and not outdone by their author."""
    missing_approvals: tuple[str, ...] = ()
    """Whose approval the forge's rules still want: `@acme/owners`, `1 more reviewer`."""
    has_queue: bool = False
    is_queued: bool = False
    """The forge has taken the merge on, and has not finished."""
    queue_failures: tuple[Check, ...] = ()
    """What failed, if the queue last put it out."""
    base_branch: str = ""
    """Anyone who can edit a pull request can change this. Empty if the forge has no such thing."""
    has_objection: bool = False
    """Whether someone who may sign off has asked for changes, and the run has yet to hear it."""

    @property
    def is_unsettled(self) -> bool:
        """Whether it may change with nobody touching it."""
        checks = (*self.checks, *(self.reported or ()))
        return self.is_queued or self.reported == () or any(c.state == "pending" for c in checks)

    @property
    def passed_checks(self) -> list[str]:
        """The names of the required checks, if every one has passed."""
        names = [check.name for check in self.named("passed")]
        return names if len(names) == len(self.checks) else []

    def strays_from(self, base_branch: str) -> bool:
        return self.base_branch not in ("", base_branch)

    def named(self, state: str) -> list[Check]:
        return [check for check in self.checks if check.state == state]


class Forge(Protocol):
    def resolve_base(self, repository: Repository, branch: str) -> str:
        """`branch`, or the default branch if it is empty. Raises `Invalid` if work cannot start."""

    def fetch(self, repository: Repository, branch: str) -> str | None:
        """Bring a branch into the mirror. Returns its commit, or None if it does not exist."""

    def publish(self, pull: PullRequest, *, commit: str) -> None:
        """Move the branch from `pull.head_sha` to `commit`, and open or update its pull request."""

    def standing(self, pull: PullRequest, *, fresh: bool = False) -> Standing:
        """Unless it must be `fresh`, this is cheap enough to ask on every visit."""

    def watch_checks(self, pull: PullRequest) -> None:
        """Have its standing say what is `reported`, from now on. Raises `Obstructed` with no CI."""

    def log(self, pull: PullRequest, check: Check) -> str: ...

    def withdraw(self, pull: PullRequest) -> None:
        """Leave the forge's own merge queue."""

    def merge(self, pull: PullRequest, *, base_sha: str, message: str) -> str | None:
        """Merge `pull.head_sha`, only while the base is at `base_sha`.

        Returns the merge commit, or None if the forge's own queue has taken the merge on.
        """


forges: Registry[Forge] = Registry("forge")
