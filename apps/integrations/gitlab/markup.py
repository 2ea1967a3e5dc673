"""Text that GitLab would act on: quick actions, closing patterns, drafts and mentions."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

DRAFT = re.compile(r"\s*(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)
_LONGEST_TITLE = 240
_CLOSING = re.compile(
    r"\b((?:clos|fix|resolv|implement)[a-z]{0,3}:?) "
    r"(?= *(?:issues? +)?(?:\S{0,255}#\d|https?:|\[(?:issue|work_item):|[a-z]\w{0,255}-\d))",
    re.IGNORECASE,
)
_markdown = MarkdownIt()


def inert(markdown: str) -> str:
    """With no line that starts with a slash, which is how a quick action starts.

    A fence is not enough: older releases find its end by a pattern that a shorter fence inside it
    satisfies. GitLab drops carriage returns before it looks, and may strip the text's start.
    """
    text = re.sub(r"\r\n?", "\n", markdown).strip().replace("\n/", "\n /")
    return f"\\{text}" if text.startswith("/") else text


def closing_nothing(text: str) -> str:
    """GitLab obeys "Fixes #12" even in a code block, but only with an ordinary space in it."""
    return _CLOSING.sub("\\1\N{NO-BREAK SPACE}", text)


def plain_title(title: str) -> str:
    """One that mentions nobody, closes nothing and does not make its merge request a draft."""
    title = closing_nothing(title)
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
