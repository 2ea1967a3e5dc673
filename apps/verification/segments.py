"""Walk a segment once, in constant memory, and stop at the first entry that is wrong."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from apps.verification.checkpoints import BadCheckpoint, Checkpoint, InclusionProof
from apps.verification.entries import GENESIS, Fault
from apps.verification.keys import KeySet
from apps.verification.lines import BadSegment, entries_in
from apps.verification.merkle import Frontier, entry_leaf

Entry = dict[str, Any]


@dataclass(frozen=True)
class Verified:
    org: str
    entries: int
    first_seq: int
    last_seq: int
    head: str
    checkpoint_size: int | None = None
    matched_through: int | None = None
    """The checkpoint's root holds the chain, as this segment has it, up to this entry."""


def verify_segment(
    segment: BinaryIO,
    keys: Mapping[str, Ed25519PublicKey],
    *,
    checkpoint: str | None = None,
    proof: str | None = None,
) -> Verified:
    """Check each entry's hash, signature and link. Raises `BadSegment` at the first fault.

    `checkpoint` and `proof` are the texts of their files. A fault in either is a `BadCheckpoint`.
    """
    if proof is not None and checkpoint is None:
        raise BadCheckpoint("bad_proof", "A proof needs the checkpoint that it was made for.")
    comparison = None if checkpoint is None else _Comparison(checkpoint, proof)
    keys = KeySet(keys)
    count = 0
    previous = None
    for line, entry in (rest := entries_in(segment)):
        if fault := keys.admit(entry) or _link_fault(entry, previous, rest):
            raise BadSegment(*fault, line=line, seq=entry["seq"])
        if comparison:
            comparison.add(entry, line)
        keys.org = str(entry["org"])
        count += 1
        previous = entry
    if previous is None:
        raise BadSegment("empty", "is missing: the segment holds no entries", line=1)
    last = previous["seq"]
    verified = Verified(previous["org"], count, last - count + 1, last, previous["hash"])
    return comparison.conclude(verified, keys) if comparison else verified


def _link_fault(
    entry: Entry, previous: Entry | None, rest: Iterator[tuple[int, Entry]]
) -> Fault | None:
    if previous is None:
        rootless = entry["seq"] == 1 and entry["prev"] != GENESIS
        return Fault("fork", "is first but names an entry before it") if rootless else None
    expected = previous["seq"] + 1
    if entry["seq"] == expected:
        is_linked = entry["prev"] == previous["hash"]
        return None if is_linked else Fault("fork", "does not link to the entry before it")
    if entry["seq"] == previous["seq"] and entry["hash"] != previous["hash"]:
        return Fault("fork", "is a second, different entry with that number")
    if entry["seq"] < expected:
        return Fault("reorder", f"is out of order: it follows entry {previous['seq']}")
    if line := _line_of(expected, rest):
        return Fault("reorder", f"is out of order: entry {expected} comes later, on line {line}")
    return Fault("gap", f"follows a gap: entry {expected} is missing")


def _line_of(seq: int, rest: Iterator[tuple[int, Entry]]) -> int | None:
    with suppress(BadSegment):
        return next((line for line, entry in rest if entry["seq"] == seq), None)
    return None


class _Comparison:
    """Sets a segment against a checkpoint, whose key may be one that the segment hands over to."""

    def __init__(self, checkpoint: str, proof: str | None) -> None:
        self.checkpoint = Checkpoint.parse(checkpoint)
        self.proof = None if proof is None else InclusionProof.parse(proof)
        self.tree = Frontier()
        self.proved_hash = ""
        self.last_line = self.last_covered_line = 0

    def add(self, entry: Entry, line: int) -> None:
        self.last_line = line
        if entry["seq"] == self.tree.size + 1 <= self.checkpoint.size:
            self.tree.add(entry_leaf(entry["hash"]))
            self.last_covered_line = line
        elif self.proof and entry["seq"] - self.proof.seq in (0, 1):
            # A segment that begins right after the checkpoint names its last entry in `prev`.
            self.proved_hash = entry["hash" if entry["seq"] == self.proof.seq else "prev"]
            self.last_covered_line = self.last_covered_line or line

    def conclude(self, verified: Verified, keys: KeySet) -> Verified:
        size = self.checkpoint.verify(keys).size
        if verified.last_seq < size:
            explanation = f"is missing: the checkpoint holds {size} entries"
            missing = verified.last_seq + 1
            raise BadSegment("truncation", explanation, line=self.last_line + 1, seq=missing)
        return replace(verified, checkpoint_size=size, matched_through=self._matched_through())

    def _matched_through(self) -> int | None:
        size, line = self.checkpoint.size, self.last_covered_line
        if self.tree.size:
            if self.tree.root != self.checkpoint.root:
                explanation = "ends a history that differs from the one in the checkpoint"
                raise BadSegment("fork", explanation, line=line, seq=size)
            return size
        if self.proof is None:
            return None
        if self.proof.size != size or not re.fullmatch("[0-9a-f]{64}", str(self.proved_hash)):
            raise BadCheckpoint(
                "bad_proof",
                f"The proof is of entry {self.proof.seq} among {self.proof.size}. It must be of "
                f"an entry of the segment, among the checkpoint's {size}.",
            )
        if not self.checkpoint.holds(self.proved_hash, self.proof):
            explanation = "is not in the checkpoint: the histories differ, or the proof is wrong"
            raise BadSegment("fork", explanation, line=line, seq=self.proof.seq)
        return self.proof.seq
