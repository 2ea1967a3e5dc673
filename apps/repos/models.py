import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import models

from apps.core.models import TenantModel
from apps.projects.models import Project

LOCAL = "local"
BRANCH_PREFIX = "rensei/"
_REMOTE = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+")


def validate_location(location: str) -> None:
    if not (location.startswith("/") or _REMOTE.fullmatch(location)) or "\n" in location:
        raise ValidationError(f"{location!r} is neither an absolute path nor a git URL.")
    if re.match(r"https?://[^/]*@", location):
        raise ValidationError(
            "The URL holds a user name or a password. Leave it out, and let a git credential "
            "helper or an SSH key sign in."
        )


class Repository(TenantModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="repositories")
    forge = models.CharField(max_length=30, default=LOCAL)
    location = models.CharField(
        max_length=1000,
        validators=[validate_location],
        help_text="A path on the host, or a URL that the host's git can push to.",
    )

    class Meta:
        verbose_name_plural = "repositories"

    def __str__(self) -> str:
        return self.location

    @property
    def name(self) -> str:
        path = self.location if self.is_on_host else urlsplit(self.location).path
        return re.split("[/:]", path.rstrip("/"))[-1].removesuffix(".git")

    @property
    def is_on_host(self) -> bool:
        return self.location.startswith("/")

    @property
    def sandbox_path(self) -> str:
        """A checkout's own path, so that editable installs and absolute paths lead to the work."""
        return self.location if self.is_on_host else "/workspace"


class PullRequest(TenantModel):
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="pull_requests")
    branch = models.CharField(max_length=255)
    base_branch = models.CharField(max_length=255)
    title = models.CharField(max_length=200)
    body = models.TextField(blank=True)
    head_sha = models.CharField(max_length=64, help_text="Where we last saw the branch.")
    merge_sha = models.CharField(max_length=64, blank=True)
    url = models.CharField(max_length=1000, blank=True, help_text="Its page on a hosted forge.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "branch"], name="one_pull_per_branch")
        ]

    def __str__(self) -> str:
        return self.title
