"""A hundred tickets over three orgs while the stack is killed, beside a sample with no faults.

`SEED` chooses the faults, and `TICKETS` the size. docs/benchmarks.md has the method.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import psutil

from benchmarks.soaking import evidence, load, orgs
from benchmarks.soaking.faults import KINDS, Fault, Saboteur, faults_for
from benchmarks.stack import Stack, running
from rensei.stack.health import is_healthy

TICKETS = 100
BASELINE_TICKETS = 12
ORGS = 3
OPEN_AT_ONCE = 12
TICKETS_PER_ROUND_OF_FAULTS = 10
SETTLING_SECONDS = 90

_WEEK = 7 * 24 * 3600
_A_WEEK_PASSES = """
UPDATE pools_workarea
SET save_after = save_after - interval '7 days', remove_after = remove_after - interval '7 days'
WHERE removed_at IS NULL RETURNING id
"""
_SESSIONS = "SELECT state, count(*) FROM agent_sessions_session GROUP BY state"


@dataclass(frozen=True)
class Outcome:
    tickets: list[load.Ticket]
    faults: list[Fault]
    seconds: float
    sessions: dict[str, int]
    exports: list[Path]
    findings: evidence.Findings

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(found) for name, found in self.findings.items()}

    @property
    def struck(self) -> Counter[str]:
        return Counter(fault.kind for fault in self.faults if fault.in_flight)

    def describe(self) -> None:
        deliveries = sum(ticket.deliveries for ticket in self.tickets)
        twice = sum(ticket.clicks > 1 for ticket in self.tickets)
        print(f"{len(self.tickets)} tickets in {self.seconds:.0f} s, from {deliveries} deliveries")
        print(f"  signed off twice: {twice}; sessions: {self.sessions}")
        under_way = Counter(kind for fault in self.faults for kind in fault.in_flight)
        print(f"  faults: {dict(self.struck)}; steps under way at them: {dict(under_way)}")
        for name, found in self.findings.items():
            print(f"  {name}: {len(found)}", *found, sep="\n    ", flush=True)


@contextmanager
def expendable_stack(**settings: str) -> Iterator[Stack]:
    with running(**settings) as stack:
        try:
            yield stack
        finally:
            stack.rensei("down")  # Runners would outlive it.
            for stray in evidence.strays_of(stack.home):
                with suppress(psutil.NoSuchProcess):
                    stray.kill()


def soak(
    stack: Stack, *, tickets: int, rounds: int, seed: int, at_once: int = OPEN_AT_ONCE
) -> Outcome:
    """Each round is one fault of every kind."""
    random, tenants = Random(seed), orgs.found(stack, ORGS)
    work, faults = load.tickets_for(tenants, tickets, random), faults_for(tickets, rounds, random)
    saboteur, began = Saboteur(stack, random), time.monotonic()
    with ThreadPoolExecutor(at_once + 1) as threads:
        sabotage = threads.submit(saboteur.inflict, faults)
        try:
            list(threads.map(partial(load.see_through, stack), work))
        finally:
            saboteur.load_is_over.set()
        sabotage.result()
    seconds = time.monotonic() - began
    _let_it_settle(stack)
    exports = [evidence.export_chain(stack, org) for org in tenants]
    findings = evidence.examine(stack, work, exports)
    return Outcome(work, faults, seconds, dict(stack.sql(_SESSIONS)), exports, findings)


def _let_it_settle(stack: Stack) -> None:
    """Move the clock past retention, and give the reconcilers time to clear up."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while not is_healthy(stack.home.state()["url"]) and time.monotonic() < deadline:
        time.sleep(0.5)
    stack.sql(_A_WEEK_PASSES)
    for path in stack.home.path.glob("mirrors/*"):
        with suppress(FileNotFoundError):
            os.utime(path, (time.time() - _WEEK,) * 2)
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):  # A folder went as it was being read.
            if not (evidence.leftovers_of(stack) or evidence.strays_of(stack.home)):
                return
        time.sleep(0.5)


def _measure(*, tickets: int, rounds: int, seed: int) -> Outcome:
    with expendable_stack() as stack:
        outcome = soak(stack, tickets=tickets, rounds=rounds, seed=seed)
        outcome.describe()
        if any(outcome.counts.values()):
            kept = tempfile.mkdtemp(prefix="rensei-soak-logs-")
            print("  logs:", shutil.copytree(stack.home.logs, kept, dirs_exist_ok=True))
    return outcome


def main() -> int:
    seed, tickets = int(os.environ.get("SEED", 1)), int(os.environ.get("TICKETS", TICKETS))
    rounds = max(1, tickets // TICKETS_PER_ROUND_OF_FAULTS)
    ours = _measure(tickets=tickets, rounds=rounds, seed=seed)
    baseline = _measure(tickets=min(tickets, BASELINE_TICKETS), rounds=0, seed=seed)
    failures, failures_without = (sum(each.counts.values()) for each in (ours, baseline))
    met = not failures and not failures_without and set(ours.struck) == set(KINDS)
    figures = {"name": "soak", "ours": failures, "baseline": failures_without, "unit": "failures"}
    more = {"met": met, "seed": seed, "tickets": tickets, "faults": ours.struck.total()}
    print(json.dumps(figures | more | ours.counts))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
