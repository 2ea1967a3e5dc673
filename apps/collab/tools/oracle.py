"""The tool with which an agent hands up a decision."""

from pydantic import BaseModel, Field

from apps.collab import claims, groups, oracle
from apps.collab.models import Consultation
from apps.collab.targets import FORMS, Target
from apps.core.agent_tools import Arguments, session_tool
from apps.core.wakeups import Wait
from apps.runner.protocol import LONGEST_WAIT_SECONDS
from apps.swarm import delivery
from apps.swarm.callers import Caller
from apps.swarm.requests import Name
from apps.swarm.tools import Patience
from apps.swarm.waiting import long_poll, news_for


class AskOracle(Arguments):
    question: str = Field(min_length=1, max_length=2000, description="With the options.")
    context: str = Field("", max_length=6000, description="What you know that bears on it.")
    target: Name = Field("", description=f"What it is about: {FORMS}.")
    wait_seconds: Patience = LONGEST_WAIT_SECONDS


class Judgment(BaseModel):
    state: str
    answer: str
    decided_by: str
    unread: int


@session_tool
def ask_oracle(caller: Caller, arguments: AskOracle) -> Wait[Judgment]:
    """Have the strongest model settle a choice that you and your peers cannot. If it cannot either,
    a person is asked. The answer binds the whole pod. Ask the same again to go on waiting.
    """
    target = Target.parse(arguments.target) if arguments.target else None
    asked = oracle.consult(
        actor=caller, question=arguments.question, context=arguments.context, target=target
    )
    me = groups.collaborator_of(caller)

    def is_over() -> bool:
        asked.refresh_from_db()
        claims.keep_while_waiting(actor=me)
        other_news = news_for(caller).exclude(sender=asked.oracle_id, sender__isnull=False)
        return asked.state == Consultation.State.ANSWERED or other_news.exists()

    def answer() -> Judgment:
        asked.refresh_from_db()
        by = "person" if asked.answered_by_id else "oracle" if asked.answer else ""
        unread = delivery.announce(caller.agent)
        return Judgment(state=asked.state, answer=asked.answer, decided_by=by, unread=unread)

    seconds = arguments.wait_seconds
    return long_poll(caller, on=[asked.id], seconds=seconds, until=is_over, answer=answer)
