"""Text that GitLab would act on: quick actions, draft titles and mentions."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

DRAFT = re.compile(r"\s*(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)
_LONGEST_TITLE = 240
_markdown = MarkdownIt()


def inert(markdown: str) -> str:
    """With no line that starts with a slash, which is how a quick action starts.

    A fence is not enough: older releases find its end by a pattern that a shorter fence inside it
    satisfies. GitLab drops carriage returns before it looks, and may strip the text's start.
    """
    text = re.sub(r"\r\n?", "\n", markdown).strip().replace("\n/", "\n /")
    return f"\\{text}" if text.startswith("/") else text


def plain_title(title: str) -> str:
    """One that mentions nobody, and does not make its merge request a draft."""
    title = re.sub(r"(?<!\w)@(?=\w)", "@\N{WORD JOINER}", title)[:_LONGEST_TITLE].strip()
    return f'"{title}"' if DRAFT.match(title) else title


def mentions(markdown: str, handle: str) -> bool:
    """Whether the author addresses the handle, and does not just quote it or show it in code."""
    name = re.compile(rf"(?<![\w/])@{re.escape(handle)}(?![\w/-]|\.+[\w-])", re.IGNORECASE)
    return bool(name.search(markdown)) and any(map(name.search, _own_words(markdown)))


def _own_words(markdown: str) -> Iterator[str]:
    depth = 0
    for block in _markdown.parse(re.sub(r"(?ms)^>>>\s*?\n.*?^>>>\s*?$", "", markdown)):
        if block.tag == "blockquote":
            depth += block.nesting
        elif not depth:
            yield from (part.content for part in block.children or [] if part.type == "text")
