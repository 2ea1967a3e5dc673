"""The agent tools that this package offers."""

from typing import Protocol

from pydantic import BaseModel, Field

from apps.core.agent_tools import agent_tool
from apps.runner.protocol import Verdict
from apps.sessions import services
from apps.sessions.models import Session


class InASession(Protocol):
    session: Session


class Finish(BaseModel):
    verdict: Verdict = Field(description="`blocked` means that only a person can get this moving.")
    summary: str = Field(default="", description="For the next agent, and for whoever signs off.")


class Finished(BaseModel):
    verdict: Verdict


@agent_tool
def finish(caller: InASession, arguments: Finish) -> Finished:
    """Give your verdict on this piece of work, then exit."""
    services.give_verdict(caller.session.id, verdict=arguments.verdict, summary=arguments.summary)
    return Finished(verdict=arguments.verdict)
