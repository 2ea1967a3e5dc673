"""Markdown from people and agents. None of it can run, load anything or stay out of sight."""

from collections.abc import Iterator
from itertools import accumulate

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

from apps.console.unseen import spelt_out
from apps.core.text import clip

MAX_CHARACTERS = 20_000
MAX_DEPTH = 16
MAX_CELLS = 5_000

register = template.Library()


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 (the name is the library's)
        return url.lower().startswith(("http://", "https://", "mailto:"))


# Without its rule, an image is a link, and a link's definition shows as it was written.
_parser = _Parser("js-default", {"html": False, "breaks": True, "maxNesting": MAX_DEPTH + 1})
_parser.disable(["image", "reference"])


def _within(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from token.children or ()


def _could_be_a_huge_table(text: str) -> bool:
    """The parser pads each row to the header's width, so a short text can take it seconds."""
    lines = text.splitlines()
    return any(line.count("|") * len(lines) > MAX_CELLS for line in lines)


def _is_too_deep(blocks: list[Token]) -> bool:
    """The parser drops what lies deeper, without a word."""
    return any(depth > MAX_DEPTH for depth in accumulate(t.nesting for t in _within(blocks)))


def _tame(token: Token) -> None:
    token.attrs.pop("style", None)
    if token.attrs.get("href") == "":  # The parser never asks whether that one is valid.
        token.attrs.clear()
    elif token.type == "link_open":
        token.attrs["rel"] = "noopener noreferrer nofollow"
    elif token.type == "table_open":
        token.attrs["tabindex"] = 0  # A wide one scrolls, so the keyboard has to reach it.
    elif token.type in ("heading_open", "heading_close"):
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"


def _html_of(text: str) -> str:
    if _could_be_a_huge_table(text) or _is_too_deep(blocks := _parser.parse(text)):
        return format_html("<pre>{}</pre>", text.replace("\r\n", "\n"))
    for token in _within(blocks):
        _tame(token)
    return str(_parser.renderer.render(blocks, _parser.options, {}))


@register.filter
def markdown(text: str) -> SafeString:
    """One `div.prose`, for `prose.css`. Text with too much structure is shown as it was written."""
    # Spelt out last, because a character can also be written as an entity.
    html = spelt_out(_html_of(clip(text or "", MAX_CHARACTERS)), "&lt;U+{:04X}&gt;")
    return mark_safe(f'<div class="prose" dir="auto">{html}</div>')
