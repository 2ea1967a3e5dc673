"""A repository on one page: the signatures that the rest of it refers to most."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from apps.codeintel.graph import Graph
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.paths import folder_of

BYTES_IN_A_TOKEN = 3
"""Models differ, so this is on the low side for code."""
DEFAULT_BUDGET = 8_000
_FOCUS = 10
_FRONTS = ("__init__.py", "index.ts", "index.js", "mod.rs", "lib.rs")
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
    files: Sequence[IndexedFile],
    graph: Graph,
    *,
    budget: int = DEFAULT_BUDGET,
    focus: Collection[str] = (),
) -> str:
    """At most `budget` bytes. What the files in `focus` define or use counts tenfold."""
    rows = [row for file in files for row in _rows(file)]
    uses: dict[str, dict[str, int]] = defaultdict(dict)
    for file in files:
        for name, count in file.demands().items():
            uses[name][file.path] = count
    imported = {file.path: {target for _, target in graph.resolved(file.path)} for file in files}

    @cache
    def reaches(path: str, home: str) -> bool:
        """A package's own file passes its modules' names on, and Go's files share theirs."""
        if home.endswith(".go") and path != home and folder_of(path) == folder_of(home):
            return True
        fronts = (f"{folder_of(home)}/{name}" for name in _FRONTS)
        return home in imported[path] or any(
            each in imported[path] and home in imported[each] for each in fronts
        )

    namesakes = Counter(row.name for row in rows)

    @cache
    def demand(name: str, home: str) -> float:
        """The square root keeps one busy caller from outweighing many."""
        return sum(
            math.sqrt(count)
            * (1 if reaches(path, home) else _STRANGER / namesakes[name])
            * (_FOCUS if path in focus or home in focus else 1)
            for path, count in uses[name].items()
        )

    def rank(row: _Row) -> float:
        # Any `.get` or `.name` looks like a use of a member, so it stands no higher than its type.
        own = demand(row.name, row.path)
        return min(own, rank(row.parent)) if row.parent else own

    return _rendered(sorted(rows, key=lambda row: (-rank(row), row.path, row.start)), budget)


def _rows(file: IndexedFile) -> Iterable[_Row]:
    """All but what is local to a function."""
    rows: dict[int | None, _Row] = {}
    for place, each in enumerate(file.symbols):
        parent = rows.get(each.parent)
        if each.parent is None or (parent and not file.symbols[each.parent].is_callable):
            text = f"{'  ' * (len(each.path) if parent else 1)}{each.signature}\n"
            rows[place] = _Row(file.path, place, each.path[-1], text, parent)
    return rows.values()


def _rendered(ranked: list[_Row], budget: int) -> str:
    shown: dict[str, set[_Row]] = {}
    for row in ranked:
        cost = len((row.text if row.path in shown else f"{row.path}\n{row.text}").encode())
        if cost <= budget and (not row.parent or row.parent in shown.get(row.path, ())):
            shown.setdefault(row.path, set()).add(row)
            budget -= cost
    return "".join(
        f"{path}\n" + "".join(row.text for row in sorted(rows, key=lambda row: row.start))
        for path, rows in shown.items()
    )
