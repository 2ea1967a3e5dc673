"""Comments in Markdown: whom they address, and the marker by which we know our own."""

import re
from collections.abc import Iterator
from uuid import UUID

from markdown_it import MarkdownIt

AT_SIGN = r"(?<![\w/@])@"
_MARKER = re.compile(r"^<!-- rensei:([0-9a-f-]{36}) -->\s*\Z", re.MULTILINE)
_markdown = MarkdownIt()


def marked(markdown: str, key: UUID) -> str:
    return f"{markdown}\n\n<!-- rensei:{key} -->"


def key_in(markdown: str) -> str:
    """Anyone can write a marker, so it counts only in a comment by our own account."""
    return marker[1] if (marker := _MARKER.search(markdown)) else ""


def addresses(markdown: str, handle: str, *, after: str = AT_SIGN) -> bool:
    """Whether the author's own words have the whole handle, `after` that pattern."""
    pattern = rf"(?:{after}){re.escape(handle)}(?![\w/-]|\.+[\w-])"
    mention = re.compile(pattern, re.IGNORECASE | re.ASCII)
    return handle.lower() in markdown.lower() and any(map(mention.search, _own_words(markdown)))


def _own_words(markdown: str) -> Iterator[str]:
    """Neither code nor a quotation: to quote a request is not to make it."""
    quotations = 0
    for block in _markdown.parse(markdown):
        quotations += block.nesting if block.tag == "blockquote" else 0
        if not quotations:
            yield from (part.content for part in block.children or () if part.type == "text")
