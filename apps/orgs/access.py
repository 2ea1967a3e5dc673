"""The person behind a request, and what their place in the org allows."""

from dataclasses import dataclass
from uuid import UUID

from apps.core.errors import Forbidden
from apps.orgs.models import Member, OrgRole, User


@dataclass(frozen=True)
class Person:
    user: User
    member: Member | None
    """None only for an operator who is acting in an org of which they are no member."""
    api_key_id: UUID | None = None

    @classmethod
    def of(cls, member: Member, api_key_id: UUID | None = None) -> "Person":
        return cls(member.user, member, api_key_id)

    @property
    def label(self) -> str:
        return f"user:{self.user.id}"

    @property
    def is_operator(self) -> bool:
        return self.user.is_operator

    @property
    def is_org_owner(self) -> bool:
        return self.is_operator or self.membership.role == OrgRole.OWNER

    @property
    def is_org_admin(self) -> bool:
        return self.is_org_owner or self.membership.role == OrgRole.ADMIN

    @property
    def membership(self) -> Member:
        if self.member is None:
            raise Forbidden("not_a_member", "Only a member of this organisation can do that.")
        return self.member


def require_org_admin(actor: Person, to: str) -> None:
    if not actor.is_org_admin:
        raise Forbidden("org_admin_required", f"Only an org admin can {to}. Ask one of yours.")


def require_org_owner(actor: Person, to: str) -> None:
    if not actor.is_org_owner:
        raise Forbidden("org_owner_required", f"Only an owner can {to}.")


def require_operator(actor: Person, to: str) -> None:
    if not actor.is_operator:
        raise Forbidden(
            "operator_required", f"Only an operator can {to}. Ask whoever runs this installation."
        )
