"""Which entities differ between two versions of a file."""

from collections import Counter
from dataclasses import dataclass, field

from apps.codeintel.outlines import Definition, outline
from apps.codeintel.sources import Source


@dataclass(frozen=True)
class Changes:
    """Each change is put down to the innermost entity that holds it."""

    created: tuple[str, ...]
    changed: tuple[str, ...]
    removed: tuple[str, ...]
    outside: bool
    """Whether a line that is in no entity was changed or removed."""


@dataclass(frozen=True)
class _Content:
    """Equal to another if only its selector differs, which shifts as overloads come and go."""

    name: str = field(compare=False)
    kind: str
    path: tuple[str, ...]
    lines: tuple[bytes, ...]
    """Those that are not blank, and are in no entity inside it."""
    whole: tuple[bytes, ...]
    """All its lines, if no entity is inside it. Even a blank one can matter, in a string."""

    def differs_from(self, other: "_Content") -> bool:
        return (
            self.whole != other.whole if self.whole and other.whole else self.lines != other.lines
        )


def compare(before: Source, after: Source) -> Changes:
    was, now = _contents(before), _contents(after)
    old, new = _unmatched(was, now), _unmatched(now, was)
    remaining = iter(_outside(after))
    return Changes(
        created=tuple(name for name in new if name not in old),
        changed=tuple(name for name in new if name in old and new[name].differs_from(old[name])),
        removed=tuple(name for name in old if name not in new),
        outside=not all(line in remaining for line in _outside(before)),
    )


def _contents(source: Source) -> list[_Content]:
    return [
        _Content(
            name=str(each.name),
            kind=each.name.kind,
            path=each.name.path,
            lines=_lines(source, each.lead, each.tail, each.children),
            whole=() if each.children else tuple(source.text[each.lead : each.tail].splitlines()),
        )
        for each in outline(source)
    ]


def _unmatched(ours: list[_Content], theirs: list[_Content]) -> dict[str, _Content]:
    spare, left = Counter(theirs), {}
    for each in ours:
        spare[each] -= 1
        if spare[each] < 0:
            left[each.name] = each
    return left


def _outside(source: Source) -> tuple[bytes, ...]:
    top_level = [each for each in outline(source) if not each.parent]
    return _lines(source, 0, len(source.text), top_level)


def _lines(source: Source, start: int, end: int, inside: list[Definition]) -> tuple[bytes, ...]:
    starts, ends = [start, *(each.tail for each in inside)], [*(each.lead for each in inside), end]
    text = b"\n".join(source.text[first:last] for first, last in zip(starts, ends, strict=True))
    return tuple(line.rstrip() for line in text.splitlines() if line.strip())
