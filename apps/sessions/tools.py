"""The agent tools that this package offers."""

from typing import Annotated, Protocol

from pydantic import BaseModel, BeforeValidator, Field

from apps.core.agent_tools import session_tool
from apps.runner.protocol import DATA_HELP, Verdict, as_json_text
from apps.sessions import services
from apps.sessions.models import Session


class InASession(Protocol):
    session: Session


class Finish(BaseModel):
    verdict: Verdict = Field(description="`blocked` means that only a person can get this moving.")
    summary: str = Field(default="", description="For the next agent, and for whoever signs off.")
    data: Annotated[str, BeforeValidator(as_json_text)] = Field(default="", description=DATA_HELP)


class Finished(BaseModel):
    verdict: Verdict


@session_tool
def finish(caller: InASession, arguments: Finish) -> Finished:
    """Give your verdict on this piece of work, then exit."""
    services.give_verdict(caller.session.id, **arguments.model_dump())
    return Finished(verdict=arguments.verdict)
