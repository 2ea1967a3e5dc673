"""Linear's replies, as `queries` asks for them."""

from datetime import datetime

from pydantic import AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from apps.integrations.contract import Account, Relative
from apps.integrations.linear.hooks import CLOSED_TYPES


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Node(Shape):
    id: str


class User(Node):
    display_name: str

    @property
    def account(self) -> Account:
        return Account(self.id, self.display_name)


class Viewer(User):
    app: bool
    supports_agent_sessions: bool


class Label(Node):
    name: str


class State(Node):
    name: str
    type: str
    position: float


class Brief(Node):
    identifier: str
    title: str
    archived_at: datetime | None
    state_type: str = Field(validation_alias=AliasPath("state", "type"))

    @property
    def is_open(self) -> bool:
        return self.state_type not in CLOSED_TYPES and not self.archived_at

    @property
    def relative(self) -> Relative:
        return Relative(self.id, self.identifier, self.title, self.is_open)


class Relation(Shape):
    type: str
    issue: Brief


class Entry(Node):
    """What one person changed within a short while."""

    created_at: datetime
    actor: User | None
    added_label_ids: list[str] | None
    updated_description: bool | None
    to_assignee_id: str | None
    to_delegate: Node | None


class AgentSession(Node):
    created_at: datetime
    dismissed_at: datetime | None
    app_user: Node
    creator: User | None
    source_comment: Node | None

    @property
    def asker(self) -> User | None:
        """The person who began it. There is none if we did, or an automation."""
        return self.creator if self.creator and self.creator.id != self.app_user.id else None


class Comment(Node):
    created_at: datetime
    body: str
    parent_id: str | None
    user: User | None
    agent_session: AgentSession | None


class Prompt(Node):
    created_at: datetime
    signal: str | None
    user: User
    agent_session: Node
    source_comment: Node | None
    body: str = Field("", validation_alias=AliasPath("content", "body"))


class WholeIssue(Brief):
    url: str
    description: str | None
    priority: int
    trashed: bool | None
    created_at: datetime
    updated_at: datetime
    team: Node
    creator: User | None
    assignee: Node | None
    delegate: Node | None
    labels: list[Label]
    children: list[Brief]
    inverse_relations: list[Relation]
    history: list[Entry]
    comments: list[Comment]


class Snapshot(Shape):
    """An issue, and who we are to it."""

    viewer: Viewer
    issue: WholeIssue

    @property
    def threads(self) -> list[tuple[Comment, AgentSession]]:
        """Our agent sessions on the issue, oldest first, each with the comment at its root."""
        ours = [
            (comment, session)
            for comment in self.issue.comments
            if (session := comment.agent_session) and not comment.parent_id
            if session.app_user.id == self.viewer.id
        ]
        return sorted(ours, key=lambda thread: thread[1].created_at)


class Touched(Node):
    updated_at: datetime
    priority: int
    team: Node
