"""What each outside service provides. Its folder registers one `Service`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Protocol
from urllib.parse import urlsplit
from uuid import UUID

from django.http import HttpResponse

from apps.core.registry import Registry
from apps.integrations.messages import Message
from apps.integrations.models import Connection, Delivery, Issue, Phase, Remote, Source
from apps.integrations.readings import Payload
from apps.repos.contract import Check, Standing
from apps.repos.models import PullRequest
from apps.tickets.models import Priority

Headers = Mapping[str, str]
"""Looked up without regard to case."""


@dataclass(frozen=True)
class Account:
    id: str
    """What never changes, though the handle may."""
    handle: str


@dataclass(frozen=True)
class Field:
    """One part of a credential."""

    name: str
    help: str
    variable: str
    """Where `rensei connect` looks for it."""
    secret: bool = True


@dataclass(frozen=True)
class Inspection:
    account: Account
    """Whom the credential acts as."""
    workspace: str
    warnings: tuple[str, ...] = ()
    """What will not work with this credential, each with its fix."""


@dataclass(frozen=True)
class Place:
    """A team, a repository, a project or a channel."""

    key: str
    name: str
    alias: str = ""
    """What a person would type, if that is neither of those: a Linear team's `ENG`."""


@dataclass(frozen=True)
class Hook:
    """A webhook whose signature held."""

    key: str
    """The same on a redelivery, and different for every other event."""
    event: str
    payload: Payload


@dataclass(frozen=True)
class Act:
    """Something that a person did on an issue. Nothing that we posted is ever one."""

    class Kind(StrEnum):
        ASSIGNED = "assigned"
        """To us, and only while the issue is still ours."""
        LABELLED = "labelled"
        """`text` is the label."""
        MENTIONED = "mentioned"
        """A comment or a description that names us, or a reply in our thread."""
        COMMENTED = "commented"
        STOPPED = "stopped"

    id: str
    kind: Kind
    by: Account
    at: datetime
    text: str = ""
    thread: str = ""
    """Where our answers go from now on, in a service that has threads."""


@dataclass(frozen=True)
class Relative:
    id: str
    reference: str
    title: str
    is_open: bool


@dataclass(frozen=True)
class IssueState:
    id: str
    places: tuple[str, ...]
    reference: str
    """As people write it: `ENG-12`, `acme/app#12`."""
    url: str
    title: str
    body: str
    """Markdown."""
    is_open: bool
    priority: Priority = Priority.NONE
    labels: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    blockers: tuple[Relative, ...] = ()
    children: tuple[Relative, ...] = ()
    acts: tuple[Act, ...] = ()
    """Its whole history, in any order. Each has the same id on every reading."""


@dataclass(frozen=True)
class Change:
    id: str
    version: str
    """Differs whenever there is something new to read, a new comment included."""
    priority: Priority = Priority.NONE


@dataclass(frozen=True)
class Part:
    """A sub-issue to file."""

    key: UUID
    """The same on every try."""
    title: str
    description: Message
    """It names the parent and the blockers too, for a plan or a server that cannot link them."""
    blocker_ids: tuple[str, ...]


class TrackerAdapter(Protocol):
    """Every write may be repeated after a lost reply, and must then change nothing."""

    def changes(
        self, source: Source, *, since: datetime | None, watched: Collection[str]
    ) -> Iterator[Change]:
        """Issues that changed, and are watched, carry `source.label`, are ours or mention us.

        With no `since`, the open ones that carry the label or are ours.
        """

    def read(self, issue_id: str) -> IssueState | None:
        """None only if the service says that it is gone."""

    def post(self, issue: Issue, *, key: UUID, message: Message) -> None: ...

    def file(self, parent: Issue, part: Part) -> str:
        """File it beneath `parent` and behind its blockers, for nobody. Returns its id."""

    def statuses(self, source: Source) -> list[str] | None:
        """The names that a phase can be mapped to. None if any name will do."""

    def set_status(self, issue: Issue, phase: Phase) -> None:
        """Go to the status that `issue.source.statuses` names, or to the service's usual one.

        `DONE` closes the issue. Any other phase leaves a closed issue as it is.
        """


@dataclass(frozen=True)
class Hosting:
    default_branch: str
    clone_url: str


@dataclass(frozen=True)
class Opened:
    number: int
    url: str


class ForgeAdapter(Protocol):
    """One repository's pull requests. Git itself is `hosted_forge`'s work."""

    def describe(self) -> Hosting: ...

    def git_login(self, *, renew: bool = False) -> tuple[str, str]:
        """A user name and a password for git over HTTP. `renew` follows a refusal of the last."""

    def obstacles(self, branch: str) -> list[str]:
        """Each rule on the branch that could hold a merge up, in a sentence."""

    def open(self, pull: PullRequest) -> Opened:
        """Open a pull request for the branch, or adopt the one that it has and update its text."""

    def changes(self, *, since: datetime) -> Iterator[int]:
        """The pull requests that changed, in as few calls as can be."""

    def read(self, number: int, *, every_check: bool = False) -> Standing:
        """`every_check` fills in what is `reported`, which may cost calls."""

    def log(self, check: Check) -> str:
        """The end of a failed check's output."""

    def merge(self, number: int, *, head_sha: str, title: str, message: str) -> str | None:
        """Merge exactly `head_sha`, by the repository's method, or join its merge queue.

        Returns the commit, also if it was merged before, or None while the forge is at it.
        Raises `Moved` if the head is another, and `Obstructed` if a rule forbids the merge.
        """

    def withdraw(self, number: int) -> None:
        """Leave the merge queue, if it is in it."""

    def post(self, number: int, *, key: UUID, message: Message) -> None: ...


class Service(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    default_url: ClassVar[str] = ""
    place_noun: ClassVar[str]
    handle_advice: ClassVar[str] = ""
    """How to name a person there. Empty if nobody acts from there."""
    past_the_api: ClassVar[str] = "$"
    """A pattern for the part of a pasted address's path that is only some page's."""
    fields: ClassVar[tuple[Field, ...]]
    """A `webhook_secret` that is not given is made up, where `makes_own_secret` is false."""
    makes_own_secret: ClassVar[bool] = False
    hook_advice: ClassVar[str]
    """Where a person adds our webhook, and which events to choose."""
    starts_runs: ClassVar[bool] = True
    signals: ClassVar[tuple[str, ...]] = ("ticket.assigned",)
    """A binding's workflow must have a trigger for one of these. Empty if any will do."""

    tracker: Callable[[Connection], TrackerAdapter] | None = None
    forge: Callable[[Remote], ForgeAdapter] | None = None

    def is_hosted_at(self, url: str) -> bool:
        """Whether the address is the maker's own. Any other is an operator's to grant."""
        return url == self.default_url

    def hosted_api_of(self, host: str) -> str:
        """The API's address, if the host is the maker's own. Else empty."""
        makers = urlsplit(self.default_url).netloc
        site = re.sub(r"^(api|app)\.", "", makers)
        return self.default_url if host in (makers, site, f"www.{site}") else ""

    def find_api(self, url: str) -> str:
        """Where the API is on someone's own server. It may call there, with no credential."""
        return url

    def install_url(self, connection: Connection) -> str:
        """Where a person must grant access before the credential works. Empty if nowhere."""
        return ""

    @abstractmethod
    def inspect(self, connection: Connection) -> Inspection:
        """Raises `Broken`, with the fix, if a part of the credential or a scope is missing."""

    @abstractmethod
    def places(self, connection: Connection) -> Iterator[Place]: ...

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        return None

    def subscribe(self, source: Source) -> None:  # noqa: B027
        """Register our webhook, in a service where a person cannot. It may be called again."""

    def handshake(
        self, connection: Connection, headers: Headers, body: bytes
    ) -> HttpResponse | None:
        """The answer to a request that sets a webhook up, and is no event."""
        return None

    @abstractmethod
    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        """Check the signature on the raw body, and only then parse it. It makes no call."""

    def is_urgent(self, delivery: Delivery) -> bool:
        return False

    def acknowledge(self, delivery: Delivery) -> None:  # noqa: B027
        """Answer an urgent delivery, on a queue that does nothing else. It may be called again."""

    def handle(self, delivery: Delivery) -> str:
        """Act on a delivery that is about no issue and no pull request. Returns what came of it."""
        return ""

    def poll(self, connection: Connection) -> None:  # noqa: B027
        """Store a delivery for each change that is about no issue and no pull request."""

    def tend(self, connection: Connection) -> None:  # noqa: B027
        """Whatever else the service does on a timer. It is called every few seconds."""


services: Registry[Service] = Registry("service")
