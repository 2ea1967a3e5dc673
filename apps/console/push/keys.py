"""Who sends a push (VAPID, RFC 8292), and who alone can read it (RFC 8291)."""

import base64
import time
from email.utils import parseaddr

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from django.conf import settings

_CURVE = ec.SECP256R1()
_AUTH_BYTES = 16
_TOKEN_SECONDS = 12 * 3600


def _signing_key() -> ec.EllipticCurvePrivateKey:
    """Browsers bind a subscription to it, so it comes from a secret that every backup has."""
    seed = bytes.fromhex(settings.RENSEI_PUSH_SEED)
    return ec.derive_private_key(int.from_bytes(seed) % (_CURVE.group_order - 1) + 1, _CURVE)


def public_key() -> str:
    point = _signing_key().public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return base64.urlsafe_b64encode(point).decode().rstrip("=")


def authorization_for(origin: str) -> str:
    import jwt

    claims = {"aud": origin, "exp": int(time.time()) + _TOKEN_SECONDS, "sub": _contact()}
    return f"vapid t={jwt.encode(claims, _signing_key(), 'ES256')}, k={public_key()}"


def _contact() -> str:
    """The standard lets it be left out, and Apple's service does not."""
    if settings.RENSEI_PUBLIC_URL.startswith("https:"):
        return settings.RENSEI_PUBLIC_URL
    return f"mailto:{parseaddr(settings.RENSEI_EMAIL_FROM)[1] or 'rensei@localhost'}"


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(f"{text}==")


def are_usable(*, p256dh: str, auth: str) -> bool:
    try:
        ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, _decoded(p256dh))
        return len(_decoded(auth)) == _AUTH_BYTES
    except ValueError:
        return False


def encrypted(message: bytes, *, p256dh: str, auth: str) -> bytes:
    import http_ece  # type: ignore[import-untyped]

    once = ec.generate_private_key(_CURVE)
    return http_ece.encrypt(
        message, private_key=once, dh=_decoded(p256dh), auth_secret=_decoded(auth)
    )
