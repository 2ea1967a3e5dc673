"""What the platform and a runner say to each other. Version 1.

A pool hands the runner a `Job`. The runner then calls, with its own token:

    POST /runner/v1/sync      a `Heartbeat`; the reply says whether to stop, and holds new mail
    POST /runner/v1/receipts  the messages that the agent's model has been shown
    POST /runner/v1/rulings   may this happen? If a person is asked, the reply waits for them
    POST /runner/v1/tree      what each changed file of a shared tree should hold
    POST /runner/v1/sightings a `Sighting` of one that holds something else
    POST /runner/v1/closing   stop its other writers; the reply says how many are left
    POST /runner/v1/frames    what its terminal shows
    POST /runner/v1/pen       a long poll for `PenNews`
    POST /runner/v1/recording a `RecordingPart`; the reply says whether it is stored
    PUT  /runner/v1/bundle    the work, as a git bundle; the reply names paths to ask about first
    POST /runner/v1/report    how it ended
    POST /runner/v1/objects   `Wants`, from another machine; the reply is a line of JSON and a pack
    PUT  /runner/v1/salvage   what an ended session left, as a bundle; or POST why there is none

Whatever the sandbox sends to its socket is passed on beneath /agent/v1.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self
from uuid import UUID

from apps.runner.provisions import Provisions

RUNNER_ROUTES = "/runner/v1"
AGENT_ROUTES = "/agent/v1"
PLATFORM_SERVER = "rensei"
"""The name of the platform's own MCP server."""
OUTSIDE_HARNESS = "a2a"
"""The harness of every card that stands for an outside agent, and of no other."""
RUNNER_TOKEN_PREFIX = "rensei_runner_"
AGENT_TOKEN_PREFIX = "rensei_agent_"
FROM_PROVIDER_HEADER = "rensei-from-provider"
"""Marks a model provider's own reply, so that its errors are not mistaken for our downtime."""

REQUEST_KEY_HEADER = "rensei-request-key"
"""The same each time that a runner repeats one request, so that its effect is not repeated."""
DOOR_HOST_HEADER = "rensei-door-host"
"""The host and port at which the agent reached its runner's door."""
BRANCH_HEADER = "rensei-branch"
"""On a reply to the agent: a branch and a commit, for the runner to put in the work tree."""
ERRAND_HEADER = "rensei-errand"
"""On a reply to the agent: it orders a work-tree tool, whose outcome is to take its place."""
MESSAGE_ID = re.compile("msg_[0-9a-f]{32}")

HEARTBEAT_SECONDS = 2
LONGEST_WAIT_SECONDS = 600
MAX_COMMAND_CHARACTERS = 30_000
MAX_SUMMARY_CHARACTERS = 50_000
MAX_SCREENED_PATHS = 500
MAX_KNOWN_COMMITS = 100
MAX_REQUEST_BYTES = 32 * 2**20
MAX_BUNDLE_BYTES = 256 * 2**20
MAX_RECORDING_BYTES = 32 * 2**20

Verdict = Literal["passed", "failed", "blocked"]
Recorded = Literal["off", "output", "output_and_input"]
ActivityKind = Literal[
    "thought", "tool_call", "tool_result", "response", "error", "output", "steering", "usage"
]


DATA_HELP = "Only if your task asks for data: a JSON object of that shape, written as text."
"""Text, since some providers refuse a tool that takes an object with no listed properties."""


def as_json_text(data: Any) -> str:
    """An agent may give its data as an object, or as the text of one."""
    return "" if data is None else data if isinstance(data, str) else json.dumps(data)


class Wire(StrEnum):
    """A model provider's wire format."""

    ANTHROPIC = "anthropic"
    OPENAI_RESPONSES = "openai_responses"
    OPENAI_CHAT = "openai_chat"
    GEMINI = "gemini"


class Gap(StrEnum):
    """What a harness cannot enforce. A policy can rule it out for that."""

    WHOLE_COMMAND = "whole_command"
    READS_ARE_COMMANDS = "reads_are_commands"
    SEARCH_READS_FILES = "search_reads_files"
    UNHOOKED_TOOL = "unhooked_tool"
    WORKS_ELSEWHERE = "works_elsewhere"


@dataclass(frozen=True)
class Toolchain:
    """What a sandbox borrows from the host, so that the user's own commands work in it."""

    home: str = ""
    """Where the fresh home appears, so that tools find their folders under `~`."""
    paths: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    """Ignored folders in the user's checkout, such as `node_modules`, as absolute paths."""
    variables: dict[str, str] = field(default_factory=dict)
    registries: list[str] = field(default_factory=list)
    """Each `host:port` that the set-up command may reach."""

    __pydantic_config__ = {"extra": "forbid"}


@dataclass(frozen=True)
class Checkout:
    mirror: str
    appears_at: str
    branch: str
    commit: str
    base: str
    merge: str = ""
    """A commit to merge into `commit`. Its conflicts are left in the tree for the agent."""


@dataclass(frozen=True)
class Brief:
    """What the agent is told. It is readable inside the sandbox."""

    work_type: str = ""
    attempt: int = 1
    instructions: str = ""
    prompt: str = ""
    tools: list[str] = field(default_factory=list)
    plugins: list[str] = field(default_factory=list)
    wire: str = ""
    model: str = ""
    max_output_tokens: int = 0
    context_tokens: int = 0
    base: str = ""
    """The commit that the ticket's change is measured from."""
    test_command: str = ""
    start: str = ""
    """The commit that this agent's own change is measured from."""
    sparse: bool = False
    submodules: list[str] = field(default_factory=list)
    """The runner adds them, once it has the tree."""


def how_to_wait(brief: Brief) -> str:
    """For the end of a reminder."""
    advice = " To wait for a message, call `a2a_inbox` with `wait_seconds`."
    return advice if "a2a_inbox" in brief.tools else ""


@dataclass(frozen=True)
class Plugin:
    """An MCP server. Only the runner knows where it is, and its token."""

    url: str
    token: str = ""


@dataclass(frozen=True)
class OutsideAgent:
    url: str
    token: str = field(repr=False)
    context_id: str
    """The same for a session that replaces a crashed one."""


@dataclass(frozen=True)
class Limits:
    """What all of a session's commands may use together. 0 is no limit."""

    memory_mb: int = 8192
    """In MiB, with what they keep in the sandbox's `/tmp` and `/dev/shm`."""
    processes: int = 4096
    """Each thread counts as one, as it does for a container's engine."""
    disk_mb: int = 20480
    """In MiB, for the whole work area."""


@dataclass(frozen=True)
class Job:
    session_id: str
    platform_url: str
    runner_token: str
    agent_token: str
    checkout: Checkout
    toolchain: Toolchain
    provisions: Provisions
    brief: Brief
    plugins: dict[str, Plugin]
    harness: str
    """Empty for a check, which runs `command` and asks for no verdict."""
    command: str
    setup_command: str
    setup_must_pass: bool
    attachments: dict[str, str]
    commit_message: str
    """Empty when the session delivers no work."""
    timeout_seconds: int
    stall_seconds: int
    """How long an agent may show no sign of life before a person is told."""
    patience_seconds: int
    """How long to wait for a platform that is away."""
    secrets: list[str]
    outside_agent: OutsideAgent | None = None
    interactive: bool = False
    """A person drives the harness's own terminal."""
    records: Recorded = "off"
    shared_area: str = ""
    """The work area whose tree the agent works in, if not its own."""
    limits: Limits = Limits()
    salvage: bool = False
    """The session is over, and the runner is only to save what it left in the work area."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "checkout": Checkout(**data["checkout"]),
            "toolchain": Toolchain(**data["toolchain"]),
            "provisions": Provisions.from_json(data["provisions"]),
            "brief": Brief(**data["brief"]),
            "plugins": {name: Plugin(**plugin) for name, plugin in data["plugins"].items()},
            "limits": Limits(**data.get("limits", {})),
        }
        if outside_agent := data.get("outside_agent"):
            nested["outside_agent"] = OutsideAgent(**outside_agent)
        return cls(**data | nested)


@dataclass(frozen=True)
class Wants:
    commits: list[str]
    known: list[str]
    """Some that the machine has, with all their history."""


@dataclass(frozen=True)
class Activity:
    number: int
    kind: ActivityKind
    text: str


@dataclass(frozen=True)
class Heartbeat:
    activity: list[Activity]
    held: list[str] | None = None
    """The messages that the runner has and has sent no receipt for. The reply holds the rest."""
    heard: int = 0
    """In place of `held`, from a runner that sends no receipts: how many messages it has had."""
    screen: str = ""
    """The last screen of an agent that has stalled."""
    resting: bool = False
    """The agent has ended its turn with no verdict."""


@dataclass(frozen=True)
class Orders:
    stop: bool
    steering: list[str]
    """Messages for the agent, in order. Each begins with its id."""
    expects_mail: bool = False
    """For an agent that is resting: whether another owes it a result or an answer."""
    is_asking: bool = False
    """One of its calls waits for a person."""


@dataclass(frozen=True)
class Receipts:
    messages: list[str]


class Size(NamedTuple):
    columns: int
    rows: int

    @classmethod
    def parse(cls, text: str) -> "Size":
        return cls(*map(int, text.split("x")))

    def __str__(self) -> str:
        return f"{self.columns}x{self.rows}"


@dataclass(frozen=True)
class Frame:
    number: int
    """From 1, with no gaps."""
    size: str
    """Empty for text that flows to any width."""
    text: str


@dataclass(frozen=True)
class Frames:
    number: int
    """Of the last frame so far."""
    frames: list[Frame]
    screen: Frame | None = None
    """It stands for every frame up to its number."""


RECORDED_SIZE = Size(100, 30)
"""Of a recording at its start, and whenever its text would flow to any width."""
MomentKind = Literal["o", "i", "r", "m", "a"]
"""asciicast's output, input, resize and marker, and our own: the number of an activity."""
Moment = tuple[float, MomentKind, str]
"""Its time is in seconds since the runner started."""


@dataclass(frozen=True)
class RecordingPart:
    number: int
    """From 1, with no gaps."""
    moments: list[Moment]
    ending: Literal["", "whole", "full"] = ""
    """Set on the last part."""


Request = Literal["tui", "finish"]


@dataclass(frozen=True)
class Stroke:
    kind: Literal["keys", "size"] | Request
    text: str = ""


@dataclass(frozen=True)
class PenNews:
    after: str
    """To send with the next poll."""
    generation: int | None
    """None while nobody holds the pen."""
    strokes: list[Stroke]


def message_name(message_id: UUID) -> str:
    """An id in a form that survives any wire format, and is quick to find there."""
    return f"msg_{message_id.hex}"


def message_ids_in(names: list[str]) -> list[UUID]:
    return [UUID(name.removeprefix("msg_")) for name in names if MESSAGE_ID.fullmatch(name)]


@dataclass(frozen=True)
class Screening:
    """Posted to `screenings` by a tool that would show something of each of these files."""

    tool: str
    paths: list[str]


@dataclass(frozen=True)
class ToolCall:
    """A call in the policy's vocabulary: `file.read` of a path, `shell.run` of a command."""

    action: str
    target: str
    tool: str = ""
    asks_permit: bool = False
    """The write is one of our own tools', which will also ask a `Permit` for what it touches."""


def shares_a_tree(tools: Collection[str]) -> bool:
    """Whether an agent with these tools is held to claims. Its writes then need a `Permit`."""
    return "declare_intent" in tools or "spawn_subtask" in tools


@dataclass(frozen=True)
class Change:
    """What a tool is about to write. It posts this to `permits` while it holds the file's lock."""

    path: str
    before: str
    after: str
    """Each is the hex SHA-256 of the file, or empty for no file."""
    entities: list[str] | None
    """Those that are created, changed or removed. None where only the whole file can be named."""
    created: list[str]
    diff: str
    removed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Permit:
    state: Literal["granted", "refused", "held"]
    reason: str = ""
    ask_again: bool = False
    """For a held change: a peer may be about to approve it, and the agent has no mail to read."""


@dataclass(frozen=True)
class Advance:
    """Posted to `phases` by `advance_phase`. A verify is posted as it begins, and as it ends."""

    to: Literal["plan", "execute", "verify", "complete"]
    changed: list[str] = field(default_factory=list)
    """The files that differ from the brief's `start`, whoever changed them."""
    has_edited: bool = False
    """Whether any of the agent's edits with our own tools still stands."""
    passed: bool | None = None
    """Set once the tests have run."""


@dataclass(frozen=True)
class Sighting:
    path: str
    digest: str


@dataclass(frozen=True)
class Report:
    ending: Literal[
        "exited",
        "stopped",
        "timed_out",
        "denied",
        "ungoverned",
        "setup_failed",
        "crashed",
        "blocked",
        "unreachable",
        "over_limit",
    ]
    exit_code: int | None = None
    verdict: Verdict | None = None
    summary: str = ""
    note: str = ""
    """What the runner itself has to say about the ending."""
    output: str = ""
    """The end of what the command printed."""
    undelivered: str = ""
    """Why the work could not be delivered, if so."""
    data: str = ""
    """What the agent handed back with its verdict, as JSON."""
