"""The parts of Asana's replies that we use. Each class is also what we ask for."""

from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from pydantic import BaseModel

from apps.integrations.contract import Account, Relative
from apps.integrations.labels import priority_named
from apps.tickets.models import Priority


def paths_of(shape: type[BaseModel]) -> Iterator[str]:
    """For `opt_fields`, without which Asana sends little more than names."""
    for name, info in shape.model_fields.items():
        kinds = (info.annotation, *get_args(info.annotation))
        inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        nested = [f"{name}.{path}" for kind in inner for path in paths_of(kind) if path != "gid"]
        yield from nested or [name]


class Ref(BaseModel):
    gid: str


class Named(Ref):
    name: str = ""

    @property
    def account(self) -> Account:
        return Account(self.gid, self.name)


class Me(Named):
    workspaces: list[Named]


class Project(Ref):
    workspace: Ref


class Webhook(Ref):
    target: str


class Membership(BaseModel):
    project: Ref
    section: Ref | None = None


class CustomField(BaseModel):
    name: str = ""
    enum_value: Named | None = None


class Related(Named):
    completed: bool = False

    @property
    def reference(self) -> str:
        return f"asana-{self.gid}"

    @property
    def relative(self) -> Relative:
        return Relative(self.gid, self.reference, self.name, not self.completed)


class Placed(Related):
    memberships: list[Membership]
    parent: Ref | None = None


class Listed(Placed):
    modified_at: datetime
    html_notes: str = ""
    assignee: Ref | None = None
    followers: list[Ref] = []
    tags: list[Named] = []
    custom_fields: list[CustomField] = []

    @property
    def priority(self) -> Priority:
        fields = (each for each in self.custom_fields if each.name.casefold() == "priority")
        return priority_named(" ".join(each.enum_value.name for each in fields if each.enum_value))

    def is_assigned_to(self, account_id: str) -> bool:
        return self.assignee is not None and self.assignee.gid == account_id


class Task(Listed):
    permalink_url: str
    created_at: datetime
    created_by: Ref | None = None
    num_subtasks: int = 0
    dependencies: list[Ref] = []


class Story(Ref):
    resource_subtype: str
    created_at: datetime
    created_by: Named | None = None
    html_text: str | None = None
    assignee: Ref | None = None
    tag: Ref | None = None

    @property
    def author(self) -> Account:
        return self.created_by.account if self.created_by else Account("", "an Asana rule")
