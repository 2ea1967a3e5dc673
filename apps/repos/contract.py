"""What the platform asks of a forge. A call that is repeated adopts what the first one did."""

from typing import Protocol

from apps.core.errors import Problem
from apps.core.registry import Registry
from apps.repos.models import PullRequest, Repository


class Moved(Exception):
    """A branch is no longer where the caller saw it. Nothing was changed."""


class Obstructed(Problem):
    """Something that only a person can clear is in the way. Nothing was changed."""


class Forge(Protocol):
    def resolve_base(self, repository: Repository, branch: str) -> str:
        """`branch`, or the default branch if it is empty. Raises `Invalid` if work cannot start."""

    def fetch(self, repository: Repository, branch: str) -> str | None:
        """Bring a branch into the mirror. Returns its commit, or None if it does not exist."""

    def publish(self, pull: PullRequest, *, commit: str) -> None:
        """Move the branch from `pull.head_sha` to `commit`, and open or update its pull request."""

    def merge(self, pull: PullRequest, *, base_sha: str, message: str) -> str:
        """Merge `pull.head_sha`, only while the base is at `base_sha`. Returns the merge commit."""


forges: Registry[Forge] = Registry("forge")
