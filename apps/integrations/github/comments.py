"""Posting a comment once, knowing it again, and finding where we are mentioned."""

import re
from collections.abc import Iterator
from uuid import UUID

from markdown_it import MarkdownIt

from apps.integrations.github.client import Client
from apps.integrations.github.shapes import Comment, User
from apps.integrations.messages import Message

_MARKER = "<!-- rensei:"
_markdown = MarkdownIt()


def post(client: Client, issue_path: str, *, key: UUID, message: Message) -> None:
    marker, path = f"{_MARKER}{key} -->", f"{issue_path}/comments"
    for comment in client.each(Comment, path):
        if comment.body.startswith(marker) and is_ours(client, comment.user, comment.body):
            return
    client.send("POST", path, body=f"{marker}\n\n{message.markdown}")


def is_ours(client: Client, author: User | None, body: str) -> bool:
    by_us = author is not None and author.account.id == client.connection.account_id
    return by_us and body.startswith(_MARKER)


def mentions(text: str, handle: str) -> bool:
    """An App answers to its name with or without `[bot]`."""
    name = f"@{handle.removesuffix('[bot]').lower()}"
    mention = re.compile(rf"(?<![\w/@]){re.escape(name)}(?![\w/-]|\.\w)", re.IGNORECASE | re.ASCII)
    return name in text.lower() and any(mention.search(words) for words in _own_words(text))


def _own_words(text: str) -> Iterator[str]:
    """Neither code nor a quotation: to quote a request is not to make it."""
    quotations = 0
    for block in _markdown.parse(text):
        quotations += block.nesting if block.tag == "blockquote" else 0
        if not quotations:
            yield from (part.content for part in block.children or () if part.type == "text")
