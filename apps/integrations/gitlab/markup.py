"""Text that GitLab would act on: quick actions, closing patterns, drafts and mentions."""

import re

from apps.integrations.comments import addresses

DRAFT = re.compile(r"\s*(?:(?:\[draft\]|\(draft\)|draft:)\s*)+", re.IGNORECASE)
_LONGEST_TITLE = 240
_CLOSING = re.compile(
    r"\b((?:clos|fix|resolv|implement)[a-z]{0,3}:?) "
    r"(?= *(?:issues? +)?(?:\S{0,255}#\d|https?:|\[(?:issue|work_item):|[a-z]\w{0,255}-\d))",
    re.IGNORECASE,
)
_FENCED_QUOTE = re.compile(r"^>>>\s*?\n.*?^>>>\s*?$", re.MULTILINE | re.DOTALL)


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
    """GitLab has a second kind of quotation, between two lines of `>>>`."""
    return addresses(_FENCED_QUOTE.sub("", markdown), handle)
