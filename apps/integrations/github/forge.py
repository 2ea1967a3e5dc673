"""A repository's pull requests."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from uuid import UUID

from apps.core.text import clip
from apps.integrations.contract import Hosting, Opened
from apps.integrations.credentials import Credentials
from apps.integrations.github import comments, merging, queries, rules, shapes
from apps.integrations.github.checks import Checks
from apps.integrations.github.client import GitHubClient
from apps.integrations.github.reviews import Reviews
from apps.integrations.github.rules import Rules
from apps.integrations.messages import Message
from apps.integrations.models import Remote
from apps.repos.contract import Check, Moved, Obstructed, Standing
from apps.repos.models import PullRequest

_MAX_BODY_CHARACTERS = 65_000
_JOINED, _LEFT = "added_to_merge_queue", "removed_from_merge_queue"
_PUSHES = ("committed", "head_ref_force_pushed")
_NO_METHOD = "The repository's settings and the branch's rules allow no merge method in common."


class GitHubForge:
    def __init__(self, remote: Remote) -> None:
        self.client = GitHubClient(remote.connection)
        self.key = remote.key
        self.path = f"/repos/{remote.key}"
        self.checks = Checks(self.client, remote.key)
        self._lent: Credentials | None = None

    def describe(self) -> Hosting:
        repository = self._repository()
        return Hosting(repository.default_branch, repository.clone_url)

    def git_login(self, *, renew: bool = False) -> tuple[str, str]:
        held = self.client.fresh_credentials()
        self._lent = self.client.renewed(self._lent or held) if renew else held
        return "x-access-token", self.client.token(self._lent)

    def obstacles(self, branch: str) -> list[str]:
        repository = self._repository()
        ruled = rules.read(self.client, self.key, branch, fresh=True)
        found = list(ruled.obstacles())
        if not (ruled.has_queue or ruled.merge_method(repository)):
            found.append(_NO_METHOD)
        if repository.archived:
            found.append("The repository is archived.")
        if not (repository.can_push or self.client.is_app):  # An App has no role to report.
            found.append(f"{self.client.connection.account_handle} needs the Write role.")
        return found

    def open(self, pull: PullRequest) -> Opened:
        text = {"title": pull.title, "body": clip(pull.body, _MAX_BODY_CHARACTERS)}
        path, head = f"{self.path}/pulls", f"{self.key.partition('/')[0]}:{pull.branch}"
        listed = self.client.each(shapes.ListedPull, path, head=head, state="all")
        # Anyone who can read the repository can propose our branch for another base.
        ours = (each for each in listed if each.base == pull.base_branch)
        found = max(ours, key=lambda each: (each.state == "open", each.number), default=None)
        if found is None:
            made = self.client.send("POST", path, head=pull.branch, base=pull.base_branch, **text)
            found = self.client.parse(shapes.ListedPull, made)
        elif found.state == "open" and text != {"title": found.title, "body": found.body or ""}:
            self.client.send("PATCH", f"{path}/{found.number}", **text)
        return Opened(found.number, found.html_url)

    def changes(self, *, since: datetime) -> Iterator[int]:
        query = {"state": "all", "sort": "updated", "direction": "desc"}
        newest = self.client.each(shapes.ListedPull, f"{self.path}/pulls", per_page=30, **query)
        since = since.replace(microsecond=0)
        return (pull.number for pull in takewhile(lambda each: each.updated_at >= since, newest))

    def read(self, number: int, *, every_check: bool = False) -> Standing:
        pull = self._pull(number)
        if pull.state != "open":
            return replace(self._ended(pull), base_branch=pull.base)
        ruled = rules.read(self.client, self.key, pull.base)
        standing = self._standing(pull, ruled)
        if every_check:
            standing = replace(standing, reported=self.checks.reported_on(pull.head_sha))
        return self._with_queue(standing, pull, ruled) if ruled.has_queue else standing

    def _standing(self, pull: shapes.Pull, ruled: Rules) -> Standing:
        reviews = Reviews(self.client, self.key, pull)
        return Standing(
            head_sha=pull.head_sha,
            checks=self.checks.on(pull.head_sha, ruled.checks),
            reviews=reviews.standing(),
            missing_approvals=reviews.missing(ruled),
            has_queue=ruled.has_queue,
            base_branch=pull.base,
        )

    def _ended(self, pull: shapes.Pull) -> Standing:
        if pull.merged:
            by = pull.merged_by.login if pull.merged_by else ""
            return Standing(pull.head_sha, "merged", pull.merge_commit_sha or "", ended_by=by)
        closing = self._last(pull, "closed")
        by = closing.actor.login if closing and closing.actor else ""
        return Standing(pull.head_sha, "closed", ended_by=by)

    def _with_queue(self, standing: Standing, pull: shapes.Pull, ruled: Rules) -> Standing:
        """By the timeline, which has an ETag. GraphQL is asked only why it left the queue."""
        last = self._last(pull, _JOINED, _LEFT, *_PUSHES)
        if last is None or last.event != _LEFT:
            return replace(standing, is_queued=last is not None and last.event == _JOINED)
        found = self.client.recall(queries.PULL, given=last.id, id=pull.node_id)
        [removal] = found["node"]["timelineItems"]["nodes"] or [{}]
        reason = (removal.get("reason") or "no reason given").lower().replace("_", " ")
        if reason == "merged":  # It leaves the queue just before it shows as merged.
            return replace(standing, is_queued=True)
        if reason in ("manual", "queue cleared"):
            return standing
        group = removal.get("beforeCommit")
        ran = self.checks.on(group["oid"], ruled.checks) if group else ()
        failed = tuple(check for check in ran if check.state == "failed")
        unexplained = Check(f"merge queue ({reason})", "failed", pull.html_url)
        return replace(standing, queue_failures=failed or (unexplained,))

    def _last(self, pull: shapes.Pull, *kinds: str) -> shapes.Event | None:
        timeline = self.client.each(shapes.Event, f"{self.path}/issues/{pull.number}/timeline")
        return next((each for each in reversed(list(timeline)) if each.event in kinds), None)

    def log(self, check: Check) -> str:
        return self.checks.log(check)

    def merge(self, number: int, *, head_sha: str, title: str, message: str) -> str | None:
        pull = self._pinned(number, head_sha)
        if pull.merged:
            return pull.merge_commit_sha
        ruled = rules.read(self.client, self.key, pull.base, fresh=True)
        self._require_ready(pull, ruled)
        commit = None
        if not ruled.has_queue:
            if (method := ruled.merge_method(self._repository())) is None:
                raise merging.obstructed(_NO_METHOD)
            commit = {"merge_method": method, "commit_title": title, "commit_message": message}
        try:
            return merging.Merge(self.client, f"{self.path}/pulls/{number}", pull, commit).request()
        except Obstructed:
            # A refusal's words are no contract, so look at what happened meanwhile.
            if (pull := self._pinned(number, head_sha)).merged:
                return pull.merge_commit_sha
            raise

    def _pinned(self, number: int, head_sha: str) -> shapes.Pull:
        pull = self._pull(number)
        if pull.head_sha != head_sha and not pull.merged:
            raise Moved
        return pull

    def _require_ready(self, pull: shapes.Pull, ruled: Rules) -> None:
        if pull.place_in_stack > 1:
            raise merging.obstructed(
                "Those below it in its stack would merge too. Merge them first."
            )
        # GitHub lets an admin's token past a protection rule without being asked to.
        standing = self._standing(pull, ruled)
        if unpassed := [check.name for check in standing.checks if check.state != "passed"]:
            raise merging.obstructed(f"These checks have not passed: {', '.join(unpassed)}.")
        if missing := standing.missing_approvals:
            raise merging.obstructed(f"It needs the approval of {', '.join(missing)}.")

    def withdraw(self, number: int) -> None:
        pull = self._pull(number)
        if pull.state == "open" and merging.is_queued(self.client, pull):
            self.client.graphql(queries.DEQUEUE, id=pull.node_id)

    def post(self, number: int, *, key: UUID, message: Message) -> None:
        comments.post_once(self.client, f"{self.path}/issues/{number}", key=key, message=message)

    def _repository(self) -> shapes.Repository:
        return self.client.one(shapes.Repository, self.path)

    def _pull(self, number: int) -> shapes.Pull:
        return self.client.one(shapes.Pull, f"{self.path}/pulls/{number}")
