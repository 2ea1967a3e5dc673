"""Undoing an agent's own edits, around whatever others have done to the same files since."""

import os
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import partial

from pydantic import Field

from apps.codeintel.errors import EditRefused
from apps.runner.tools.base import Workbench, as_bytes, bounded, resolved
from apps.runner.tools.platform import ToolError
from apps.runner.tools.writing import Content, Writer, changes_in, put


class RevertChanges(Writer):
    """Undo the edits that you have made with these tools. Others' work, and a command's, stays."""

    path: str = Field(default=".", description="Only in this file or folder.")

    def perform(self, bench: Workbench) -> str:
        folder = resolved(self.path)
        edited = bench.notes.edited_paths()
        paths = [each for each in edited if folder in (".", each) or each.startswith(f"{folder}/")]
        reverted, stuck = [], []
        for path in paths:
            try:
                self.rewrite(bench, path, partial(_undone, bench))
            except (ToolError, EditRefused) as error:
                stuck.append(f"{path} is left as it is. {error}")
            else:
                reverted.append(f"Reverted {path}.")
        report = bounded([*stuck, *reverted], nothing="You have no edits there to undo.")
        if stuck:
            raise ToolError(report, code="not_reverted")
        return report

    def save(self, bench: Workbench, path: str, before: Content, after: Content) -> None:
        if after != before:
            put(bench, path, before, after)
        modes = [edit.mode for edit in bench.notes.edits_of(path) if edit.after is None]
        if modes and modes[0] is not None and after is not None:
            os.chmod(path, modes[0])
        bench.notes.forget_edits_of(path)


def _undone(bench: Workbench, path: str, content: Content) -> Content:
    for edit in reversed(bench.notes.edits_of(path)):
        before, after = (None if t is None else as_bytes(t) for t in (edit.before, edit.after))
        if content == after:
            content = before
        elif content != before:
            content = _without(path, before, after, now=content)
    return content


def _without(path: str, before: Content, after: Content, *, now: Content) -> bytes:
    """Unlike git's merge, it lets two changes touch, as those to neighbouring entities do."""
    if before is None or after is None or now is None:
        raise _overtaken()
    old, mine, lines = (content.splitlines(keepends=True) for content in (before, after, now))
    theirs = list(line_changes(mine, lines))
    for written, was in reversed(list(line_changes(mine, old))):
        if any(_collide(written, gone) for gone, _ in theirs):
            raise _overtaken()
        shift = sum(len(came) - len(gone) for gone, came in theirs if gone.stop <= written.start)
        lines[written.start + shift : written.stop + shift] = old[was.start : was.stop]
    result = b"".join(lines)
    # A line that another added to the end of my function would otherwise fall to its neighbour.
    if _touched(path, now, result) != _touched(path, after, before):
        raise _overtaken()
    return result


def _collide(a: range, b: range) -> bool:
    return (a.start < b.stop and b.start < a.stop) or (not a and not b and a.start == b.start)


def _touched(path: str, before: bytes, after: bytes) -> set[str]:
    changes = changes_in(path, before, after)
    return {*changes.created, *changes.changed, *changes.removed} if changes else set()


def _overtaken() -> ToolError:
    return ToolError("What you wrote has since been changed. Read it, and edit it back yourself.")


def line_changes(before: list[bytes], after: list[bytes]) -> Iterator[tuple[range, range]]:
    """The indexes of the lines that went, and of those that came in their place."""
    shared = min(len(before), len(after))
    head = next((n for n in range(shared) if before[n] != after[n]), shared)
    tail = next((n for n in range(shared - head) if before[~n] != after[~n]), shared - head)
    went, came = (lines[head : len(lines) - tail] for lines in (before, after))
    for tag, old, old_end, new, new_end in SequenceMatcher(None, went, came).get_opcodes():
        if tag != "equal":
            yield range(head + old, head + old_end), range(head + new, head + new_end)
