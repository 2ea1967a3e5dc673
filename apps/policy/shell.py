"""The simple commands in a shell line, so that a rule on a program holds wherever it is named."""

import posixpath
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_COMMANDS = 200
MAX_CHARACTERS = 30_000
MAX_PIPES = 1000
MAX_NESTING = 250
MAX_DEPTH = 8
"""Of commands that run commands, as `sh -c` and `env` do."""

_MAX_SECONDS = 0.25
_SHELLS = {"ash", "bash", "dash", "ksh", "sh", "zsh"}
# Each runs the program that follows its options: those that take a value, then fixed operands.
_WRAPPERS = {
    "builtin": ("", 0),
    "busybox": ("", 0),
    "command": ("", 0),
    "coproc": ("", 0),
    "doas": ("uC", 0),
    "env": ("uCa", 0),
    "exec": ("a", 0),
    "flock": ("wE", 1),
    "ionice": ("cn", 0),
    "nice": ("n", 0),
    "nohup": ("", 0),
    "setsid": ("", 0),
    "stdbuf": ("ioe", 0),
    "sudo": ("ugCDhpRTU", 0),
    "taskset": ("", 1),
    "time": ("fo", 0),
    "timeout": ("ks", 1),
    "xargs": ("adEILnPs", 0),
}
_HIDE_WHAT_THEY_RUN = {"alias", "chroot", "hash", "parallel", "script", "su", "trap", "watch"}
_FIND_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}

Word = str | None
"""None where the shell decides what it is, as with `$TOOL` or `c*l`."""


@dataclass(frozen=True)
class Simple:
    program: str
    """Without its folder. Empty if the line runs none, or if it cannot be told."""
    arguments: tuple[str, ...] = ()
    parsed: bool = True


@dataclass(frozen=True)
class Redirection:
    path: str
    writes: bool


@dataclass(frozen=True)
class Line:
    commands: list[Simple]
    """Each once, in order. Whatever cannot be told from the text stands as `UNPARSED`."""
    redirections: list[Redirection]


UNPARSED = Simple("", parsed=False)
Part = Simple | Redirection


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def read_line(line: str) -> Line:
    found: dict[Part, None] = {}
    commands, deadline = 0, time.thread_time() + _MAX_SECONDS
    for part in _in_script(line, depth=0):
        commands += isinstance(part, Simple) and part not in found
        found[part] = None
        if commands > MAX_COMMANDS or time.thread_time() > deadline:
            found[UNPARSED] = None
            break
    return Line(
        [part for part in found if isinstance(part, Simple)] or [Simple("")],
        [part for part in found if isinstance(part, Redirection)],
    )


def _parse(script: str) -> Node | None:
    """None past a limit. Recovering from errors can take the parser minutes."""
    if len(script) > MAX_CHARACTERS or script.count("|") > MAX_PIPES:
        return None
    source, deadline = script.encode(errors="replace"), time.thread_time() + _MAX_SECONDS
    try:
        return (
            Parser(_language())
            .parse(
                lambda offset, _: source[offset : offset + 1024],
                progress_callback=lambda *_: time.thread_time() > deadline,
            )
            .root_node
        )
    except ValueError:
        return None


def _in_script(script: Word, depth: int) -> Iterator[Part]:
    if script is None or depth > MAX_DEPTH or (root := _parse(script)) is None:
        yield UNPARSED
        return
    # The grammar takes a backslash at a line's end for a space. The shell joins the two halves.
    if root.has_error or re.search(r"\S\\\r?\n\S", script):
        yield UNPARSED
    ahead: list[tuple[Node, int, list[Node]]] = [(root, 0, [])]
    while ahead:
        node, nesting, strays = ahead.pop()
        if nesting > MAX_NESTING or _hides_backquotes(node):
            yield UNPARSED
            continue
        if node.type == "command":
            names = [part for name in _field(node, "name") for part in name.named_children]
            words = [*names, *_field(node, "argument"), *strays]
            yield from _in_words(list(map(_value_of, words)), depth)
        if node.type == "file_redirect":
            writes = any(">" in each.type for each in node.children)
            paths = map(_value_of, _field(node, "destination")[:1])
            yield from (Redirection(path, writes) for path in paths if path)
        # In `git >log push`, the grammar gives `push` to the redirect. It goes back to the command.
        strays += [
            word for each in _field(node, "redirect") for word in _field(each, "destination")[1:]
        ]
        last = {"redirected_statement": 0, "pipeline": -1, "list": -1}.get(node.type)
        heir = None if last is None else node.named_children[last]
        ahead += [
            (child, nesting + 1, strays if child == heir else [])
            for child in reversed(node.named_children)
        ]


def _field(node: Node, name: str) -> list[Node]:
    return node.children_by_field_name(name)


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _hides_backquotes(node: Node) -> bool:
    """The grammar does not look for them everywhere that the shell does."""
    if node.type == "command_substitution":
        return _text(node).startswith("`") and "\\`" in _text(node)
    if node.type == "heredoc_redirect":
        parts = {each.type: _text(each) for each in node.children}
        is_literal = re.search(r"""['"\\]""", parts.get("heredoc_start", ""))
        return "`" in parts.get("heredoc_body", "") and not is_literal
    return node.type in ("word", "regex") and bool(re.search(r"(?<!\\)`", _text(node)))


def _value_of(node: Node) -> Word:
    text = _text(node)
    match node.type:
        case "word" | "number" if not re.search(r"(?<!\\)[*?\[]", text):
            return re.sub(r"\\(.)", r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "string" if all(each.type == "string_content" for each in node.named_children):
            return re.sub(r'\\([$`"\\])', r"\1", text[1:-1])
        case "concatenation" if not re.search(r"\{.*(,|\.\.).*\}", text):
            values = [_value_of(each) for each in node.children]
            return None if None in values else "".join(filter(None, values))
    return None


def _in_words(words: list[Word], depth: int) -> Iterator[Part]:
    if not words:
        return
    name, *arguments = words
    if name is None or "{}" in name or depth > MAX_DEPTH:
        yield UNPARSED
        return
    program = posixpath.basename(name)
    yield Simple(program, tuple(word for word in arguments if word is not None))
    if program in _SHELLS or program in ("source", "."):
        yield from _in_shell(arguments, depth + 1)
    elif program == "eval":
        script = None if None in arguments else " ".join(filter(None, arguments))
        yield from _in_script(script, depth + 1)
    elif program in _WRAPPERS:
        for wrapped in _wrapped_by(program, arguments):
            yield from _in_words(wrapped, depth + 1)
    elif program == "find":
        for index in (index for index, word in enumerate(arguments) if word in _FIND_RUNS):
            yield from _in_words(arguments[index + 1 :], depth + 1)
    elif program in _HIDE_WHAT_THEY_RUN:
        yield UNPARSED


def _in_shell(arguments: list[Word], depth: int) -> Iterator[Part]:
    """A script that is given with `-c` is read. One in a file or on standard input cannot be."""
    index, is_given = 0, False
    while index < len(arguments) and (word := arguments[index]) and word[0] in "-+":
        letters = "" if word.startswith("--") else word
        is_given |= "c" in letters
        index += 1 + letters.lower().count("o")  # Each takes a word, as in `-euo pipefail`.
    is_plain = is_given and index < len(arguments) and None not in arguments[:index]
    yield from _in_script(arguments[index] if is_plain else None, depth)


def _wrapped_by(wrapper: str, words: list[Word]) -> list[list[Word]]:
    """Each command that the words may stand for."""
    with_a_value, operands = _WRAPPERS[wrapper]
    index = 0
    while index < len(words) and (word := words[index]) is not None:
        if wrapper == "command" and word in ("-v", "-V"):  # It only looks the program up.
            return []
        if re.match(r"--s(plit)?\b|-\w*S", word) and wrapper == "env":
            return [[None]]
        if re.fullmatch(r"--[\w-]+", word):  # Whether it takes the next word cannot be told.
            return [[None], [wrapper, *words[index + 1 :]], [wrapper, *words[index + 2 :]]]
        if not (word.startswith("-") or re.match(r"\w+=", word)):
            break
        takes_next = with_a_value and re.fullmatch(f"-[^{with_a_value}]*[{with_a_value}]", word)
        index += 2 if takes_next else 1
    wrapped = words[index + operands :]
    # With `flock FILE -c LINE` or `xargs env`, the program is not among the words.
    hidden = (wrapped[:1] == ["-c"]) or (
        wrapper == "xargs" and wrapped[-1:] in [[w] for w in _WRAPPERS]
    )
    return [[None] if hidden or None in words[index : index + operands] else wrapped]
