"""Checks audit segments with no database, no settings and no network."""

from apps.verification.keys import BadKeys, load_keys
from apps.verification.segments import BadSegment, Verified, verify_segment

__all__ = ["BadKeys", "BadSegment", "Verified", "load_keys", "verify_segment"]
