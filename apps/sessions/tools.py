"""The agent tools that this package offers."""

from pydantic import BaseModel, Field

from apps.core.agent_tools import AgentTool, agent_tools
from apps.runner.protocol import Verdict
from apps.sessions import services
from apps.sessions.models import Session


class Finish(BaseModel):
    verdict: Verdict = Field(description="`blocked` means that only a person can get this moving.")
    summary: str = Field(default="", description="For the next agent, and for whoever signs off.")


class Finished(BaseModel):
    verdict: Verdict


def finish(session: Session, arguments: Finish) -> Finished:
    services.give_verdict(session.id, verdict=arguments.verdict, summary=arguments.summary)
    return Finished(verdict=arguments.verdict)


agent_tools.register(
    "finish", AgentTool("Give your verdict on this piece of work, then exit.", Finish, finish)
)
