"""A repository on one page: the signatures that the rest of it refers to most."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

from apps.codeintel.entities import signature_of
from apps.codeintel.errors import EditRefused
from apps.codeintel.languages.base import text_of
from apps.codeintel.outlines import Definition, outline
from apps.codeintel.sources import Source

DEFAULT_BUDGET = 8_000
_FOCUS = 10
_STRANGER = 0.1
"""What a use counts for, in a file that does not import the one that defines the name."""


@dataclass(frozen=True)
class _Row:
    path: str
    start: int
    name: str
    text: str
    parent: "_Row | None"


def repo_map(
    files: Iterable[tuple[str, bytes]], *, budget: int = DEFAULT_BUDGET, focus: Collection[str] = ()
) -> str:
    """At most `budget` characters. What the files in `focus` define or use counts tenfold.

    Files that have no entities, or that are past a limit, are left out.
    """
    rows: list[_Row] = []
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    reach: dict[str, set[str]] = {}
    for path, content in files:
        with suppress(EditRefused):
            source = Source.read(path, content)
            definitions = outline(source)
            rows += _rows(source, definitions)
            reach[path] = _imported_words(source)
            naming = {each.declaration.name for each in definitions}
            for node in source.nodes(source.language.identifiers):
                if node not in naming:
                    uses[text_of(node)][path] += 1
    namesakes = Counter(row.name for row in rows)

    @cache
    def demand(name: str, home: str) -> float:
        """The square root keeps one busy caller from outweighing many."""
        module = _module_name(home)
        return sum(
            math.sqrt(count)
            * (1 if path != home and module in reach[path] else _STRANGER / namesakes[name])
            * (_FOCUS if path in focus or home in focus else 1)
            for path, count in uses[name].items()
        )

    def rank(row: _Row) -> float:
        # Any `.get` or `.name` looks like a use of a member, so it stands no higher than its type.
        own = demand(row.name, row.path)
        return min(own, rank(row.parent)) if row.parent else own

    return _rendered(sorted(rows, key=lambda row: (-rank(row), row.path, row.start)), budget)


def _module_name(path: str) -> str:
    file = PurePath(path)
    is_package = file.stem in ("__init__", "index", "mod", "lib") or file.suffix == ".go"
    return file.parent.name if is_package else file.stem


def _imported_words(source: Source) -> set[str]:
    statements = source.nodes(source.language.imports)
    bindings = (each for statement in statements for each in source.language.bindings(statement))
    written = " ".join(f"{each.module} {each.name}" for each in bindings)
    return {_module_name(source.path), *re.findall(r"[\w-]+", written)}


def _rows(source: Source, definitions: list[Definition]) -> Iterable[_Row]:
    """All but what is local to a function."""
    rows: dict[Definition | None, _Row] = {}
    for each in definitions:
        parent = rows.get(each.parent)
        if not each.parent or (parent and each.parent.name.kind not in ("function", "method")):
            indent = "  " * (len(each.name.path) if parent else 1)
            text = f"{indent}{signature_of(source, each)}\n"
            rows[each] = _Row(source.path, each.start, each.name.path[-1], text, parent)
    return rows.values()


def _rendered(ranked: list[_Row], budget: int) -> str:
    shown: dict[str, set[_Row]] = {}
    for row in ranked:
        cost = len(row.text) + (0 if row.path in shown else len(row.path) + 1)
        if cost <= budget and (not row.parent or row.parent in shown.get(row.path, ())):
            shown.setdefault(row.path, set()).add(row)
            budget -= cost
    return "".join(
        f"{path}\n" + "".join(row.text for row in sorted(rows, key=lambda row: row.start))
        for path, rows in shown.items()
    )
