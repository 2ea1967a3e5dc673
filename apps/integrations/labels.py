"""What labels say in a tracker that has no field for it: a priority, and a status."""

import re
from collections.abc import Collection, Iterable

from apps.integrations.models import Phase, Source
from apps.tickets.models import Priority

_LEVELS = {
    Priority.URGENT: "0 p0 urgent critical highest blocker",
    Priority.HIGH: "1 p1 high important major",
    Priority.MEDIUM: "2 p2 medium normal",
    Priority.LOW: "3 4 p3 p4 low lowest minor trivial",
}
_PRIORITIES = {word: level for level, words in _LEVELS.items() for word in words.split()}
_PLAINLY_A_PRIORITY = re.compile(r"p\d|urgent|critical")


def has_label(labels: Iterable[str], name: str) -> bool:
    return name.casefold() in map(str.casefold, labels)


def priority_named(name: str) -> Priority:
    """For the value of a priority field. A bare number is passed over: scales start at 0 or 1."""
    return _first_level(word for word in _words(name) if not word.isdecimal())


def priority_of(labels: Iterable[str]) -> Priority:
    """The highest that any label names: `priority: high`, `high-priority`, `P1`, `urgent`."""
    named = (
        _first_level(words)
        for words in filter(None, map(_words, labels))
        if {"priority", "prio"} & {*words} or _PLAINLY_A_PRIORITY.fullmatch(words[0])
    )
    return min((each for each in named if each != Priority.NONE), default=Priority.NONE)


def _words(name: str) -> list[str]:
    return re.findall("[a-z0-9]+", name.lower())


def _first_level(words: Iterable[str]) -> Priority:
    return next((_PRIORITIES[word] for word in words if word in _PRIORITIES), Priority.NONE)


def relabel(source: Source, phase: Phase, held: Collection[str]) -> tuple[list[str], list[str]]:
    """The status labels to add and to remove. The source's own is none: it would start a run."""
    statuses = [each for each in source.statuses.values() if not has_label([source.label], each)]
    wanted = [each for each in {source.statuses.get(phase)} if each and each in statuses]
    return (
        [each for each in wanted if not has_label(held, each)],
        [each for each in held if has_label(statuses, each) and not has_label(wanted, each)],
    )
