"""The one write by which a run moves forward."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from folkmoot.bus.notices import notice_of
from folkmoot.bus.scripts import Scripts
from folkmoot.bus.stream_entries import Envelope, flat
from folkmoot.domain.events import (
    Event,
    RunEnded,
    RunPaused,
    RunStarted,
    Setup,
    parse_event,
)
from folkmoot.domain.scenario import Budget
from folkmoot.telemetry.run_ids import run_traceparent

_LOCK_SECONDS = 3


class CommitResult(NamedTuple):
    """Whether a commit was made, or why it was refused."""

    status: Literal["done", "conflict", "exists", "gone", "held", "settled"]
    """After `gone` and `held` the inputs are dealt with; after the other refusals they are not."""
    settled: str = ""
    """The input that somebody else had acknowledged."""


class StepLock(NamedTuple):
    """The answer to a replica that asks to be the only one to work on a run's next step."""

    granted: bool
    is_paused: bool
    seq: int
    """The length of the log."""
    news: list[Event]
    """The events that the replica lacks, if they are few."""


async def lock_step(scripts: Scripts, run: str, instance: str, seq: int, holder: str) -> StepLock:
    """Take or renew the lock, for a replica that knows `seq` events. A commit gives it up.

    The lock only spares wasted work: it is the commit that lets one replica win each step.
    """
    granted, paused, length, *news = await scripts.call(
        "lock_step", run=run, instance=instance, seq=seq, holder=holder, ms=_LOCK_SECONDS * 1000
    )
    return StepLock(bool(granted), bool(paused), length, list(map(parse_event, news)))


def budget_fields(budget: Budget) -> dict[str, str]:
    limits = {name: getattr(budget, name) for name in Budget.model_fields}
    return {f"max_{name}": str(limit) for name, limit in limits.items() if limit is not None}


def initial_status(started: RunStarted, service: str) -> dict[str, str]:
    """Return the status fields that a run has from its first event."""
    record = {
        "format": str(started.format),
        "kind": str(started.scenario.get("kind", "conversation")),
        "name": str(started.scenario.get("name", "untitled")),
        "seed": str(started.seed),
        "service": service,
    }
    if context := started.within:
        return record | {"parent": context.parent, "parent_key": context.key}
    if started.deployed:
        record["deployed"] = started.deployed
    return record | trace_fields(started)


def trace_fields(setup: Setup) -> dict[str, str]:
    """Return the status fields that say where a top-level run is traced."""
    return {"trace_id": setup.trace_id, "traceparent": run_traceparent(setup)}


@dataclass(slots=True)
class Commit:
    """One atomic step: append `events` after number `seq`, send `sends`, acknowledge `inputs`."""

    run: str
    root: str
    instance: str
    """Tells the run from a removed run of the same name."""
    seq: int
    inputs: Sequence[tuple[str, str]] = ()
    create: dict[str, str] | None = None
    events: list[tuple[Event, str]] = field(default_factory=list)
    """Each with its cause."""
    summary: dict[str, str] = field(default_factory=dict)
    sends: list[Envelope] = field(default_factory=list)
    timer: tuple[str, int] | tuple[()] | None = None
    """A key and milliseconds set the run's deadline, and an empty tuple clears it."""
    pause: RunPaused | None = None
    locked: bool = False
    """The step was worked out under `lock_step`."""

    def _stored(self, event: Event, cause: str) -> tuple[str, ...]:
        notice = notice_of(event) if self.run == self.root else None
        return (event.body(), cause, notice) if notice else (event.body(), cause)

    async def send(self, scripts: Scripts) -> CommitResult:
        last = self.events[-1][0] if self.events else None
        summary = self.summary
        if isinstance(last, RunEnded):
            summary = summary | {"reason": last.reason, "detail": last.detail, "waiting_for": ""}
        result = await scripts.call(
            "commit",
            run=self.run,
            root=self.root,
            instance=self.instance,
            seq=self.seq,
            inputs=self.inputs,
            create=flat(self.create) if self.create else None,
            events=[self._stored(event, cause) for event, cause in self.events],
            ends=isinstance(last, RunEnded),
            summary=flat(summary),
            sends=self.sends,
            timer=self.timer,
            pause=(self.pause.reason, self.pause.detail) if self.pause else None,
            locked=self.locked or None,
        )
        return CommitResult(*(part.decode() for part in result))
