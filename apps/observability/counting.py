"""Counting things as they happen. Every label is one of our own words, and never a tenant's."""

import time
from typing import Any

from celery import Task
from celery.signals import task_success
from django.conf import settings
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from apps.core.watching import watch
from apps.gateway.facts import ModelCalled
from apps.observability import tallies
from apps.observability.selectors import label_of
from apps.sessions.facts import Ruled, SessionClosed
from apps.workflows.facts import RunClosed

registry = CollectorRegistry()
"""What this process has seen for itself."""
ProcessCollector(registry=registry)

_TIMED_TASKS = {entry["task"] for entry in settings.CELERY_BEAT_SCHEDULE.values()}

_rulings = Histogram(
    "rensei_ruling_duration_seconds",
    "From taking up a tool call until its ruling is on the chain.",
    ["decision"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5),
    registry=registry,
)
_model_calls = Histogram(
    "rensei_model_call_duration_seconds",
    "From admitting a model call until the last of its reply.",
    ["wire", "outcome"],
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320),
    registry=registry,
)
_tokens = Counter(
    "rensei_model_tokens", "Tokens through the gateway.", ["wire", "type"], registry=registry
)
_unpriced_tokens = Counter(
    "rensei_model_unpriced_tokens", "Those with no known price.", ["wire"], registry=registry
)
_dollars = Counter(
    "rensei_model_spend_dollars", "What the others cost.", ["wire"], registry=registry
)


@watch(Ruled)
def _count_ruling(ruled: Ruled) -> None:
    decision = "allowed" if ruled.ruling.allowed else "denied"
    _rulings.labels(decision).observe(ruled.timing.seconds)


@watch(ModelCalled)
def _count_model_call(called: ModelCalled) -> None:
    wire = called.spender.access.wire
    _model_calls.labels(wire, called.fault or "ok").observe(called.timing.seconds)
    if (used := called.metered) is None:
        return
    _tokens.labels(wire, "input").inc(used.input_tokens)
    _tokens.labels(wire, "output").inc(used.output_tokens)
    if used.cost_usd is None:
        _unpriced_tokens.labels(wire).inc(used.input_tokens + used.output_tokens)
    else:
        _dollars.labels(wire).inc(float(used.cost_usd))


@watch(SessionClosed)
def _count_session(closed: SessionClosed) -> None:
    tallies.add_one(tallies.SESSIONS_ENDED, label_of(closed.session.pool), closed.session.state)


@watch(RunClosed)
def _count_run(closed: RunClosed) -> None:
    tallies.add_one(tallies.RUNS_ENDED, closed.run.status)


@task_success.connect
def _note_round(sender: Task, **_: Any) -> None:
    if sender.name in _TIMED_TASKS:
        tallies.put(tallies.ROUNDS, sender.name, time.time())
