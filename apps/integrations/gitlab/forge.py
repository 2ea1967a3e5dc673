"""A project's merge requests."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from urllib.parse import quote
from uuid import UUID

from apps.core.errors import Unavailable
from apps.integrations.contract import Hosting, Opened
from apps.integrations.gitlab import markup, rules
from apps.integrations.gitlab.client import TOUCH_INTERVAL, GitLabClient, project_path
from apps.integrations.gitlab.notes import last_record, notes_on, post_once
from apps.integrations.gitlab.pipelines import Pipelines, log_of
from apps.integrations.gitlab.reviews import History, missing_approvals, reviews_in
from apps.integrations.gitlab.shapes import Branch, Car, MergeRequest, Note, Pipeline, Project
from apps.integrations.http import Rejected
from apps.integrations.messages import Message
from apps.integrations.models import Remote
from apps.repos.contract import Check, Moved, Obstructed, Standing
from apps.repos.models import PullRequest

_ENDINGS: dict[str, Literal["merged", "closed"]] = {"merged": "merged", "closed": "closed"}
_ON_THE_TRAIN = ("idle", "fresh", "stale", "merging")
_UNSETTLED = ("unchecked", "checking", "preparing", "approvals_syncing", "ci_still_running")
_REASONS = {
    "ci_must_pass": "its pipeline must succeed first",
    "commits_status": "its branch is gone or has no commits",
    "discussions_not_resolved": "a person must resolve its threads",
    "draft_status": "it is a draft. Mark it as ready",
    "jira_association_missing": "its title or description must name a Jira issue",
    "merge_request_blocked": "it depends on another merge request",
    "merge_time": "it is set to merge only after a later time",
    "not_approved": "it lacks a required approval",
    "not_open": "it is closed",
    "requested_changes": "a reviewer who asked for changes must approve it",
    "status_checks_must_pass": "its external status checks must pass first",
}


class GitLabForge:
    def __init__(self, remote: Remote) -> None:
        self.client, self.key = GitLabClient(remote.connection), remote.key
        self.path = project_path(remote.key)

    def describe(self) -> Hosting:
        project = self._project()
        # Not its `http_url_to_repo`: the token goes to no address that a reply names.
        clone_url = f"{self.client.site}/{quote(project.path_with_namespace)}.git"
        return Hosting(project.default_branch or "", clone_url)

    def git_login(self, *, renew: bool = False) -> tuple[str, str]:
        if renew:
            self.client.check_token()
        return "oauth2", self.client.fresh_credentials().get("token", "")

    def obstacles(self, branch: str) -> list[str]:
        return rules.obstacles(self.client, self._project(), branch)

    def open(self, pull: PullRequest) -> Opened:
        title = markup.plain_title(pull.title)
        description = markup.inert(markup.closing_nothing(pull.body))
        if (request := self._request_for(pull)) is None:
            request = self._create(pull, title=title, description=description)
        elif request.state == "opened":
            if request.draft and not self._drafted_by_our_commit(self._notes_on(request)):
                title = f"Draft: {title}"
            if (title, description) != (request.title, request.description or ""):
                path = self._path_of(request.iid)
                self.client.send("PUT", path, title=title, description=description)
        return Opened(request.iid, request.web_url)

    def changes(self, *, since: datetime) -> Iterator[int]:
        """A pipeline that ends does not count as an update of its merge request."""
        touched = self._requests(updated_after=(since - TOUCH_INTERVAL).isoformat())
        numbers = {request.iid for request in touched}
        branches = set()
        for ref in self._refs_with_pipelines(since):
            if own := re.fullmatch(r"refs/merge-requests/(\d+)/\w+", ref):
                numbers.add(int(own[1]))
            else:
                branches.add(ref)
        if branches:
            ours = self._requests(state="opened", author_id=self.client.us.id)
            numbers |= {request.iid for request in ours if request.source_branch in branches}
        return iter(sorted(numbers))

    def read(self, number: int, *, every_check: bool = False) -> Standing:
        request = self._request(number)
        head = request.sha or ""
        if ending := _ENDINGS.get(request.state):
            by = request.merge_user if ending == "merged" else request.closed_by
            who, base = by.username if by else "", request.target_branch
            return Standing(head, ending, request.merge_sha, who, base_branch=base)
        project, history = self._project(), History(self.client, self._path_of(number))
        pipelines = Pipelines(history, request)
        is_queued = self._is_being_merged(request, project)
        may_have_failed = project.has_trains and not is_queued
        return Standing(
            head_sha=head,
            checks=tuple(pipelines.required(project)),
            reported=tuple(pipelines.reported(project)) if every_check else None,
            reviews=reviews_in(history),
            missing_approvals=missing_approvals(history),
            has_queue=project.has_trains,
            is_queued=is_queued,
            base_branch=request.target_branch,
            queue_failures=tuple(pipelines.train_failures()) if may_have_failed else (),
        )

    def log(self, check: Check) -> str:
        return log_of(self.client, check)

    def merge(self, number: int, *, head_sha: str, title: str, message: str) -> str | None:
        request, project = self._request(number), self._project()
        if request.sha != head_sha:
            raise self._hindrance(request, head_sha)
        if request.state == "merged":
            return request.merge_sha
        if self._is_being_merged(request, project):
            return None
        if request.draft and self._drafted_by_our_commit(self._notes_on(request)):
            request = self._mark_ready(request)
        if request.detailed_merge_status != "mergeable":
            raise self._hindrance(request, head_sha)
        try:
            return self._land(request, project, markup.closing_nothing(f"{title}\n\n{message}"))
        except Rejected as refusal:
            request = self._request(number)
            if (request.state, request.sha) == ("merged", head_sha):
                return request.merge_sha
            raise self._hindrance(request, head_sha, refusal) from None

    def withdraw(self, number: int) -> None:
        if not self._is_on_the_train(number):
            return
        self.client.send("POST", f"{self._path_of(number)}/cancel_merge_when_pipeline_succeeds")
        if self._is_on_the_train(number):  # That call reports a failure with a status of 201.
            raise Unavailable(f"GitLab keeps {self.key}!{number} on its train. We keep trying.")

    def post(self, number: int, *, key: UUID, message: Message) -> None:
        post_once(self.client, self._path_of(number), key=key, message=message)

    def _path_of(self, number: int) -> str:
        return f"{self.path}/merge_requests/{number}"

    def _project(self) -> Project:
        return self.client.one(Project, self.path)

    def _request(self, number: int) -> MergeRequest:
        return self.client.one(MergeRequest, self._path_of(number))

    def _requests(self, **query: str) -> Iterator[MergeRequest]:
        path = f"{self.path}/merge_requests"
        return self.client.each(MergeRequest, path, order_by="created_at", sort="asc", **query)

    def _refs_with_pipelines(self, since: datetime) -> set[str]:
        path, after = f"{self.path}/pipelines", since.isoformat()
        try:
            return {each.ref for each in self.client.each(Pipeline, path, updated_after=after)}
        except Rejected as refusal:
            if refusal.response.status_code == 403:  # The project has CI/CD turned off.
                return set()
            raise

    def _request_for(self, pull: PullRequest) -> MergeRequest | None:
        """The open one, or else the newest. Anyone's fork can have a branch of the same name."""
        named = self._requests(source_branch=pull.branch, target_branch=pull.base_branch)
        own = [each for each in named if each.source_project_id == each.target_project_id]
        return max(own, key=lambda each: (each.state == "opened", each.iid), default=None)

    def _create(self, pull: PullRequest, *, title: str, description: str) -> MergeRequest:
        project = self._project()
        created = self.client.send(
            "POST",
            f"{self.path}/merge_requests",
            source_branch=pull.branch,
            target_branch=pull.base_branch,
            title=title,
            description=description,
            squash=project.squash_option in ("always", "default_on"),
            remove_source_branch=bool(project.remove_source_branch_after_merge),
        )
        return self.client.parse(MergeRequest, created)

    def _notes_on(self, request: MergeRequest) -> list[Note]:
        return notes_on(self.client, self._path_of(request.iid))

    def _drafted_by_our_commit(self, notes: list[Note]) -> bool:
        """A commit whose subject starts with "Draft:" does that, and ours is the ticket's title."""
        record = last_record(notes, r"marked this merge request as \*\*(draft|ready)")
        if record is None or "** from " not in record.body:
            return False
        return record.author.account.id == self.client.us.id

    def _mark_ready(self, request: MergeRequest) -> MergeRequest:
        title = markup.DRAFT.sub("", request.title, count=1)
        updated = self.client.send("PUT", self._path_of(request.iid), title=title)
        return self.client.parse(MergeRequest, updated)

    def _is_on_the_train(self, number: int) -> bool:
        try:
            car = self.client.find(Car, f"{self.path}/merge_trains/merge_requests/{number}")
        except Rejected as refusal:
            if refusal.response.status_code == 403 and not self._project().has_trains:
                return False
            raise
        return car is not None and car.status in _ON_THE_TRAIN

    def _is_being_merged(self, request: MergeRequest, project: Project) -> bool:
        if request.state == "locked":
            return True
        return project.has_trains and self._is_on_the_train(request.iid)

    def _land(self, request: MergeRequest, project: Project, message: str) -> str | None:
        pinned = {"sha": request.sha, "squash": request.squash_on_merge}
        if project.has_trains:
            path = f"{self.path}/merge_trains/merge_requests/{request.iid}"
            self.client.send("POST", path, **pinned)
            return None
        merged = self.client.send(
            "PUT",
            f"{self._path_of(request.iid)}/merge",
            merge_commit_message=message,
            squash_commit_message=message,
            **pinned,
        )
        return self.client.parse(MergeRequest, merged).merge_sha or None

    def _hindrance(
        self, request: MergeRequest, head_sha: str, refusal: Rejected | None = None
    ) -> Exception:
        """Why it cannot be merged, as the error that tells the caller what to do."""
        name, status = f"{self.key}!{request.iid}", request.detailed_merge_status
        checking = Unavailable(f"GitLab is still checking {name}. We keep trying.")
        if request.state == "merged":
            return Moved()
        # A merge request learns of a push some time after its branch does.
        path = f"{self.path}/repository/branches/{quote(request.source_branch, safe='')}"
        if (branch := self.client.find(Branch, path)) and branch.commit.id != head_sha:
            return Moved()
        if branch and request.state == "opened":
            if request.sha != head_sha or status in _UNSETTLED:
                return checking
            if status in ("conflict", "need_rebase"):
                return Moved() if request.has_conflicts or status == "need_rebase" else checking
        if request.state == "locked":
            return checking
        if refusal and status == "mergeable":
            why = self._why_refused(request, refusal)
        else:
            why = _REASONS.get(status, f"its status is {status}")
        return Obstructed("merge_blocked", f"GitLab will not merge {name}: {why}.")

    def _why_refused(self, request: MergeRequest, refusal: Rejected) -> str:
        if refusal.response.status_code in (401, 403):
            return f"@{self.client.us.handle} may not merge there. Add it to Allowed to merge"
        return (request.merge_error or self.client.said(refusal.response)).rstrip(".")
