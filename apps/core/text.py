"""Making outside text safe to store and short enough to show."""

import hashlib
import re
import textwrap
from collections.abc import Collection
from itertools import islice

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_QUOTE_WIDTH = 96
_ACTED_ON = r"(?<!\w)@(?=\w)|#(?=\d)|:(?=//)|\[(?=skip|ci\b|no ci|actions)"
_CLOSES = re.compile(r"\b(?:clos|fix|resolv|complet|implement)", re.IGNORECASE)
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def storable(text: str) -> str:
    """Replace what PostgreSQL and UTF-8 cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Drop the control sequences that a terminal would act on."""
    return _ESCAPES.sub("", storable(text))


def clip(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, and say how much lies between."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text[: limit * 20]).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def few_of(names: Collection[str], limit: int = 10) -> str:
    named, more = ", ".join(map(one_line, islice(names, limit))), len(names) - limit
    return f"{named} and {more:,} more" if more > 0 else named


def inert(title: str) -> str:
    """A title has no fence, and ends up in commits. So it must mention, close and skip nothing."""
    line = one_line(title)
    signs = rf"{_ACTED_ON}|(?<=\w)(?=-\d)" if _CLOSES.search(line) else _ACTED_ON
    return re.sub(signs, "\\g<0>\N{WORD JOINER}", line, flags=re.IGNORECASE)


def fenced(text: str) -> str:
    """In a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text.strip()}\n{fence}" if text.strip() else ""


def quoted(text: str) -> str:
    """For Markdown on another site: wrapped and fenced, so it is easy to read and does nothing."""
    lines = printable(text).splitlines()
    return fenced("\n".join(textwrap.fill(line, _QUOTE_WIDTH) for line in lines))


def digest(content: str | bytes) -> str:
    """The hex SHA-256 by which the chain refers to a prompt, a file or a personal detail."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()
