"""A project's issues. An issue's id is its full reference: `group/project#12`."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain, takewhile
from uuid import UUID

from apps.core.errors import Unavailable
from apps.integrations import models
from apps.integrations.comments import key_in, marked
from apps.integrations.contract import Change, IssueState, Part, Relative
from apps.integrations.gitlab.acts import acts_on
from apps.integrations.gitlab.client import TOUCH_INTERVAL, GitLabClient, Role, project_path
from apps.integrations.gitlab.markup import inert, mentions
from apps.integrations.gitlab.notes import is_comment, notes_on, post_once
from apps.integrations.gitlab.shapes import Issue, LabelEvent, Note
from apps.integrations.http import Rejected
from apps.integrations.labels import has_label, priority_of, relabel
from apps.integrations.messages import Message
from apps.integrations.models import Connection, Phase, Source

_CHILDREN = """
query Children($id: WorkItemID!, $after: String) {
  workItem(id: $id) {
    widgets {
      ... on WorkItemWidgetHierarchy {
        children(first: 100, after: $after) {
          nodes { reference(full: true) title state }
          pageInfo { hasNextPage endCursor }
        }
      }
    }
  }
}
"""
_ADOPT = """
mutation Adopt($id: WorkItemID!, $parent: WorkItemID!) {
  workItemUpdate(input: {id: $id, hierarchyWidget: {parentId: $parent}}) { errors }
}
"""


class GitLabTracker:
    def __init__(self, connection: Connection) -> None:
        self.client = GitLabClient(connection)

    def changes(
        self, source: Source, *, since: datetime | None, watched: Collection[str]
    ) -> Iterator[Change]:
        found = self._changed(source, since, watched) if since else self._waiting(source)
        for issue in {each.iid: each for each in found}.values():
            version = f"{issue.updated_at.isoformat()} {issue.user_notes_count}"
            yield Change(f"{source.key}#{issue.iid}", version, priority_of(issue.labels))

    def read(self, issue_id: str) -> IssueState | None:
        path, key = _path_of(issue_id), issue_id.rpartition("#")[0]
        if (issue := self.client.find(Issue, path)) is None:
            self._require_full_view(key, issue_id)
            return None
        events = list(self.client.each(LabelEvent, f"{path}/resource_label_events"))
        return IssueState(
            id=issue_id,
            places=(key,),
            reference=issue.references.full,
            url=issue.web_url,
            title=issue.title,
            body=issue.description or "",
            is_open=issue.is_open,
            priority=priority_of(issue.labels),
            labels=tuple(issue.labels),
            blockers=tuple(self._blockers(path)),
            children=tuple(self._children(issue)),
            acts=acts_on(issue, notes_on(self.client, path), events, self.client.us),
        )

    def post(self, issue: models.Issue, *, key: UUID, message: Message) -> None:
        post_once(self.client, _path_of(issue.external_id), key=key, message=message)

    def file(self, parent: models.Issue, part: Part) -> str:
        """As a task, which is the only kind of child that an issue can have."""
        key = parent.external_id.rpartition("#")[0]
        task = self._filed_once(parent, part, f"{project_path(key)}/issues")
        above = self.client.one(Issue, _path_of(parent.external_id))
        self.client.graphql(_ADOPT, id=_work_item(task), parent=_work_item(above))
        for blocker in part.blocker_ids:
            self._link(f"{key}#{task.iid}", behind=blocker)
        return f"{key}#{task.iid}"

    def _filed_once(self, parent: models.Issue, part: Part, path: str) -> Issue:
        ours = {"author_id": self.client.us.id, "created_after": parent.known_since}
        for issue in self.client.each(Issue, path, order_by="created_at", sort="asc", **ours):
            if key_in(issue.description or "") == str(part.key):
                return issue
        text = marked(inert(part.description.markdown), part.key)
        made = self.client.send("POST", path, title=part.title, description=text, issue_type="task")
        return self.client.parse(Issue, made)

    def _link(self, issue_id: str, *, behind: str) -> None:
        project, _, number = behind.rpartition("#")
        link = {"target_project_id": project, "target_issue_iid": number}
        with suppress(Rejected):  # It is linked already, or the plan has no blocking links.
            path = f"{_path_of(issue_id)}/links"
            self.client.send("POST", path, link_type="is_blocked_by", **link)

    def statuses(self, source: Source) -> None:
        """A status is a label, and GitLab makes a label on its first use."""

    def set_status(self, issue: models.Issue, phase: Phase) -> None:
        source, path = issue.source, _path_of(issue.external_id)
        if not source.statuses and phase != Phase.DONE:
            return
        found = self.client.one(Issue, path)
        if not found.is_open and phase != Phase.DONE:
            return
        added, removed = relabel(source, phase, found.labels)
        update = {
            "add_labels": ",".join(added),
            "remove_labels": ",".join(removed),
            "state_event": "close" if found.is_open and phase == Phase.DONE else "",
        }
        if update := {name: value for name, value in update.items() if value}:
            self.client.send("PUT", path, **update)

    def _issues(self, source: Source, **query: str) -> Iterator[Issue]:
        """By creation, since an order by update would shift under a reader of several pages."""
        path = f"{project_path(source.key)}/issues"
        return self.client.each(Issue, path, order_by="created_at", sort="asc", **query)

    def _waiting(self, source: Source) -> Iterator[Issue]:
        labelled = self._issues(source, state="opened", labels=source.label)
        assigned = self._issues(source, state="opened", assignee_id=self.client.us.id)
        return (issue for issue in chain(labelled, assigned) if self._is_ours(source, issue))

    def _changed(
        self, source: Source, since: datetime, watched: Collection[str]
    ) -> Iterator[Issue]:
        since -= TOUCH_INTERVAL
        for issue in self._issues(source, updated_after=since.isoformat()):
            issue_id = f"{source.key}#{issue.iid}"
            if (
                issue_id in watched
                or self._is_ours(source, issue)
                or (issue.is_open and self._mentions_us(issue_id, issue, since))
            ):
                yield issue

    def _is_ours(self, source: Source, issue: Issue) -> bool:
        return has_label(issue.labels, source.label) or issue.is_assigned_to(self.client.us)

    def _mentions_us(self, issue_id: str, issue: Issue, since: datetime) -> bool:
        us = self.client.us
        if mentions(issue.description or "", us.handle):
            return True
        if not issue.user_notes_count:
            return False
        path = f"{_path_of(issue_id)}/notes"
        newest = self.client.each(Note, path, order_by="updated_at", sort="desc")
        recent = takewhile(lambda note: note.updated_at >= since, newest)
        return any(is_comment(note, us) and mentions(note.body, us.handle) for note in recent)

    def _require_full_view(self, key: str, issue_id: str) -> None:
        """To a guest, an issue that became confidential looks as if it were deleted."""
        if self.client.role_in(key) < Role.PLANNER:
            raise Unavailable(
                f"GitLab does not show {issue_id} to @{self.client.us.handle}. "
                f"Give that account the Developer role in {key}."
            )

    def _blockers(self, path: str) -> Iterator[Relative]:
        for link in self.client.each(Issue, f"{path}/links"):
            if link.link_type == "is_blocked_by":
                yield Relative(link.references.full, link.references.full, link.title, link.is_open)

    def _children(self, issue: Issue) -> Iterator[Relative]:
        """The REST API does not have them."""
        after = None
        for _ in self.client.page_numbers():
            found = self.client.graphql(_CHILDREN, id=_work_item(issue), after=after)
            widgets = (found["workItem"] or {}).get("widgets") or []
            page = next((each["children"] for each in widgets if each.get("children")), None)
            if page is None:
                return
            for child in filter(None, page["nodes"]):
                reference = child["reference"]
                yield Relative(reference, reference, child["title"], child["state"] == "OPEN")
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]


def _path_of(issue_id: str) -> str:
    key, _, number = issue_id.rpartition("#")
    return f"{project_path(key)}/issues/{int(number)}"


def _work_item(issue: Issue) -> str:
    return f"gid://gitlab/WorkItem/{issue.id}"
