"""A file as the lines that count, each in forms that a formatter does not change."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property

_LINE_END = re.compile(r"\r\n?|\n")
_TOKEN = re.compile(r"\w+|\S")
_QUOTE = re.compile(r"""\\?['"]""")
_OPTIONAL = re.compile(r" ,(?= [)\]}>])| [,;\\]$")
_COMMENT = re.compile(r"\s*(#+|//[/!]?|--)\s")
_STOCK = re.compile(
    r"\W*(break|catch|continue|default|done|else|end|except|fi|finally|from|import|include"
    r"|package|pass|raise|return|throw|try|use)\b"
)
_COMES_WITH_WRAPPING = frozenset("(),;\\")
_SNIFFED_BYTES = 8000
"""As many as git reads to tell text from binary."""


@dataclass(frozen=True)
class Line:
    text: str
    leader: str = ""
    """The sign that each line of its comment starts with."""

    @cached_property
    def key(self) -> str:
        """The same whatever the spacing, the style of quotes and the trailing commas."""
        return _OPTIONAL.sub("", " ".join(_tokens(self.text)))

    @cached_property
    def flow(self) -> str:
        """Joined with its neighbours', it is the same wherever the lines were broken.

        A comment's sign goes on each word, so code that is commented out does not match itself.
        """
        tokens = _tokens(self.text.lstrip().removeprefix(self.leader))
        return "".join(f"{self.leader}{t} " for t in tokens if t not in _COMES_WITH_WRAPPING)

    @cached_property
    def weight(self) -> int:
        return sum(map(str.isalnum, self.text))

    @property
    def is_stock(self) -> bool:
        """Whether any program might have it."""
        return not self.weight or bool(_STOCK.match(self.text))

    @property
    def depth(self) -> int:
        return self.text.count("(") - self.text.count(")")


class Reader:
    """Most lines of a file are those of its last version, so each is worked out only once."""

    _REMEMBERED = 200_000

    def __init__(self) -> None:
        self._known: dict[tuple[str, bool], Line] = {}

    def lines_in(self, content: bytes) -> list[Line]:
        """Blank ones too. A binary file has none."""
        if len(self._known) > self._REMEMBERED:
            self._known.clear()
        lines, in_block = [], False
        for text in _LINE_END.split(_decoded(content)):
            start = text.lstrip()[:2]
            is_starred = in_block and start in ("*", "* ")
            in_block = is_starred or start == "/*"
            if (line := self._known.get((text, is_starred))) is None:
                line = Line(text, "*" if is_starred else _leader_of(text))
                self._known[text, is_starred] = line
            lines.append(line)
        return lines


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_QUOTE.sub('"', text))


def _leader_of(text: str) -> str:
    return comment[1] if (comment := _COMMENT.match(text)) else ""


def _decoded(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    if b"\0" in content[:_SNIFFED_BYTES]:
        return ""
    return content.decode("utf-8-sig", errors="surrogateescape")
