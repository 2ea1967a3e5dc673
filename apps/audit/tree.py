"""The org's Merkle tree. Large subtrees are stored, and small ones are hashed when asked for."""

from collections.abc import Iterator

from django.db.models import Q

from apps.audit.models import Entry, Subtree
from apps.core.errors import Problem
from apps.core.tenancy import require_org_id
from apps.verification import merkle

BLOCK = 256
"""The fewest leaves of a stored subtree. A proof reads at most two blocks of entries."""
_BLOCKS_AT_ONCE = 64


class BrokenChain(Problem):
    status = 409

    def __init__(self, finding: str) -> None:
        advice = "The database was changed behind Rensei's back. Export the chain and verify it."
        super().__init__("chain_broken", f"{finding} {advice}")


def grow(old_size: int, size: int) -> None:
    """Store each subtree that the entries after `old_size` complete."""
    start, stop = (each - each % BLOCK for each in (old_size, size))
    if start == stop:
        return
    peaks = list(_complete_subtrees(range(start)))
    known = _stored(peaks)
    blocks = merkle.Frontier(start // BLOCK, [known[peak] for peak in peaks])
    for first in range(start, stop, BLOCK * _BLOCKS_AT_ONCE):
        leaves = _leaves(range(first, min(first + BLOCK * _BLOCKS_AT_ONCE, stop)))
        Subtree.objects.bulk_create(
            Subtree(size=BLOCK << height, last_seq=blocks.size * BLOCK, hash=node)
            for at in range(0, len(leaves), BLOCK)
            for height, node in enumerate(blocks.add(merkle.root_of(leaves[at : at + BLOCK])))
        )


def roots(subtrees: list[range]) -> list[bytes]:
    """The root of each, within the tree as it has been grown."""
    parts = [list(_complete_subtrees(each)) for each in subtrees]
    wanted = [part for each in parts for part in each]
    known = _stored([part for part in wanted if len(part) >= BLOCK])
    known |= _hashed([part for part in wanted if len(part) < BLOCK])
    return [merkle.root_over_peaks([known[part] for part in each]) for each in parts]


def _complete_subtrees(leaves: range) -> Iterator[range]:
    while leaves:
        size = 1 << len(leaves).bit_length() - 1
        yield leaves[:size]
        leaves = leaves[size:]


def _stored(subtrees: list[range]) -> dict[range, bytes]:
    wanted = Q(pk__in=[])
    for each in subtrees:
        wanted |= Q(last_seq=each.stop, size=len(each))
    rows = Subtree.objects.filter(wanted, org=require_org_id())
    known = {range(row.last_seq - row.size, row.last_seq): bytes(row.hash) for row in rows}
    if not known.keys() >= set(subtrees):
        raise BrokenChain("Part of the Merkle tree is missing.")
    return known


def _hashed(subtrees: list[range]) -> dict[range, bytes]:
    known = {}
    for block in {each.start // BLOCK for each in subtrees}:
        inside = [each for each in subtrees if each.start // BLOCK == block]
        first = block * BLOCK
        leaves = _leaves(range(first, max(each.stop for each in inside)))
        for each in inside:
            known[each] = merkle.root_of(leaves[each.start - first : each.stop - first])
    return known


def _leaves(leaves: range) -> list[bytes]:
    entries = Entry.objects.filter(org=require_org_id(), seq__gt=leaves.start, seq__lte=leaves.stop)
    hashes = entries.order_by("seq").values_list("hash", flat=True)
    if len(hashes) != len(leaves):
        raise BrokenChain(f"An entry from {leaves.start + 1} to {leaves.stop} is missing.")
    return [merkle.entry_leaf(each) for each in hashes]
