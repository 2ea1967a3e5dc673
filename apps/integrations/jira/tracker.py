from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID

from apps.core.errors import Problem, Unavailable
from apps.integrations.contract import Change, IssueState, Part
from apps.integrations.http import Rejected
from apps.integrations.jira import jql, transitions
from apps.integrations.jira.acts import Record, comment_acts
from apps.integrations.jira.adf import mentioned_in
from apps.integrations.jira.client import API, PAGE_SIZE, JiraClient
from apps.integrations.jira.from_adf import to_markdown
from apps.integrations.jira.shapes import Brief, Comment, Found, History, Offered
from apps.integrations.jira.to_adf import from_markdown
from apps.integrations.labels import has_label
from apps.integrations.messages import Message
from apps.integrations.models import Connection, Issue, Phase, Source

_MARKER = "rensei.post"
"""The comment property that holds the key of a post of ours."""
_INDEX_LAG = timedelta(minutes=5)
"""How long a change may take to show in a search."""
_ALWAYS = ["summary", "status", "project", "created", "updated", "description"]
_POLLED = [*_ALWAYS, "assignee", "priority", "labels", "comment"]
_READ = [
    *_ALWAYS,
    *("assignee", "priority", "labels", "creator", "components"),
    *("issuetype", "issuelinks", "subtasks"),
]


class JiraTracker:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.client = JiraClient(connection)
        self.us = connection.account_id

    def changes(
        self, source: Source, *, since: datetime | None, watched: Collection[str]
    ) -> Iterator[Change]:
        if since:
            query = jql.updated(source.key, since - _INDEX_LAG)
        else:
            query = jql.waiting_for_us(source.key, source.label)
        issues = list(self.client.search(Found, query, _POLLED))
        if not issues:
            self._require_sight_of(source)
        for issue in issues:
            if not since or issue.id in watched or self._concerns_us(issue, source.label):
                version = f"{issue.fields.updated.timestamp()} {issue.fields.comment.total}"
                yield Change(issue.id, version, issue.fields.urgency)

    def read(self, issue_id: str) -> IssueState | None:
        issue = self.client.find(Found, f"{API}/issue/{issue_id}", fields=",".join(_READ))
        if issue is None:
            known = self.connection.sources.filter(issues__external_id=issue_id)
            self._require_sight_of(known.first())
            return None
        fields = issue.fields
        changelog = self.client.each(History, f"{API}/issue/{issue.id}/changelog")
        record = Record(fields, list(changelog), self.us)
        comments = self._comments(issue.id)
        posts = self._our_posts(comments)
        # What a run hears, it may repeat to all who can see the issue or the pull request.
        theirs = [each for each in comments if each.id not in posts and not each.visibility]
        return IssueState(
            id=issue.id,
            places=(fields.project.id,),
            reference=issue.key,
            url=f"{self.connection.workspace or self.connection.url}/browse/{issue.key}",
            title=fields.summary,
            body=to_markdown(fields.description),
            is_open=fields.status.is_open,
            priority=fields.urgency,
            labels=tuple(fields.labels),
            components=tuple(component.name for component in fields.components),
            blockers=tuple(link.blocker.relative for link in fields.issuelinks if link.blocker),
            children=tuple(child.relative for child in self._children(issue)),
            acts=(*record.acts(), *comment_acts(theirs, self.us)),
        )

    def post(self, issue: Issue, *, key: UUID, message: Message) -> None:
        marker = {"key": str(key)}
        if marker not in self._our_posts(self._comments(issue.external_id)).values():
            self.client.send(
                "POST",
                f"{API}/issue/{issue.external_id}/comment",
                body=from_markdown(message.markdown),
                properties=[{"key": _MARKER, "value": marker}],
            )

    def file(self, parent: Issue, part: Part) -> str:
        above = self._fetch(parent.external_id)
        marker = f"rensei:{part.key.hex[:12]}"
        namesakes = (it.id for it in self._children(above) if it.fields.summary == part.title)
        ours = (it for it in namesakes if marker in str(self._fetch(it).fields.description))
        issue_id = next(ours, None) or self._create(above, part, marker)
        for blocker in part.blocker_ids:
            # In a request, the inward issue is the one that blocks. A repeat adds no second link.
            ends = {"inwardIssue": {"id": blocker}, "outwardIssue": {"id": issue_id}}
            with suppress(Rejected):  # A site can turn links off, or rename their types.
                link = {"type": {"name": "Blocks"}, **ends}
                self.client.request("POST", f"{API}/issueLink", json=link)
        return issue_id

    def _fetch(self, issue_id: str) -> Found:
        return self.client.one(Found, f"{API}/issue/{issue_id}", fields=",".join(_READ))

    def _create(self, parent: Found, part: Part, marker: str) -> str:
        fields = {
            "project": {"id": parent.fields.project.id},
            "parent": {"id": parent.id},
            "issuetype": {"id": self._type_beneath(parent)},
            "summary": part.title,
            "description": from_markdown(f"{part.description.markdown}\n\n`{marker}`"),
        }
        return self.client.send("POST", f"{API}/issue", fields=fields)["id"]

    def _type_beneath(self, parent: Found) -> str:
        level = parent.fields.issuetype.hierarchy_level
        path = f"{API}/issue/createmeta/{parent.fields.project.id}/issuetypes"
        offered = self.client.each(Offered, path, under="issueTypes")
        if fitting := [each for each in offered if each.hierarchy_level == level - 1]:
            return min(fitting, key=lambda each: each.name not in ("Task", "Story")).id
        raise Problem(
            "no_issue_type",
            f"Jira offers no issue type to file beneath {parent.key}. "
            "Add a sub-task type to the project, or give the issue a higher type, then retry.",
        )

    def statuses(self, source: Source) -> list[str]:
        issue_types = self.client.get(f"{API}/project/{source.key}/statuses")
        names = (status["name"] for each in issue_types for status in each["statuses"])
        return list(dict.fromkeys(names))

    def set_status(self, issue: Issue, phase: Phase) -> None:
        mapped = issue.source.statuses.get(phase, "")
        transitions.move(self.client, issue.external_id, phase, mapped)

    def _require_sight_of(self, source: Source | None) -> None:
        """To Jira, what we may not see does not exist. That must not pass for a deletion."""
        if self.client.lacking("BROWSE_PROJECTS", project_id=source.key if source else ""):
            raise Unavailable(
                f"The Jira account cannot see {source or 'any project'}. "
                "Give it the Browse projects permission there."
            )

    def _concerns_us(self, issue: Found, label: str) -> bool:
        fields = issue.fields
        if has_label(fields.labels, label) or fields.is_assigned_to(self.us):
            return True
        # JQL cannot be relied on to find a mention, and a search gives only some comments.
        given = fields.comment
        comments = self._comments(issue.id) if given.total > len(given.comments) else given.comments
        texts = [fields.description, *(comment.body for comment in comments)]
        return any(self.us in mentioned_in(text) for text in texts)

    def _children(self, issue: Found) -> list[Brief]:
        """An epic's children are not among its fields, as sub-tasks are."""
        children = {child.id: child for child in issue.fields.subtasks}
        if issue.fields.issuetype.hierarchy_level > 0:
            found = self.client.search(Brief, jql.children_of(issue.id), ["summary", "status"])
            children |= {child.id: child for child in found}
        return list(children.values())

    def _comments(self, issue_id: str) -> list[Comment]:
        path = f"{API}/issue/{issue_id}/comment"
        return list(self.client.each(Comment, path, under="comments", orderBy="created"))

    def _our_posts(self, comments: list[Comment]) -> dict[str, object]:
        """Each one's marker, by the comment's id. The account's other comments are a person's."""
        ids = [int(comment.id) for comment in comments if comment.author.account_id == self.us]
        markers: dict[str, object] = {}
        for start in range(0, len(ids), PAGE_SIZE):
            wanted = {"ids": ids[start : start + PAGE_SIZE]}
            reply = self.client.request(
                "POST", f"{API}/comment/list", params={"expand": "properties"}, json=wanted
            )
            found = (self.client.parse(Comment, each) for each in self.client.json(reply)["values"])
            markers |= {c.id: p.value for c in found for p in c.properties if p.key == _MARKER}
        return markers
