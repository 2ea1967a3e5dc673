"""How a session ends. Afterwards the database lets nothing about it change."""

import hashlib
from dataclasses import replace
from typing import Any
from uuid import UUID

import rfc8785
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.errors import Invalid
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.core.watching import tell
from apps.pools.areas import release_work_area
from apps.pools.selectors import is_told_every_secret
from apps.profiles.models import Fault
from apps.profiles.selectors import last_call_of
from apps.runner.protocol import Report
from apps.sessions.asks import withdraw
from apps.sessions.checks import objection_to_pass
from apps.sessions.data import data_of
from apps.sessions.events import SessionEnded
from apps.sessions.facts import SessionClosed
from apps.sessions.models import Session, State
from apps.sessions.selectors import caller_of
from apps.sessions.services import redact

_TEXTS = ("summary", "note", "output", "undelivered", "data")
_NO_MORE_CALLS = (State.OUT_OF_BUDGET, State.RATE_LIMITED)


def _live(session_id: UUID) -> Session | None:
    return (
        Session.objects.select_for_update(no_key=True).filter(id=session_id, ended_at=None).first()
    )


@unit_of_work
def stop_session(session_id: UUID, *, stop_as: State, reason: str) -> None:
    """Record why, first. The runner hears at its next heartbeat, and saves the work."""
    session = _live(session_id)
    if session is None or session.stop_as:
        return
    session.stop_as, session.reason = stop_as, reason
    if session.state == State.QUEUED:
        _end(session, stop_as, reason)
    else:
        session.save(update_fields=["stop_as", "reason"])
        withdraw(session.asks.all())


@unit_of_work
def end_session(session_id: UUID, state: State, *, reason: str) -> None:
    """End a session whose runner will not report. Its tokens stop working at once."""
    if session := _live(session_id):
        _end(session, state, reason)


@unit_of_work
def accept_report(session_id: UUID, report: Report) -> None:
    if (session := _live(session_id)) is None:
        return
    if (
        session.verdict
        and report.ending in ("exited", "stopped")
        and session.stop_as in _NO_MORE_CALLS
    ):
        # A harness makes one more call after `finish`. That the call was refused changes nothing.
        session.stop_as, report = "", replace(report, ending="exited")
    if not is_told_every_secret(session.pool_id):
        masked: dict[str, Any] = {name: redact(getattr(report, name)) for name in _TEXTS}
        report = replace(report, **masked)
    if report.verdict:
        session.verdict, session.summary = report.verdict, report.summary
    session.output, session.exit_code = report.output, report.exit_code
    if report.ending == "ungoverned":
        audit.append(SYSTEM, "session.ungoverned", session=session.id, harness=session.harness)
    state, reason = _reading_of(report, session)
    if state == State.PASSED and report.verdict:
        try:
            session.data = data_of(session, report.data)
        except Invalid as misfit:
            state, reason = State.FAILED, f"The agent's data does not fit. {misfit.message}"
    _end(session, state, reason)


def _last_words(report: Report) -> str:
    lines = report.output.strip().splitlines()
    return f": {one_line(lines[-1], 160)}" if lines else "."


def _reading_of(report: Report, session: Session) -> tuple[State, str]:
    limit = f"{session.timeout_seconds} s"
    match report.ending:
        case "crashed" | "stopped":
            return State.CRASHED, report.note
        case "setup_failed":
            how = (
                "did not finish" if report.exit_code is None else f"exited with {report.exit_code}"
            )
            return State.SETUP_FAILED, f"Set-up {how}{_last_words(report)} {report.note}".strip()
        case "timed_out":
            who = "The agent" if session.harness else "The tests"
            return State.TIMED_OUT, f"{who} did not finish within {limit}."
        case "over_limit":
            lost = report.undelivered and f"Its work was not all delivered. {report.undelivered}"
            return State.FAILED, f"{report.note} {lost}".strip()
        case "denied":
            return State.BLOCKED, f"The agent's command may not run. {report.note}"
        case "blocked":
            return State.BLOCKED, report.note
        case "unreachable":
            return State.PROVIDER_FAILED, report.note
        case "ungoverned":
            return State.BLOCKED, f"{report.note} Run `rensei harness check {session.harness}`."
    if not session.harness:
        if report.exit_code == 0:
            return State.PASSED, ""
        failure = f"The tests failed with exit code {report.exit_code}{_last_words(report)}"
        return State.FAILED, f"{failure} {report.note}".strip()
    return _reading_of_an_agent(report, session)


def _reading_of_an_agent(report: Report, session: Session) -> tuple[State, str]:
    if report.undelivered and session.delivered_sha:
        return State.FAILED, f"Only part of the work was delivered. {report.undelivered}"
    if report.undelivered:
        return State.FAILED, f"The work could not be delivered. {report.undelivered}"
    if session.verdict == State.PASSED:
        if objection := objection_to_pass(caller_of(session.id)):  # A result file is asked nothing.
            return State.FAILED, f"The agent's pass was refused: {objection}"
        return State.PASSED, ""
    if session.verdict:
        return State(session.verdict), one_line(session.summary) or "The agent gave no reason."
    if (call := last_call_of(session.id)) and call.fault:
        limited = call.fault == Fault.RATE_LIMITED
        return State.RATE_LIMITED if limited else State.PROVIDER_FAILED, call.fault_message
    silence = f"The agent exited with {report.exit_code} and gave no verdict{_last_words(report)}"
    return State.FAILED, report.note or silence


def activity_digest(session: Session) -> str:
    """SHA-256 over the RFC 8785 form of each `{number, kind, text}` in order, a line each."""
    running = hashlib.sha256()
    for row in session.activity.order_by("number"):
        running.update(rfc8785.dumps({"number": row.number, "kind": row.kind, "text": row.text}))
        running.update(b"\n")
    return running.hexdigest()


def _end(session: Session, state: State, reason: str) -> None:
    if session.stop_as:  # It was asked to stop, and that is why it ended, however it went.
        state, reason = State(session.stop_as), session.reason
    session.state, session.reason, session.ended_at = state, reason, timezone.now()
    session.activity_digest = activity_digest(session)
    session.save()
    withdraw(session.asks.all())
    if session.work_area:
        worked = bool(session.context.commit_message) and state != State.SETUP_FAILED
        undelivered = worked and not session.delivered_sha
        release_work_area(session.work_area, holds_undelivered_work=undelivered)
    audit.append(
        SYSTEM,
        "session.ended",
        session=session.id,
        state=state,
        exit_code=session.exit_code,
        delivered_sha=session.delivered_sha,
        summary=digest(session.summary),
        activity=session.activity_digest,
    )
    wake(session.id)
    tell(SessionClosed(session))
    events.publish(SessionEnded(session.pool_id, session.origin))
