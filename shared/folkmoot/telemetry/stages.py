"""An owner's spans: the run, its stages (turn 1, turn 2...) and each decision within them.

The ids of a run's and a stage's span follow from their names. So hops can hang below a span that
is sent only when it is over, by whichever replica sees that.
"""

import hashlib
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from folkmoot.bus.wire import Delivery
from folkmoot.domain.events import Event, MoveRefused
from folkmoot.domain.machine import Machine
from folkmoot.telemetry import names
from folkmoot.telemetry.tracing import Span, Tracer, traceparent


def span_id(trace_id: str, stage: str = "") -> int:
    return int.from_bytes(hashlib.blake2b(f"{trace_id}{stage}".encode(), digest_size=8).digest())


def _nanoseconds(at: str) -> int:
    return int(datetime.fromisoformat(at).timestamp() * 1e9) if at else time.time_ns()


class Stages:
    def __init__(self, tracer: Tracer, machine: Machine[Any]) -> None:
        self._tracer = tracer
        self._stage = machine.stage()
        self._born = self._since = _nanoseconds(machine.started.at)

    def skip_to(self, machine: Machine[Any], at: str) -> None:
        """Note a stage that began in an event which was read from the log."""
        if self._tracer.enabled and (stage := machine.stage()) != self._stage:
            self._stage, self._since = stage, _nanoseconds(at)

    def parent(self, machine: Machine[Any]) -> str:
        """Return the `traceparent` of the stage under way."""
        return traceparent(machine.trace_id, span_id(machine.trace_id, machine.stage()))

    def record(
        self, machine: Machine[Any], deliveries: Sequence[Delivery], events: Sequence[Event]
    ) -> None:
        """Send the spans that a commit finished."""
        trace_id, exporter = machine.trace_id, self._tracer.exporter
        root = Span(exporter, machine.service, machine.scenario.name, trace_id)
        root.id, root.start = span_id(trace_id), self._born
        stage = root.child(self._stage)
        stage.id, stage.start = span_id(trace_id, self._stage), self._since

        with stage.child("decide") as span:
            # An entry's id is the time it was sent, so the span includes its wait in the queue.
            span.start = max(int(deliveries[0].id.partition("-")[0]) * 1_000_000, self._since)
            span.start = min(span.start, time.time_ns())
            kinds = " ".join(dict.fromkeys(event.type for event in events))
            span.set({names.EVENTS: kinds, names.REDELIVERED: any(d.strikes for d in deliveries)})
            if any(isinstance(event, MoveRefused) for event in events):
                span.name = "refuse"
                span.fail("The move was refused. The run's log has the reason.")
        if machine.ended or machine.stage() != self._stage:
            stage.end()
            self._stage, self._since = machine.stage(), time.time_ns()
        if ended := machine.ended:
            root.set({names.RUN: machine.run, names.REASON: ended.reason})
            if ended.reason == "failed":
                root.fail(ended.detail)
            root.end()
