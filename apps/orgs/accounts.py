"""What happens to an account. It can open several orgs, so each of them is told."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from apps.audit import services as audit
from apps.core.actors import Actor
from apps.core.tenancy import across_orgs, current_database, require_org_id, tenant
from apps.core.text import digest
from apps.core.unit import unit
from apps.core.wakeups import wake
from apps.orgs.access import Person, require_operator
from apps.orgs.models import ApiKey, Member, Org, SignInLink, User


@contextmanager
def account_unit() -> Iterator[None]:
    """One unit of work for a change and its entries on several chains."""
    with across_orgs("record a change of an account"), unit():
        yield


def note(user: User, entry_type: str, /, *, actor: Actor | None = None, **data: Any) -> None:
    """Put an entry on each of the user's orgs' chains. With no org, it is on the first one's."""
    with account_unit():
        org_ids = _orgs_of(user) or {Org.objects.earliest("created_at").id}
        _append(org_ids, actor or Person(user, None), entry_type, data)


def note_from_org(user: User, entry_type: str, /, *, actor: Actor, **data: Any) -> None:
    """From an org's own unit, which can write to no other chain: those hear once it commits."""
    here = require_org_id()

    def tell_the_others() -> None:
        with account_unit():
            _append(_orgs_of(user) - {here}, actor, entry_type, data)

    audit.append(actor, entry_type, **data)
    transaction.on_commit(tell_the_others, using=current_database())


def _orgs_of(user: User) -> set[UUID]:
    return set(Member.objects.filter(user=user, is_active=True).values_list("org", flat=True))


def _append(org_ids: set[UUID], actor: Actor, entry_type: str, data: dict[str, Any]) -> None:
    for org_id in org_ids:
        with tenant(org_id), across_orgs("record a change of an account"):
            audit.append(actor, entry_type, **data)


def note_failed_sign_in(user: User, *, reason: str) -> None:
    note(user, "member.sign_in_failed", reason=reason)


def note_new_password(user: User, *, actor: Person) -> None:
    note(user, "user.changed", actor=actor, id=user.id, fields=["password"])


def reset_mfa(user: User, *, actor: Actor) -> bool:
    """For a person who has lost their device and their codes. False if they had none."""
    if isinstance(actor, Person):
        require_operator(actor, "remove someone's authenticator")
    with account_unit():
        removed, _ = Authenticator.objects.filter(user=user).delete()
        if removed:
            note(user, "mfa.reset", actor=actor, user_id=user.id)
            _end_sign_ins(user)
            _end_links_and_keys(user, actor)
    return bool(removed)


def _end_sign_ins(user: User) -> None:
    """One may be on the lost device, which could otherwise add an authenticator of its own."""
    for session in Session.objects.filter(expire_date__gt=timezone.now()).iterator():
        if session.get_decoded().get(SESSION_KEY) == str(user.id):
            session.delete()
    wake(user.id)


def _end_links_and_keys(user: User, actor: Actor) -> None:
    """Either would sign a finder in again. The host's own key is not on the lost device."""
    now = timezone.now()
    links = SignInLink.objects.filter(member__user=user, used_at=None, expires_at__gt=now)
    links.update(expires_at=now)
    keys = ApiKey.objects.filter(member__user=user, scopes=None, revoked_at=None)
    with suppress(FileNotFoundError):
        keys = keys.exclude(token_hash=digest(settings.RENSEI_HOST_KEY_FILE.read_text().strip()))
    for key in keys:
        key.revoked_at = now
        key.save(update_fields=["revoked_at"])
        _append({key.org_id}, actor, "apikey.revoked", {"id": key.id})
