"""What the command and the page say of a segment, or of a receipt."""

from dataclasses import asdict
from typing import Any, BinaryIO

from apps.verification.checkpoints import BadCheckpoint
from apps.verification.keys import KeySet
from apps.verification.lines import BadSegment
from apps.verification.receipts import BadReceipt, verify_receipt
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


def report_on_receipt(content: bytes, keys: KeySet | None, *, trust: str | None) -> dict[str, Any]:
    """One that is intact has its `summary`, even if the merge that it tells of was not in order."""
    try:
        receipt = verify_receipt(content, keys, trust=trust)
    except BadReceipt as error:
        message = f"Not valid ({error.fault.replace('_', ' ')}). {error}"
        finding = {"fault": error.fault, "seq": error.seq, "message": message}
        return {"valid": False, "intact": False, **finding}
    if fault := receipt.story.fault:
        message = f"Not valid. The receipt is intact, but {fault.explanation}."
    else:
        verdict = "Valid" if receipt.keys_trusted else "Intact, from an unproven source"
        message = f"{verdict}: the commit that merged is the one that was tested and signed off."
    if not receipt.keys_trusted:
        message += (
            "\nIt was checked with the keys inside it, which prove nothing about who made it. "
            f"Compare the key's id, {receipt.key_id}, with the org's, or give the org's keys."
        )
    facts = asdict(receipt)
    facts |= facts.pop("story") | {"fault": fault and fault.name, "message": message}
    return {"valid": not fault, "intact": True, **facts}
