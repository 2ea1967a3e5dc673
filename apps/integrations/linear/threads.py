"""Speaking in an issue's agent session.

Linear shows a session as working, waiting or finished by its last activity. So whoever adds one
holds the issue's `turn`, and a late thought never follows a question or a result.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel

from apps.core.locks import lock
from apps.integrations.http import Rejected
from apps.integrations.issues import watched
from apps.integrations.linear import queries
from apps.integrations.linear.client import LinearClient, Missing
from apps.integrations.linear.ids import own_id
from apps.integrations.linear.issues import snapshot_of
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue
from apps.integrations.readings import Payload

_TYPES = {
    Tone.PROGRESS: "thought",
    Tone.QUESTION: "elicitation",
    Tone.RESULT: "response",
    Tone.ERROR: "error",
}
_RECEIVED = Message(Tone.PROGRESS, "Rensei has received this.")
_NO_ISSUE = Message(Tone.ERROR, "Rensei works on issues. Delegate one to it, or mention it in one.")
_UNBOUND = Message(
    Tone.ERROR, "This team is not bound to a repository. An admin can run `rensei connect linear`."
)

Cursor = tuple[datetime, int]
"""A place in a run's activity: when its session was made, and its number there."""


class ThreadState(BaseModel):
    """What `Issue.thread_state` holds."""

    opened: str = ""
    """The session that we opened, for a run that no session started."""
    linked: str = ""
    """The session that has `links`."""
    links: dict[str, str] = {}
    mirrored: Cursor | None = None
    sending: Cursor | None = None
    """The end of a batch that may or may not have arrived."""
    sent_at: float = 0

    def save(self, issue: Issue) -> None:
        issue.thread_state = self.model_dump(mode="json")
        Issue.objects.filter(id=issue.id).update(thread_state=issue.thread_state)


def _lock(connection_id: UUID, issue_id: str) -> AbstractContextManager[bool]:
    return lock(f"linear-thread:{connection_id}:{issue_id}")


@contextmanager
def turn(issue: Issue) -> Iterator[ThreadState]:
    with _lock(issue.connection_id, issue.external_id):
        stored = Issue.objects.filter(id=issue.id).values_list("thread_state", flat=True).first()
        yield ThreadState.model_validate(stored or {})


def add_activity(client: LinearClient, thread: str, key: object, message: Message) -> None:
    client.create(
        queries.CREATE_ACTIVITY,
        id=own_id(thread, key),
        agentSessionId=thread,
        content={"type": _TYPES[message.tone], "body": message.markdown},
    )


def acknowledge(client: LinearClient, session: Payload) -> None:
    """Be the first to speak in a new session, or stay silent."""
    connection = client.connection
    match session:
        case {"issue": {"id": subject, "teamId": team}}:
            bound = connection.sources.filter(key=team, bindings__isnull=False)
            is_heard = bound.exists() or watched(connection).filter(external_id=subject).exists()
            message = _RECEIVED if is_heard else _UNBOUND
        case _:
            subject, message = session["id"], _NO_ISSUE
    with _lock(connection.id, subject), suppress(Missing):
        found = client.query(queries.SESSION_BEGUN, id=session["id"])
        if not found["agentSession"]["activities"]["nodes"]:
            add_activity(client, session["id"], "acknowledgement", message)


def say(client: LinearClient, issue: Issue, key: UUID, message: Message) -> bool:
    """False if the issue has no session and cannot be given one."""
    with turn(issue) as state:
        if not (thread := issue.thread or state.opened or _open(client, issue, state)):
            return False
        _link(client, issue, state, thread, dict(message.links))
        try:
            add_activity(client, thread, key, message)
        except Rejected:  # The thread was deleted, or belongs to an app that we no longer are.
            return False
    return True


def _open(client: LinearClient, issue: Issue, state: ThreadState) -> str:
    if not issue.ticket_id:
        return ""
    snapshot = snapshot_of(client, issue.external_id)
    if not snapshot.viewer.supports_agent_sessions:
        return ""
    # A session takes no id of ours. One that no person began is that of a try whose reply was lost.
    if unasked := [session.id for _, session in snapshot.threads if not session.asker]:
        state.opened = unasked[-1]
    else:
        with suppress(Rejected):
            made = client.mutate(queries.CREATE_SESSION, input={"issueId": issue.external_id})
            state.opened = made["agentSession"]["id"]
    state.save(issue)
    return state.opened


def _link(
    client: LinearClient, issue: Issue, state: ThreadState, thread: str, links: dict[str, str]
) -> None:
    """The links stay at the top of the session, each label with its newest URL."""
    shown = state.links if state.linked == thread else {}
    if (wanted := shown | links) == shown:
        return
    labels = {url: label for label, url in wanted.items()}
    urls = [{"label": label, "url": url} for url, label in labels.items()]
    with suppress(Rejected):  # The message has them too.
        client.mutate(queries.UPDATE_SESSION, id=thread, input={"externalUrls": urls})
    state.linked, state.links = thread, wanted
    state.save(issue)
