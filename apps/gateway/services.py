from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from apps.core.errors import Forbidden, Problem, Refusal
from apps.core.unit import record_refusal
from apps.core.watching import Timing, tell
from apps.gateway import wires
from apps.gateway.facts import ModelCalled
from apps.gateway.meter import Meter
from apps.gateway.selectors import Standing
from apps.profiles import faults, metering
from apps.profiles.faults import Complaint
from apps.profiles.metering import Spender
from apps.profiles.models import Fault, ModelCall
from apps.profiles.pauses import pause_credential
from apps.sessions.ending import stop_session
from apps.sessions.models import State

# A new session starts from nothing but the saved work, so a short wait is the better bargain.
_PATIENCE_SECONDS, _PATIENCE_WITH_A_SPARE_SECONDS = 75, 10


class Stop(Problem):
    """The session can get no further, through no fault of its work."""

    state: State


class OutOfBudget(Stop):
    status, state = 402, State.OUT_OF_BUDGET


class RateLimited(Stop):
    status, state = 429, State.RATE_LIMITED


class NoKey(Problem):
    pass


@dataclass(frozen=True)
class AdmittedCall:
    spender: Spender
    outgoing: wires.Outgoing
    key: str = field(repr=False)
    admitted_at: datetime = field(default_factory=timezone.now)


@dataclass(frozen=True)
class Hold:
    """Ask again after this long."""

    seconds: float


def admit_call(
    standing: Standing, *, path: str, body: bytes, held_seconds: float
) -> AdmittedCall | Hold:
    """Let a model call out, if it is the session's to make. Give `turn_away` what this raises."""
    session, spender = standing.session, standing.spender
    if spender is None:
        raise Forbidden("no_model", "This session has no model. Start the run with --model too.")
    if session.stop_as:
        raise Problem("stopping", f"This session has been told to stop. {session.reason}")
    outgoing = wires.outgoing(spender.access, path, body)
    if standing.why_spent:
        raise OutOfBudget("out_of_budget", standing.why_spent)
    if standing.key is None:
        said = "it is missing or malformed"
        raise NoKey("no_key", faults.explain(Fault.WRONG_KEY, spender.access, said))
    if standing.pause is None:
        return AdmittedCall(spender, outgoing, standing.key)
    seconds = (standing.pause.until - timezone.now()).total_seconds()
    patience = _PATIENCE_WITH_A_SPARE_SECONDS if standing.has_a_spare_arm else _PATIENCE_SECONDS
    if held_seconds + seconds > patience:
        raise RateLimited("rate_limited", str(standing.pause))
    return Hold(seconds)


def turn_away(standing: Standing, problem: Problem) -> None:
    """Write down what follows from a call that was not admitted."""
    match problem:
        case Refusal():
            record_refusal(standing.session, admit_call.__name__, problem)
        case Stop():
            stop_session(standing.session.id, stop_as=problem.state, reason=problem.message)
        case NoKey() if standing.spender:
            metering.record_fault(standing.spender, Fault.WRONG_KEY, problem.message)


def record_reply(call: AdmittedCall, meter: Meter, *, cut_by: str = "") -> None:
    usage = meter.usage()
    metered = None if meter.was_turned_away else metering.record_usage(call.spender, usage)
    if meter.error:
        record_complaint(call, Complaint.in_a_stream(meter.error), metered)
    elif cut_by:
        record_fault(call, Fault.UNAVAILABLE, cut_by, metered)
    else:
        tell(ModelCalled(call.spender, Timing(call.admitted_at), metered))


def record_complaint(
    call: AdmittedCall, complaint: Complaint, metered: ModelCall | None = None
) -> None:
    if complaint.fault is Fault.RATE_LIMITED:
        pause_credential(call.spender.access, complaint, key=call.key)
    record_fault(call, complaint.fault, complaint.said(key=call.key), metered)


def record_fault(
    call: AdmittedCall, fault: Fault, said: str, metered: ModelCall | None = None
) -> str:
    message = faults.explain(fault, call.spender.access, said)
    metering.record_fault(call.spender, fault, message)
    tell(ModelCalled(call.spender, Timing(call.admitted_at), metered, fault))
    return message
