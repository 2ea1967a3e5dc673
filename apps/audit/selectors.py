from typing import Any
from uuid import UUID

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from django.db.models import Exists, OuterRef, Subquery
from django.db.models.functions import Coalesce

from apps.audit.models import Checkpoint, Entry, SigningKey
from apps.core.tenancy import require_org_id
from apps.verification.checkpoints import origin_of
from apps.verification.keys import to_jwk
from apps.verification.notes import verifier_key


def jwk_set() -> dict[str, Any]:
    """Oldest first. Each later key comes with the entry in which the one before it names it."""
    org_id = require_org_id()
    keys = SigningKey.objects.filter(org=org_id).order_by("created_at")
    entries = Entry.objects.filter(org=org_id, seq__in=[key.first_seq - 1 for key in keys])
    handovers = {entry.seq + 1: {"handover": entry.as_exported()} for entry in entries}
    return {
        "org": str(org_id),
        "keys": [_published(key) | handovers.get(key.first_seq, {}) for key in keys],
    }


def _published(key: SigningKey) -> dict[str, Any]:
    raw = bytes(key.public_key)
    vkey = verifier_key(origin_of(key.org_id), Ed25519PublicKey.from_public_bytes(raw))
    return to_jwk(raw) | {"vkey": vkey}


def orgs_past_their_checkpoint() -> list[UUID]:
    sizes = Checkpoint.objects.filter(org=OuterRef("org")).order_by("-size").values("size")
    following = Entry.objects.filter(org=OuterRef("org"), seq=OuterRef("signed") + 1)
    chains = SigningKey.objects.filter(first_seq=1).alias(signed=Coalesce(Subquery(sizes[:1]), 0))
    return list(chains.filter(Exists(following)).values_list("org_id", flat=True))
