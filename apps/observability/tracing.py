"""Sending spans that are already over, by the standard OTEL_* variables.

A trace's id is its run's, and a span's is the end of its row's. So every process knows a span's
parent with no context stored or passed on, and a run that takes days survives any restart.
"""

from collections.abc import Mapping
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from importlib.metadata import version
from uuid import UUID

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    Tracer,
    set_span_in_context,
)

from apps.core.text import digest

Attributes = Mapping[str, str | int | float | bool | UUID | None]

_chosen: ContextVar[tuple[UUID, UUID]] = ContextVar("trace_and_span")


def _span_id(row: UUID) -> int:
    return row.int % 2**64


class _ChosenIds(IdGenerator):
    def generate_trace_id(self) -> int:
        return _chosen.get()[0].int

    def generate_span_id(self) -> int:
        return _span_id(_chosen.get()[1])


@cache
def _tracer() -> Tracer:
    """Not the global one, or libraries would add spans of their own, with agents' text in them."""
    ours = Resource.create({"service.name": "rensei", "service.version": version("rensei")})
    resource = ours.merge(OTELResourceDetector().detect())
    provider = TracerProvider(ALWAYS_ON, resource, id_generator=_ChosenIds())
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("rensei")


@cache
def _sampler() -> Sampler:
    return TracerProvider(shutdown_on_exit=False).sampler


def is_sampled(trace: UUID) -> bool:
    """A ratio is taken on the very bits that every UUID has in common, so it is given a hash."""
    spread = int(digest(trace.hex)[:32], 16)
    return _sampler().should_sample(Context(), spread, "run").decision.is_sampled()


def send_span(
    name: str,
    *,
    trace: UUID,
    span: UUID,
    parent: UUID | None,
    began: datetime,
    ended: datetime,
    attributes: Attributes,
    error: str = "",
    kind: SpanKind = SpanKind.INTERNAL,
) -> None:
    if not is_sampled(trace):
        return
    context = Context()
    if parent:
        above = SpanContext(trace.int, _span_id(parent), False, TraceFlags(TraceFlags.SAMPLED))
        context = set_span_in_context(NonRecordingSpan(above), context)
    given = {
        key: value if isinstance(value, int | float) else str(value)
        for key, value in {**attributes, "error.type": error}.items()
        if value not in (None, "")
    }
    _chosen.set((trace, span))
    sent = _tracer().start_span(name, context, kind, given, start_time=_nanoseconds(began))
    if error:
        sent.set_status(StatusCode.ERROR)
    sent.end(_nanoseconds(ended))


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 10**6) * 1000
