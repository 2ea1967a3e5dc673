"""Recall's ranking beside each of its halves, and its time at 100,000 observations.

The observations are docstrings of the standard library. `--tune` reports on the queries that are
set aside for tuning, in place of the others, and times nothing.
"""

import ast
import json
import os
import random
import statistics
import sys
import sysconfig
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import django

from apps.core.text import one_line
from apps.memory import embedder
from benchmarks.stack import Stack, running
from rensei.home import embedder_folder

OBSERVATIONS = 100_000
TARGET_MS = 100
TOP = 10
TIMED, COMPARED = 100, 20
PARAPHRASES = Path(__file__).with_name("recall_queries.txt")

# Each copy has the words of one real observation, and a vector that lies among three.
FILL = """
CREATE TEMPORARY TABLE original AS
    SELECT row_number() OVER (ORDER BY text) - 1 AS n, o.*, vector
    FROM memory_observation o JOIN memory_embedding e ON e.observation_id = o.id;
CREATE TEMPORARY TABLE filler AS
    SELECT gen_random_uuid() AS id, n % {real} AS a, abs(hashint4(n)) % {real} AS b,
        abs(hashint4(-n)) % {real} AS c
    FROM generate_series(1, {more}) n;
INSERT INTO memory_observation (id, created_at, updated_at, org_id, project_id, kind, source, text,
        about, paths, entities, is_pinned, is_unmerged, times_seen, terms, is_embedded)
    SELECT filler.id, now(), now(), org_id, project_id, kind, source, text,
        about, paths, entities, false, false, 1, terms, true
    FROM filler JOIN original ON n = a;
ANALYZE memory_observation;
INSERT INTO memory_embedding (id, created_at, org_id, project_id, observation_id, vector)
    SELECT filler.id, now(), x.org_id, x.project_id, filler.id,
        l2_normalize(x.vector + x.vector + y.vector + z.vector)
    FROM filler JOIN original x ON x.n = a JOIN original y ON y.n = b JOIN original z ON z.n = c;
"""
EXACT = """
SELECT observation_id FROM memory_embedding WHERE project_id = %s
ORDER BY vector <#> %s::halfvec LIMIT 10
"""
ANY_WORD = """
SELECT id FROM memory_observation,
    CAST(replace(plainto_tsquery('english', %s)::text, '&', '|') AS tsquery) query
WHERE project_id = %s AND terms @@ query ORDER BY ts_rank(terms, query) DESC LIMIT 10
"""


@dataclass(frozen=True)
class Docstring:
    name: str
    text: str
    id: UUID


@dataclass(frozen=True)
class Query:
    text: str
    answer: UUID


def docstrings_in(node: Any, name: str) -> Iterator[Docstring]:
    for each in node.body:
        if isinstance(each, ast.FunctionDef | ast.ClassDef) and not each.name.startswith("_"):
            if text := ast.get_docstring(each):
                said = f"`{each.name}`: {one_line(text, 300)}"
                yield Docstring(f"{name}.{each.name}", said, uuid4())
            if isinstance(each, ast.ClassDef):
                yield from docstrings_in(each, f"{name}.{each.name}")
        elif isinstance(each, ast.If):
            yield from docstrings_in(each, name)


def corpus() -> dict[str, Docstring]:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    modules = ((file.stem, ast.parse(file.read_bytes())) for file in files if file.stem != "turtle")
    return {each.name: each for name, tree in modules for each in docstrings_in(tree, name)}


def queries(known: dict[str, Docstring], *, for_tuning: bool) -> dict[str, list[Query]]:
    """A name is asked for as a ticket would mention it. It has parts, and only one bears it."""
    lines = [line for line in PARAPHRASES.read_text().splitlines() if not line.startswith("#")]
    paraphrases = [line.split(": ", 1) for line in lines]
    bearers = Counter(name.rpartition(".")[2] for name in known)
    ends = ((name, name.rpartition(".")[2]) for name in known)
    names = [[name, f"Crash in {end}"] for name, end in ends if bearers[end] == 1 and "_" in end]
    kinds = {"names": random.Random(0).sample(names, len(lines)), "paraphrases": paraphrases}
    return {
        kind: [
            Query(text, known[name].id)
            for number, (name, text) in enumerate(pairs)
            if (number % 3 == 0) == for_tuning and name in known
        ]
        for kind, pairs in kinds.items()
    }


def store(known: dict[str, Docstring], project_id: UUID, embed: embedder.Embedder) -> None:
    from django.contrib.postgres.search import SearchVector
    from django.db.models import Value

    from apps.memory.models import Embedding, Observation
    from apps.memory.wording import terms_of

    rows = [
        Observation(id=each.id, project_id=project_id, text=each.text, is_embedded=True)
        for each in known.values()
    ]
    for row, name in zip(rows, known, strict=True):
        row.paths = [f"{name.partition('.')[0]}.py"]
        row.terms = SearchVector(Value(" ".join(terms_of(row.passage))), config="english")
    Observation.objects.bulk_create(rows, batch_size=500)
    vectors = (
        Embedding(project_id=project_id, observation=r, vector=embed(r.passage)) for r in rows
    )
    Embedding.objects.bulk_create(vectors, batch_size=500)


def quality(
    asked: dict[str, list[Query]], project_id: UUID, embed: embedder.Embedder
) -> dict[str, float]:
    """Prints the mean reciprocal rank within the top ten, by kind. Returns it over all."""
    from apps.memory import search
    from apps.memory.recall import recall

    rankings: dict[str, Callable[[str], list[UUID]]] = {
        "text": lambda text: list(search.by_text(project_id, text)),
        "vectors": lambda text: list(search.by_vector(project_id, embed(text))),
        "joined": lambda text: [each.id for each in recall(project_id, text).observations],
    }
    overall = {}
    for name, rank in rankings.items():
        scores = {
            kind: [reciprocal_rank(query.answer, rank(query.text)[:TOP]) for query in some]
            for kind, some in asked.items()
        }
        scores["all"] = [score for some in scores.values() for score in some]
        overall[name] = statistics.fmean(scores["all"])
        means = (f"{kind} ({len(s)}) {statistics.fmean(s):.3f}" for kind, s in scores.items())
        print(f"{name:<8} {', '.join(means)}", flush=True)
    return overall


def reciprocal_rank(answer: UUID, ranked: list[UUID]) -> float:
    return 1 / (ranked.index(answer) + 1) if answer in ranked else 0


def fill(stack: Stack, real: int) -> None:
    [(index,)] = stack.sql("SELECT pg_get_indexdef('observations_by_term'::regclass)")
    stack.sql("DROP INDEX observations_by_term")
    stack.sql(FILL.format(real=real, more=OBSERVATIONS - real))
    stack.sql(index)
    stack.sql("VACUUM ANALYZE memory_observation, memory_embedding")


def p95(name: str, call: Callable[[str], object], texts: list[str]) -> float:
    times = []
    for text in [*texts[:3], *texts]:
        began = time.perf_counter()
        call(text)
        times.append(1000 * (time.perf_counter() - began))
    cuts = statistics.quantiles(times[3:], n=20, method="inclusive")
    print(f"{name}: p50 {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms", flush=True)
    return round(cuts[18], 1)


def speed(
    stack: Stack, short: list[str], tickets: list[str], project_id: UUID, embed: embedder.Embedder
) -> tuple[float, float]:
    from apps.memory import search
    from apps.memory.recall import recall

    def rows(statement: str, *values: Any) -> list[UUID]:
        """Across orgs, since a row policy would keep the baseline from the text index."""
        return [key for (key,) in stack.sql(statement, *values)]

    def exact(text: str) -> list[UUID]:
        return rows(EXACT, project_id, str(embed(text)))

    def shared(text: str) -> int:
        return len(set(exact(text)) & set(list(search.by_vector(project_id, embed(text)))[:TOP]))

    kept = statistics.fmean(map(shared, short[:COMPARED])) / TOP
    print(f"Of the ten nearest vectors, the scan of signs finds {kept:.0%}.")
    ours = max(
        p95(f"recall, {kind}", lambda text: recall(project_id, text), texts)
        for kind, texts in {"a short query": short, "a ticket": tickets}.items()
    )
    plain = p95(
        "ts_rank and an exact scan, a ticket",
        lambda text: (rows(ANY_WORD, text, project_id), exact(text)),
        tickets[:COMPARED],
    )
    return ours, plain


def main() -> int:
    if not embedder.is_in(folder := embedder_folder()):
        embedder.download(folder)
    embed, known = embedder.embedder_in(folder), corpus()
    assert embed is not None
    asked = queries(known, for_tuning="--tune" in sys.argv)
    with running() as stack:
        os.environ.update(
            RENSEI_HOME=str(stack.home.path), DJANGO_SETTINGS_MODULE="rensei.settings"
        )
        django.setup()
        from apps.core.tenancy import tenant

        project = stack.api.post("projects", name="Library", slug="library")
        project_id = UUID(project["id"])
        [(org_id,)] = stack.sql("SELECT org_id FROM projects_project WHERE id = %s", project_id)
        with tenant(org_id):
            store(known, project_id, embed)
            stack.sql("ANALYZE memory_observation, memory_embedding")
            print(f"Mean reciprocal rank among {len(known):,} docstrings:")
            ranks = quality(asked, project_id, embed)
            if "--tune" in sys.argv:
                return 0
            fill(stack, len(known))
            draw, texts = random.Random(0), [each.text for each in known.values()]
            short = draw.sample([q.text for some in asked.values() for q in some], TIMED)
            tickets = [" ".join(draw.sample(texts, 5)) for _ in range(TIMED)]
            ours, baseline = speed(stack, short, tickets, project_id, embed)
    met = ranks["joined"] >= max(ranks.values()) and ours < TARGET_MS
    print(
        json.dumps({"name": "recall", "ours": ours, "baseline": baseline, "unit": "ms", "met": met})
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
