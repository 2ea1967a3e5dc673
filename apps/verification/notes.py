"""Signed notes, as c2sp.org/signed-note defines them, with Ed25519 signatures."""

import hashlib
import re
from dataclasses import dataclass
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from apps.verification.entries import from_base64, to_base64

MAX_NOTE_CHARACTERS = 200_000
_ED25519 = b"\x01"
_SIGNATURE_LINE = re.compile(r"— ([^\s+]+) (\S{8,})")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")


def _key_id(name: str, key: Ed25519PublicKey) -> bytes:
    return hashlib.sha256(f"{name}\n".encode() + _ED25519 + key.public_bytes_raw()).digest()[:4]


def verifier_key(name: str, key: Ed25519PublicKey) -> str:
    """The key as witnesses and other readers of notes are given it."""
    return f"{name}+{_key_id(name, key).hex()}+{to_base64(_ED25519 + key.public_bytes_raw())}"


def sign(text: str, *, name: str, key: Ed25519PrivateKey) -> str:
    signature = _key_id(name, key.public_key()) + key.sign(text.encode())
    return f"{text}\n— {name} {to_base64(signature)}\n"


@dataclass(frozen=True)
class Note:
    text: str
    signatures: tuple[tuple[str, bytes], ...]

    @classmethod
    def parse(cls, note: str) -> Self:
        """Raises ValueError. What an editor does to line ends and the first byte is undone."""
        note = "\n".join(line.rstrip(" \t\r") for line in note.split("\n"))
        note = note.removeprefix("\ufeff").strip("\n")
        text, _, rest = note.rpartition("\n\n")
        lines = [_SIGNATURE_LINE.fullmatch(line) for line in rest.split("\n")]
        if not (text and all(lines)) or _FORBIDDEN.search(note) or len(note) > MAX_NOTE_CHARACTERS:
            raise ValueError("It is not a signed note.")
        return cls(f"{text}\n", tuple((line[1], from_base64(line[2])) for line in lines if line))

    def is_signed_by(self, name: str, key: Ed25519PublicKey) -> bool:
        """False if no line claims to be the key's. Raises InvalidSignature if one lies."""
        signer = (name, _key_id(name, key))
        claimed = [raw[4:] for each, raw in self.signatures if (each, raw[:4]) == signer]
        for signature in claimed:
            key.verify(signature, self.text.encode())
        return bool(claimed)
