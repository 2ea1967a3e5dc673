"""Asana's rich text: a little XML in which a line break is itself."""

import re
from dataclasses import dataclass, field
from html import escape
from html.parser import HTMLParser

from apps.integrations.messages import Message

MAX_DEPTH = 40
"""A tag that lies deeper keeps its words, and loses its form."""

_DELIMITERS = {"strong": "**", "em": "*", "s": "~~"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BLOCKS = ("h1", "h2", "h3", "hr", "pre", "blockquote", "ul", "ol", "table")


@dataclass
class Element:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    inside: list["Element | str"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(each if isinstance(each, str) else each.text for each in self.inside)

    @property
    def children(self) -> list["Element"]:
        return [each for each in self.inside if isinstance(each, Element)]


class RichText(HTMLParser):
    """Read as HTML, which forgives a tag that is new and expands no entities of the text's own."""

    def __init__(self, markup: str | None) -> None:
        super().__init__()
        self.mentioned: set[str] = set()
        self._root = Element("")
        self._opened = [self._root]
        self.feed(markup or "")
        self.close()

    @property
    def text(self) -> str:
        return self._root.text

    @property
    def markdown(self) -> str:
        """Plain text is not escaped: what looks like Markdown in Asana was typed as Markdown."""
        return _contents(self._root).strip()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, {name: value or "" for name, value in attrs})
        is_mention = tag == "a" and element.attributes.get("data-asana-type") == "user"
        # To quote a request is not to make it.
        if is_mention and all(each.tag != "blockquote" for each in self._opened[: MAX_DEPTH + 1]):
            self.mentioned.add(element.attributes.get("data-asana-gid", ""))
        if len(self._opened) > MAX_DEPTH:
            element = self._opened[-1]
        else:
            self._opened[-1].inside.append(element)
        self._opened.append(element)

    def handle_endtag(self, tag: str) -> None:
        if len(self._opened) > 1:
            self._opened.pop()

    def handle_data(self, data: str) -> None:
        self._opened[-1].inside.append(data)


def _contents(parent: Element, *, gap: str = "\n\n") -> str:
    blocks = [""]
    for each in parent.inside:
        if isinstance(each, str):
            blocks[-1] += each
        elif each.tag in _BLOCKS:
            blocks += [_block(each), ""]
        else:
            blocks[-1] += _inline(each)
    return gap.join(block.strip("\n") for block in blocks if block.strip())


def _block(element: Element) -> str:
    match element.tag:
        case "hr":
            return "---"
        case "pre":
            fence = _ticks(element.text, at_least=3)
            return "\n".join([fence, element.text.strip("\n"), fence])
        case "blockquote":
            return "\n".join(f"> {line}".rstrip() for line in _contents(element).split("\n"))
        case "ul" | "ol":
            return _list(element)
        case "table":
            return _table(element)
    return "#" * int(element.tag[1]) + " " + " ".join(_contents(element).split())


def _list(element: Element) -> str:
    lines, number, indent = [], 0, ""
    for item in element.children:
        if item.tag in ("ul", "ol"):  # It follows the item that it belongs to.
            lines.append(indent + _list(item).replace("\n", f"\n{indent}"))
            continue
        number += 1
        marker = f"{number}. " if element.tag == "ol" else "- "
        indent = " " * len(marker)
        lines.append(marker + _contents(item, gap="\n").replace("\n", f"\n{indent}"))
    return "\n".join(lines)


def _table(element: Element) -> str:
    rows = [[_cell(cell) for cell in row.children] for row in element.children]
    width = max(map(len, rows), default=0)
    lines = [rows[0] + [""] * (width - len(rows[0])), ["---"] * width, *rows[1:]] if width else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(element: Element) -> str:
    return _contents(element, gap="\n").replace("|", "\\|").replace("\n", "<br>")


def _inline(element: Element) -> str:
    given = element.attributes
    if element.tag == "code":
        ticks, padding = _ticks(element.text), " " if "`" in element.text else ""
        return _between(element.text, ticks + padding)
    if element.tag == "img":
        return f"(attachment: {given.get('alt') or given.get('data-asana-gid')})"
    if any(child.tag in _BLOCKS for child in element.children):
        return _contents(element)
    text = "".join(each if isinstance(each, str) else _inline(each) for each in element.inside)
    if element.tag in _DELIMITERS:
        return _between(text, _DELIMITERS[element.tag])
    href = given.get("href", "")
    if given.get("data-asana-type") == "user" or not href.startswith(("http://", "https://")):
        return text
    return f"<{href}>" if text in ("", href) else f"[{text}](<{href}>)"


def _between(text: str, opening: str) -> str:
    """Spaces stay outside, and each line has its own pair."""
    return re.sub(r"\S(?:.*\S)?", lambda line: opening + line[0] + opening[::-1], text)


def _ticks(code: str, *, at_least: int = 1) -> str:
    return "`" * max([at_least, *(len(ticks) + 1 for ticks in re.findall("`+", code))])


def written(message: Message, *, marker: str) -> str:
    # Asana makes a mention of a person's address, so a word joiner breaks each one in a quote.
    quote = message.quoted.replace("://", ":\u2060//")
    links = (f'<a href="{escape(url)}">{_text(label)}</a>' for label, url in message.links)
    footer = " · ".join([*links, f"<code>{marker}</code>"])
    between = f"<pre>{_text(quote)}</pre>" if quote else "\n"
    return f"<body>{_text(message.text)}\n{between}{footer}</body>"


def _text(text: str) -> str:
    return escape(_NOT_IN_XML.sub("", text), quote=False)
