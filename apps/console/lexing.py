"""Finds the keywords, strings and comments in pieces of code.

An agent chooses the text, and some texts keep a lexer's patterns busy for hours, in a call that
nothing can interrupt. So the lexers run in a process of their own, which the kernel stops.
"""

import json
import resource
import subprocess
import sys
from functools import cache, lru_cache
from pathlib import PurePosixPath

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename

CPU_SECONDS = 2
_PATIENCE_SECONDS = 10
_CLASSES = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "constant",
    token.Name.Builtin: "constant",
    token.Name.Constant: "constant",
    token.Name.Attribute: "constant",
    token.Name.Class: "name",
    token.Name.Decorator: "name",
    token.Name.Function: "name",
    token.Name.Tag: "name",
    token.Generic.Heading: "name",
}

Piece = tuple[str, str]
"""A file's name, and some lines of it."""
Spans = list[tuple[str, int]]
"""A line as classes and lengths. It holds no text, so a lexer cannot change what is shown."""


def spans_of(pieces: list[Piece]) -> list[list[Spans]]:
    """For each line of each piece, as far as there was time."""
    *answers, _unfinished = _lexed_apart(json.dumps(pieces)).split(b"\n")
    return [json.loads(answer) for answer in answers]


@lru_cache(maxsize=16)
def _lexed_apart(pieces: str) -> bytes:
    command = [sys.executable, "-I", "-m", __name__]
    try:
        return subprocess.run(
            command, input=pieces.encode(), capture_output=True, timeout=_PATIENCE_SECONDS
        ).stdout
    except subprocess.TimeoutExpired as late:
        return late.stdout or b""


@cache
def _lexer_for(name: str) -> Lexer:
    return (find_lexer_class_for_filename(name) or TextLexer)()


def _lex(name: str, code: str) -> list[Spans]:
    path = PurePosixPath(name)
    lexer = _lexer_for(f"any{path.suffix}" if path.suffix else path.name)
    lines: list[Spans] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed(f"{code}\n"):
        css = next((_CLASSES[each] for each in _CLASSES if token.is_token_subtype(kind, each)), "")
        first, *others = text.split("\n")
        lines[-1].append((css, len(first)))
        lines += ([(css, len(other))] for other in others)
    return lines


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    for piece in json.load(sys.stdin):
        print(json.dumps(_lex(*piece)), flush=True)
