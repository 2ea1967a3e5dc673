"""Checkpoints, as c2sp.org/tlog-checkpoint defines them, and proofs against them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from apps.verification import merkle, notes
from apps.verification.entries import from_base64, to_base64
from apps.verification.keys import KeySet

_ORIGIN = "rensei/audit/"
_TEXT = re.compile(r"([^\n]+)\n([1-9][0-9]{0,17})\n([^\n]{43}=)\n(?:[^\n]+\n)*")


class BadCheckpoint(ValueError):
    def __init__(self, fault: str, message: str) -> None:
        super().__init__(message)
        self.fault = fault


def origin_of(org: object) -> str:
    """It holds no host name, so that it lasts when the installation moves."""
    return f"{_ORIGIN}{org}"


def sign_checkpoint(*, org: object, size: int, root: bytes, key: Ed25519PrivateKey) -> str:
    origin = origin_of(org)
    return notes.sign(f"{origin}\n{size}\n{to_base64(root)}\n", name=origin, key=key)


@dataclass(frozen=True)
class Checkpoint:
    """What a note claims. Believe it only after `verify`."""

    origin: str
    size: int
    root: bytes
    note: notes.Note

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            note = notes.Note.parse(text)
            if lines := _TEXT.fullmatch(note.text):
                return cls(lines[1], int(lines[2]), from_base64(lines[3]), note)
        except ValueError:
            pass
        message = "The checkpoint is not a signed note. Get one with `rensei audit checkpoint`."
        raise BadCheckpoint("malformed", message)

    def verify(self, keys: Mapping[str, Ed25519PublicKey], *, org: str | None = None) -> Self:
        """Raises `BadCheckpoint` unless it is the org's, and signed by a key that could sign it."""
        keys = KeySet(keys)
        if (org := org or keys.org) and self.origin != origin_of(org):
            raise BadCheckpoint("wrong_org", f"The checkpoint is of another org than {org}.")
        try:
            signers = [kid for kid, key in keys.items() if self.note.is_signed_by(self.origin, key)]
        except InvalidSignature:
            message = "The checkpoint has a signature that does not verify."
            raise BadCheckpoint("bad_signature", message) from None
        if not signers:
            message = "The checkpoint is signed with no key that is in the key set."
            raise BadCheckpoint("unknown_key", message)
        if all(kid in keys.retired and keys.retired[kid].seq < self.size for kid in signers):
            message = f"The checkpoint is signed with a key retired before entry {self.size}."
            raise BadCheckpoint("retired_key", message)
        return self

    def holds(self, entry_hash: str, proof: "InclusionProof") -> bool:
        """Whether the entry that has this `hash` is in the tree, where the proof says."""
        return proof.size == self.size and merkle.verify_inclusion(
            merkle.entry_leaf(entry_hash),
            index=proof.seq - 1,
            size=self.size,
            proof=proof.hashes,
            root=self.root,
        )

    def extends(self, old: "Checkpoint", proof: list[bytes]) -> bool:
        return self.origin == old.origin and merkle.verify_consistency(
            old_size=old.size, old_root=old.root, size=self.size, root=self.root, proof=proof
        )


@dataclass(frozen=True)
class InclusionProof:
    """That entry `seq` is in the tree of the first `size` entries."""

    seq: int
    size: int
    hashes: list[bytes]

    def as_json(self) -> dict[str, Any]:
        return {"seq": self.seq, "size": self.size, "hashes": list(map(to_base64, self.hashes))}

    @classmethod
    def parse(cls, proof: str | Mapping[str, Any]) -> Self:
        """From `as_json`, or its text."""
        try:
            match json.loads(proof) if isinstance(proof, str) else proof:
                case {"seq": int(seq), "size": int(size), "hashes": list(hashes)} if seq > 0:
                    return cls(seq, size, list(map(from_base64, hashes)))
        except (ValueError, RecursionError):
            pass
        message = "The proof is not an inclusion proof. Get one with `rensei audit proof`."
        raise BadCheckpoint("bad_proof", message)
