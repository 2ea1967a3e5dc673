"""In a shared tree, an agent replaces only what it has seen as it now is."""

from contextlib import suppress

from apps.codeintel.entities import Entity, entities_in
from apps.codeintel.errors import EditRefused
from apps.core.text import digest
from apps.runner.tools.base import Workbench
from apps.runner.tools.notes import WHOLE_FILE
from apps.runner.tools.platform import ToolError


def note_read(bench: Workbench, path: str, content: bytes, lines: range, *, of: int) -> None:
    """It has been shown these lines, `of` so many. Pages of one version add up."""
    if not bench.is_shared:
        return
    version = digest(content)
    bench.notes.note_seen(path, [(f"{lines.start}:{lines.stop}", version)])
    pages = (name.split(":") for name, seen in bench.notes.seen_in(path) if seen == version)
    shown = {n for page in pages if page != [WHOLE_FILE] for n in range(*map(int, page))}
    spans = {(WHOLE_FILE, version): range(1, of + 1)} | {
        (each.name, each.version): range(each.start_line, each.end_line + 1)
        for each in _entities(path, content)
    }
    bench.notes.note_seen(path, (key for key, span in spans.items() if shown.issuperset(span)))


def note_written(bench: Workbench, path: str, before: bytes | None, after: bytes) -> None:
    """Its own edit makes nothing stale that it knew, and it knows what it has added."""
    if not bench.is_shared:
        return
    seen, old = bench.notes.seen_in(path), {} if before is None else _versions(path, before)
    new = _versions(path, after).items()
    bench.notes.note_seen(path, ((n, v) for n, v in new if n not in old or (n, old[n]) in seen))


def require_fresh(bench: Workbench, path: str, name: str, version: str) -> None:
    if not bench.is_shared or (name, version) in (seen := bench.notes.seen_in(path)):
        return
    what = f"{name} in {path}" if name else path
    advice = f"Others work in this tree, so read it with `read_{'entity' if name else 'file'}`."
    if any(name == each for each, _ in seen):
        raise ToolError(f"{what} has changed since you read it. {advice}", code="stale_read")
    raise ToolError(f"You have not read all of {what}. {advice}", code="never_read")


def _versions(path: str, content: bytes) -> dict[str, str]:
    return {WHOLE_FILE: digest(content)} | {e.name: e.version for e in _entities(path, content)}


def _entities(path: str, content: bytes) -> list[Entity]:
    with suppress(EditRefused):
        return entities_in(path, content)
    return []
