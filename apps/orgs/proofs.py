"""What a browser's sign-in has proved, and whether that is enough for an org."""

import time
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from allauth.mfa.models import Authenticator
from django.contrib.sessions.backends.base import SessionBase
from django.db.models import Q, QuerySet

from apps.core.errors import Forbidden
from apps.core.tenancy import across_orgs, tenant
from apps.orgs.models import LinkedIdentity, Member, Org, User

RECENT = timedelta(minutes=15)
AUTHENTICATORS = "authenticators"
"""What their secrets are bound to: allauth encrypts them before they have a row."""
_SESSION_KEY = "proof"


def authenticator_of(user: User) -> QuerySet[Authenticator]:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP)


def has_identity(member: Member, **lookups: object) -> bool:
    with tenant(member.org_id):
        return LinkedIdentity.objects.filter(member=member, **lookups).exists()


@dataclass
class Proof:
    """It names rows, so that deleting one takes the proof from every browser that gave it."""

    at: float = 0
    """When they last signed in or gave a code."""
    authenticator: int | None = None
    identities: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, session: SessionBase) -> "Proof":
        return cls(**session.get(_SESSION_KEY, {}))

    def keep_in(self, session: SessionBase) -> None:
        session[_SESSION_KEY] = asdict(self)

    @property
    def is_recent(self) -> bool:
        return time.time() - self.at < RECENT.total_seconds()

    def has_code_of(self, user: User) -> bool:
        return authenticator_of(user).filter(id=self.authenticator).exists()

    def is_vouched_for(self, member: Member) -> bool:
        return has_identity(member, id__in=self.identities)

    def admits(self, member: Member) -> bool:
        org = member.org
        if org.requires_mfa and not self.has_code_of(member.user):
            return False
        return not org.requires_sso or self.is_vouched_for(member)

    def admits_operator(self, user: User) -> bool:
        """They see every org. No org's provider can vouch for that, so a code does for both."""
        with across_orgs("look up sign-in rules"):
            is_required = Org.objects.filter(Q(requires_mfa=True) | Q(requires_sso=True)).exists()
        return not is_required or self.has_code_of(user)


def require_enrolled(member: Member) -> None:
    """A key cannot give a code, so it waits until its member has what the org requires."""
    advice = "Keys work again once you have. Run `rensei pair`, or on the host `rensei login`."
    if member.org.requires_mfa and not authenticator_of(member.user).exists():
        raise Forbidden("mfa_required", f"Your org requires an authenticator. Add one. {advice}")
    if member.org.requires_sso and not has_identity(member):
        raise Forbidden("sso_required", f"Your org requires single sign-on. Link it. {advice}")
