from datetime import timedelta
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Any, Protocol
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.db import connections
from django.utils import timezone

from apps.audit.models import Entry, SigningKey
from apps.core import crypto
from apps.core.actors import Actor
from apps.core.errors import Forbidden, Refusal
from apps.core.tenancy import current_database, require_org_id
from apps.core.text import storable
from apps.core.unit import before_commit, unit_of_work
from apps.verification.entries import GENESIS, ROTATION, entry_hash, signed_bytes, to_base64
from apps.verification.keys import to_jwk

Signer = tuple[str, Ed25519PrivateKey]

# One for each org, with its ciphertext, so that a key's successor takes its place in memory.
_open_keys: dict[UUID, tuple[str, Ed25519PrivateKey]] = {}

# One round trip, since every change in the org waits while the lock is held. The second statement
# takes its snapshot after the first has the lock. Sorting is off for the rest of the unit, or the
# planner, which takes a new org to have one entry, would read its whole chain to find the last.
_LOCK_HEAD = """
SELECT pg_advisory_xact_lock(hashtextextended(%(lock)s, 0)), set_config('enable_sort', 'off', true);
SELECT head.seq, head.hash, key.id, key.key_id, key.encrypted_private_key FROM (SELECT) AS one
LEFT JOIN (SELECT * FROM audit_entry WHERE org_id = %(org)s ORDER BY seq DESC LIMIT 1) head ON true
LEFT JOIN audit_signingkey key ON key.org_id = %(org)s
    AND key.created_at = (SELECT max(created_at) FROM audit_signingkey WHERE org_id = %(org)s)
"""


class Requester(Actor, Protocol):
    @property
    def is_org_admin(self) -> bool: ...


def append(actor: Actor, entry_type: str, /, **data: Any) -> None:
    """Queue an entry. The unit of work links and signs it just before it commits."""
    entry = Entry(org_id=require_org_id(), type=entry_type, actor=actor.label, data=_plain(data))
    before_commit(_seal, entry)


def append_refusal(actor: Actor, attempted: str, refusal: Refusal) -> None:
    append(actor, "request.refused", attempted=attempted, code=refusal.code)


def require_usable_signing_keys() -> None:
    """Fail at the start, and not at the first change, if the encryption key is the wrong one."""
    if key := SigningKey.objects.exclude(encrypted_private_key="").order_by("created_at").first():
        crypto.decrypt(key.encrypted_private_key, bound_to=key.id)


@unit_of_work
def rotate_signing_key(*, actor: Requester) -> SigningKey:
    """Hand the chain to a new key as the unit commits. The old key's last entry names it."""
    if not actor.is_org_admin:
        message = "Only an org admin can rotate the signing key. Ask one of yours."
        raise Forbidden("org_admin_required", message)
    key = _new_key(require_org_id())
    data = {"key_id": key.key_id, "x": to_jwk(bytes(key.public_key))["x"]}
    handover = Entry(org_id=key.org_id, type=ROTATION, actor=actor.label, data=data)
    before_commit(_hand_over, (handover, key))
    return key


def signing_key() -> Ed25519PrivateKey:
    key = SigningKey.objects.filter(org=require_org_id()).latest("created_at")
    return _opened(key.org_id, key.encrypted_private_key, key.id)


def _plain(value: Any) -> Any:
    """Only values that come back from jsonb exactly as they were hashed."""
    match value:
        case None | bool() | int():
            return value
        case str() | UUID() | Decimal():
            return storable(str(value))
        case dict():
            return {str(key): _plain(member) for key, member in value.items()}
        case list() | tuple():
            return [_plain(member) for member in value]
    raise TypeError(f"An audit entry cannot hold a {type(value).__name__}.")


def _seal(queued: list[Entry]) -> None:
    by_org = attrgetter("org_id")
    for org_id, entries in groupby(sorted(queued, key=by_org), key=by_org):
        seq, prev, key = _lock_head(org_id)
        key_id, private_key = key or _first_key(org_id)
        time = timezone.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        for entry in entries:
            seq += 1
            entry.seq, entry.time, entry.prev, entry.key_id = seq, time, prev, key_id
            entry.hash = prev = entry_hash(entry.as_exported())
            entry.sig = to_base64(private_key.sign(signed_bytes(entry.hash)))
    Entry.objects.bulk_create(queued)


def _hand_over(rotations: list[tuple[Entry, SigningKey]]) -> None:
    """Under the chain's lock, so that no entry comes between the handover and the new key."""
    for handover, key in sorted(rotations, key=lambda rotation: rotation[0].org_id):
        _seal([handover])
        old = SigningKey.objects.get(key_id=handover.key_id)
        old.encrypted_private_key = ""
        old.save(update_fields=["encrypted_private_key"])
        _open_keys.pop(key.org_id, None)
        key.first_seq = handover.seq + 1
        # The newest key signs, whatever this host's clock says.
        key.created_at = max(timezone.now(), old.created_at + timedelta(microseconds=1))
        key.save()


def _lock_head(org_id: UUID) -> tuple[int, str, Signer | None]:
    """The chain's last number and hash, and its key. Nobody else can append until we commit."""
    with connections[current_database()].cursor() as cursor:
        cursor.execute(_LOCK_HEAD, {"lock": f"audit:{org_id}", "org": org_id})
        cursor.nextset()
        seq, last_hash, row_id, key_id, encrypted = cursor.fetchone()
    key = row_id and (key_id, _opened(org_id, encrypted, row_id))
    return seq or 0, last_hash or GENESIS, key


def _opened(org_id: UUID, encrypted: str, row_id: UUID) -> Ed25519PrivateKey:
    if (kept := _open_keys.get(org_id)) and kept[0] == encrypted:
        return kept[1]
    key = Ed25519PrivateKey.from_private_bytes(crypto.decrypt(encrypted, bound_to=row_id))
    _open_keys[org_id] = encrypted, key
    return key


def _first_key(org_id: UUID) -> Signer:
    key = _new_key(org_id)
    key.save()
    return key.key_id, _opened(org_id, key.encrypted_private_key, key.id)


def _new_key(org_id: UUID) -> SigningKey:
    private_key = Ed25519PrivateKey.generate()
    public_key = private_key.public_key().public_bytes_raw()
    key = SigningKey(org_id=org_id, key_id=to_jwk(public_key)["kid"], public_key=public_key)
    key.encrypted_private_key = crypto.encrypt(private_key.private_bytes_raw(), bound_to=key.id)
    return key
