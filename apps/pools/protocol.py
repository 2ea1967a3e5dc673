"""What the platform and a daemon say to each other. Version 1. It needs no Django.

    POST /daemon/v1/enrol  an `Enrolment`, with the token that an admin was shown
    POST /daemon/v1/poll   a `Standing`, with the machine's own; a long poll for `Instructions`

The instructions are the difference between what the daemon has and what it should have, so a
request or a reply that is lost costs nothing.
"""

from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field

DAEMON_ROUTES = "/daemon/v1"
ENROLMENT_TOKEN_PREFIX = "rensei_enrol_"
MACHINE_TOKEN_PREFIX = "rensei_machine_"
POLL_SECONDS = 5
MAX_CAPACITY = 1000
MAX_AREAS = 20_000

_Word = Annotated[str, Field(max_length=40, pattern=r"^[\w.+-]*$")]


class Facts(BaseModel):
    hostname: Annotated[str, Field(max_length=255, pattern=r"^[^\x00-\x1f]*$")]
    version: _Word
    capacity: Annotated[int, Field(ge=1, le=MAX_CAPACITY)]
    harnesses: Annotated[list[_Word], Field(max_length=50)]
    sandboxed: bool


class Enrolment(BaseModel):
    token_hash: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    """The daemon makes its own token, so it can repeat this if the reply is lost."""
    facts: Facts


class Held(BaseModel):
    starts: int
    is_alive: bool


class Standing(BaseModel):
    facts: Facts
    areas: Annotated[dict[UUID, Held], Field(max_length=MAX_AREAS)]


class Start(BaseModel):
    area: UUID
    starts: int
    job: dict[str, Any] = Field(repr=False)


class Instructions(BaseModel):
    start: list[Start] = []
    stop: list[UUID] = []
    remove: list[UUID] = []
    is_draining: bool = False

    @property
    def are_empty(self) -> bool:
        return not (self.start or self.stop or self.remove)
