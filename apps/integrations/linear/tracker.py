from collections.abc import Collection, Iterator
from datetime import datetime
from uuid import UUID

from apps.core.errors import Unavailable
from apps.integrations.contract import Change, IssueState, Part
from apps.integrations.linear import issues, polling, queries, threads
from apps.integrations.linear.client import LinearClient, Missing
from apps.integrations.linear.hooks import CLOSED_TYPES
from apps.integrations.linear.ids import own_id
from apps.integrations.linear.shapes import State
from apps.integrations.linear.statuses import state_for
from apps.integrations.messages import Message
from apps.integrations.models import Connection, Issue, Phase, Source


class LinearTracker:
    def __init__(self, connection: Connection) -> None:
        self.client = LinearClient(connection)

    def changes(
        self, source: Source, *, since: datetime | None, watched: Collection[str]
    ) -> Iterator[Change]:
        return polling.changes(self.client, source, since, watched)

    def read(self, issue_id: str) -> IssueState | None:
        try:
            snapshot = issues.snapshot_of(self.client, issue_id)
        except Missing:
            self._require_sight_of_team(issue_id)
            return None
        return None if snapshot.issue.trashed else issues.state_of(self.client, snapshot)

    def post(self, issue: Issue, *, key: UUID, message: Message) -> None:
        if self.client.is_app and threads.say(self.client, issue, key, message):
            return
        self.client.create(
            queries.CREATE_COMMENT,
            id=own_id(issue.external_id, key),
            issueId=issue.external_id,
            body=message.markdown,
        )

    def file(self, parent: Issue, part: Part) -> str:
        issue_id = own_id(part.key)
        self.client.create(
            queries.CREATE_ISSUE,
            id=issue_id,
            teamId=parent.source.key,
            parentId=parent.external_id,
            title=part.title,
            description=part.description.markdown,
        )
        for blocker in part.blocker_ids:
            link = {"type": "blocks", "issueId": blocker, "relatedIssueId": issue_id}
            self.client.create(queries.CREATE_RELATION, id=own_id(part.key, blocker), **link)
        return issue_id

    def statuses(self, source: Source) -> list[str]:
        data = self.client.gather(queries.TEAM_STATES, ["states"], under=["team"], id=source.key)
        return [state["name"] for state in data["team"]["states"]]

    def set_status(self, issue: Issue, phase: Phase) -> None:
        found = self.client.gather(
            queries.ISSUE_STATE, ["states"], under=["issue", "team"], id=issue.external_id
        )["issue"]
        current = self.client.parse(State, found["state"])
        if current.type in CLOSED_TYPES or found["archivedAt"]:
            return
        states = [self.client.parse(State, each) for each in found["team"]["states"]]
        mapped = issue.source.statuses.get(phase, "")
        if (state := state_for(phase, states, current=current, mapped=mapped)) != current:
            change = {"stateId": state.id}
            self.client.mutate(queries.UPDATE_ISSUE, id=issue.external_id, input=change)

    def _require_sight_of_team(self, issue_id: str) -> None:
        """Linear says "not found" of an issue in a team that the credential has lost, too."""
        source = self.client.connection.sources.filter(issues__external_id=issue_id).first()
        try:
            if source:
                self.statuses(source)
        except Missing:
            raise Unavailable(
                f"The Linear credential can no longer see the team {source}. Give it access again."
            ) from None
