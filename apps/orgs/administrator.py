"""Who is asking in the admin: an operator, or an admin of the org chosen in the console."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.http import HttpRequest

from apps.core.errors import Problem, Refusal
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import record_refusal
from apps.orgs.access import Person
from apps.orgs.models import Member, Org, User
from apps.orgs.proofs import Proof
from apps.orgs.selectors import CHOSEN_ORG, memberships_of


@dataclass
class Administrator:
    user: User
    memberships: list[Member]
    """The chosen one first."""
    proof: Proof
    acted_in: UUID | None = None
    turned_down: Problem | None = None
    """Why a service would not take the form that was posted."""

    @classmethod
    def of(cls, request: HttpRequest) -> "Administrator":
        if not hasattr(request, "administrator"):
            assert isinstance(request.user, User)
            members = memberships_of(request.user)
            members.sort(key=lambda member: str(member.org_id) != request.session.get(CHOSEN_ORG))
            administrator = cls(request.user, members, Proof.of(request.session))
            request.administrator = administrator  # type: ignore[attr-defined]
        return request.administrator  # type: ignore[attr-defined]

    @property
    def is_operator(self) -> bool:
        return self.user.is_operator

    @property
    def may_enter(self) -> bool:
        return may_administer(self.user, self.memberships)

    @cached_property
    def meets_sign_in_rules(self) -> bool:
        if self.is_operator:
            return self.proof.admits_operator(self.user)
        return self.proof.admits(self.memberships[0])

    @property
    def org(self) -> Org:
        return self.memberships[0].org

    def orgs(self) -> list[Org]:
        with self.scope():
            return list(Org.objects.order_by("name"))

    def scope(self) -> AbstractContextManager[None]:
        """Anyone but an operator is on the application role, so row-level security holds them."""
        return across_orgs("an operator's admin") if self.is_operator else tenant(self.org.id)

    def person_in(self, org_id: UUID) -> Person:
        return Person(self.user, next((m for m in self.memberships if m.org_id == org_id), None))

    @contextmanager
    def acting_in(self, org_id: UUID | None) -> Iterator[Person]:
        """What an operator does to a row of no org lands on the first org's chain."""
        if not self.is_operator:
            org_id = self.org.id
        self.acted_in = org_id or Org.objects.earliest("created_at").id
        with tenant(self.acted_in), self.scope():
            yield self.person_in(self.acted_in)

    def record(self, refusal: Refusal, *, attempted: str) -> None:
        if self.acted_in or self.memberships:
            with tenant(org_id := self.acted_in or self.org.id):
                record_refusal(self.person_in(org_id), attempted, refusal)


def may_administer(user: User, memberships: list[Member]) -> bool:
    """`memberships` starts with the one that is chosen in the console."""
    return user.is_operator or any(Person.of(each).is_org_admin for each in memberships[:1])
