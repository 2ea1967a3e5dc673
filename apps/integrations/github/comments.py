"""Posting a comment once, knowing it again, and finding where we are mentioned."""

from uuid import UUID

from apps.integrations.comments import addresses, key_in, marked
from apps.integrations.github.client import GitHubClient
from apps.integrations.github.shapes import Comment, User
from apps.integrations.messages import Message


def post_once(client: GitHubClient, issue_path: str, *, key: UUID, message: Message) -> None:
    path = f"{issue_path}/comments"
    if all(key_of(client, it.user, it.body) != str(key) for it in client.each(Comment, path)):
        client.send("POST", path, body=marked(message.markdown, key))


def key_of(client: GitHubClient, author: User | None, body: str) -> str:
    """Empty unless we posted it."""
    return key_in(body) if author and author.account.id == client.connection.account_id else ""


def mentions(markdown: str, handle: str) -> bool:
    """An App answers to its name with or without `[bot]`."""
    return addresses(markdown, handle.removesuffix("[bot]"))
