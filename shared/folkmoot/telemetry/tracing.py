"""Spans with chosen ids and parents, which is how hops in many processes make one flat trace."""

import asyncio
import os
import random
import re
import time
from dataclasses import dataclass, field
from types import TracebackType
from typing import TYPE_CHECKING, Self

from folkmoot.telemetry.names import Attributes

if TYPE_CHECKING:
    from folkmoot.telemetry.export import Exporter

_TRACEPARENT = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")


def traceparent(trace_id: str, span_id: int) -> str:
    return f"00-{trace_id}-{span_id:016x}-01"


def tracing_wanted() -> bool:
    """Whether the standard variables name a collector."""
    env = os.environ
    if env.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    named = env.get("OTEL_EXPORTER_OTLP_ENDPOINT") or env.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    return env.get("OTEL_TRACES_EXPORTER", "otlp" if named else "none") != "none"


@dataclass(slots=True)
class Span:
    """Without an exporter it records nothing."""

    exporter: "Exporter | None" = None
    service: str = ""
    name: str = ""
    trace_id: str = ""
    parent_id: int = 0
    id: int = 0
    start: int = 0
    attributes: Attributes = field(default_factory=dict)
    error: str | None = None
    links: list[tuple[str, int]] = field(default_factory=list)

    @property
    def recording(self) -> bool:
        return self.exporter is not None

    def set(self, attributes: Attributes) -> None:
        if self.exporter:
            self.attributes |= attributes

    def fail(self, error: str) -> None:
        if self.exporter:
            self.error = error

    def child(self, name: str) -> "Span":
        if not self.exporter:
            return self
        ident = random.getrandbits(64) or 1
        return Span(
            self.exporter, self.service, name, self.trace_id, self.id, ident, time.time_ns()
        )

    def end(self) -> None:
        if self.exporter:
            self.exporter.export(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            self.fail(str(error))
        self.end()


_UNTRACED = Span()


class Tracer:
    def __init__(self) -> None:
        self.exporter: Exporter | None = None
        if tracing_wanted():
            # The SDK is slow to import, and most commands have no collector.
            from folkmoot.telemetry import export

            self.exporter = export.Exporter()

    @property
    def enabled(self) -> bool:
        return self.exporter is not None

    def span(self, service: str, name: str, parent: str) -> Span:
        """Start a span below a `traceparent`."""
        if not self.exporter or not (match := _TRACEPARENT.fullmatch(parent)):
            return _UNTRACED
        return Span(self.exporter, service, trace_id=match[1], id=int(match[2], 16)).child(name)

    async def aclose(self) -> None:
        if self.exporter:
            await asyncio.to_thread(self.exporter.close)
