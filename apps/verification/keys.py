"""Ed25519 public keys as a JWK set (RFC 8037)."""

import base64
import hashlib
import json

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


class BadKeys(ValueError):
    """The text is not a JWK set with an Ed25519 key in it."""


def _base64url(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def to_jwk(public_key: bytes) -> dict[str, str]:
    """The key with its RFC 7638 thumbprint as `kid`."""
    required = {"crv": "Ed25519", "kty": "OKP", "x": _base64url(public_key)}
    thumbprint = _base64url(hashlib.sha256(rfc8785.dumps(required)).digest())
    return {**required, "kid": thumbprint, "use": "sig", "alg": "EdDSA"}


def load_keys(jwk_set: str | bytes) -> dict[str, Ed25519PublicKey]:
    try:
        keys = {
            key["kid"]: Ed25519PublicKey.from_public_bytes(
                base64.urlsafe_b64decode(key["x"] + "==")
            )
            for key in json.loads(jwk_set)["keys"]
            if key.get("crv") == "Ed25519"
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        keys = {}
    if not keys:
        raise BadKeys("The keys are not an Ed25519 JWK set. Get them with `rensei audit keys`.")
    return keys
