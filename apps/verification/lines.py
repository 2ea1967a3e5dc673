"""Reading a segment's entries, one at a time, however an editor has saved them."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from apps.verification.entries import is_entry

MAX_LINE_CHARACTERS = 1_000_000
_NOT_JSON = "is not JSON; a segment has one entry a line, as `audit export` prints without --json"


class BadSegment(ValueError):
    def __init__(self, fault: str, explanation: str, *, line: int, seq: int | None = None) -> None:
        where = f"Line {line}" if seq is None else f"Entry {seq} (line {line})"
        super().__init__(f"{where} {explanation}.")
        self.fault = fault
        self.line = line
        self.seq = seq


class DuplicateKey(ValueError):
    """Readers differ on which of the two counts, so one text would say two things."""


def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`."""
    if len(members := dict(pairs)) != len(pairs):
        raise DuplicateKey
    return members


_decode = json.JSONDecoder(object_pairs_hook=without_duplicates).decode


def entries_in(segment: BinaryIO) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each entry, with the number of its line."""
    buffered = io.BufferedReader(segment)  # type: ignore[type-var]
    # PowerShell's `>` writes UTF-16.
    wide = buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    reader = io.TextIOWrapper(buffered, "utf-16" if wide else "utf-8", errors="replace")
    for line, text in enumerate(iter(lambda: reader.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(text) == MAX_LINE_CHARACTERS:
            raise BadSegment("malformed", "is longer than a million characters", line=line)
        # Files that were joined have a byte order mark at the start of each.
        if text := text.removeprefix("\ufeff").strip(" \t\n"):
            yield line, _parse(text, line)


def _parse(text: str, line: int) -> dict[str, Any]:
    try:
        entry = _decode(text)
    except DuplicateKey:
        explanation = "has the same JSON key twice"
        raise BadSegment("duplicate_key", explanation, line=line, seq=_seq_in(text)) from None
    except (ValueError, RecursionError):
        raise BadSegment("malformed", _NOT_JSON, line=line) from None
    if not is_entry(entry):
        raise BadSegment("malformed", "is not an audit entry", line=line)
    return entry


def _seq_in(text: str) -> int | None:
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return entry["seq"] if is_entry(entry) else None
