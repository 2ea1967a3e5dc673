"""The Collective Brain: what earlier groups decided, recalled by the entity that it was about."""

from collections.abc import Collection

from apps.collab.models import CollaborationSession, Collaborator, Precedent
from apps.collab.targets import Target

_LOOKED_AT = 2000


def remember(
    group: CollaborationSession, target: str, question: str, decision: str, source: str
) -> Precedent:
    return group.precedents.create(
        repository_id=group.lead.repository_id,
        target=target,
        question=question,
        decision=decision,
        source=source,
    )


def recall(targets: Collection[Target], *, by: Collaborator, limit: int) -> list[Precedent]:
    """Those about the very targets first, then those about what holds them or lies in them."""
    known = Precedent.objects.filter(repository=by.session.repository_id).order_by("-created_at")
    distances = {}
    for precedent_id, text in known.values_list("id", "target")[:_LOOKED_AT]:
        about = Target.parse(text or ".")
        if near := [abs(len(about.address) - len(t.address)) for t in targets if about.overlaps(t)]:
            distances[precedent_id] = min(near)
    nearest = sorted(distances, key=distances.__getitem__)[:limit]
    return sorted(known.filter(id__in=nearest), key=lambda each: nearest.index(each.id))
