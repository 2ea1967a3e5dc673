"""What a change does to one file of tests. It goes by indentation, so it reads broken code too."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

LOOSE = ""
"""The name of all the lines that belong to no function."""

_LONGEST_LINE = 500
_TITLE = r"""(?:\.\w+)*(?:\(.{0,200}?\))?[( ]\s*(?P<quote>['"`])(?P<name>.+?)(?P=quote)"""
_GROUPS = [
    re.compile(r"(?:(?:public|final|export|pub) )*(?:class|mod) (?P<name>\w+)"),
    re.compile(rf"(?:RSpec\.|test\.)?[xf]?(?:describe|context|suite){_TITLE}"),
]
_TITLED_TEST = re.compile(rf"[xf]?(?:it|test|specify){_TITLE}")
_FUNCTION = re.compile(
    r"(?:(?:async|pub|export|public|private|static) )*"
    r"(?:def|fn|fun|func|function|void) (?:\([^)]*\) )?(?P<name>\w+)"
)
_TEST_NAME = re.compile(r"[Tt]est|Fuzz|Example")
_TEST_ATTRIBUTE = re.compile(r"#\[(?:\w+::)?(?:rs)?test\b|@(?:Parameterized)?Test\b")
_CLOSER = re.compile(r"[)\]{}]|end\b")
_COMMENT = re.compile(r"#(?!!?\[)|//")
_LONG_QUOTE = re.compile("\"{3}|'{3}")
_IMPORT = re.compile(r"(?:import|from|use) ")
_MARKER = re.compile(
    r"\bmark\.(?:skip|skipif|xfail)\b|\bpytest\.(?:skip|xfail|importorskip|exit)\("
    r"|@(?:\w+\.)*(?:skip\w*|xfail|expectedFailure|Disabled\w*|Ignore)\b"
    r"|\bskipTest\(|\bSkipTest\b|\b__test__\s*=\s*False"
    r"|\b(?:it|test|describe|context|suite|this)(?:\.\w+){0,3}"
    r"\.(?:skip|skipIf|runIf|only|todo|failing|fails|fixme)\b"
    r"|^(?:x(?:it|test|describe|context)|f(?:it|describe))[ (.]\s*['\"`e]"
    r"|\b(?:skip|only):\s*true\b|\.Skip(?:f|Now)?\(|^//go:build\b"
    r"|#\[ignore\b|#\[cfg_attr\(.*\bignore\b"
)


@dataclass
class Outline:
    lines: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Of each function, under its name within its classes or groups."""
    tests: set[str] = field(default_factory=set)
    markers: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, name: str, lines: list[str]) -> None:
        for line in lines:
            text = line.strip()[:_LONGEST_LINE]
            self.markers.update((name, marker) for marker in _MARKER.findall(text))
            self.lines[name].append(line)


@dataclass(frozen=True)
class Edits:
    deleted: list[str]
    skipped: list[str]
    edited: list[str]


def edits_between(before: str, after: str) -> Edits:
    old, new = _outline_of(before), _outline_of(after)
    deleted = sorted(old.tests - new.tests)
    skipped = list(dict.fromkeys(name for name, _ in new.markers - old.markers))
    said = {*deleted, *skipped}
    edited = [name for name in old.lines if name not in said and _differs(name, old, new)]
    return Edits(deleted, skipped, edited)


def _differs(name: str, old: Outline, new: Outline) -> bool:
    before, after = old.lines[name], new.lines.get(name, [])
    if name != LOOSE:
        return before != after
    if not old.tests:  # A script or a snapshot, in which a line may do anything to those after it.
        return before != after[: len(before)]
    remaining = iter(after)
    return not all(line in remaining for line in before)


def _outline_of(source: str) -> Outline:
    outline, groups = Outline(), list[tuple[int, str]]()
    for indent, lines, head in _statements(source):
        groups = [group for group in groups if group[0] < indent]
        if group := _group_in(head):
            groups.append((indent, group))
        function = _TITLED_TEST.match(head) or _FUNCTION.match(head)
        if group or not function:
            outline.add(LOOSE, lines)
            continue
        name = "::".join([*(group for _, group in groups), function["name"]])
        outline.add(name, lines)
        has_attribute = any(_TEST_ATTRIBUTE.match(line.strip()) for line in lines)
        if function.re is _TITLED_TEST or _TEST_NAME.match(function["name"]) or has_attribute:
            outline.tests.add(name)
    return outline


def _group_in(head: str) -> str:
    return next((match["name"] for group in _GROUPS if (match := group.match(head))), "")


def _statements(source: str) -> Iterator[tuple[int, list[str], str]]:
    """Each with its indent, its lines from its decorators on, and its own first line.

    A function takes in all that is indented beneath it, and so does an import, which is left out.
    """
    indent, lines, head = 0, list[str](), ""
    for line, is_quoted in _code_in(source):
        depth, text = len(line) - len(line.lstrip()), line.strip()[:_LONGEST_LINE]
        is_beneath = depth > indent or (depth == indent and _CLOSER.match(text))
        has_a_body = not head or _opens_a_body(head)
        if lines and (is_quoted or (is_beneath and has_a_body)):
            lines.append(line)
            continue
        if head:
            if not _IMPORT.match(head):
                yield indent, lines, head
            lines = []
        indent, head = depth, "" if text.startswith(("@", "#[")) else text
        lines.append(line)
    if lines and not _IMPORT.match(head):
        yield indent, lines, head


def _opens_a_body(head: str) -> bool:
    opener = _TITLED_TEST.match(head) or _FUNCTION.match(head) or _IMPORT.match(head)
    return bool(opener) and not _group_in(head)


def _code_in(source: str) -> Iterator[tuple[str, bool]]:
    """Each line that is not blank or a comment, and whether it begins inside a long string."""
    quote, is_comment = "", False
    for line in source.splitlines():
        text = line.strip()
        if is_comment or (text.startswith("/*") and not quote):
            is_comment = "*/" not in text
        elif text and (quote or not _COMMENT.match(text) or text.startswith("//go:build")):
            yield line.rstrip(), bool(quote)
            for found in _LONG_QUOTE.findall(text):
                quote = "" if found == quote else quote or found
