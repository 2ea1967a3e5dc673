"""Who approved a merge request, who asked for changes, and which commit each of them saw.

GitLab's approvals name no commit, and on the free tier they outlive a push. So the commit is found
by time, from the versions of the diff, and is left empty wherever that leaves any doubt.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property

from apps.integrations.gitlab.client import GitLabClient
from apps.integrations.gitlab.notes import is_comment, last_record, notes_on
from apps.integrations.gitlab.shapes import (
    Approval,
    ApprovalRule,
    Approvals,
    ApprovalState,
    Note,
    Reviewer,
    User,
    Version,
)
from apps.repos.contract import Review

_TOO_NEW_TO_HAVE_SEEN = timedelta(seconds=10)
"""A version is dated before its diff is ready, and GitLab's servers have a clock each."""
_BEGINNING = datetime.min.replace(tzinfo=UTC)
_NAMES_SHOWN = 5

Dated = tuple[datetime, Review]


class History:
    """What has happened on one merge request. Each part is fetched once, and only if needed."""

    def __init__(self, client: GitLabClient, path: str) -> None:
        self.client, self.path = client, path

    @cached_property
    def notes(self) -> list[Note]:
        return notes_on(self.client, self.path)

    @cached_property
    def approvals(self) -> Approvals:
        return self.client.one(Approvals, f"{self.path}/approvals")

    @cached_property
    def versions(self) -> list[Version]:
        return sorted(self.client.each(Version, f"{self.path}/versions"), key=lambda v: v.id)

    def head_throughout(self, start: datetime, end: datetime) -> str:
        """The commit that was the head for all of that time. Empty if there was no one such."""
        before = [each for each in self.versions if each.created_at < start]
        during = [each for each in self.versions if start <= each.created_at <= end]
        heads = {each.head_commit_sha or "" for each in before[-1:] + during}
        return heads.pop() if len(heads) == 1 else ""

    def notes_by(self, user: User) -> list[Note]:
        return [note for note in self.notes if note.author.id == user.id]


def reviews_in(history: History) -> tuple[Review, ...]:
    approvals = [
        dated for each in history.approvals.approved_by for dated in _approval(history, each)
    ]
    approved_at = {review.account_id: at for at, review in approvals}
    requests = [
        (at, review)
        for at, review in (*_threads(history), *_requests(history))
        if at > approved_at.get(review.account_id, _BEGINNING)
    ]
    return tuple(review for _, review in sorted(approvals + requests, key=lambda pair: pair[0]))


def missing_approvals(history: History) -> tuple[str, ...]:
    if not (left := history.approvals.approvals_left):
        return ()
    state = history.client.find(ApprovalState, f"{history.path}/approval_state")
    unmet = [rule for rule in (state.rules if state else []) if not rule.approved]
    return tuple(dict.fromkeys(map(_wanted_by, unmet))) or (_more_reviewers(left),)


def _approval(history: History, approval: Approval) -> Iterator[Dated]:
    user = approval.user
    if latest := approval.approved_at:
        earliest = latest - _TOO_NEW_TO_HAVE_SEEN
    else:
        # An older release only writes a note, from a queue that may be any time behind.
        notes = history.notes_by(user)
        record = last_record(notes, "(un)?approved this merge request")
        if record is None or record.body.startswith("un"):
            return
        revoked = last_record(notes, "unapproved this merge request")
        earliest, latest = revoked.created_at if revoked else _BEGINNING, record.created_at
    head = history.head_throughout(earliest, latest)
    name = f"approval:{user.id}:{latest.timestamp():.3f}"
    yield latest, Review(name, str(user.id), user.username, approves=True, head_sha=head)


def _threads(history: History) -> Iterator[Dated]:
    """A review for each note, since a thread's authors may not all be allowed to steer."""
    for note in history.notes:
        if note.position and not note.resolved and is_comment(note, history.client.us):
            yield _asking(history, note, f"{note.position}: {note.body}")


def _requests(history: History) -> Iterator[Dated]:
    if not last_record(history.notes, "requested changes"):
        return
    for reviewer in history.client.each(Reviewer, f"{history.path}/reviewers"):
        notes = history.notes_by(reviewer.user)
        record = last_record(notes, "requested changes")
        if record and reviewer.state == "requested_changes":
            yield _asking(history, record, _summary(history, notes, record))


def _summary(history: History, notes: list[Note], request: Note) -> str:
    """A review's summary is an ordinary comment, made since its author's last verdict."""
    earlier = [note for note in notes if note.id < request.id]
    verdict = last_record(earlier, "requested changes|approved this")
    said = [
        note.body
        for note in earlier
        if note.id > (verdict.id if verdict else 0)
        and not note.position
        and is_comment(note, history.client.us)
    ]
    return "\n\n".join(said)


def _asking(history: History, note: Note, text: str) -> Dated:
    at, by = note.created_at, note.author
    head = history.head_throughout(at, at)
    review = Review(f"note:{note.id}", str(by.id), by.username, False, head, text)
    return at, review


def _wanted_by(rule: ApprovalRule) -> str:
    left = max(rule.approvals_required - len(rule.approved_by), 1)
    names = [f"@{u.username}" for u in rule.eligible_approvers if u not in rule.approved_by]
    if rule.rule_type == "any_approver":
        return _more_reviewers(left)
    why = f"code owner of {rule.name}" if rule.rule_type == "code_owner" else rule.name
    if not names or len(names) > _NAMES_SHOWN:
        return f"{_more_reviewers(left)} ({why})"
    count = f"{left} of " if len(names) > left else ""
    return f"{count}{', '.join(names)} ({why})"


def _more_reviewers(count: int) -> str:
    return f"{count} more reviewer{'' if count == 1 else 's'}"
