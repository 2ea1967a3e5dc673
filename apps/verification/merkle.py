"""The Merkle tree of RFC 6962. An entry's leaf is its 32-byte hash, at index `seq - 1`."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

HASH_BYTES = 32


def leaf_hash(leaf: bytes) -> bytes:
    return hashlib.sha256(b"\x00" + leaf).digest()


def entry_leaf(hex_hash: str) -> bytes:
    """The leaf hash of the entry that has this `hash`."""
    return leaf_hash(bytes.fromhex(hex_hash))


def node_hash(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


@dataclass
class Frontier:
    """A growing tree, of which only the roots of the complete subtrees are kept, largest first."""

    size: int = 0
    peaks: list[bytes] = field(default_factory=list)

    def add(self, node: bytes) -> list[bytes]:
        """Add a leaf hash. Returns each subtree that it completes, from the leaf upward."""
        completed = [node]
        index = self.size
        while index & 1:
            completed.append(node_hash(self.peaks.pop(), completed[-1]))
            index >>= 1
        self.peaks.append(completed[-1])
        self.size += 1
        return completed

    @property
    def root(self) -> bytes:
        return root_over_peaks(self.peaks)


def root_over_peaks(peaks: Sequence[bytes]) -> bytes:
    *others, root = peaks
    for peak in reversed(others):
        root = node_hash(peak, root)
    return root


def root_of(leaf_hashes: Iterable[bytes]) -> bytes:
    tree = Frontier()
    for leaf in leaf_hashes:
        tree.add(leaf)
    return tree.root


def _halves(leaves: range) -> tuple[range, range]:
    """Split at the largest power of two that leaves something on the right."""
    middle = leaves.start + (1 << (leaves.stop - leaves.start - 1).bit_length() - 1)
    return range(leaves.start, middle), range(middle, leaves.stop)


def inclusion_path(index: int, size: int) -> list[range]:
    """The subtrees whose roots make up an inclusion proof, from the leaf upward."""
    path = []
    here = range(size)
    while here.stop - here.start > 1:
        left, right = _halves(here)
        here, sibling = (left, right) if index in left else (right, left)
        path.append(sibling)
    return path[::-1]


def consistency_path(old_size: int, size: int) -> list[range]:
    """The subtrees whose roots make up a consistency proof, from the lowest upward."""
    path = []
    here = range(size)
    while here.stop != old_size:
        left, right = _halves(here)
        here, sibling = (left, right) if old_size <= left.stop else (right, left)
        path.append(sibling)
    if here.start:  # Otherwise it is the old root, which the verifier has.
        path.append(here)
    return path[::-1]


def _fills(proof: Sequence[bytes], path: Sequence[range]) -> bool:
    return len(proof) == len(path) and all(len(node) == HASH_BYTES for node in proof)


def verify_inclusion(
    leaf: bytes, *, index: int, size: int, proof: Sequence[bytes], root: bytes
) -> bool:
    """Whether the tree of `size` leaves with this root has the leaf hash at `index`."""
    if not 0 <= index < size < 2**64 or len(leaf) != HASH_BYTES:
        return False
    if not _fills(proof, path := inclusion_path(index, size)):
        return False
    node = leaf
    for leaves, sibling in zip(path, proof, strict=True):
        node = node_hash(node, sibling) if leaves.start > index else node_hash(sibling, node)
    return node == root


def verify_consistency(
    *, old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> bool:
    """Whether the old tree is the start of the new one. An empty tree proves nothing."""
    if not 0 < old_size <= size < 2**64:
        return False
    if not _fills(proof, path := consistency_path(old_size, size)):
        return False
    nodes = list(zip(path, proof, strict=True))
    old = new = nodes.pop(0)[1] if path and path[0].stop == old_size else old_root
    for leaves, sibling in nodes:
        if leaves.start >= old_size:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    return (old, new) == (old_root, root)
