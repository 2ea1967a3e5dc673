"""Killing parts of one stack. Each victim is named by that stack's state file or work areas."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from random import Random
from uuid import UUID

import psutil
import psycopg
import redis

from apps.core.filelocks import is_held
from apps.runner.layout import Layout
from benchmarks.stack import Stack
from rensei.stack import processes

KINDS = ("web", "worker", "beat", "runner", "redis", "flush", "postgres")
KILLS_PER_STEP = 2
"""A step survives three crashes. The third is left for a worker that dies as it starts a runner."""
_STAGES = ["plan", "implement", "test", "review"]
_LAST_STAGES_SPARED = 8
"""So that the last faults still find work to hit."""
_AIM_WITHIN_STAGES = 4
_PUSHES = {"pr.open", "pr.merge"}
_LOOK_SECONDS = 0.1

_STAGES_PASSED = "SELECT count(*) FROM workflows_step WHERE node = ANY(%s) AND outcome = 'passed'"
_IN_FLIGHT = """
SELECT DISTINCT kind FROM workflows_step step JOIN workflows_run run ON run.id = run_id
WHERE step.ended_at IS NULL AND run.status = 'running'
"""
_AREAS_TO_HIT = """
SELECT work_area_id FROM agent_sessions_session live WHERE state = 'running' AND (
    SELECT count(*) FROM agent_sessions_session WHERE origin = live.origin AND state = 'crashed'
) < %s ORDER BY started_at
"""
_STATE_IN = "SELECT state FROM agent_sessions_session WHERE work_area_id = %s"


@dataclass
class Fault:
    kind: str
    after_stages: int
    """Its time is told by the work, so that it falls within the load on a machine of any speed."""
    delay: float
    aims_at_a_push: bool
    in_flight: set[str] = field(default_factory=set)
    """The kinds of step that were under way when it struck. Empty if it never did."""


def faults_for(tickets: int, rounds: int, random: Random) -> list[Fault]:
    last = len(_STAGES) * tickets - _LAST_STAGES_SPARED
    faults = [
        Fault(kind, random.randint(0, last), random.random(), aims_at_a_push=random.random() < 0.5)
        for kind in KINDS * rounds
    ]
    return sorted(faults, key=lambda fault: fault.after_stages)


class Saboteur:
    def __init__(self, stack: Stack, random: Random) -> None:
        self._stack, self._random = stack, random
        self.load_is_over = threading.Event()

    def inflict(self, faults: list[Fault]) -> None:
        for fault in faults:
            self._until(partial(self._has_passed, fault.after_stages))
            self.load_is_over.wait(fault.delay)
            self._until(partial(self._strike, fault))

    def _until(self, attempt: Callable[[], bool]) -> None:
        while not self.load_is_over.is_set():
            with suppress(psycopg.OperationalError, redis.ConnectionError, psutil.NoSuchProcess):
                if attempt():
                    return
            self.load_is_over.wait(_LOOK_SECONDS)

    def _has_passed(self, stages: int) -> bool:
        return self._stack.sql(_STAGES_PASSED, _STAGES)[0][0] >= stages

    def _strike(self, fault: Fault) -> bool:
        is_late = self._has_passed(fault.after_stages + _AIM_WITHIN_STAGES)
        in_flight = {kind for (kind,) in self._stack.sql(_IN_FLIGHT)}
        if not in_flight or (fault.aims_at_a_push and not is_late and not in_flight & _PUSHES):
            return False
        if fault.kind == "flush":
            with redis.Redis.from_url(self._stack.home.state()["settings"]["REDIS_URL"]) as server:
                server.flushall()
        elif fault.kind == "runner":
            if not self._crash_a_session():
                return False
        elif victim := self._service(fault.kind):
            victim.kill()
        else:
            return False
        fault.in_flight = in_flight
        return True

    def _service(self, name: str) -> psutil.Process | None:
        return processes.find(self._stack.home.state()["processes"][name])

    def _crash_a_session(self) -> bool:
        """A runner whose report is already on its way is no loss, so killing it does not count."""
        work = self._stack.home.path / "work"
        areas = self._stack.sql(_AREAS_TO_HIT, KILLS_PER_STEP)
        locks = {area: Layout(work / str(area)).lock for (area,) in areas}
        if not (held := [area for area, lock in locks.items() if is_held(lock)]):
            return False
        area = self._random.choice(held)
        try:
            psutil.Process(int(locks[area].read_text())).kill()
        except (OSError, ValueError):  # It is only just starting, or just gone.
            return False
        self._until(lambda: self._state_in(area) != "running")
        return self._state_in(area) == "crashed"

    def _state_in(self, area: UUID) -> str:
        return self._stack.sql(_STATE_IN, area)[0][0]
