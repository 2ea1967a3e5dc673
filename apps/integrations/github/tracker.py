"""A repository's issues. An issue's id is `owner/repo#12`."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from itertools import takewhile
from urllib.parse import quote
from uuid import UUID

from apps.core.text import digest
from apps.integrations.comments import marked
from apps.integrations.contract import Act, Change, IssueState, Part, Relative
from apps.integrations.github import comments, shapes
from apps.integrations.github.client import GitHubClient
from apps.integrations.http import Rejected
from apps.integrations.labels import priority_of, relabel
from apps.integrations.messages import Message
from apps.integrations.models import Connection, Issue, Phase, Source


def _path(issue_id: str) -> str:
    repository, _, number = issue_id.rpartition("#")
    return f"/repos/{quote(repository)}/issues/{int(number)}"


def _change(issue: shapes.Issue) -> Change:
    # `updated_at` counts whole seconds, so it alone would miss the second of two quick changes.
    version = digest(issue.model_dump_json())[:16]
    return Change(issue.reference, version, priority_of(issue.label_names))


class GitHubTracker:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.client = GitHubClient(connection)

    def changes(
        self, source: Source, *, since: datetime | None, watched: Collection[str]
    ) -> Iterator[Change]:
        found = self._changed(source, since, watched) if since else self._backlog(source)
        yield from {issue.number: _change(issue) for issue in found}.values()

    def _backlog(self, source: Source) -> Iterator[shapes.Issue]:
        # In this filter a comma parts two labels, and nothing escapes it.
        filters = [{} if "," in source.label else {"labels": source.label}]
        if not self.client.is_app:  # An App cannot be assigned.
            filters.append({"assignee": self.connection.account_handle})
        for query in filters:
            for issue in self.client.each(shapes.Issue, f"/repos/{source.key}/issues", **query):
                if issue.pull_request is None and self._is_for_us(issue, source):
                    yield issue

    def _changed(
        self, source: Source, since: datetime, watched: Collection[str]
    ) -> Iterator[shapes.Issue]:
        """The query names no time, so that its ETag holds and a quiet poll costs no quota."""
        since = since.replace(microsecond=0)
        path = f"/repos/{source.key}/issues"
        newest = self.client.each(shapes.Issue, path, state="all", sort="updated", per_page=50)
        others = []
        for issue in takewhile(lambda each: each.updated_at >= since, newest):
            if issue.pull_request is not None:
                continue
            named = self._mentions_us(issue.body or "")
            if named or issue.reference in watched or self._is_for_us(issue, source):
                yield issue
            elif issue.comments:
                others.append(issue)
        mentioning = self._mentioned_in(source, since) if others else set()
        yield from (issue for issue in others if issue.number in mentioning)

    def _mentioned_in(self, source: Source, since: datetime) -> set[int]:
        """GitHub's own `mentioned` filter knows nothing of Apps."""
        path, start = f"/repos/{source.key}/issues/comments", since.astimezone(UTC)
        said = self.client.each(shapes.Comment, path, since=f"{start:%Y-%m-%dT%H:%M:%SZ}")
        return {int(each.issue_url.split("/")[-1]) for each in said if self._mentions_us(each.body)}

    def _is_for_us(self, issue: shapes.Issue, source: Source) -> bool:
        return issue.has_label(source.label) or issue.is_assigned_to(self.connection.account_id)

    def _mentions_us(self, text: str) -> bool:
        return comments.mentions(text, self.connection.account_handle)

    def read(self, issue_id: str) -> IssueState | None:
        if (issue := self._fetch(issue_id)) is None:
            return None
        path = _path(issue_id)
        return IssueState(
            id=issue_id,
            places=(issue_id.rpartition("#")[0],),
            reference=issue.reference,
            url=issue.html_url,
            title=issue.title,
            body=issue.body or "",
            is_open=issue.is_open,
            priority=priority_of(issue.label_names),
            labels=issue.label_names,
            blockers=self._relatives(f"{path}/dependencies/blocked_by", count=issue.blockers),
            children=self._relatives(f"{path}/sub_issues", count=issue.children),
            acts=tuple(self._acts(issue, self.client.each(shapes.Event, f"{path}/timeline"))),
        )

    def _fetch(self, issue_id: str) -> shapes.Issue | None:
        """A 404 is not "gone": it is also what GitHub tells one who may not look."""
        try:
            issue = self.client.one(shapes.Issue, _path(issue_id))
        except Rejected as refusal:
            if refusal.response.status_code == 410 and "disabled" not in refusal.message:
                return None
            raise
        return issue if issue.pull_request is None else None

    def _relatives(self, path: str, *, count: int | None) -> tuple[Relative, ...]:
        try:
            found = [] if count == 0 else list(self.client.each(shapes.Issue, path))
        except Rejected as refusal:
            if self.client.lacks_endpoint(refusal):
                return ()
            raise
        return tuple(Relative(it.reference, it.reference, it.title, it.is_open) for it in found)

    def _acts(self, issue: shapes.Issue, timeline: Iterable[shapes.Event]) -> Iterator[Act]:
        if issue.user and issue.body and self._mentions_us(issue.body):
            yield Act("body", Act.Kind.MENTIONED, issue.user.account, issue.created_at, issue.body)
        latest = {}
        for event in timeline:
            if not (event.actor and event.created_at and (meant := self._meaning(issue, event))):
                continue
            kind, text = meant
            act = Act(
                f"{event.event}:{event.id}", kind, event.actor.account, event.created_at, text
            )
            # A label or an assignment is the act of whoever gave it last.
            latest[act.id if event.event == "commented" else meant] = act
        yield from latest.values()

    def _meaning(self, issue: shapes.Issue, event: shapes.Event) -> tuple[Act.Kind, str] | None:
        us = self.connection.account_id
        match event:
            case shapes.Event(event="labeled", label=shapes.Label(name=name)):
                return (Act.Kind.LABELLED, name) if issue.has_label(name) else None
            case shapes.Event(event="assigned", assignee=shapes.User() as assignee):
                is_ours = assignee.account.id == us and issue.is_assigned_to(us)
                return (Act.Kind.ASSIGNED, "") if is_ours else None
            case shapes.Event(event="commented", body=str(body)):
                if comments.key_of(self.client, event.actor, body):
                    return None
                return Act.Kind.MENTIONED if self._mentions_us(body) else Act.Kind.COMMENTED, body
        return None

    def post(self, issue: Issue, *, key: UUID, message: Message) -> None:
        comments.post_once(self.client, _path(issue.external_id), key=key, message=message)

    def file(self, parent: Issue, part: Part) -> str:
        issue = self._filed_once(parent, part)
        self._relate(f"{_path(parent.external_id)}/sub_issues", issue, by="sub_issue_id")
        for blocker in filter(None, map(self._fetch, part.blocker_ids)):
            path = f"{_path(issue.reference)}/dependencies/blocked_by"
            self._relate(path, blocker, by="issue_id")
        return issue.reference

    def _filed_once(self, parent: Issue, part: Part) -> shapes.Issue:
        path = _path(parent.external_id).rpartition("/")[0]
        for issue in self.client.each(shapes.Issue, path, state="all", since=parent.known_since):
            if comments.key_of(self.client, issue.user, issue.body or "") == str(part.key):
                return issue
        body = marked(part.description.markdown, part.key)
        made = self.client.send("POST", path, title=part.title, body=body)
        return self.client.parse(shapes.Issue, made)

    def _relate(self, path: str, issue: shapes.Issue, *, by: str) -> None:
        try:
            if all(each.id != issue.id for each in self.client.each(shapes.Issue, path)):
                self.client.send("POST", path, **{by: issue.id})
        except Rejected as refusal:
            if not self.client.lacks_endpoint(refusal):
                raise

    def statuses(self, source: Source) -> None:
        """A status is a label, and GitHub makes one on first use."""

    def set_status(self, issue: Issue, phase: Phase) -> None:
        if not (issue.source.statuses or phase == Phase.DONE):
            return
        current, path = self._fetch(issue.external_id), _path(issue.external_id)
        if current is None or not (current.is_open or phase == Phase.DONE):
            return
        added, removed = relabel(issue.source, phase, current.label_names)
        if added:
            self.client.send("POST", f"{path}/labels", labels=added)
        for stale in removed:
            self.client.request("DELETE", f"{path}/labels/{quote(stale, safe='')}")
        if phase == Phase.DONE and current.is_open:
            self.client.send("PATCH", path, state="closed", state_reason="completed")
