"""Signed checkpoints of the org's chain, and proofs against them. Appending waits for none."""

from django.db.models import Max

from apps.audit import tree
from apps.audit.models import Checkpoint, Entry
from apps.audit.services import signing_key
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.unit import unit
from apps.verification import checkpoints as signed
from apps.verification import merkle


def latest_checkpoint() -> Checkpoint | None:
    return Checkpoint.objects.filter(org=require_org_id()).order_by("-size").first()


@unit()
def make_checkpoint() -> Checkpoint:
    """A checkpoint of every committed entry: the last one, if the chain has not grown since."""
    org_id = require_org_id()
    lock_until_commit(f"checkpoint:{org_id}")
    last = latest_checkpoint()
    old_size = last.size if last else 0
    # With no lower bound, a planner that takes the org to be small would read its whole chain.
    recent = Entry.objects.filter(org=org_id, seq__gte=old_size)
    size = recent.aggregate(head=Max("seq", default=0))["head"]
    if size < old_size:
        raise tree.BrokenChain(f"The chain ends before its last checkpoint, of {old_size} entries.")
    if last and size == last.size:
        return last
    if not size:
        raise Invalid("empty_chain", "The chain has no entry yet, so there is nothing to sign.")
    tree.grow(old_size, size)
    [root] = tree.roots([range(size)])
    if last and tree.roots([range(last.size)]) != [signed.Checkpoint.parse(last.note).root]:
        raise tree.BrokenChain(f"The first {last.size} entries no longer match their checkpoint.")
    # The key is read after the size, so it was not retired before that entry.
    note = signed.sign_checkpoint(org=org_id, size=size, root=root, key=signing_key())
    return Checkpoint.objects.create(size=size, note=note)


def inclusion_proof(seq: int, *, size: int) -> signed.InclusionProof:
    """That entry `seq` is in the checkpoint of `size` entries."""
    _require_within(seq, size)
    return signed.InclusionProof(seq, size, tree.roots(merkle.inclusion_path(seq - 1, size)))


def consistency_proof(old_size: int, *, size: int) -> list[bytes]:
    """That the checkpoint of `size` entries begins with the one of `old_size`."""
    _require_within(old_size, size)
    return tree.roots(merkle.consistency_path(old_size, size))


def _require_within(seq: int, size: int) -> None:
    if not Checkpoint.objects.filter(org=require_org_id(), size__gte=size).exists():
        raise Invalid(
            "beyond_checkpoint",
            f"No checkpoint here holds {size} entries. If you have one that does, it is another "
            "org's, or entries were cut off this chain.",
        )
    if not 1 <= seq <= size:
        message = f"A checkpoint of {size} entries does not hold entry {seq}. Take a newer one."
        raise Invalid("beyond_checkpoint", message)
