"""The parts of Jira's replies that we use."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from apps.integrations.contract import Account, Relative
from apps.integrations.jira.adf import Node
from apps.integrations.labels import priority_named
from apps.tickets.models import Priority

_BUILT_IN_PRIORITIES = {"1": "highest", "2": "high", "3": "medium", "4": "low", "5": "lowest"}


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Named(Shape):
    id: str = ""
    key: str = ""
    name: str = ""


class User(Shape):
    account_id: str = ""
    display_name: str = "someone who was not signed in"
    email_address: str | None = None

    @property
    def account(self) -> Account:
        return Account(self.account_id, self.display_name)


class Permission(Shape):
    have_permission: bool = False


class Permissions(Shape):
    permissions: dict[str, Permission]

    def has(self, name: str) -> bool:
        return self.permissions.get(name, Permission()).have_permission


class Status(Shape):
    name: str
    status_category: Named

    @property
    def category(self) -> str:
        """`new`, `indeterminate` or `done`, in every language."""
        return self.status_category.key

    @property
    def is_open(self) -> bool:
        return self.category != "done"


class Summary(Shape):
    summary: str = ""
    status: Status


class Brief(Shape):
    """An issue as another one refers to it."""

    id: str
    key: str
    fields: Summary

    @property
    def relative(self) -> Relative:
        return Relative(self.id, self.key, self.fields.summary, self.fields.status.is_open)


class LinkType(Shape):
    name: str
    inward: str


class Link(Shape):
    type: LinkType
    inward_issue: Brief | None = None

    @property
    def blocker(self) -> Brief | None:
        blocks = self.type.name.casefold() == "blocks" or "blocked by" in self.type.inward
        return self.inward_issue if blocks else None


class Property(Shape):
    key: str
    value: Any = None


class Comment(Shape):
    id: str
    created: datetime
    author: User = User()
    update_author: User | None = None
    body: Node | None = None
    properties: list[Property] = []
    visibility: dict[str, Any] | None = None
    """The role or the group to which it is restricted."""


class Comments(Shape):
    comments: list[Comment] = []
    total: int = 0


class IssueType(Shape):
    hierarchy_level: int = 0


class Offered(IssueType, Named):
    """A type that the account may create in a project."""


class Fields(Summary):
    """A project may hide any of those that have a default."""

    project: Named
    created: datetime
    updated: datetime
    issuetype: IssueType = IssueType()
    description: Node | None = None
    creator: User | None = None
    assignee: User | None = None
    priority: Named | None = None
    labels: list[str] = []
    components: list[Named] = []
    issuelinks: list[Link] = []
    subtasks: list[Brief] = []
    comment: Comments = Comments()

    @property
    def urgency(self) -> Priority:
        """By its name or, if a built-in priority was renamed or translated, by its id."""
        given = self.priority or Named()
        return priority_named(f"{given.name} {_BUILT_IN_PRIORITIES.get(given.id, '')}")

    def is_assigned_to(self, account_id: str) -> bool:
        return self.assignee is not None and self.assignee.account_id == account_id


class Found(Shape):
    id: str
    key: str
    fields: Fields


class Item(Shape):
    field: str
    field_id: str | None = None
    to: str | None = None
    before: str | None = Field(None, alias="fromString")
    after: str | None = Field(None, alias="toString")


class History(Shape):
    id: str
    created: datetime
    author: User | None = None
    items: list[Item]


class Question(Shape):
    """A field on a transition's screen."""

    required: bool = False
    has_default_value: bool = False
    allowed_values: list[Any] = []


class Transition(Shape):
    id: str
    to: Status
    fields: dict[str, Question] = {}
