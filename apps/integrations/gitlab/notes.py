"""The notes on an issue or a merge request, and ours among them."""

import re
from uuid import UUID

from apps.integrations.comments import key_in, marked
from apps.integrations.contract import Account
from apps.integrations.gitlab.client import GitLabClient
from apps.integrations.gitlab.markup import inert
from apps.integrations.gitlab.shapes import Note
from apps.integrations.messages import Message


def notes_on(client: GitLabClient, path: str) -> list[Note]:
    """Oldest first, so that a note which arrives between two pages displaces none."""
    return list(client.each(Note, f"{path}/notes", order_by="created_at", sort="asc"))


def post_once(client: GitLabClient, path: str, *, key: UUID, message: Message) -> None:
    if not any(_key_of(note, client.us) == str(key) for note in notes_on(client, path)):
        client.send("POST", f"{path}/notes", body=marked(inert(message.markdown), key))


def is_comment(note: Note, us: Account) -> bool:
    """Whether a person wrote it for all to read. What a run hears, it may repeat in public."""
    return not (note.system or note.internal or _key_of(note, us))


def last_record(notes: list[Note], pattern: str) -> Note | None:
    """The newest of GitLab's own notes that starts with the pattern."""
    return next((n for n in reversed(notes) if n.system and re.match(pattern, n.body)), None)


def _key_of(note: Note, us: Account) -> str:
    return key_in(note.body) if note.author.account.id == us.id else ""
