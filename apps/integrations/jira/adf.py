"""The Atlassian Document Format, in which Jira keeps descriptions and comments."""

from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt

Node = dict[str, Any]

MAX_DEPTH = 40
"""A node that lies deeper keeps its words, and loses its form."""

parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
parser.enable(["table", "strikethrough"])


def children(node: Node) -> list[Node]:
    return node.get("content") or []


def attributes(node: Node) -> dict[str, Any]:
    return node.get("attrs") or {}


def walk(root: Node, *, not_into: str = "") -> Iterator[Node]:
    """Every node in reading order, however deep."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if not not_into or node.get("type") != not_into:
            waiting += reversed(children(node))


def mentioned_in(document: Node | None) -> set[str]:
    """The ids of the accounts that it names. To quote a request is not to make it."""
    own_words = walk(document or {}, not_into="blockquote")
    mentions = (node for node in own_words if node.get("type") == "mention")
    return {attributes(node).get("id", "") for node in mentions}
