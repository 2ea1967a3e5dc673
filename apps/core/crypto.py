"""Encryption at rest, and bearer tokens of which only a hash is stored."""

import base64
import os
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from apps.core.text import digest

_FORMAT = "v1"
_NONCE_BYTES = 12


def current_key() -> str:
    if not settings.RENSEI_ENCRYPTION_KEY:
        raise ImproperlyConfigured("Set RENSEI_ENCRYPTION_KEY, or let `rensei up` make one.")
    return settings.RENSEI_ENCRYPTION_KEY


def _cipher(key: str) -> AESGCM:
    return AESGCM(bytes.fromhex(digest(key)))


def encrypt(plain: bytes, *, bound_to: object) -> str:
    """Encrypt for one row. Copied into another row, the result does not decrypt.

    Keep it in a column that `apps.core.sealed` knows.
    """
    nonce = os.urandom(_NONCE_BYTES)
    sealed = nonce + _cipher(current_key()).encrypt(nonce, plain, str(bound_to).encode())
    return f"{_FORMAT}:{base64.b64encode(sealed).decode()}"


def decrypt(stored: str, *, bound_to: object) -> bytes:
    if (plain := opened(stored, current_key(), bound_to=bound_to)) is None:
        raise ImproperlyConfigured(
            "A stored secret does not decrypt. Restore the encryption key that it was written with."
        )
    return plain


def is_encrypted(text: str) -> bool:
    return text.startswith(f"{_FORMAT}:")


def opened(stored: str, key: str, *, bound_to: object) -> bytes | None:
    """None if it is damaged, or was not written with this key for this row."""
    try:
        sealed = base64.b64decode(stored.removeprefix(f"{_FORMAT}:"))
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        return _cipher(key).decrypt(nonce, ciphertext, str(bound_to).encode())
    except (InvalidTag, ValueError):
        return None


def mint_token(prefix: str) -> tuple[str, str]:
    """A new token, to show once, and its hash, to keep. 256 random bits need no slow hash."""
    token = f"{prefix}{secrets.token_hex(32)}"
    return token, digest(token)
