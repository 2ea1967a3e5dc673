"""Ed25519 public keys as a JWK set (RFC 8037), and the handovers from each to the next."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from apps.verification.entries import (
    ROTATION,
    Fault,
    content_fault,
    from_base64,
    is_entry,
    signed_bytes,
)

_NOT_KEYS = "The keys are not an Ed25519 JWK set. Get them with `rensei audit keys`."
_AN_ORG = re.compile(r"[ -~]{1,100}")


class BadKeys(ValueError):
    """The text is not a JWK set with an Ed25519 key in it, or its keys do not follow each other."""


class Handover(NamedTuple):
    """The last entry that a key signed, which names the next key."""

    seq: int
    hash: str
    time: str


class KeySet(dict[str, Ed25519PublicKey]):
    """Keys by their id, and the stretch of the chain that each may sign."""

    def __init__(self, keys: Mapping[str, Ed25519PublicKey], *, org: str | None = None) -> None:
        """A copy, so that what one segment teaches it does not reach another."""
        super().__init__(keys)
        self.org: str | None = getattr(keys, "org", org)
        self.retired: dict[str, Handover] = dict(getattr(keys, "retired", {}))
        self.first_seq: dict[str, int] = dict(getattr(keys, "first_seq", {}))

    def admit(self, entry: Mapping[str, Any]) -> Fault | None:
        """Check one entry by itself. If it hands over to a new key, trust that key from there."""
        if fault := content_fault(entry):
            return fault
        if self.org is not None and entry["org"] != self.org:
            return Fault("wrong_org", f"belongs to another org than {self.org}")
        if fault := self._signature_fault(entry) or self._term_fault(entry):
            return fault
        return self._hand_over(entry) if entry["type"] == ROTATION else None

    def follow(self, handovers: Iterable[Mapping[str, Any]]) -> None:
        """Admit, in the chain's order, each handover whose signer is trusted by then."""
        for entry in sorted(handovers, key=lambda entry: entry["seq"]):
            if str(entry.get("key_id")) in self and (fault := self.admit(entry)):
                raise BadKeys(f"The handover in entry {entry['seq']} {fault.explanation}.")

    def _signature_fault(self, entry: Mapping[str, Any]) -> Fault | None:
        if not isinstance(entry["key_id"], str) or (key := self.get(entry["key_id"])) is None:
            return Fault("unknown_key", "is signed with a key that is not in the key set")
        try:
            key.verify(from_base64(entry["sig"]), signed_bytes(entry["hash"]))
        except (InvalidSignature, ValueError):
            return Fault("bad_signature", "has a signature that does not verify")
        return None

    def _term_fault(self, entry: Mapping[str, Any]) -> Fault | None:
        last = self.retired.get(entry["key_id"])
        if last and entry["seq"] >= last.seq and entry["hash"] != last.hash:
            return Fault("retired_key", f"is signed with a key that entry {last.seq} retired")
        if entry["seq"] < (first := self.first_seq.get(entry["key_id"], 1)):
            return Fault("early_key", f"is signed with a key that begins at entry {first}")
        return None

    def _hand_over(self, entry: Mapping[str, Any]) -> Fault | None:
        last = self.retired.get(entry["key_id"])
        if last and entry["hash"] != last.hash:
            return Fault("fork", f"hands over a key that entry {last.seq} hands over")
        try:
            successor = _public_key(entry["data"]["x"])
        except (ValueError, KeyError, TypeError):
            return Fault("malformed", "hands over to something that is not an Ed25519 key")
        key_id = _thumbprint(successor)
        self[key_id] = successor
        self.first_seq[key_id] = entry["seq"] + 1
        self.retired[entry["key_id"]] = Handover(entry["seq"], entry["hash"], entry["time"])
        return None


def _base64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _public_key(x: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(base64.urlsafe_b64decode(x + "=="))


def _thumbprint(key: Ed25519PublicKey) -> str:
    return to_jwk(key.public_bytes_raw())["kid"]


def to_jwk(public_key: bytes) -> dict[str, str]:
    """The key with its RFC 7638 thumbprint as `kid`."""
    required = {"crv": "Ed25519", "kty": "OKP", "x": _base64url(public_key)}
    thumbprint = _base64url(hashlib.sha256(rfc8785.dumps(required)).digest())
    return {**required, "kid": thumbprint, "use": "sig", "alg": "EdDSA"}


def load_keys(jwk_set: str | bytes, *, trust: str | None = None) -> KeySet:
    """Every key in the set. With `trust`, only the key with that id and those that follow it."""
    try:
        document = json.loads(jwk_set)
        jwks = [jwk for jwk in document["keys"] if jwk.get("crv") == "Ed25519"]
        listed = {jwk["kid"]: _public_key(jwk["x"]) for jwk in jwks}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise BadKeys(_NOT_KEYS) from None
    handovers = [jwk["handover"] for jwk in jwks if "handover" in jwk]
    if not listed or not all(map(is_entry, handovers)):
        raise BadKeys(_NOT_KEYS)
    org = document.get("org")
    if org is not None and not (isinstance(org, str) and _AN_ORG.fullmatch(org)):
        raise BadKeys("The key set's org is not an id. Get the keys with `rensei audit keys`.")
    keys = KeySet(listed if trust is None else _only(trust, listed), org=org)
    keys.follow(handovers)
    return keys


def _only(key_id: str, listed: Mapping[str, Ed25519PublicKey]) -> dict[str, Ed25519PublicKey]:
    """By its thumbprint, since a file can put any `kid` on any key."""
    for key in listed.values():
        if _thumbprint(key) == key_id:
            return {key_id: key}
    raise BadKeys(f"No key in the set has the thumbprint {key_id}. Check the id and the org.")
