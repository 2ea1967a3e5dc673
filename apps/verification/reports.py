"""What the command and the page say of a segment."""

from dataclasses import asdict
from typing import Any, BinaryIO

from apps.verification.checkpoints import BadCheckpoint
from apps.verification.keys import KeySet
from apps.verification.lines import BadSegment
from apps.verification.segments import Verified, verify_segment


def report_on(
    segment: BinaryIO, keys: KeySet, *, checkpoint: str | None, proof: str | None
) -> dict[str, Any]:
    """Always `valid` and a `message`, with the fields of `Verified` or those of the fault."""
    try:
        verified = verify_segment(segment, keys, checkpoint=checkpoint, proof=proof)
    except (BadSegment, BadCheckpoint) as error:
        place = {name: getattr(error, name, None) for name in ("line", "seq")}
        message = f"Not valid ({error.fault.replace('_', ' ')}). {error}"
        return {"valid": False, "fault": error.fault, **place, "message": message}
    extent = f"entries {verified.first_seq} to {verified.last_seq}, ending in {verified.head}"
    return {"valid": True, **asdict(verified), "message": f"Valid: {extent}.\n{_reach(verified)}"}


def _reach(verified: Verified) -> str:
    size = verified.checkpoint_size
    if size is None:
        return "With no checkpoint, entries that were cut off the end would not show."
    if verified.matched_through:
        return f"It reaches the checkpoint, and matches it up to entry {verified.matched_through}."
    if verified.first_seq > size + 1:
        return f"The checkpoint ends at entry {size}, so it says nothing of this segment."
    return (
        f"It reaches the checkpoint's entry {size}, but starts mid-chain, so it was not compared "
        "with the checkpoint's root. Add a proof from `rensei audit proof` for that."
    )
