"""Chains that a test signs itself, so that it can do what only the key's holder could."""

import io
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from apps.verification import BadCheckpoint, BadSegment, load_keys, merkle, verify_segment
from apps.verification.checkpoints import InclusionProof, sign_checkpoint
from apps.verification.entries import GENESIS, ROTATION, entry_hash, signed_bytes, to_base64
from apps.verification.keys import to_jwk


def segment(entries):
    return "".join(f"{json.dumps(entry, separators=(',', ':'))}\n" for entry in entries).encode()


def verified(entries, keys, *, trust=None, **evidence):
    content = entries if isinstance(entries, bytes) else segment(entries)
    return verify_segment(io.BytesIO(content), load_keys(json.dumps(keys), trust=trust), **evidence)


def fault_in(entries, keys, **evidence):
    try:
        verified(entries, keys, **evidence)
    except (BadSegment, BadCheckpoint) as error:
        return error.fault, getattr(error, "seq", None)
    return None


def jwk_of(key):
    return to_jwk(key.public_key().public_bytes_raw())


def signed(entry, key):
    entry = entry | {"key_id": jwk_of(key)["kid"]}
    digest = entry_hash(entry)
    return entry | {"hash": digest, "sig": to_base64(key.sign(signed_bytes(digest)))}


class Chain(list):
    def __init__(self, org="acme"):
        self.org, self.private_keys = org, []
        self.keys = {"org": org, "keys": [self._new_key()]}

    def _new_key(self):
        seed = f"{self.org} {len(self.private_keys)}".ljust(32).encode()
        self.private_keys.append(key := Ed25519PrivateKey.from_private_bytes(seed))
        return jwk_of(key)

    def _append(self, kind, data, key):
        fields = {"org": self.org, "seq": len(self) + 1, "time": "2026-01-01T00:00:00.000000Z"}
        link = {"prev": self[-1]["hash"] if self else GENESIS}
        self.append(signed(fields | {"type": kind, "actor": "system", "data": data} | link, key))

    def grow(self, count, **data):
        for _ in range(count):
            self._append("noted", {"text": "naïve 東京", "all": [1, True, None], **data}, self.key)
        return self

    @property
    def key(self):
        return self.private_keys[-1]

    def rotate(self):
        old, jwk = self.key, self._new_key()
        self._append(ROTATION, {"key_id": jwk["kid"], "x": jwk["x"]}, old)
        self.keys["keys"].append(jwk | {"handover": self[-1]})
        return self

    def _root(self, leaves):
        return merkle.root_of(merkle.entry_leaf(self[index]["hash"]) for index in leaves)

    def checkpoint(self, size=None, key=None):
        size = size or len(self)
        root = self._root(range(size))
        return sign_checkpoint(org=self.org, size=size, root=root, key=key or self.key)

    def proof(self, seq, size):
        hashes = [*map(self._root, merkle.inclusion_path(seq - 1, size))]
        return json.dumps(InclusionProof(seq, size, hashes).as_json())
