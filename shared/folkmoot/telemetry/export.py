"""Hands finished spans to the OpenTelemetry SDK, each under its own service's name."""

import logging
import os
import socket
import threading
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags

from folkmoot.errors import InputError, suggest
from folkmoot.telemetry import names
from folkmoot.telemetry.links import otlp_setting
from folkmoot.version import VERSION

if TYPE_CHECKING:
    from folkmoot.telemetry.tracing import Span

_SCOPE = InstrumentationScope("folkmoot", VERSION)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_UNSET = Status()
_STUCK_SECONDS = 2
_FLUSH_SECONDS = 10
_QUEUE = 50_000

log = logging.getLogger(__name__)


def _context(trace_id: str, span_id: int) -> SpanContext:
    return SpanContext(int(trace_id, 16), span_id, is_remote=False, trace_flags=_SAMPLED)


def _load(name: str) -> SpanExporter:
    known = {point.name: point for point in entry_points(group="opentelemetry_traces_exporter")}
    if name == "otlp":
        name = "otlp_proto_grpc" if otlp_setting("PROTOCOL") == "grpc" else "otlp_proto_http"
    if name == "otlp_proto_grpc" and name not in known:
        raise InputError(
            "Traces over gRPC need the package opentelemetry-exporter-otlp-proto-grpc. Install "
            "it, or set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf and the port to 4318."
        )
    if name not in known:
        offer = suggest(name, ["otlp", "none", *known])
        raise InputError(f"OTEL_TRACES_EXPORTER names {name[:50]!r}, which is not there. {offer}")
    exporter: SpanExporter = known[name].load()()
    return exporter


class _Watched(SpanExporter):
    """Knows how long the batch under way has taken, and tells once of spans that are lost."""

    def __init__(self, inner: SpanExporter) -> None:
        self._inner, self._failing = inner, False
        self.busy_since: float | None = None

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.busy_since, result = time.monotonic(), SpanExportResult.FAILURE
        try:
            result = self._inner.export(spans)
        finally:
            self.busy_since = None
            if result is SpanExportResult.SUCCESS:
                self._failing = False
            else:
                self.complain()
        return result

    def complain(self) -> None:
        if not self._failing:
            self._failing = True
            log.warning(
                "The collector does not take the traces, so they are dropped. "
                "Start it, or correct OTEL_EXPORTER_OTLP_ENDPOINT."
            )

    def shutdown(self) -> None:
        self._inner.shutdown()


class Exporter:
    def __init__(self, wanted: Sequence[str], *, with_text: bool) -> None:
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)
        self.with_text, self._only_otlp, self._used = with_text, list(wanted) == ["otlp"], False
        self.renamed: dict[str, str] = {}
        self._resource = cache(self._describe)
        self.samples = lru_cache(10_000)(self._samples)
        queue = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE
        delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else 500
        try:
            self._provider = TracerProvider(shutdown_on_exit=False)
            self._outlets = [_Watched(_load(name)) for name in wanted]
            self._processors = [BatchSpanProcessor(each, queue, delay) for each in self._outlets]
        except ValueError as error:
            raise InputError(f"An OTEL_ variable is wrong: {error}") from None

    def _samples(self, trace_id: str) -> bool:
        """The standard samplers go by the trace id alone, so that every process agrees."""
        verdict = self._provider.sampler.should_sample(None, int(trace_id, 16), "")
        return verdict.decision is Decision.RECORD_AND_SAMPLE

    def _describe(self, service: str) -> Resource:
        defaults = Resource({"service.namespace": "folkmoot", "service.version": VERSION})
        name = Resource({"service.name": self.renamed.get(service, service)})
        return defaults.merge(self._provider.resource).merge(name)

    def export(self, span: "Span", end: int) -> None:
        self._used = True
        readable = ReadableSpan(
            span.name,
            _context(span.trace_id, span.id),
            _context(span.trace_id, span.parent_id) if span.parent_id else None,
            self._resource(span.service),
            span.attributes,
            links=[Link(_context(*link)) for link in span.links],
            kind=SpanKind.CLIENT if names.OPERATION in span.attributes else SpanKind.INTERNAL,
            status=_UNSET if span.error is None else Status(StatusCode.ERROR, span.error),
            start_time=span.start,
            end_time=end,
            instrumentation_scope=_SCOPE,
        )
        for processor in self._processors:
            processor.on_end(readable)

    def close(self) -> None:
        """Send what is left, but do not wait for a collector that is down or stuck."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        refused = threading.Event()
        if self._only_otlp and self._used:
            threading.Thread(target=_probe, args=[refused], daemon=True).start()
        for processor, outlet in zip(self._processors, self._outlets, strict=True):
            closing = threading.Thread(target=processor.shutdown, daemon=True)
            closing.start()
            while closing.is_alive():
                now = time.monotonic()
                stuck = now - (outlet.busy_since or now) > _STUCK_SECONDS
                if stuck or refused.is_set() or now > deadline:
                    outlet.complain()
                    break
                closing.join(0.02)


def _probe(refused: threading.Event) -> None:
    """The SDK would go on trying a closed port for seconds."""
    try:
        url = urlsplit(otlp_setting("ENDPOINT"))
        if url.hostname and url.port:
            socket.create_connection((url.hostname, url.port), _STUCK_SECONDS).close()
    except ConnectionRefusedError:
        refused.set()
    except (OSError, ValueError):
        return
