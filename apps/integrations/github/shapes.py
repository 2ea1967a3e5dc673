"""The parts of GitHub's replies that we use."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AliasPath, BaseModel, Field

from apps.integrations.contract import Account
from apps.integrations.github.hooks import repository_of
from apps.integrations.labels import has_label


class User(BaseModel):
    id: int
    login: str
    type: str = "User"

    @property
    def account(self) -> Account:
        return Account(str(self.id), self.login)


class App(BaseModel):
    id: int
    slug: str = ""


class Installation(BaseModel):
    id: int
    app_slug: str
    html_url: str
    owner: str = Field("an enterprise", validation_alias=AliasPath("account", "login"))
    permissions: dict[str, str]


class InstallationToken(BaseModel):
    token: str
    expires_at: datetime


class Repository(BaseModel):
    full_name: str
    default_branch: str
    clone_url: str
    archived: bool = False
    can_push: bool = Field(True, validation_alias=AliasPath("permissions", "push"))
    # GitHub shows these only to those who can push.
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True
    allow_rebase_merge: bool = True


class Label(BaseModel):
    name: str


class Issue(BaseModel):
    id: int
    number: int
    repository_url: str
    html_url: str
    title: str
    body: str | None = None
    state: str
    user: User | None
    labels: list[Label]
    assignees: list[User] | None = None
    comments: int
    created_at: datetime
    updated_at: datetime
    pull_request: dict[str, Any] | None = None
    children: int | None = Field(None, validation_alias=AliasPath("sub_issues_summary", "total"))
    blockers: int | None = Field(
        None, validation_alias=AliasPath("issue_dependencies_summary", "total_blocked_by")
    )

    @property
    def reference(self) -> str:
        return f"{repository_of(self.repository_url)}#{self.number}"

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def label_names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.labels)

    def has_label(self, name: str) -> bool:
        return has_label(self.label_names, name)

    def is_assigned_to(self, account_id: str) -> bool:
        return any(str(user.id) == account_id for user in self.assignees or ())


class Comment(BaseModel):
    user: User | None
    body: str = ""
    issue_url: str
    updated_at: datetime


class Event(BaseModel):
    """An entry of a timeline. Each kind has only some of these."""

    event: str = ""
    id: int | None = None
    actor: User | None = None
    created_at: datetime | None = None
    body: str | None = None
    label: Label | None = None
    assignee: User | None = None


class Team(BaseModel):
    id: int
    slug: str


class ListedPull(BaseModel):
    number: int
    html_url: str
    state: str
    title: str
    body: str | None
    base: str = Field(validation_alias=AliasPath("base", "ref"))
    updated_at: datetime


class Pull(ListedPull):
    node_id: str
    head_sha: str = Field(validation_alias=AliasPath("head", "sha"))
    merged: bool
    merged_by: User | None
    merge_commit_sha: str | None
    """Until it is merged, this is a trial merge."""
    mergeable_state: str
    review_comments: int
    requested_reviewers: list[User] | None = None
    requested_teams: list[Team] | None = None
    place_in_stack: int = Field(1, validation_alias=AliasPath("stack", "position"))


class Review(BaseModel):
    id: int
    user: User | None
    state: str
    body: str
    commit_id: str | None


class ReviewComment(BaseModel):
    pull_request_review_id: int | None
    in_reply_to_id: int | None = None
    path: str
    line: int | None = None
    original_line: int | None = None
    body: str


class Output(BaseModel):
    title: str | None
    summary: str | None
    text: str | None
    annotations_count: int


class CheckSuite(BaseModel):
    id: int


class CheckRun(BaseModel):
    check_suite: CheckSuite | None = None
    id: int
    name: str
    status: str
    conclusion: str | None
    html_url: str | None
    app: App | None
    output: Output


class Annotation(BaseModel):
    path: str
    start_line: int
    message: str | None


class Status(BaseModel):
    context: str
    state: str
    description: str | None
    target_url: str | None
    creator: User | None


class Requirement(BaseModel, frozen=True):
    context: str
    app_id: int | None = None


class Branch(BaseModel):
    """Anyone who can read the repository sees this much of a branch protection rule."""

    is_protected: bool = Field(False, validation_alias=AliasPath("protection", "enabled"))
    checks: list[Requirement] = Field(
        [], validation_alias=AliasPath("protection", "required_status_checks", "checks")
    )
    contexts: list[str] = Field(
        [], validation_alias=AliasPath("protection", "required_status_checks", "contexts")
    )

    @property
    def required(self) -> list[Requirement]:
        """`contexts` is the older form, which names no App."""
        return self.checks or [Requirement(context=name) for name in self.contexts]


class Rule(BaseModel):
    type: str
    parameters: dict[str, Any] = {}


class MergeRequest(BaseModel):
    status: Literal["pending", "merged", "enqueued", "failed"]
    message: str = Field(validation_alias=AliasPath("details", "message"))
    uuid: str = Field("", validation_alias=AliasPath("details", "uuid"))
    head_sha: str = Field("", validation_alias=AliasPath("details", "expected_head_sha"))
    sha: str = Field("", validation_alias=AliasPath("details", "sha"))
