"""`agent.dispatch`: start an agent and go on. Its end is a signal, which a gate can wait for."""

from apps.core import events
from apps.core.text import clip
from apps.core.unit import unit
from apps.sessions.events import SessionEnded
from apps.sessions.selectors import sessions_from
from apps.swarm.ending import retire
from apps.workflows import signals
from apps.workflows.language.actions import Dispatch
from apps.workflows.models import Step
from apps.workflows.verbs.agent import dispatch
from apps.workflows.visit import Result, Visit, handles

_MAX_SUMMARY_CHARACTERS = 20_000


@handles("agent.dispatch")
def start_and_go_on(visit: Visit, config: Dispatch) -> Result | None:
    sessions = sessions_from(visit.step.id)
    if not sessions.exists():
        dispatch(visit, config, [])
    if (session := sessions.first()) is None:
        return None
    return Result("dispatched", output={"session": str(session.id)}, leaves_its_agent=True)


@events.on(SessionEnded)
def _announce(event: SessionEnded) -> None:
    steps = Step.objects.filter(id=event.origin, kind="agent.dispatch").select_related("run")
    if (step := steps.first()) is None:
        return
    session = sessions_from(step.id).get()
    summary = clip(session.summary, _MAX_SUMMARY_CHARACTERS)
    with unit():
        retire(step.id, outcome=session.state, reason=session.reason, result=summary)
        data = {"session": str(session.id), "outcome": session.state, "summary": summary}
        signals.emit(step.run, signals.SESSION_ENDED, data, key=str(session.id))
