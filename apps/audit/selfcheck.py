"""The offline verifier, run on the stored chain a stretch at a time, so that no request is long."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from django.core.signing import BadSignature, TimestampSigner

from apps.audit.checkpoints import inclusion_proof, latest_checkpoint
from apps.audit.models import Entry
from apps.audit.search import chain, line_of
from apps.audit.selectors import jwk_set
from apps.audit.tree import BrokenChain
from apps.core.tenancy import require_org_id
from apps.verification import BadCheckpoint, BadKeys, BadSegment, load_keys, verify_segment
from apps.verification.keys import KeySet

ENTRIES_PER_STRETCH = 5000
_CURSOR_LIFETIME = timedelta(hours=1)


@dataclass(frozen=True)
class Progress:
    through: int
    length: int
    checkpoint_size: int = 0
    fault: str = ""
    faulty_seq: int | None = None

    @property
    def is_over(self) -> bool:
        return bool(self.fault) or self.through >= self.length

    @property
    def cursor(self) -> str:
        """Signed, since the verdict speaks for every entry before it."""
        return _signer().sign(str(self.through))


def checked_through(cursor: str) -> int:
    """Where a check has got to. With any cursor but a recent one of this org's, it starts again."""
    try:
        through = int(_signer().unsign(cursor, max_age=_CURSOR_LIFETIME))
    except BadSignature:
        return 0
    return through if through <= _length() else 0


def _signer() -> TimestampSigner:
    return TimestampSigner(salt=f"audit.selfcheck:{require_org_id()}")


def check_stretch(*, after: int) -> Progress:
    """It begins with the entry that ended the last stretch, so the link between them is checked."""
    checkpoint = latest_checkpoint()  # Before the length, which can then only be greater.
    size, length = checkpoint.size if checkpoint else 0, _length()
    entries = list(chain().filter(seq__gte=after, seq__lte=length)[: ENTRIES_PER_STRETCH + 1])
    through = entries[-1].seq if entries else after
    if entries and entries[0].seq != (first := max(after, 1)):
        return Progress(after, length, fault=f"Entry {first} is missing.")
    if length < size:
        fault = f"The chain was cut: it ends at entry {length}, and a checkpoint holds {size}."
        return Progress(after, length, fault=fault)
    try:
        if entries:
            keys = load_keys(json.dumps(jwk_set()))
            verify_segment(_segment_of(entries), keys)
            if checkpoint and through == length:
                _match(checkpoint.note, size, keys)
    except BadSegment as error:
        fault = str(error).replace(f" (line {error.line})", "")
        return Progress(after, length, fault=fault, faulty_seq=error.seq)
    except (BadCheckpoint, BadKeys, BrokenChain) as error:
        return Progress(after, length, fault=str(error))
    return Progress(through, length, size)


def _length() -> int:
    return chain().values_list("seq", flat=True).last() or 0


def _match(note: str, size: int, keys: KeySet) -> None:
    """Each entry holds the hash of the one before, so the checkpoint's last speaks for all."""
    proof = json.dumps(inclusion_proof(size, size=size).as_json())
    verify_segment(_segment_of(chain().filter(seq=size)), keys, checkpoint=note, proof=proof)


def _segment_of(entries: Iterable[Entry]) -> io.BytesIO:
    return io.BytesIO("".join(map(line_of, entries)).encode())
