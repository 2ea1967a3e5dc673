"""A verifier written from docs/audit.md, which uses none of Rensei's code."""

import base64
import hashlib
import json

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def sha256(data):
    return hashlib.sha256(data).digest()


def root(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0])
    split = 2 ** ((len(leaves) - 1).bit_length() - 1)
    return sha256(b"\1" + root(leaves[:split]) + root(leaves[split:]))


def verify(segment, first_key, checkpoint):
    """A whole chain, from its first key alone. Returns how many entries the checkpoint holds."""
    x, prev, leaves, signers = first_key["x"], "0" * 64, [], []
    text, signature_line = checkpoint.split("\n\n")
    origin, size, signed_root = text.split("\n")
    for seq, entry in enumerate(map(json.loads, segment.splitlines()), 1):
        key = base64.urlsafe_b64decode(x + "=")
        thumbprint = sha256(rfc8785.dumps({"crv": "Ed25519", "kty": "OKP", "x": x}))
        digest, signature = entry.pop("hash"), base64.b64decode(entry.pop("sig"))
        assert entry["key_id"] == base64.urlsafe_b64encode(thumbprint).decode().rstrip("=")
        assert (entry["seq"], entry["prev"], f"rensei/audit/{entry['org']}") == (seq, prev, origin)
        assert sha256(rfc8785.dumps(entry)).hex() == digest
        message = f"rensei-audit-v1\n{digest}".encode()
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
        if entry["type"] == "signingkey.rotated":
            x = entry["data"]["x"]
        if seq >= int(size):
            signers += [key, base64.urlsafe_b64decode(x + "=")]
        prev = digest
        leaves.append(bytes.fromhex(digest))

    assert len(leaves) >= int(size)
    assert root(leaves[: int(size)]) == base64.b64decode(signed_root)
    dash, name, encoded = signature_line.split()
    assert (dash, name) == ("\u2014", origin)
    raw = base64.b64decode(encoded)
    [key] = {key for key in signers if sha256(f"{name}\n\1".encode() + key)[:4] == raw[:4]}
    Ed25519PublicKey.from_public_bytes(key).verify(raw[4:], f"{text}\n".encode())
    return int(size)
