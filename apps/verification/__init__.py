"""Checks audit segments with no database, no settings and no network."""

from apps.verification.checkpoints import BadCheckpoint
from apps.verification.keys import BadKeys, load_keys
from apps.verification.lines import BadSegment
from apps.verification.receipts import BadReceipt, Receipt, verify_receipt
from apps.verification.segments import Verified, verify_segment

__all__ = [
    "BadCheckpoint",
    "BadKeys",
    "BadReceipt",
    "BadSegment",
    "Receipt",
    "Verified",
    "load_keys",
    "verify_receipt",
    "verify_segment",
]
