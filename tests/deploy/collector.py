"""A stand-in for an OpenTelemetry collector, which reads OTLP's protobuf over HTTP."""

from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.servers import Server


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    began: int
    ended: int
    attributes: dict


def _read(pairs):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


class Collector(Server):
    def respond(self, request):
        return 200 if request.path == "/v1/traces" else 404, {}

    @property
    def spans(self):
        posts = [each.content for each in self.requests if each.path == "/v1/traces"]
        return [
            Span(
                span.name,
                span.trace_id.hex(),
                span.span_id.hex(),
                span.parent_span_id.hex(),
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                _read([*batch.resource.attributes, *span.attributes]),
            )
            for post in posts
            for batch in ExportTraceServiceRequest.FromString(post).resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
        ]
