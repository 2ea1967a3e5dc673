"""The inside of an ADF paragraph, as Markdown."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby

from apps.integrations.jira.adf import Node, attributes, parser, walk

_DELIMITERS = {"strike": "~~", "strong": "**", "em": "*"}
_MARKUP = re.compile(
    r"""[*`\[\]]
    | \\(?![^\W_])              # not in C:\Users
    | (?<![^\W_])_ | _(?![^\W_])  # not in snake_case
    | ~(?![^~]) | (?<![^~])~
    | <(?!\s)
    | &(?=\#?\w+;)
    """,
    re.VERBOSE,
)
_URL_MARKUP = re.compile(r"[\\()<>]|&(?=#?\w+;)")


@dataclass(frozen=True)
class Span:
    text: str
    emphasis: frozenset[str] = frozenset()
    is_code: bool = False
    href: str = ""


def inline_markdown(nodes: list[Node]) -> str:
    """Emphasis that Markdown cannot express where it stands is dropped, to leave no stray stars."""
    spans = [_span(node) for node in nodes]
    plain = _linked([replace(span, emphasis=frozenset()) for span in spans])
    if not any(span.emphasis for span in spans):
        return plain
    emphasised = _linked(spans)
    return emphasised if _as_read(emphasised) == _as_read(plain) else plain


def _words(node: Node) -> str:
    """All the text in a node, with none of its form."""
    return " ".join(filter(None, (_own_words(each) for each in walk(node))))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _own_words(node: Node) -> str:
    given = attributes(node)
    match node.get("type"):
        case "hardBreak":
            return "\n"
        case "placeholder":
            return ""
        case "mention":
            return "@" + (given.get("text") or given.get("id", "")).removeprefix("@")
        case "date":
            return _day(given.get("timestamp", ""))
        case "status":
            return f"[{given.get('text', '')}]"
        case "media" | "mediaInline":
            name = given.get("alt") or given.get("url") or given.get("id")
            return f"(attachment: {name})"
    shown = node.get("text") or given.get("text") or given.get("shortName")
    return str(shown or given.get("title") or _address(node))


def _address(node: Node) -> str:
    """Where a card or an outside image leads."""
    given = attributes(node)
    data = given.get("data")
    return str(given.get("url") or (data.get("url", "") if isinstance(data, dict) else ""))


def _day(milliseconds: str) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(int(milliseconds) / 1000, UTC).date().isoformat()
    return milliseconds


def _span(node: Node) -> Span:
    marks = {mark.get("type"): attributes(mark) for mark in node.get("marks") or []}
    return Span(
        text=re.sub(r"\r\n?", "\n", _words(node)),
        emphasis=frozenset(_DELIMITERS.keys() & marks),
        is_code="code" in marks,
        href=marks.get("link", {}).get("href") or _address(node),
    )


def _linked(spans: list[Span]) -> str:
    written = ""
    for href, group in groupby(spans, lambda span: span.href):
        run = list(group)
        if href and "]:" in "".join(span.text for span in run):
            # Code cannot be escaped, and `[...]:` would define a reference.
            run = [replace(span, is_code=False) for span in run]
        label = _emphasised(run, list(_DELIMITERS))
        if not (href and parser.validateLink(href)):
            written += label
        elif run == [Span(href, href=href)] and re.fullmatch(r"https?://[^\x00- <>]+", href):
            written += f"<{href}>"
        else:
            target = _URL_MARKUP.sub(r"\\\g<0>", re.sub(r"[\x00- \x7f]", _percent, href))
            written = written[:-1] + "\\!" if written.endswith("!") else written  # Not an image.
            written += f"[{' '.join(label.splitlines())}]({target})"
    return written


def _percent(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"


def _emphasised(spans: list[Span], kinds: list[str]) -> str:
    if not kinds:
        runs = groupby(spans, lambda span: span.is_code)
        texts = ((is_code, "".join(span.text for span in run)) for is_code, run in runs)
        return "".join(_code(text) if is_code else _escaped(text) for is_code, text in texts)
    kind, *others = kinds
    return "".join(
        _between(_DELIMITERS[kind] if has_it else "", _emphasised(list(run), others))
        for has_it, run in groupby(spans, lambda span: kind in span.emphasis)
    )


def _between(delimiter: str, text: str) -> str:
    """Spaces stay outside, and each line has its own pair."""
    return re.sub(r"\S(?:.*\S)?", lambda line: delimiter + line[0] + delimiter, text)


def _code(text: str) -> str:
    text = text.replace("\n", " ")
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{padding}{text}{padding}{ticks}" if text else ""


def _as_read(markdown: str) -> str:
    return "".join(token.content for token in parser.parseInline(markdown)[0].children or [])
