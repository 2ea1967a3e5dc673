"""What the stand-in keeps, and GitLab's own rules for reading text."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from markdown_it import MarkdownIt

DRAFT = re.compile(r"\[draft\]|\(draft\)|draft:", re.IGNORECASE)
CLOSES = re.compile(
    r"\b(?:[Cc]los(?:e[sd]?|ing)|[Ff]ix(?:e[sd]|ing)?|[Rr]esolv(?:e[sd]?|ing)"
    r"|[Ii]mplement(?:s|ed|ing)?):? +(?:issues? +)?(?:[\w/]*#|GL-|http\S+/issues/)(\d+)"
)
_COMMAND = r"^/(?P<command>close|merge|approve|label|draft)(?: (?P<argument>[^\n]*))?(?:\s*\n|$)"


def now():
    return datetime.now(UTC)


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass
class Note:
    id: int
    body: str
    author: dict
    system: bool = False
    internal: bool = False
    position: dict | None = None
    resolved: bool = False
    created_at: datetime = field(default_factory=now)

    def json(self):
        on_diff = {"position": self.position, "resolved": self.resolved} if self.position else {}
        return on_diff | {
            "id": self.id,
            "type": "DiffNote" if self.position else None,
            "body": self.body,
            "author": self.author,
            "system": self.system,
            "internal": self.internal,
            "resolvable": bool(self.position),
            "created_at": stamp(self.created_at),
            "updated_at": stamp(self.created_at),
        }


@dataclass(kw_only=True, eq=False)
class Issuable:
    id: int
    number: int
    title: str
    body: str
    author: dict
    state: str = "open"
    ended_by: dict | None = None
    labels: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)
    ahead: timedelta = timedelta()
    """Time that a test has let pass here without waiting for it."""

    def clock(self):
        return now() + self.ahead

    def change(self):
        self.updated_at = max(now(), self.updated_at + timedelta(milliseconds=1))

    def touch(self):
        """As a note does: at most once a minute."""
        if now() - self.updated_at > timedelta(minutes=1):
            self.change()

    def json(self):
        return {
            "id": self.id,
            "iid": self.number,
            "title": self.title,
            "description": self.body or None,
            "state": "opened" if self.state == "open" else self.state,
            "author": self.author,
            "labels": sorted(self.labels),
            "closed_by": self.ended_by if self.state == "closed" else None,
            "user_notes_count": sum(not note.system for note in self.notes),
            "created_at": stamp(self.created_at),
            "updated_at": stamp(self.updated_at),
        }


@dataclass(kw_only=True, eq=False)
class Issue(Issuable):
    assignees: list = field(default_factory=list)
    label_events: list = field(default_factory=list)
    blockers: list = field(default_factory=list)
    children: list = field(default_factory=list)
    confidential: bool = False
    times_closed: int = 0


@dataclass
class Moment:
    """A version of the diff with its commit, or an approval with its user."""

    id: int
    what: object
    created_at: datetime = field(default_factory=now)


@dataclass
class Pipeline:
    id: int
    sha: str
    ref: str
    status: str
    tested: str
    """The head of the merge request. GitLab calls it `source_sha`, and REST does not show it."""
    jobs: list = field(default_factory=list)
    is_child: bool = False
    created_at: datetime = field(default_factory=now)
    updated_at: datetime = field(default_factory=now)


@dataclass(kw_only=True, eq=False)
class MergeRequest(Issuable):
    branch: str
    base: str
    from_fork: bool = False
    squash: bool = False
    remove_branch: bool = False
    versions: list = field(default_factory=list)
    approvals: list = field(default_factory=list)
    reviewers: dict = field(default_factory=dict)
    head_pipeline: Pipeline | None = None
    train_pipeline: Pipeline | None = None
    """While it is on the train."""
    merge_commit: str | None = None
    squash_commit: str | None = None

    @property
    def head(self):
        return self.versions[-1].what

    @property
    def draft(self):
        return bool(DRAFT.match(self.title))


def quick_actions(text, *, by_pattern=False):
    """The text without its commands, and the commands.

    Newer releases look in top-level paragraphs. Older ones skip what looks like a fence.
    """
    text, found = text.replace("\r", ""), []

    def take(match):
        if not match["command"]:
            return match[0]
        found.append((match["command"].lower(), match["argument"] or ""))
        return ""

    if by_pattern:
        return re.sub(rf"(?ims)^```.+?\n```$|{_COMMAND}", take, text).strip(), found
    lines = text.split("\n")
    for block in MarkdownIt().parse(text):
        if block.type == "paragraph_open" and block.level == 0:
            for number in range(*block.map):
                lines[number] = re.sub(f"(?i){_COMMAND}", take, lines[number])
    return "\n".join(lines).rstrip(), found
