"""What people did on an issue.

Linear records one action up to three times: in the history or as a comment, as an agent session,
and as a prompt. Each becomes one act, under an id that does not depend on which came first.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from apps.integrations.comments import AT_SIGN, addresses
from apps.integrations.contract import Act
from apps.integrations.linear.ids import is_own
from apps.integrations.linear.shapes import AgentSession, Comment, Entry, Prompt, Snapshot

_SESSION_LAG = timedelta(seconds=10)


def mentions(markdown: str, handle: str) -> bool:
    """A mention reads as `@handle`, or as the address of the person's profile."""
    return addresses(markdown, handle, after=rf"{AT_SIGN}|https://linear\.app/[\w-]+/profiles/")


def acts_on(snapshot: Snapshot, prompts: Sequence[Prompt]) -> tuple[Act, ...]:
    found = [*_handover(snapshot), *_labels(snapshot), *_comments(snapshot), *map(_prompt, prompts)]
    by_id = {act.id: act for act in found}  # A prompt replaces the comment that carried it.
    us = snapshot.viewer
    return tuple(act for act in by_id.values() if not (us.app and act.by.id == us.id))


def awaits_session(snapshot: Snapshot, acts: Sequence[Act], now: datetime) -> bool:
    """Whether someone has just called on us, and Linear is still to open the thread for it."""

    def is_fresh(act: Act) -> bool:
        # The history may give a handover the time of an earlier change, or of the filing.
        is_comment = any(comment.id == act.id for comment in snapshot.issue.comments)
        return abs(now - (act.at if is_comment else snapshot.issue.updated_at)) < _SESSION_LAG

    calls = (act for act in acts if act.kind in (Act.Kind.ASSIGNED, Act.Kind.MENTIONED))
    return snapshot.viewer.supports_agent_sessions and any(
        is_fresh(act) for act in calls if not act.thread
    )


def _handover(snapshot: Snapshot) -> Iterator[Act]:
    """The issue's being given to us, or else its description's naming us."""
    issue, us = snapshot.issue, snapshot.viewer
    is_ours = any(user and user.id == us.id for user in (issue.assignee, issue.delegate))
    if not (is_ours or mentions(issue.description or "", us.display_name)):
        return
    kind = Act.Kind.ASSIGNED if is_ours else Act.Kind.MENTIONED
    entries = [each for each in issue.history if is_ours and us.id in _recipients(each)]
    sessions = [
        (session, session.asker)
        for root, session in snapshot.threads
        if session.asker and not root.user and not session.source_comment
        if all(each.created_at < session.created_at + _SESSION_LAG for each in entries)
    ]
    if sessions:
        session, asker = sessions[-1]
        if not session.dismissed_at:
            yield Act(session.id, kind, asker.account, session.created_at, thread=session.id)
    elif is_ours:
        yield from _logged(snapshot, entries, kind, "assigned")
    elif all(each.actor == issue.creator for each in issue.history if each.updated_description):
        yield from _logged(snapshot, [], kind, "description")


def _recipients(entry: Entry) -> tuple[str | None, ...]:
    return entry.to_assignee_id, entry.to_delegate.id if entry.to_delegate else None


def _labels(snapshot: Snapshot) -> Iterator[Act]:
    history = snapshot.issue.history
    for label in snapshot.issue.labels:
        entries = [each for each in history if label.id in (each.added_label_ids or ())]
        yield from _logged(snapshot, entries, Act.Kind.LABELLED, label.id, text=label.name)


def _logged(
    snapshot: Snapshot, entries: Sequence[Entry], kind: Act.Kind, what: str, *, text: str = ""
) -> Iterator[Act]:
    """The last of the entries. What the history lacks was part of the filing."""
    issue = snapshot.issue
    entry = max(entries, key=lambda each: each.created_at, default=None)
    record, by = (entry, entry.actor) if entry else (issue, issue.creator)
    if by:
        yield Act(f"{record.id}:{what}", kind, by.account, record.created_at, text)


def _comments(snapshot: Snapshot) -> Iterator[Act]:
    us, threads = snapshot.viewer, snapshot.threads
    for comment in snapshot.issue.comments:
        if not comment.user or (comment.user.id == us.id and is_own(comment.id)):
            continue
        named = mentions(comment.body, us.display_name)
        around = [each.id for root, each in threads if _is_in(comment, root, each, named=named)]
        thread = around[-1] if around else ""
        kind = Act.Kind.MENTIONED if named or thread else Act.Kind.COMMENTED
        yield Act(comment.id, kind, comment.user.account, comment.created_at, comment.body, thread)


def _is_in(comment: Comment, root: Comment, session: AgentSession, *, named: bool) -> bool:
    """Whether the comment began the session, or is a reply in it."""
    if session.source_comment and session.source_comment.id == comment.id:
        return True
    if comment.id == root.id:
        return comment.user == session.creator
    return comment.parent_id == root.id and (named or comment.created_at > session.created_at)


def _prompt(prompt: Prompt) -> Act:
    return Act(
        id=(prompt.source_comment or prompt).id,
        kind=Act.Kind.STOPPED if prompt.signal == "stop" else Act.Kind.MENTIONED,
        by=prompt.user.account,
        at=prompt.created_at,
        text=prompt.body,
        thread=prompt.agent_session.id,
    )
