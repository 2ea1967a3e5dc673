"""What a change does to the tests that judge it. It is read outside any sandbox."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from apps.core.text import one_line
from apps.repos.mirror import FileChange, Mirror
from apps.repos.models import Repository
from apps.workflows.models import Run
from apps.workflows.testgate import configuration
from apps.workflows.testgate.configuration import Words, is_test
from apps.workflows.testgate.outline import LOOSE, edits_between
from apps.workflows.testgate.suites import commands_of

MAX_FILES = 20_000
MAX_FILES_READ = 200
MAX_FILE_BYTES = 500_000
MAX_CHARACTERS_READ = 5_000_000
_RUST_TESTS = re.compile(
    r"^#\[(?:cfg\(test\)\]\s*(?:pub )?mod \w+ \{|(?:\w+::)?test\b)", re.MULTILINE
)


@dataclass
class Flags:
    """Each entry is a path, or `path::test`."""

    deleted: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    configuration: list[str] = field(default_factory=list)
    is_partial: bool = False

    def __bool__(self) -> bool:
        return any(vars(self).values())


def flags_of(run: Run, *, base: str = "", head: str = "") -> Flags:
    base, head = base or run.base_sha, head or run.tip
    if base == head:
        return Flags()
    words = configuration.words_in([run.setup_command, *commands_of(run).values()])
    return flags_between(run.repository, base, head, words)


@lru_cache(maxsize=64)
def flags_between(repository: Repository, base: str, head: str, words: Words) -> Flags:
    mirror = Mirror(repository)
    changes = mirror.changed_files(base, head, limit=MAX_FILES + 1)
    reader = _Reader(mirror.blob, words, Flags(is_partial=len(changes) > MAX_FILES))
    # New files come last, so that a flood of them cannot use up what may be read.
    for change in sorted(changes, key=lambda change: not change.old_path):
        reader.examine(change)
    return reader.flags


@dataclass
class _Reader:
    blob: Callable[[str, int], bytes]
    words: Words
    flags: Flags
    files_read: int = 0
    characters_read: int = 0

    def examine(self, change: FileChange) -> None:
        old, new = change.old_path, change.new_path
        if settings := [path for path in {old: 0, new: 0} if self._configures(path, change)]:
            _note(self.flags.configuration, settings[0])
        elif is_test(old) and not new:
            _note(self.flags.deleted, old)
        elif is_test(old) and not is_test(new):
            _note(self.flags.deleted, f"{old} (now {new})")
        elif is_test(old) and (old != new or change.old_mode != change.new_mode):
            _note(self.flags.edited, f"{old} (now {new if old != new else 'of another mode'})")
            self._examine_tests(change)
        elif is_test(new) or change.path.endswith(".rs"):
            self._examine_tests(change)

    def _configures(self, path: str, change: FileChange) -> bool:
        if not configuration.has_test_parts(path):
            runs = "100755" in (change.old_mode, change.new_mode)
            return configuration.is_configuration(path, self.words, is_executable=runs)
        if (texts := self._read(change)) is None:
            return True
        before = texts[0] if path == change.old_path else ""
        after = texts[1] if path == change.new_path else ""
        return configuration.differ_in_test_parts(path, before, after, self.words)

    def _examine_tests(self, change: FileChange) -> None:
        if (texts := self._read(change)) is None:
            if is_test(change.old_path) and change.old_path == change.new_path:
                _note(self.flags.edited, change.path)
            else:
                self.flags.is_partial = True
            return
        before, after = texts if is_test(change.path) else map(_tests_in_rust, texts)
        edits = edits_between(before, after)
        _note(self.flags.deleted, change.path, edits.deleted)
        _note(self.flags.skipped, change.path, edits.skipped)
        _note(self.flags.edited, change.path, edits.edited if change.new_path else [])

    def _read(self, change: FileChange) -> tuple[str, str] | None:
        """None if it is beyond a limit."""
        self.files_read += 1
        if self.files_read > MAX_FILES_READ or self.characters_read > MAX_CHARACTERS_READ:
            return None
        before, after = (
            self.blob(blob, MAX_FILE_BYTES + 1) if blob else b""
            for blob in (change.old_blob, change.new_blob)
        )
        if max(len(before), len(after)) > MAX_FILE_BYTES:
            return None
        self.characters_read += len(before) + len(after)
        return _text_of(before), _text_of(after)


def _text_of(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="surrogateescape")


def _tests_in_rust(source: str) -> str:
    """They stand at the end of the file that they test."""
    first = _RUST_TESTS.search(source)
    return source[first.start() :] if first else ""


def _note(entries: list[str], path: str, names: Sequence[str] = (LOOSE,)) -> None:
    entries += (one_line(f"{path}::{name}" if name else path) for name in names)
