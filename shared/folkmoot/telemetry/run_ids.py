"""The ids of a run's own spans. They follow from its log, so every process finds the same."""

import hashlib

from opentelemetry import trace
from opentelemetry.trace import INVALID_SPAN_CONTEXT, Span, SpanContext, TraceFlags

from folkmoot.domain.events import RunStarted, Setup
from folkmoot.telemetry.context import context_of, traceparent_of

_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


def caller_of(setup: Setup) -> Span | None:
    """Return the span that a run's own is below, if there is one."""
    if isinstance(setup, RunStarted) and setup.traceparent:
        return trace.get_current_span(context_of(setup.traceparent))
    return None


def span_ids(setup: Setup, stage: str = "", resumes: int = 0) -> SpanContext:
    """Return the ids of a stage's span, or of the run's."""
    name = f"{setup.identity} {resumes} {stage}".encode(errors="replace")
    span_id = int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())
    caller = caller_of(setup)
    flags = caller.get_span_context().trace_flags if caller else _SAMPLED
    try:
        return SpanContext(int(setup.trace_id, 16), span_id, is_remote=False, trace_flags=flags)
    except ValueError:  # An imported run may have any text for its trace id.
        return INVALID_SPAN_CONTEXT


def run_traceparent(setup: Setup) -> str:
    return traceparent_of(trace.NonRecordingSpan(span_ids(setup)))
