from dataclasses import dataclass, field

from apps.core.errors import Forbidden, Problem
from apps.core.unit import records_refusals
from apps.gateway import wires
from apps.profiles import faults, metering
from apps.profiles.arms import ModelAccess
from apps.profiles.models import Fault
from apps.profiles.selectors import key_for
from apps.sessions.ending import stop_session
from apps.sessions.models import Session, State


class OutOfBudget(Problem):
    status = 402


@dataclass(frozen=True)
class AdmittedCall:
    access: ModelAccess
    outgoing: wires.Outgoing
    key: str = field(repr=False)


@records_refusals
def admit_call(*, actor: Session, path: str, body: bytes) -> AdmittedCall:
    """Let a model call out, unless it is not the session's to make or its money is spent."""
    if (access := actor.model_access) is None:
        raise Forbidden("no_model", "This session has no model. Start the run with --model too.")
    if actor.stop_as:
        raise Problem("stopping", f"This session has been told to stop. {actor.reason}")
    outgoing = wires.outgoing(access, path, body)
    if reason := metering.why_spent(actor.budget_id, actor.id, access):
        stop_session(actor.id, stop_as=State.OUT_OF_BUDGET, reason=reason)
        raise OutOfBudget("out_of_budget", reason)
    if (key := key_for(access)) is None:
        raise Problem("no_key", record_fault(actor, access, Fault.WRONG_KEY, "it was deleted"))
    return AdmittedCall(access, outgoing, key)


def record_fault(session: Session, access: ModelAccess, fault: Fault, said: str) -> str:
    message = faults.explain(fault, access, said)
    metering.record_fault(session.budget_id, session.id, access, fault, message)
    return message
