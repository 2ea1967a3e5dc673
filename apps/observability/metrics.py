"""The state of the whole installation, read afresh for each scrape. No query reads history."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from django.conf import settings
from django.db import Error
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError

from apps.core.models import OutboxEvent
from apps.core.tenancy import across_orgs
from apps.observability import counting, tallies
from apps.observability.selectors import label_of
from apps.pools.models import Pool
from apps.sessions.models import Session, State
from apps.workflows.models import Run, Status

_UNDER_WAY = (Status.RUNNING, Status.WAITING, Status.ESCALATED, Status.PAUSED)
_QUEUES = {"default": "celery", "urgent": settings.RENSEI_URGENT_QUEUE}


def exposition() -> bytes:
    registry = CollectorRegistry()
    registry.register(_Installation())
    return generate_latest(registry) + generate_latest(counting.registry)


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        """A server that is away takes only its own figures with it."""
        up = GaugeMetricFamily("rensei_server_up", "Whether it answered.", labels=["server"])
        for server, read in (("database", _from_the_database), ("redis", _from_redis)):
            try:
                families = read()
            except (Error, RedisError):
                families = []
            up.add_metric([server], bool(families))
            yield from families
        yield up


def _from_the_database() -> list[Metric]:
    with across_orgs("count for the metrics"):
        return [*_sessions(), _runs(), *_outbox()]


def _sessions() -> Iterator[Metric]:
    live = Session.objects.filter(ended_at=None)
    rows = list(live.values_list("pool", "state").annotate(Count("id")))
    pools = Pool.objects.in_bulk()
    shared = [pool for pool in pools.values() if pool.org_id is None]

    counts = Counter({(p.name, state): 0 for p in shared for state in ("queued", "running")})
    for pool_id, state, count in rows:
        counts[label_of(pools.get(pool_id)), state] += count
    sessions = GaugeMetricFamily("rensei_sessions", "Live sessions.", labels=["pool", "state"])
    for labels, count in counts.items():
        sessions.add_metric(labels, count)
    yield sessions

    capacity = GaugeMetricFamily("rensei_pool_capacity", "Sessions at once.", labels=["pool"])
    for pool in shared:
        capacity.add_metric([pool.name], pool.capacity)
    yield capacity

    since = live.filter(state=State.QUEUED).aggregate(oldest=Min("created_at"))["oldest"]
    yield GaugeMetricFamily(
        "rensei_session_wait_seconds", "The age of the oldest queued session.", _age_of(since)
    )


def _runs() -> Metric:
    under_way = Run.objects.filter(status__in=_UNDER_WAY)
    counts = dict(under_way.values_list("status").annotate(Count("id")))
    runs = GaugeMetricFamily("rensei_runs", "Runs that have not ended.", labels=["status"])
    for status in _UNDER_WAY:
        runs.add_metric([status], counts.get(status, 0))
    return runs


def _outbox() -> Iterator[Metric]:
    outbox = OutboxEvent.objects.aggregate(count=Count("id"), oldest=Min("created_at"))
    yield GaugeMetricFamily("rensei_outbox_events", "Events not yet handled.", outbox["count"])
    yield GaugeMetricFamily(
        "rensei_outbox_lag_seconds", "The age of the oldest of them.", _age_of(outbox["oldest"])
    )


def _age_of(moment: datetime | None) -> float:
    return (timezone.now() - moment).total_seconds() if moment else 0


def _from_redis() -> list[Metric]:
    queues = GaugeMetricFamily("rensei_queue_depth", "Tasks that wait.", labels=["queue"])
    for label, name in _QUEUES.items():
        queues.add_metric([label], tallies.length_of_queue(name))
    tallied: dict[str, GaugeMetricFamily | CounterMetricFamily] = {
        tallies.ROUNDS: GaugeMetricFamily(
            "rensei_reconciler_last_round_timestamp_seconds",
            "When a task on the timetable last succeeded.",
            labels=["task"],
        ),
        tallies.SESSIONS_ENDED: CounterMetricFamily(
            "rensei_sessions_ended", "Sessions that have ended.", labels=["pool", "state"]
        ),
        tallies.RUNS_ENDED: CounterMetricFamily(
            "rensei_runs_ended", "Runs that have ended.", labels=["status"]
        ),
    }
    for tally, family in tallied.items():
        for labels, value in tallies.read(tally):
            family.add_metric(labels, value)
    return [queues, *tallied.values()]
