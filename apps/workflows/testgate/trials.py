"""Trying one command: on the change, once more if that fails, and then on the base.

Nothing is kept but sessions. Each visit reads them from the start, and goes one session further.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Literal

from django.db.models import Q
from django.utils import timezone

from apps.pools.models import UNSANDBOXED_POOL
from apps.sessions.dispatch import dispatch_check
from apps.sessions.models import CUT_SHORT, Session, State
from apps.sessions.selectors import sessions_from
from apps.workflows.language.actions import Check
from apps.workflows.testgate.failures import failures_in
from apps.workflows.verbs.sessions import needs_a_session, outcome_of_check, place_for
from apps.workflows.visit import Visit, Waiting

BASE_REMEMBERED_FOR = timedelta(hours=6)
_SAYS_SOMETHING = (State.QUEUED, State.RUNNING, State.PASSED, State.FAILED)


@dataclass(frozen=True)
class Trial:
    suite: str
    tries: list[Session]
    on_base: Session | None = None

    @property
    def last(self) -> Session:
        return self.tries[-1]

    @property
    def outcome(self) -> str:
        return outcome_of_check(self.last)

    @property
    def flakes(self) -> list[str]:
        if self.outcome != "passed" or len(self.tries) == 1:
            return []
        if self.tries[0].state == State.SETUP_FAILED:
            return ["set-up"]
        return failures_in(self.tries[0].output) or [self.suite]

    @property
    def failures(self) -> list[str]:
        return failures_in(self.last.output) if self.outcome == "failed" else []

    @property
    def base(self) -> Literal["untested", "green", "red", "unknown"]:
        """A base that ran out of time, or whose sandbox crashed, is not thereby red."""
        if self.on_base is None:
            return "untested"
        if self.on_base.state == State.FAILED:
            return "red"
        return "green" if self.on_base.state == State.PASSED else "unknown"

    @property
    def new_failures(self) -> list[str] | None:
        """None if there is no telling."""
        if self.base == "green":
            return self.failures
        old = failures_in(self.on_base.output) if self.on_base and self.base == "red" else []
        return [name for name in self.failures if name not in old] if old else None


@dataclass
class Bench:
    """Where one step tries its commands. It raises `Waiting` while a session is at work."""

    visit: Visit
    config: Check

    @cached_property
    def sessions(self) -> list[Session]:
        return list(sessions_from(self.visit.step.id).select_related("context"))

    @cached_property
    def commits(self) -> tuple[str, str]:
        """The base and the head, as they were at first. A branch beside this one may move both."""
        if self.sessions:
            checkout = self.sessions[0].context.checkout
            return checkout["base"], checkout["commit"]
        return self.visit.run.base_sha, self.config.commit or self.visit.run.tip

    def trial(self, suite: str, command: str) -> Trial:
        base, head = self.commits
        tries = self._tries(command, head, at_most=2 if self.config.rerun else 1)
        if outcome_of_check(tries[-1]) != "failed" or not self.config.test_base:
            return Trial(suite, tries)
        return Trial(suite, tries, tries[-1] if base == head else self._on_base(command, base))

    def _own(self, command: str, commit: str) -> list[Session]:
        ours = (each for each in self.sessions if each.command == command)
        return [each for each in ours if each.context.checkout["commit"] == commit]

    def _tries(self, command: str, commit: str, *, at_most: int) -> list[Session]:
        """A crash or a halt is our own, so it is no try."""
        sessions = self._own(command, commit)
        if needs_a_session(sessions):
            raise self._start(command, commit)
        tries = [_ended(each) for each in sessions if each.state not in CUT_SHORT]
        if len(tries) < at_most and outcome_of_check(tries[-1]) == "failed":
            raise self._start(command, commit)
        return tries

    def _on_base(self, command: str, base: str) -> Session:
        own = [each for each in self._own(command, base) if each.state != State.HALTED]
        if own and (own[-1].state != State.CRASHED or len(own) > 1):
            return _ended(own[-1])
        if known := self._recent(command, base):
            return _ended(known)
        raise self._start(command, base)

    def _recent(self, command: str, commit: str) -> Session | None:
        """Of any run, if it was provided with the same. One that is at work is worth the wait."""
        run = self.visit.run
        too_slow = Q(state=State.TIMED_OUT, timeout_seconds__gte=self.config.timeout_seconds)
        alike = Session.objects.filter(
            Q(state__in=_SAYS_SOMETHING) | too_slow,
            created_at__gte=timezone.now() - BASE_REMEMBERED_FOR,
            repository=run.repository_id,
            sandboxed=run.pool.name != UNSANDBOXED_POOL,
            harness="",
            command=command,
            context__checkout__commit=commit,
            context__setup_command=run.setup_command,
            context__toolchain=run.toolchain,
            context__provisions=run.provisions,
        )
        return alike.order_by("created_at").last()

    def _start(self, command: str, commit: str) -> Waiting:
        if all(session.ended_at for session in self.sessions):
            seconds = self.config.timeout_seconds
            place = place_for(
                self.visit, commit=commit, timeout_seconds=seconds, setup_must_pass=True
            )
            dispatch_check(place=place, command=command)
        return Waiting()


def _ended(session: Session) -> Session:
    if not session.ended_at:
        raise Waiting
    return session
