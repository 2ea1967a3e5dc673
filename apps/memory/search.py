"""How well a project's observations match a query: by their words, their meaning, and both."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from uuid import UUID

from django.db import connections

from apps.core.tenancy import across_orgs, current_database, require_org_id
from apps.memory.embedder import Embedder, Vector
from apps.memory.wording import terms_of

Scores = dict[UUID, float]

HITS = 50
TEXT_SHARE = 0.2
"""Small, since the best text match scores 1 however weak it is, and cosines lie close together."""
LEAST_SIMILARITY = 0.3
_MAX_TERMS = 32
_MAX_POSTINGS = 200
_SHORTLIST = 300
_OF_ANY_TICKET = {"add", "fix", "make", "update", "change", "implement", "support", "use", "new"}

# BM25, with each term counted once. A term's postings are read only up to a limit, and one that
# reaches it counts as common, so the work does not grow with the project.
_BY_TEXT = """
WITH terms AS (
    SELECT lexeme FROM unnest(to_tsvector('english', %(words)s))
    ORDER BY positions[1] LIMIT %(max_terms)s
), postings AS MATERIALIZED (
    SELECT lexeme, id FROM terms, LATERAL (
        SELECT id FROM memory_observation
        WHERE project_id = %(project)s AND org_id = %(org)s
            AND terms @@ quote_literal(lexeme)::tsquery
        LIMIT %(max_postings)s
    ) hit
), sample AS MATERIALIZED (
    SELECT count(*) AS size, avg(length(terms)) AS usual_length FROM (
        SELECT terms FROM memory_observation WHERE project_id = %(project)s
        ORDER BY created_at DESC LIMIT 10 * %(max_postings)s
    ) newest
), rarity AS MATERIALIZED (
    SELECT lexeme, ln(1 + (size - count(*) + 0.5) / (count(*) + 0.5))::float AS idf
    FROM postings, sample GROUP BY lexeme, size
), shortlist AS (
    SELECT id FROM postings JOIN rarity USING (lexeme)
    GROUP BY id ORDER BY sum(idf) DESC LIMIT %(shortlist)s
), shortlisted AS MATERIALIZED (
    SELECT id, length(terms) AS length, unnest(tsvector_to_array(terms)) AS lexeme
    FROM shortlist JOIN memory_observation USING (id)
)
SELECT id, sum(idf) / (1.3 + 0.9 * length / (SELECT usual_length::float FROM sample)) AS score
FROM shortlisted JOIN rarity USING (lexeme)
GROUP BY id, length ORDER BY score DESC, id LIMIT %(hits)s
"""

# Every sign vector of the project is scanned, and the nearest are measured exactly. An HNSW index
# is searched before the filter, and would silently lose a small project's rows among the others'.
_BY_VECTOR = """
SELECT observation_id, -(vector <#> %(vector)s::halfvec) AS similarity FROM memory_embedding
WHERE org_id = %(org)s AND observation_id = ANY(%(also)s::uuid[] || ARRAY(
    SELECT observation_id FROM memory_embedding WHERE project_id = %(project)s
    ORDER BY signs <~> binary_quantize(%(vector)s::halfvec) LIMIT %(shortlist)s
)) ORDER BY similarity DESC
"""


def by_text(project_id: UUID, query: str) -> Scores:
    """Best first, and the best is 1."""
    words = " ".join(term for term in terms_of(query) if term not in _OF_ANY_TICKET)
    limits = {"max_terms": _MAX_TERMS, "max_postings": _MAX_POSTINGS, "hits": HITS}
    scores = _scores(_BY_TEXT, project_id, words=words, **limits)
    best = max(scores.values(), default=1)
    return {key: score / best for key, score in scores.items()}


def by_vector(project_id: UUID, vector: Vector, *, also: Collection[UUID] = ()) -> Scores:
    """Cosine similarity, best first: of the nearest, and of those in `also`."""
    scores = _scores(_BY_VECTOR, project_id, vector=str(vector), also=list(also))
    ranked = enumerate(scores.items())
    return {key: score for rank, (key, score) in ranked if rank < HITS or key in also}


def joined(project_id: UUID, query: str, embed: Embedder | None) -> Scores:
    """Best first. With no embedder, it is the text search alone."""
    if embed is None:
        return by_text(project_id, query)
    with ThreadPoolExecutor(1) as meanwhile:
        vector = meanwhile.submit(embed, query)
        text = by_text(project_id, query)
    near = by_vector(project_id, vector.result(), also=text)
    found = {*text, *(key for key, score in near.items() if score >= LEAST_SIMILARITY)}
    scores = {
        key: TEXT_SHARE * text.get(key, 0) + (1 - TEXT_SHARE) * near.get(key, LEAST_SIMILARITY)
        for key in found
    }
    return dict(sorted(scores.items(), key=lambda pair: (-pair[1], pair[0])))


def _scores(statement: str, project_id: UUID, **values: Any) -> Scores:
    """Only ids come back this way, and the rows are then read as the tenant.

    Under a row policy PostgreSQL would not use the text index, since `@@` is not leakproof, and
    would parse the org's id again for every vector.
    """
    values |= {"project": project_id, "org": require_org_id(), "shortlist": _SHORTLIST}
    with across_orgs("search memory"), connections[current_database()].cursor() as cursor:
        cursor.execute(statement, values)
        return dict(cursor.fetchall())
