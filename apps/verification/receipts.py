"""A receipt: the entries that tell of one merge, and a signed seal that says they are all there."""

import codecs
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NoReturn

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from apps.verification.checkpoints import BadCheckpoint, Checkpoint, InclusionProof
from apps.verification.entries import Fault, is_entry
from apps.verification.keys import BadKeys, KeySet, load_keys, to_jwk
from apps.verification.stories import Story, story_of

FORMAT = "rensei-receipt-v1"
SEAL = "receipt.sealed"
MAX_RECEIPT_BYTES = 2**24
_MEMBERS = {"format", "names", "keys", "entries", "seal", "checkpoint", "proof"}
# An editor may have sorted the members. No segment begins with any of these.
_BEGINNING = re.compile(rf'\s*\{{\s*"(?:{"|".join(_MEMBERS)})"')
_CLOCK_SKEW = timedelta(minutes=5)
_GET_ANOTHER = "Get it again with `rensei receipt RUN`."


class BadReceipt(ValueError):
    """It is not as the platform wrote it, so nothing in it can be believed."""

    def __init__(self, fault: str, message: str, *, seq: int | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.seq = seq


@dataclass(frozen=True)
class Receipt:
    """One that is intact. Whether its merge was in order is for `story.fault` to say."""

    org: str
    run: str
    key_id: str
    """The thumbprint of the key that signed the seal."""
    keys_trusted: bool
    """False if it was checked only with the keys that it carries."""
    checkpoint_size: int
    story: Story


def digest_of(value: Any) -> str:
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def sealed_parts(*, entries: list[dict[str, Any]], names: Any, keys: Any) -> dict[str, str]:
    """What the seal says of the rest of the file. The platform and the verifier share this."""
    return {
        "entries": digest_of([entry["hash"] for entry in entries]),
        "names": digest_of(names),
        "keys": digest_of(keys),
    }


def is_receipt(beginning: bytes) -> bool:
    """Whether a file that begins so is meant as a receipt, and not as a segment."""
    return _BEGINNING.match(_text_of(beginning, errors="ignore")) is not None


def verify_receipt(
    content: bytes, keys: Mapping[str, Ed25519PublicKey] | None = None, *, trust: str | None = None
) -> Receipt:
    """Raises `BadReceipt`. With no `keys` it uses those inside, from the one to `trust` onward."""
    document = _parse(content)
    seal, is_trusted = document["seal"], keys is not None or trust is not None
    try:
        key_set = _keys_for(document, keys, trust)
        _check_entries(document, key_set)
        _check_seal(document)
        size = _check_inclusion(document, key_set)
        story = story_of(document["entries"], seal=seal, names=document["names"])
        if (key_id := seal["key_id"]) != to_jwk(key_set[key_id].public_bytes_raw())["kid"]:
            raise BadReceipt("unknown_key", "The key that sealed it goes by another key's id.")
        return Receipt(seal["org"], seal["data"]["run"], key_id, is_trusted, size, story)
    except BadReceipt:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        _malformed("has a part that is not as the format describes")


def _malformed(how: str) -> NoReturn:
    raise BadReceipt("malformed", f"The receipt {how}. {_GET_ANOTHER}") from None


def _text_of(content: bytes, *, errors: str = "strict") -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors)


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) != len(pairs):
        raise BadReceipt("duplicate_key", "The receipt has the same JSON key twice.")
    return members


def _parse(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_RECEIPT_BYTES:
        _malformed("is larger than 16 MiB")
    try:
        # No entry holds a fraction, and `int` refuses each.
        options: dict[str, Any] = {"parse_float": int, "parse_constant": int}
        document = json.loads(_text_of(content), object_pairs_hook=_without_duplicates, **options)
    except BadReceipt:
        raise
    except (ValueError, RecursionError):
        _malformed("is not whole JSON")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        _malformed(f"is not in the format {FORMAT}, which is the one that this release reads")
    if set(document) != _MEMBERS or not isinstance(document["entries"], list):
        _malformed(f"must have exactly these members: {', '.join(sorted(_MEMBERS))}")
    if not all(map(is_entry, [*document["entries"], document["seal"]])):
        _malformed("holds something that is not an audit entry")
    return document


def _keys_for(
    document: dict[str, Any], given: Mapping[str, Ed25519PublicKey] | None, trust: str | None
) -> KeySet:
    """Those that are given may have been saved before a rotation, which the receipt's own show."""
    try:
        if given is None:
            return load_keys(json.dumps(document["keys"]), trust=trust)
        keys, handovers = KeySet(given), (jwk.get("handover") for jwk in document["keys"]["keys"])
        keys.follow(filter(is_entry, handovers))
        return keys
    except (BadKeys, RecursionError) as error:
        raise BadReceipt("unknown_key", f"The receipt's own keys will not do. {error}") from None


def _check_entries(document: dict[str, Any], keys: KeySet) -> None:
    seal = document["seal"]
    for entry in [*document["entries"], seal]:
        if fault := keys.admit(entry) or _late(entry, keys) or _stray(entry, seal):
            message = f"Entry {entry['seq']} {fault.explanation}."
            raise BadReceipt(fault.name, message, seq=entry["seq"])


def _late(entry: dict[str, Any], keys: KeySet) -> Fault | None:
    """A receipt's entries are not linked, so a retired key could give a new one an old number."""
    if last := keys.retired.get(entry["key_id"]):
        since = datetime.fromisoformat(entry["time"]) - datetime.fromisoformat(last.time)
        if since > _CLOCK_SKEW:
            return Fault("retired_key", f"is dated after entry {last.seq} retired its key")
    return None


def _stray(entry: dict[str, Any], seal: dict[str, Any]) -> Fault | None:
    if entry["org"] != seal["org"]:
        return Fault("wrong_org", "belongs to another org")
    run = seal["data"].get("run")
    if entry["data"].get("run", run) != run:
        return Fault("wrong_run", "belongs to another run")
    return None


def _check_seal(document: dict[str, Any]) -> None:
    seal = document["seal"]
    if seal["type"] != SEAL:
        raise BadReceipt("unsealed", f"Entry {seal['seq']} is not a seal.", seq=seal["seq"])
    parts = sealed_parts(**{name: document[name] for name in ("entries", "names", "keys")})
    if parts.pop("entries") != seal["data"]["entries"]:
        message = "The entries are not those that were sealed: one was left out, added or moved."
        raise BadReceipt("wrong_set", message)
    for name, found in parts.items():
        if found != seal["data"][name]:
            raise BadReceipt("edit", f"The receipt's {name} are not those that were sealed.")


def _check_inclusion(document: dict[str, Any], keys: KeySet) -> int:
    """The seal is in a tree that the org's key signed. Only a kept checkpoint shows which tree."""
    seal, note = document["seal"], document["checkpoint"]
    try:
        checkpoint = Checkpoint.parse(note).verify(keys, org=seal["org"])
        proof = InclusionProof.parse(document["proof"])
    except BadCheckpoint as error:
        raise BadReceipt(error.fault, str(error)) from None
    # Both formats let through what they do not know, and a receipt has room for nothing unsigned.
    if not re.fullmatch(re.escape(checkpoint.note.text) + r"\n[^\r\n]+\n", note):
        _malformed("has a checkpoint that was added to")
    is_bare = digest_of(proof.as_json()) == digest_of(document["proof"])
    if not (is_bare and proof.seq == seal["seq"] and checkpoint.holds(seal["hash"], proof)):
        raise BadReceipt("bad_proof", "The proof does not place the seal in the checkpoint.")
    return checkpoint.size
