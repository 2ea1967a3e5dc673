"""Walk a segment once, in constant memory, and stop at the first entry that is wrong."""

import base64
import codecs
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from apps.verification.entries import GENESIS, HASHED_FIELDS, entry_hash, signed_bytes

MAX_LINE_CHARACTERS = 1_000_000
_NOT_JSON = "is not JSON; a segment has one entry a line, as `audit export` prints without --json"


class BadSegment(ValueError):
    def __init__(self, fault: str, explanation: str, *, line: int, seq: int | None = None) -> None:
        where = f"Line {line}" if seq is None else f"Entry {seq} (line {line})"
        super().__init__(f"{where} {explanation}.")
        self.fault = fault
        self.line = line
        self.seq = seq


@dataclass(frozen=True)
class Verified:
    org: str
    entries: int
    first_seq: int
    last_seq: int
    head: str


def verify_segment(segment: BinaryIO, keys: Mapping[str, Ed25519PublicKey]) -> Verified:
    """Check each entry's hash, signature and link. Raises `BadSegment` at the first fault."""
    count = 0
    previous = None
    for line, text in _lines(segment):
        entry = _parse(text, line)
        if fault := _own_fault(entry, keys) or _link_fault(entry, previous):
            raise BadSegment(*fault, line=line, seq=entry["seq"])
        count += 1
        previous = entry
    if previous is None:
        raise BadSegment("empty", "is missing: the segment holds no entries", line=1)
    last = previous["seq"]
    return Verified(previous["org"], count, last - count + 1, last, previous["hash"])


def _lines(segment: BinaryIO) -> Iterator[tuple[int, str]]:
    buffered = io.BufferedReader(segment)  # type: ignore[type-var]
    # PowerShell's `>` writes UTF-16.
    wide = buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    reader = io.TextIOWrapper(buffered, "utf-16" if wide else "utf-8-sig", errors="replace")
    for number, text in enumerate(iter(lambda: reader.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(text) == MAX_LINE_CHARACTERS:
            raise BadSegment("malformed", "is longer than a million characters", line=number)
        if text.strip():
            yield number, text


def _parse(text: str, line: int) -> dict[str, Any]:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) != len(pairs):
            raise BadSegment("duplicate_key", "has the same JSON key twice", line=line)
        return members

    try:
        entry = json.loads(text, object_pairs_hook=without_duplicates)
    except BadSegment:
        raise
    except (ValueError, RecursionError):
        raise BadSegment("malformed", _NOT_JSON, line=line) from None
    complete = isinstance(entry, dict) and all(name in entry for name in (*HASHED_FIELDS, "hash"))
    if not complete or type(entry["seq"]) is not int or entry["seq"] < 1:
        raise BadSegment("malformed", "is not an audit entry", line=line)
    return entry


def _own_fault(
    entry: dict[str, Any], keys: Mapping[str, Ed25519PublicKey]
) -> tuple[str, str] | None:
    try:
        intact = entry_hash(entry) == entry["hash"]
    except (ValueError, RecursionError):
        intact = False
    if not intact:
        return "edit", "was edited: its content does not match its hash"
    if not entry.get("sig"):
        return "unsigned", "is not signed"
    if (key := keys.get(str(entry["key_id"]))) is None:
        return "unknown_key", "is signed with a key that is not in the key set"
    try:
        key.verify(base64.b64decode(entry["sig"], validate=True), signed_bytes(entry["hash"]))
    except (InvalidSignature, ValueError, TypeError):
        return "bad_signature", "has a signature that does not verify"
    return None


def _link_fault(entry: dict[str, Any], previous: dict[str, Any] | None) -> tuple[str, str] | None:
    if previous is None:
        rootless = entry["seq"] == 1 and entry["prev"] != GENESIS
        return ("fork", "is first but names an entry before it") if rootless else None
    if entry["org"] != previous["org"]:
        return "wrong_org", "belongs to another org"
    if entry["seq"] <= previous["seq"]:
        return "reorder", f"is out of order: it follows entry {previous['seq']}"
    if entry["seq"] > previous["seq"] + 1:
        return "gap", f"follows a gap: entry {previous['seq'] + 1} is missing or out of place"
    if entry["prev"] != previous["hash"]:
        return "fork", "does not link to the entry before it"
    return None
