from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from apps.core.errors import Problem
from apps.integrations.asana import acts
from apps.integrations.asana.client import AsanaClient
from apps.integrations.asana.richtext import RichText, written
from apps.integrations.asana.shapes import Listed, Named, Placed, Project, Related, Story, Task
from apps.integrations.contract import Act, Change, IssueState, Part, Relative
from apps.integrations.http import Rejected
from apps.integrations.labels import has_label
from apps.integrations.messages import Message
from apps.integrations.models import Connection, Issue, Phase, Source

_DEEPEST_SUBTASK = 5
_USUAL_SECTIONS = {
    Phase.WORKING: ("in progress", "doing"),
    Phase.REVIEW: ("in review", "review"),
    Phase.BLOCKED: ("blocked", "on hold"),
    Phase.DONE: ("done", "complete", "completed"),
    Phase.STOPPED: ("to do",),
}


class AsanaTracker:
    def __init__(self, connection: Connection) -> None:
        self.client = AsanaClient(connection)
        self.us = connection.account_id

    def changes(
        self, source: Source, *, since: datetime | None, watched: Collection[str]
    ) -> Iterator[Change]:
        when = {"modified_since": since.isoformat()} if since else {"completed_since": "now"}
        tasks = [*self.client.each(Listed, "/tasks", project=source.key, **when)]
        tasks += self._our_subtasks(source, when)
        for task in tasks:
            if self._is_ours(task, source) or (
                since and (task.gid in watched or self._mentions_us(task))
            ):
                yield Change(task.gid, task.modified_at.isoformat(), task.priority)

    def read(self, issue_id: str) -> IssueState | None:
        if (task := self.client.find(Task, f"/tasks/{issue_id}")) is None:
            return None
        return IssueState(
            id=task.gid,
            places=self._projects_of(task),
            reference=task.reference,
            url=task.permalink_url,
            title=task.name,
            body=RichText(task.html_notes).markdown,
            is_open=not task.completed,
            priority=task.priority,
            labels=tuple(tag.name for tag in task.tags),
            blockers=self._relatives(task, "dependencies") if task.dependencies else (),
            children=self._relatives(task, "subtasks") if task.num_subtasks else (),
            acts=tuple(acts.acts_on(task, self._stories(task.gid), self.us)),
        )

    def post(self, issue: Issue, *, key: UUID, message: Message) -> None:
        marker, stories = acts.marker_for(key), self._stories(issue.external_id)
        if all(acts.marker_on(story, self.us) != marker for story in stories):
            story = {"html_text": written(message, marker=marker)}
            self.client.send("POST", f"/tasks/{issue.external_id}/stories", data=story)

    def file(self, parent: Issue, part: Part) -> str:
        marker, path = acts.marker_for(part.key), f"/tasks/{parent.external_id}/subtasks"
        ours = (task.gid for task in self.client.each(Listed, path) if marker in task.html_notes)
        task = {"name": part.title, "html_notes": written(part.description, marker=marker)}
        task_id = next(ours, None) or self.client.send("POST", path, data=task)["data"]["gid"]
        if part.blocker_ids:
            with suppress(Rejected):  # The free plan has no dependencies.
                blockers = {"dependencies": part.blocker_ids}
                self.client.send("POST", f"/tasks/{task_id}/addDependencies", data=blockers)
        return task_id

    def statuses(self, source: Source) -> list[str]:
        return [section.name for section in self._sections(source)]

    def set_status(self, issue: Issue, phase: Phase) -> None:
        task = self.client.one(Placed, f"/tasks/{issue.external_id}")
        if task.completed and phase != Phase.DONE:
            return
        if phase == Phase.DONE and not task.completed:
            self.client.send("PUT", f"/tasks/{task.gid}", data={"completed": True})
        # A subtask is in no section, and moving it to one would add it to the project.
        for place in task.memberships:
            section = place.project.gid == issue.source.key and self._section(issue.source, phase)
            if section and section != (place.section and place.section.gid):
                self.client.send("POST", f"/sections/{section}/addTask", data={"task": task.gid})

    def _section(self, source: Source, phase: Phase) -> str | None:
        sections = self._sections(source)
        by_name = {section.name.casefold(): section.gid for section in sections}
        if not (mapped := source.statuses.get(phase)):
            return next((by_name[n] for n in _USUAL_SECTIONS[phase] if n in by_name), None)
        if mapped.casefold() not in by_name:
            names = ", ".join(section.name for section in sections)
            advice = f"Map {phase} to one of: {names}."
            raise Problem("no_section", f"{source} has no section named {mapped}. {advice}")
        return by_name[mapped.casefold()]

    def _sections(self, source: Source) -> list[Named]:
        return list(self.client.each(Named, f"/projects/{source.key}/sections"))

    def _stories(self, task_id: str) -> list[Story]:
        return list(self.client.each(Story, f"/tasks/{task_id}/stories"))

    def _relatives(self, task: Task, kind: str) -> tuple[Relative, ...]:
        related = self.client.each(Related, f"/tasks/{task.gid}/{kind}")
        return tuple(each.relative for each in related)

    def _projects_of(self, task: Placed) -> tuple[str, ...]:
        """A subtask that is in none belongs where its parent does."""
        for _ in range(_DEEPEST_SUBTASK):
            if task.memberships or not task.parent:
                break
            try:
                task = self.client.one(Placed, f"/tasks/{task.parent.gid}")
            except Rejected:
                break  # Anyone can assign us a subtask of something that we may not see.
        return tuple(membership.project.gid for membership in task.memberships)

    def _our_subtasks(self, source: Source, when: dict[str, str]) -> list[Listed]:
        """A project's list leaves its subtasks out, so we look among what is assigned to us."""
        workspace = self.client.one(Project, f"/projects/{source.key}").workspace.gid
        ours = self.client.each(Listed, "/tasks", assignee="me", workspace=workspace, **when)
        subtasks = (task for task in ours if task.parent and not task.memberships)
        return [task for task in subtasks if source.key in self._projects_of(task)]

    def _is_ours(self, task: Listed, source: Source) -> bool:
        tags = (tag.name for tag in task.tags)
        return task.is_assigned_to(self.us) or has_label(tags, source.label)

    def _mentions_us(self, task: Listed) -> bool:
        """A mention makes us a follower, which spares a call for each task that others edit."""
        if self.us in RichText(task.html_notes).mentioned:
            return True
        if all(follower.gid != self.us for follower in task.followers):
            return False
        said = acts.comments(self._stories(task.gid), self.us)
        return any(act.kind == Act.Kind.MENTIONED for act in said)
