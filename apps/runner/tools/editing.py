"""Tools that change files."""

from __future__ import annotations

import os
import re
from collections import Counter
from difflib import SequenceMatcher
from typing import Literal

from pydantic import Field

from apps.codeintel import names
from apps.codeintel.edits import edited
from apps.codeintel.entities import find
from apps.core.text import digest
from apps.runner.tools import freshness
from apps.runner.tools.base import FilePath, Workbench, as_bytes, as_text, content_of, lines_of
from apps.runner.tools.notes import WHOLE_FILE
from apps.runner.tools.platform import ToolError
from apps.runner.tools.writing import Content, Writer

_MAX_LINES_QUOTED = 40
_MAX_PLACES_LISTED = 10
_MAX_COMPARED_CHARACTERS = 300
_NEAR_ENOUGH = 0.6


class EditFile(Writer):
    """Replace one exact passage of a file. The passage must occur exactly once."""

    path: FilePath
    search: str = Field(min_length=1, description="The text as it is now, indentation included.")
    replace: str = Field(description="What takes its place.")

    def perform(self, bench: Workbench) -> str:
        changed = self.rewrite(bench, self.path, self._replaced)
        return f"Edited {self.path}." if changed else f"{self.path} is as it was."

    def _replaced(self, path: str, before: Content) -> bytes:
        text, old, new = as_text(path, _existing(path, before)), self.search, self.replace
        if "\r\n" in text and ("\n" not in old or old not in text):
            old, new = (re.sub(r"\r?\n", "\r\n", passage) for passage in (old, new))
        if (count := text.count(old)) != 1:
            advice = _places_of(old, text) if count else _nearest_to(old, text)
            message = f"That passage occurs {count} times in {self.path}. {advice}"
            raise ToolError(message, code="ambiguous_passage" if count else "missing_passage")
        return as_bytes(text.replace(old, new))


class WriteFile(Writer):
    """Create a file, or replace all of one. Missing folders are made."""

    path: FilePath
    content: str

    def perform(self, bench: Workbench) -> str:
        def written(path: str, before: Content) -> bytes:
            if before is not None:
                freshness.require_fresh(bench, path, WHOLE_FILE, digest(before))
            return as_bytes(self.content)

        self.rewrite(bench, self.path, written)
        return f"Wrote {self.path}."


class EditEntity(Writer):
    """Change a function, class or method by its name, wherever in the file it now is.

    The content is re-indented for you. An edit that would break the parse changes nothing.
    """

    path: FilePath
    entity: str = Field(
        description="`function:NAME`, `class:NAME` or `method:CLASS.NAME`. "
        "To add to the file itself, insert into `imports` or `module`."
    )
    operation: Literal[
        "replace", "insert_before", "insert_after", "insert_at_start", "insert_at_end", "delete"
    ] = Field(description="`insert_at_start` and `insert_at_end` add to its body.")
    content: str = ""

    def perform(self, bench: Workbench) -> str:
        def changed(path: str, before: Content) -> bytes:
            source = _existing(path, before)
            is_a_region = self.entity in (names.IMPORTS, names.MODULE)
            if self.operation in ("replace", "delete") and bench.is_shared and not is_a_region:
                entity = find(path, source, self.entity)
                freshness.require_fresh(bench, path, entity.name, entity.version)
            return edited(path, source, self.entity, self.operation, self.content)

        if self.rewrite(bench, self.path, changed):
            return f"Edited {self.entity} in {self.path}."
        return f"{self.path} is as it was."


class DeleteFile(Writer):
    """Delete one file."""

    path: FilePath

    def perform(self, bench: Workbench) -> str:
        def deleted(path: str, before: Content) -> None:
            if os.path.islink(self.path):
                raise ToolError(f"{self.path} is a link to {path}. Remove it with a command.")
            freshness.require_fresh(bench, path, WHOLE_FILE, digest(_existing(path, before)))

        self.rewrite(bench, self.path, deleted)
        return f"Deleted {self.path}."


def _existing(path: str, content: Content) -> bytes:
    return content_of(path) if content is None else content


def _places_of(passage: str, text: str) -> str:
    found = zip(re.finditer(re.escape(passage), text), range(_MAX_PLACES_LISTED), strict=False)
    lines = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match, _ in found)
    return f"It is at lines {lines}. Include more of the lines around it."


def _nearest_to(passage: str, text: str) -> str:
    """Each line of the file that is like one of the passage's votes for where that would start."""
    lines, wanted = lines_of(text), lines_of(passage)[:_MAX_LINES_QUOTED]
    votes: Counter[int] = Counter()
    for offset, line in enumerate(wanted):
        matcher = SequenceMatcher(b=line.strip()[:_MAX_COMPARED_CHARACTERS], autojunk=False)
        for index, candidate in enumerate(lines if line.strip() else []):
            matcher.set_seq1(candidate.strip()[:_MAX_COMPARED_CHARACTERS])
            if (likeness := _likeness(matcher)) >= _NEAR_ENOUGH:
                votes[max(0, index - offset)] += round(100 * likeness)
    if not votes:
        return "Nothing there is like it. Read the file again."
    start = votes.most_common(1)[0][0]
    nearest = lines[start : start + len(wanted)]
    quoted = "\n".join(f"{n}\t{line[:300]}" for n, line in enumerate(nearest, start + 1))
    is_spacing = "".join(nearest).split() == "".join(wanted).split()
    return f"The nearest match{', which differs only in spacing,' * is_spacing} is:\n{quoted}"


def _likeness(matcher: SequenceMatcher[str]) -> float:
    """The quick ratios are upper bounds, and rule out nearly every line."""
    may_do = matcher.real_quick_ratio() >= _NEAR_ENOUGH and matcher.quick_ratio() >= _NEAR_ENOUGH
    return matcher.ratio() if may_do else 0
