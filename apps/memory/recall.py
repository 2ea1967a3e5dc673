"""The observations that bear on a piece of work, best first. Call this outside any unit."""

from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.core.text import storable
from apps.memory import search
from apps.memory.code import Tree, look_for_their_code
from apps.memory.embedder import Embedder, embedder_in
from apps.memory.models import Embedding, Observation, Source

MAX_QUERY_CHARACTERS = 2000
_TRUST: dict[str, float] = {
    Source.PERSON: 1.0,
    Source.RULE: 0.7,
    Source.MODEL: 0.6,
    Source.AGENT: 0.6,
}
_IF_UNMERGED = 0.8
_IF_GONE = 0.5
_FADES_OVER = timedelta(days=30)
_FOR_EACH_REPEAT, _MAX_REPEATS = 0.02, 5
_LEAST_SHARE_OF_THE_BEST = 0.25


@dataclass(frozen=True)
class Found:
    observations: list[Observation] = field(default_factory=list)
    used_vectors: bool = False


def recall(
    project_id: UUID,
    query: str,
    *,
    tree: Tree | None = None,
    with_pinned: bool = False,
    apart_from_run: UUID | None = None,
) -> Found:
    """With a `tree`, those whose code it lacks rank lower, and in the end are left out."""
    known = Observation.objects.filter(project_id=project_id).defer("terms")
    if not known.exists():
        return Found()
    query = storable(query[:MAX_QUERY_CHARACTERS])
    embed = _embedder_for(project_id)
    scores = search.joined(project_id, query, embed)
    rows = list(known.filter(id__in=scores))
    rows = [each for each in rows if not (apart_from_run and each.run_id == apart_from_run)]
    if tree:
        look_for_their_code(rows, tree)
    worth = {each: scores[each.id] * weight_of(each) for each in rows}
    least = max(worth.values(), default=0) * _LEAST_SHARE_OF_THE_BEST
    ranked = sorted(rows, key=lambda each: (worth[each], each.updated_at), reverse=True)
    pinned = known.filter(is_pinned=True).order_by("created_at") if with_pinned else []
    relevant = (each for each in ranked if worth[each] > least)
    return Found(list(dict.fromkeys([*pinned, *relevant])), used_vectors=embed is not None)


def weight_of(observation: Observation) -> float:
    """No number of repeats lifts another source's word to a person's."""
    repeats = min(observation.times_seen - 1, _MAX_REPEATS)
    weight = _TRUST[observation.source] * (1 + _FOR_EACH_REPEAT * repeats)
    if observation.is_unmerged:
        weight *= _IF_UNMERGED
    if observation.gone_since and not observation.is_pinned:
        weight *= _IF_GONE * max(0, 1 - (timezone.now() - observation.gone_since) / _FADES_OVER)
    return weight


def _embedder_for(project_id: UUID) -> Embedder | None:
    has_vectors = Embedding.objects.filter(project_id=project_id).exists()
    return embedder_in(settings.RENSEI_EMBEDDER) if has_vectors else None
