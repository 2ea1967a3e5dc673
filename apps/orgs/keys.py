"""API keys. None makes anything that is wider than itself, or lasts longer."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import UUID

from django.utils import timezone

from apps.audit import services as audit
from apps.core import crypto
from apps.core.errors import Forbidden, Invalid, NotFound
from apps.core.tenancy import tenant
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_scope
from apps.orgs.models import ApiKey, Scope
from apps.orgs.selectors import api_keys_for

LONGEST_LIFE = timedelta(days=3650)
LAST_USE_GRAIN = timedelta(minutes=5)


@unit_of_work
def create_api_key(
    *,
    actor: Person,
    name: str,
    scopes: Collection[str] | None = None,
    expires_in_seconds: int | None = None,
) -> tuple[ApiKey, str]:
    """A key that acts as this person, and its token, which is never shown again.

    What is left out is taken from the key that they are using, if any.
    """
    require_scope(actor, Scope.KEYS, "make a key")
    token, token_hash = crypto.mint_token(ApiKey.PREFIX)
    key = ApiKey(member=actor.membership, name=name, token_hash=token_hash, ends_with=token[-4:])
    key.scopes = actor.scopes if scopes is None else sorted(set(scopes))
    key.expires_at = actor.expires_at
    if expires_in_seconds is not None:
        key.expires_at = expiry_within(actor, expires_in_seconds, longest=LONGEST_LIFE)
    if key.scopes == []:
        raise Invalid("invalid", "Name at least one scope, or leave the scopes out.")
    validate(key)
    for scope in key.scopes or ():
        require_scope(actor, Scope(scope), "hand it on")
    key.save()
    limits = {"scopes": key.scopes, "expires_at": key.expires_at and key.expires_at.isoformat()}
    fields = ["member", "name", "token_hash", "ends_with", *filter(limits.get, limits)]
    audit.append(
        actor, "apikey.created", id=key.id, fields=fields, api_key=actor.api_key_id, **limits
    )
    return key, token


def expiry_within(actor: Person, seconds: int, *, longest: timedelta) -> datetime:
    """When a key that is to last this long expires, if the actor's own lasts until then."""
    if not 0 < seconds <= longest.total_seconds():
        raise Invalid("invalid", f"Such a key lasts from 1 second to {longest.days:,} days.")
    expires_at = timezone.now() + timedelta(seconds=seconds)
    if actor.expires_at and expires_at > actor.expires_at:
        raise Forbidden(
            "outlives_key",
            f"This API key expires at {actor.expires_at:%Y-%m-%d %H:%M} UTC, and cannot make "
            "one that lasts longer. Ask for less time, or leave the expiry out.",
        )
    return expires_at


@unit_of_work
def revoke_api_key(*, actor: Person, key_id: UUID) -> ApiKey:
    key = api_keys_for(actor).filter(id=key_id).first()
    if key is None:
        raise NotFound("API key")
    if key.revoked_at is None:
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        audit.append(actor, "apikey.revoked", id=key.id)
    return key


def note_use(key: ApiKey) -> None:
    """Most requests write nothing."""
    now = timezone.now()
    if key.last_used_at is None or now - key.last_used_at > LAST_USE_GRAIN:
        with tenant(key.org_id):
            ApiKey.objects.filter(id=key.id, last_used_at=key.last_used_at).update(last_used_at=now)
