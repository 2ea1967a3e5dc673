"""The one way in which a tool changes a file: a ruling, the lock, the checks, a permit, a write."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from difflib import unified_diff as diff_lines
from pathlib import Path

from apps.codeintel.entities import Changes, changed_between, require_sound
from apps.codeintel.errors import EditRefused
from apps.codeintel.files import locked, replace_atomically
from apps.core.text import clip, digest
from apps.runner.protocol import LONGEST_WAIT_SECONDS, Change, Permit
from apps.runner.tools import freshness
from apps.runner.tools.base import Tool, Workbench, content_of
from apps.runner.tools.notes import Entry
from apps.runner.tools.platform import ToolError

Content = bytes | None
"""None for no file."""

_MAX_DIFF_CHARACTERS = 20_000
_RETRY_SECONDS = 1


class Writer(Tool):
    def rewrite(
        self, bench: Workbench, path: str, change: Callable[[str, Content], Content]
    ) -> bool:
        """Say whether the file changed. `change` is called under the lock, perhaps many times."""
        path = self.allowed(bench, path, "file.write")
        if inside := next(filter(Path(path).is_relative_to, bench.brief.submodules), None):
            said = f"{path} is in the submodule {inside}, where no change can be delivered."
            raise ToolError(f"{said} Say so in your verdict.", code="in_submodule")
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while True:
            if not Path(path).parent.is_dir():
                change(path, None)  # So that a call which is bound to fail leaves no folder.
                Path(path).parent.mkdir(parents=True, exist_ok=True)
            with locked(path):
                before = content_of(path) if os.path.lexists(path) else None
                after = self._checked(bench, path, before, change)
                permit = _permit(bench, path, before, after)
                if permit.state == "granted":
                    self.save(bench, path, before, after)
                    return after != before
            if not (permit.state == "held" and permit.ask_again) or time.monotonic() > deadline:
                raise ToolError(permit.reason, code=permit.state)
            time.sleep(_RETRY_SECONDS)

    def _checked(
        self,
        bench: Workbench,
        path: str,
        before: Content,
        change: Callable[[str, Content], Content],
    ) -> Content:
        try:
            after = change(path, before)
            if bench.is_shared and after is not None and changes_in(path, before, after):
                require_sound(path, before or b"", after)
        except (ToolError, EditRefused):
            if before is None or list(self.readable(bench, [path])):
                raise
            why = "The reason would quote the file, which you may not read."
            raise ToolError(f"{path} was not changed. {why}", code="denied") from None
        return after

    def save(self, bench: Workbench, path: str, before: Content, after: Content) -> None:
        if after != before:
            mode = None if before is None else stat.S_IMODE(os.stat(path).st_mode)
            put(bench, path, before, after)
            bench.notes.note_edit(Entry(path, _kept(before), _kept(after), mode))


def put(bench: Workbench, path: str, before: Content, after: Content) -> None:
    if after is None:
        Path(path).unlink(missing_ok=True)
    else:
        replace_atomically(path, after)
        freshness.note_written(bench, path, before, after)


def changes_in(path: str, before: Content, after: Content) -> Changes | None:
    """None where only the whole file can be named."""
    with suppress(EditRefused):
        return None if after is None else changed_between(path, before or b"", after)
    return None


def unified_diff(path: str, before: Content, after: Content) -> str:
    if b"\0" in (before or b"") or b"\0" in (after or b""):
        return f"Binary file {path} differs"
    old, new = (
        [line.decode(errors="replace") for line in (content or b"").splitlines(keepends=True)]
        for content in (before, after)
    )
    was = "/dev/null" if before is None else f"a/{path}"
    lines = diff_lines(old, new, was, "/dev/null" if after is None else f"b/{path}")
    unended = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + unended for line in lines)


def _permit(bench: Workbench, path: str, before: Content, after: Content) -> Permit:
    if not bench.is_shared or after == before or os.path.isabs(path):
        return Permit("granted")
    if before is not None and after is not None and not os.access(path, os.W_OK):
        return Permit("refused", f"{path} is read-only. Make it writable first.")
    changes = changes_in(path, before, after)
    change = Change(
        path=path,
        before="" if before is None else digest(before),
        after="" if after is None else digest(after),
        entities=[*changes.created, *changes.changed, *changes.removed] if changes else None,
        created=list(changes.created) if changes else [],
        removed=list(changes.removed) if changes else [],
        diff=clip(unified_diff(path, before, after), _MAX_DIFF_CHARACTERS),
    )
    return bench.platform.permit(change)


def _kept(content: Content) -> str | None:
    return None if content is None else content.decode(errors="surrogateescape")
