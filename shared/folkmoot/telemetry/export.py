"""Hands finished spans to the OpenTelemetry SDK, each under its own service's name."""

import logging
import threading
import time
from functools import cache
from typing import TYPE_CHECKING

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status, StatusCode, TraceFlags

if TYPE_CHECKING:
    from folkmoot.telemetry.tracing import Span

_SCOPE = InstrumentationScope("folkmoot")
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_FLUSH_SECONDS = 2


@cache
def _resource(service: str) -> Resource:
    return Resource.create({"service.name": service, "service.namespace": "folkmoot"})


def _context(trace_id: str, span_id: int) -> SpanContext:
    return SpanContext(int(trace_id, 16), span_id, is_remote=False, trace_flags=_SAMPLED)


class Exporter:
    def __init__(self) -> None:
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
        self._processor = BatchSpanProcessor(
            OTLPSpanExporter(), max_queue_size=50_000, schedule_delay_millis=500
        )

    def export(self, span: "Span") -> None:
        failed = span.error is not None
        self._processor.on_end(
            ReadableSpan(
                span.name,
                _context(span.trace_id, span.id),
                _context(span.trace_id, span.parent_id) if span.parent_id else None,
                _resource(span.service),
                span.attributes,
                links=[Link(_context(*link)) for link in span.links],
                status=Status(StatusCode.ERROR, span.error) if failed else Status(),
                start_time=span.start,
                end_time=time.time_ns(),
                instrumentation_scope=_SCOPE,
            )
        )

    def close(self) -> None:
        """Send what is left, but do not wait long for a collector that is down."""
        closing = threading.Thread(target=self._processor.shutdown, daemon=True)
        closing.start()
        closing.join(_FLUSH_SECONDS)
