"""Which browsers a person has asked to be notified in. A browser is known by its sign-in."""

from dataclasses import dataclass

from django.contrib.auth import HASH_SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import QuerySet

from apps.console.models import PushSubscription
from apps.console.push.endpoints import Endpoint
from apps.core import crypto
from apps.core.locks import lock_until_commit
from apps.core.tenancy import tenant
from apps.core.text import digest
from apps.core.unit import unit
from apps.core.validation import adapter_for
from apps.orgs.access import Person
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.models import Member, User
from apps.orgs.proofs import Proof
from apps.orgs.selectors import memberships_of

MAX_BROWSERS = 10


@dataclass(frozen=True)
class _Sealed:
    endpoint: Endpoint
    sign_in: str


def _subscriptions_in(sign_in: str, member: Member) -> QuerySet[PushSubscription]:
    return PushSubscription.objects.filter(member=member, sign_in_hash=digest(sign_in))


def is_subscribed(person: Person, *, sign_in: str) -> bool:
    return _subscriptions_in(sign_in, person.membership).exists()


def subscribe(user: User, endpoint: Endpoint, *, sign_in: str) -> None:
    """In each of their orgs. Past the limit, their oldest browser makes way."""
    sealed = adapter_for(_Sealed).dump_json(_Sealed(endpoint, sign_in))
    for member in memberships_of(user):
        with tenant(member.org_id), unit():
            _end(_subscriptions_in(sign_in, member), member)
            new = PushSubscription(
                member=member, service=endpoint.host, sign_in_hash=digest(sign_in)
            )
            new.ciphertext = crypto.encrypt(sealed, bound_to=new.id)
            save_configuration(new, actor=Person.of(member))
            theirs = PushSubscription.objects.filter(member=member).order_by("-created_at")
            _end(theirs[MAX_BROWSERS:], member)


def unsubscribe(user: User, *, sign_in: str) -> None:
    for member in memberships_of(user):
        with tenant(member.org_id), unit():
            _end(_subscriptions_in(sign_in, member), member)


def _end(subscriptions: QuerySet[PushSubscription], member: Member) -> None:
    lock_until_commit(f"push-subscriptions:{member.id}")
    for subscription in subscriptions:
        delete_configuration(subscription, actor=Person.of(member))


def live_endpoint_of(subscription: PushSubscription) -> Endpoint | None:
    """None once its member has lost access, or its sign-in has ended in any way."""
    plain = crypto.decrypt(subscription.ciphertext, bound_to=subscription.id)
    sealed, member = adapter_for(_Sealed).validate_json(plain), subscription.member
    session = SessionStore(sealed.sign_in)
    is_signed_in = session.get(HASH_SESSION_KEY) == member.user.get_session_auth_hash()
    has_access = member.is_active and member.user.is_active and Proof.of(session).admits(member)
    return sealed.endpoint if is_signed_in and has_access else None
