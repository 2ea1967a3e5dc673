"""The parts of GitLab's replies that we use. What the free tier leaves out has a default."""

from datetime import date, datetime

from pydantic import BaseModel

from apps.integrations.contract import Account


class User(BaseModel):
    id: int
    username: str

    @property
    def account(self) -> Account:
        return Account(str(self.id), self.username)


class Token(BaseModel):
    scopes: list[str]
    expires_at: date | None = None


class Access(BaseModel):
    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None


class Project(BaseModel):
    path_with_namespace: str
    name_with_namespace: str
    default_branch: str | None = None
    archived: bool = False
    squash_option: str = ""
    remove_source_branch_after_merge: bool | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    allow_merge_on_skipped_pipeline: bool | None = None
    only_allow_merge_if_all_discussions_are_resolved: bool | None = None
    only_allow_merge_if_all_status_checks_passed: bool | None = None
    prevent_merge_without_jira_issue: bool | None = None
    merge_pipelines_enabled: bool | None = None
    merge_trains_enabled: bool | None = None

    @property
    def has_trains(self) -> bool:
        return bool(self.merge_trains_enabled and self.merge_pipelines_enabled)


class References(BaseModel):
    full: str


class Issue(BaseModel):
    id: int
    iid: int
    references: References
    web_url: str
    title: str
    description: str | None = None
    state: str
    labels: list[str] = []
    author: User
    assignees: list[User] = []
    user_notes_count: int = 0
    created_at: datetime
    updated_at: datetime
    link_type: str = ""
    """Only in the list of another issue's links."""

    @property
    def is_open(self) -> bool:
        return self.state != "closed"

    def is_assigned_to(self, account: Account) -> bool:
        return any(str(user.id) == account.id for user in self.assignees)


class Label(BaseModel):
    name: str


class LabelEvent(BaseModel):
    id: int
    action: str
    label: Label | None = None
    user: User | None = None
    created_at: datetime


class Position(BaseModel):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None

    def __str__(self) -> str:
        if self.old_line and not self.new_line:
            return f"{self.old_path}:{self.old_line} (removed)"
        path = self.new_path or self.old_path or ""
        return f"{path}:{self.new_line}" if self.new_line else path


class Note(BaseModel):
    id: int
    body: str
    author: User
    created_at: datetime
    updated_at: datetime
    system: bool = False
    """GitLab wrote it, to record what its author did."""
    internal: bool | None = None
    position: Position | None = None
    resolved: bool | None = None


class Pipeline(BaseModel):
    id: int
    project_id: int
    sha: str
    ref: str
    status: str
    web_url: str
    created_at: datetime
    yaml_errors: str | None = None


class Job(BaseModel):
    id: int
    name: str
    allow_failure: bool = False
    failure_reason: str | None = None
    downstream_pipeline: Pipeline | None = None


class StatusCheck(BaseModel):
    name: str
    status: str


class Commit(BaseModel):
    id: str
    parent_ids: list[str] = []


class Branch(BaseModel):
    commit: Commit


class MergeRequest(BaseModel):
    iid: int
    web_url: str
    title: str
    description: str | None = None
    state: str
    draft: bool = False
    sha: str | None = None
    source_branch: str
    target_branch: str
    source_project_id: int | None = None
    target_project_id: int
    detailed_merge_status: str = ""
    has_conflicts: bool = False
    squash_on_merge: bool = False
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    merge_error: str | None = None
    merge_user: User | None = None
    closed_by: User | None = None
    head_pipeline: Pipeline | None = None

    @property
    def merge_sha(self) -> str:
        """A fast-forward has no merge commit: it lands the squashed commit, or the head itself."""
        if self.state != "merged":
            return ""
        return self.merge_commit_sha or self.squash_commit_sha or self.sha or ""


class Version(BaseModel):
    """GitLab makes one for each push to a merge request."""

    id: int
    head_commit_sha: str | None = None
    created_at: datetime


class Approval(BaseModel):
    user: User
    approved_at: datetime | None = None


class Approvals(BaseModel):
    approved_by: list[Approval] = []
    approvals_left: int = 0


class Reviewer(BaseModel):
    user: User
    state: str


class ProtectedBranch(BaseModel):
    name: str
    merge_access_levels: list[Access] = []
    code_owner_approval_required: bool = False


class ApprovalRule(BaseModel):
    name: str
    rule_type: str
    approvals_required: int
    eligible_approvers: list[User] = []
    protected_branches: list[ProtectedBranch] = []
    applies_to_all_protected_branches: bool = False
    approved_by: list[User] = []
    approved: bool = False


class ApprovalState(BaseModel):
    rules: list[ApprovalRule]


class PushRule(BaseModel):
    reject_unsigned_commits: bool | None = None
    commit_committer_check: bool | None = None
    member_check: bool | None = None
    reject_non_dco_commits: bool | None = None
    commit_message_regex: str | None = None
    branch_name_regex: str | None = None
    author_email_regex: str | None = None


class Car(BaseModel):
    """A merge request's place on a merge train."""

    status: str
