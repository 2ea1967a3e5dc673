"""The person behind a request, and what their place in the org allows."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from apps.core.errors import Forbidden
from apps.orgs.models import ApiKey, Member, OrgRole, Scope, User


@dataclass(frozen=True)
class Person:
    user: User
    member: Member | None
    """None only for an operator who is acting in an org of which they are no member."""
    api_key_id: UUID | None = None
    scopes: list[str] | None = None
    """Those of the key that they are using. None allows all that they may do."""
    expires_at: datetime | None = None

    @classmethod
    def of(cls, member: Member) -> "Person":
        return cls(member.user, member)

    @classmethod
    def holding(cls, key: ApiKey) -> "Person":
        return cls(key.member.user, key.member, key.id, key.scopes, key.expires_at)

    def has_scope(self, scope: Scope) -> bool:
        """Every scope but `audit` includes `read`."""
        if self.scopes is None or scope in self.scopes:
            return True
        return scope == Scope.READ and any(held != Scope.AUDIT for held in self.scopes)

    @property
    def label(self) -> str:
        return f"user:{self.user.id}"

    @property
    def is_operator(self) -> bool:
        """Never with a scoped key: whoever reaches the host is held by no scope."""
        return self.user.is_operator and self.scopes is None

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
    if actor.user.is_operator and not actor.is_operator:
        raise Forbidden("scope_required", f"No scope lets a key {to}. Use one that has no scopes.")
    if not actor.is_operator:
        raise Forbidden(
            "operator_required", f"Only an operator can {to}. Ask whoever runs this installation."
        )


def require_scope(actor: Person, scope: Scope, to: str) -> None:
    if not actor.has_scope(scope):
        raise Forbidden(
            "scope_required",
            f"An API key needs the scope `{scope}` to {to}. "
            f"Make one with `rensei keys create NAME --scope {scope}`.",
        )


def require_unlimited(actor: Person, to: str) -> None:
    """For handing out what no scope confines, or no expiry ends."""
    if actor.scopes is not None or actor.expires_at:
        raise Forbidden(
            "unlimited_key_required",
            f"An API key with scopes or an expiry cannot {to}. Use a browser, or another key.",
        )
