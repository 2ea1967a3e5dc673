"""The typed values that say who does a piece of work, and on which model."""

from decimal import Decimal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, field_validator

from apps.profiles.providers import OutputLimit
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import MAX_COMMAND_CHARACTERS, OUTSIDE_HARNESS, Wire


class Arm(BaseModel):
    """A harness with a profile: one candidate for a piece of work."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    harness: str = "native"
    profile: str = Field(default="", max_length=400)
    command: str = Field(default="", max_length=MAX_COMMAND_CHARACTERS, pattern=r"^[^\x00]*$")

    @field_validator("harness")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name == OUTSIDE_HARNESS:
            raise ValueError(f"{name} is not chosen by name; use a card that has an a2a_url")
        if name not in HARNESSES:
            choices = " or ".join(each for each in HARNESSES if each != OUTSIDE_HARNESS)
            raise ValueError(f"there is no harness named {name!r}; use {choices}")
        return name


class OutsideArm(Arm):
    """The only arm of a card that stands for an outside agent. No one can choose it."""

    harness: str = OUTSIDE_HARNESS

    @field_validator("harness")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name != OUTSIDE_HARNESS:
            raise ValueError(f"an outside agent's harness is {OUTSIDE_HARNESS}")
        return name


arm_list = TypeAdapter(list[Arm])


class ModelAccess(BaseModel):
    """A profile as it stood when a session was dispatched. It names the key and never holds it."""

    model_config = ConfigDict(frozen=True)

    profile: str
    tier: str = ""
    """If that is the name by which the profile was chosen."""
    provider: str
    model: str
    wire: Wire
    api_root: str
    secret_name: str
    max_output_tokens: int
    context_tokens: int = 0
    bearer: bool = False
    output_limit: OutputLimit = ""
    aws_service: str = ""
    """Set if the secret holds cloud credentials, which sign each request."""
    region: str = ""
    session_cap_usd: Decimal | None = None
    session_cap_tokens: int | None = None
    price_list: str = ""
    input_price: Decimal | None = None
    output_price: Decimal | None = None
    cache_read_price: Decimal | None = None
    cache_write_price: Decimal | None = None
