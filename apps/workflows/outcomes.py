"""Telling routing what a run's tests, reviews, sign-off and merge say about its agents' work.

The steps are read afresh on each piece of news, so none of it has to arrive once or in order.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from uuid import UUID

from django.db.models import F

from apps.core import events
from apps.profiles.models import WorkType
from apps.routing import rewards
from apps.routing.models import Evidence
from apps.sessions.events import SessionEnded
from apps.sessions.models import Session, State
from apps.workflows.events import RunChanged
from apps.workflows.models import Gate, Step

Kind = Evidence.Kind

_CHECKS = {"repo.test": Kind.TESTS, "pr.checks": Kind.CHECKS, "ci": Kind.CHECKS}
_TELLING = ["agent.invoke", *_CHECKS, "pr.update", "signoff", "pr.merge"]
_REVIEWS = (WorkType.QA, WorkType.ACCEPTANCE)


@events.on(SessionEnded)
def _report_after_session(event: SessionEnded) -> None:
    if run_id := Step.objects.filter(id=event.origin).values_list("run_id", flat=True).first():
        report(run_id)


@events.on(RunChanged)
def _report_on_news(event: RunChanged) -> None:
    report(event.run_id)


def report(run_id: UUID) -> None:
    steps = Step.objects.filter(run_id=run_id, kind__in=_TELLING).exclude(ended_at=None)
    ended = list(steps.defer("detail").annotate(answer=F("gate__decision")))
    named = [step.output.get("session") for step in ended if step.kind == "agent.invoke"]
    agents = Session.objects.filter(id__in=filter(None, named))
    facts = ("origin", "routing", "work_type", "state", "verdict", "interactive")
    sessions = {session.origin: session for session in agents.only(*facts)}
    attempt, evidence = _Attempt(), list[Evidence]()
    for step in ended:
        if (session := sessions.get(step.id)) is None:
            evidence += attempt.judged_at(step, step.answer)
        elif session.work_type in _REVIEWS:
            evidence += attempt.reviewed_at(step, session)
        else:
            attempt = _Attempt() if attempt.fell_short else attempt
            evidence += attempt.worked_on_at(step, session)
    rewards.record_new(evidence)


@dataclass
class _Attempt:
    """Work that is judged as one: all that is planned and written until something sends it back."""

    makers: list[Session] = field(default_factory=list)
    reviewers: list[Session] = field(default_factory=list)
    """Those that passed it."""
    delivered: str = ""
    tip: str = ""
    fell_short: bool = False

    def worked_on_at(self, step: Step, session: Session) -> Iterator[Evidence]:
        """An agent's own pass is only a claim, so it waits for a judge."""
        develops = session.work_type == WorkType.DEVELOPMENT
        if step.outcome == "failed":
            yield from _said(step, Kind.SESSION, [session], passed=False)
            if develops and not self.delivered:
                yield from self._verdict(step, Kind.SESSION, self.makers, passed=False)
        elif step.outcome == "passed":
            self.makers.append(session)
            if develops:
                self.delivered = self.tip = step.output["head_sha"]

    def reviewed_at(self, step: Step, session: Session) -> Iterator[Evidence]:
        if step.outcome == "failed" and not session.state == session.verdict == State.FAILED:
            yield from _said(step, Kind.SESSION, [session], passed=False)  # It gave no review.
        elif self.delivered and step.outcome in ("passed", "failed"):
            passed = step.outcome == "passed"
            self.reviewers += [session] if passed else []
            yield from self._verdict(step, Kind.REVIEW, self.makers, passed=passed)

    def judged_at(self, step: Step, answer: str | None) -> Iterator[Evidence]:
        if not self.delivered or step.kind == "agent.invoke":
            return
        self.tip = step.output.get("head_sha") or self.tip
        everyone = self.makers + self.reviewers
        if answer in (Gate.Decision.APPROVED, Gate.Decision.REJECTED):
            approved = answer == Gate.Decision.APPROVED
            yield from self._verdict(step, Kind.SIGNOFF, everyone, passed=approved)
        if step.outcome == "merged":
            yield from self._verdict(step, Kind.MERGE, everyone, passed=True)
        # Once the base or a person has added to the commit, a failure may be theirs.
        elif step.outcome in ("passed", "failed") and not answer and self.tip == self.delivered:
            kind = _CHECKS.get(step.kind, Kind.CHECKS)
            yield from self._verdict(step, kind, self.makers, passed=step.outcome == "passed")

    def _verdict(
        self, step: Step, kind: str, on: Iterable[Session], *, passed: bool
    ) -> Iterator[Evidence]:
        self.fell_short |= not passed
        return _said(step, kind, on, passed=passed)


def _said(step: Step, kind: str, on: Iterable[Session], *, passed: bool) -> Iterator[Evidence]:
    told = {"kind": kind, "number": step.number, "source": step.node, "value": float(passed)}
    for session in on:
        if session.routing_id and not session.interactive:
            yield Evidence(decision_id=session.routing_id, **told)
