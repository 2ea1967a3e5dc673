"""What a page may send."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from apps.runner.protocol import Request

MAX_KEYS_CHARACTERS = 16_000


class Drawn(BaseModel):
    type: Literal["drawn"]
    number: int


class Take(BaseModel):
    type: Literal["take"]
    resuming: int | None = None
    """The generation that this page held before its connection dropped."""


class Release(BaseModel):
    type: Literal["release"]


class Keys(BaseModel):
    type: Literal["keys"]
    text: str = Field(max_length=MAX_KEYS_CHARACTERS)


class Resize(BaseModel):
    type: Literal["size"]
    columns: int = Field(ge=20, le=300)
    rows: int = Field(ge=5, le=120)


class Ask(BaseModel):
    type: Request


class Say(BaseModel):
    type: Literal["say"]
    text: str


Message = Annotated[Drawn | Take | Release | Keys | Resize | Ask | Say, Field(discriminator="type")]
