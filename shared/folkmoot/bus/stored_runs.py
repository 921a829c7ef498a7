"""A run's stored parts, read out of Redis and written back in one piece."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from pydantic import Field

from folkmoot.bus.bus import Bus
from folkmoot.bus.commit import budget_fields, initial_status, trace_fields
from folkmoot.bus.notices import notice_of
from folkmoot.bus.run_store import ADJUSTED, LogEntry, RunStore, usage_in
from folkmoot.bus.scripts import lua_source
from folkmoot.bus.stream_entries import Envelopes, pairs
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.events import RunEnded, RunPaused, RunStarted, Setup
from folkmoot.domain.forks import CHANGING_EVENTS, forks_in
from folkmoot.domain.messages import Inject, Proceed, Say
from folkmoot.domain.scenario import Budget
from folkmoot.domain.validation import KINDS
from folkmoot.slicing import in_slices, paced

ORIGIN_FIELDS = ("pool", "token", "condition", "design")
"""The fields of `RootExtras` that a run's status has under the same names."""

_NO_SCOPE = "-"
"""The scope of a run that no deployment has yet, so that whichever resumes it adopts it."""

_SUMMARY = {"stage", "state", "waiting_for"}
T = TypeVar("T")

_RUNS_AT_ONCE = 200
_COMMANDS_AT_ONCE = 5000


class Usage(Frozen):
    """What a run has spent."""

    calls: int = 0
    calls_saved: int = Field(0, exclude_if=lambda count: not count)
    input_tokens: int = 0
    output_tokens: int = 0
    tokens: int = 0
    cost: float = 0
    models: tuple[str, ...] = ()
    adjustments: dict[str, int] = Field(default_factory=dict)


class RunStatus(Frozen):
    """The part of a run's status that its events do not give."""

    usage: Usage = Usage()
    budget: Budget = Budget()
    stage: str = ""
    state: str = ""
    waiting_for: str = ""


class RootExtras(Frozen):
    """What a namespace keeps about a top-level run, beyond the run's own parts."""

    started: int = Field(ge=0, lt=2**53)
    """Its place in the list of runs, in microseconds."""
    pool: str = ""
    """The study whose budget it shares."""
    token: str = Field("", exclude_if=lambda name: not name)
    """The scoped token that started it."""
    condition: str = Field("", exclude_if=lambda label: not label)
    """The label of its condition in that study."""
    design: str = Field("", exclude_if=lambda design: not design)
    """Its place in that study."""
    inputs: tuple[Say | Inject, ...] = ()
    """What it was sent and has not logged. It gets them when it resumes."""


@dataclass(slots=True)
class StoredRun:
    """A run in memory: its status, its log and its journal."""

    run: str
    standing: RunStatus
    entries: list[LogEntry] = field(default_factory=list)
    journal: dict[str, Json] = field(default_factory=dict)

    def append(self, event: Json, cause: bytes = b"") -> None:
        """Add an event as this run's next one."""
        seq = len(self.entries) + 1
        head = {"run": self.run, "seq": seq, "at": event["at"], "type": event["type"]}
        raw = compact(head | {key: value for key, value in event.items() if key not in head})
        self.entries.append(LogEntry(self.run, seq, raw.encode(), cause))


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


async def read_run(runs: RunStore, run: str) -> StoredRun:
    """Read a run as it stood at one event. A live run's journal may be ahead, which is harmless."""
    meta = await runs.meta(run)
    limits = {name: meta.get(f"max_{name}") for name in Budget.model_fields}
    summary = {name: meta.get(name, "") for name in _SUMMARY}
    status = RunStatus.model_validate({"usage": usage_in(meta), "budget": limits, **summary})
    entries = await runs.entries(run, upto=int(meta["seq"]))
    return StoredRun(run, status, entries, await runs.journal(run))


def read_many(runs: RunStore, ids: Sequence[str]) -> AsyncIterator[StoredRun]:
    return _in_batches(partial(read_run, runs), ids)


def read_journals(runs: RunStore, ids: Sequence[str]) -> AsyncIterator[dict[str, Json]]:
    return _in_batches(runs.journal, ids)


async def _in_batches(read: Callable[[str], Awaitable[T]], ids: Sequence[str]) -> AsyncIterator[T]:
    for start in range(0, len(ids), _RUNS_AT_ONCE):
        for found in await asyncio.gather(*map(read, ids[start : start + _RUNS_AT_ONCE])):
            yield found


def _meta(stored: StoredRun, scope: str) -> dict[str, str]:
    started, last = stored.entries[0].event(), stored.entries[-1].event()
    assert isinstance(started, RunStarted)
    setup = next((e.event() for e in reversed(stored.entries) if e.is_a("run.forked")), started)
    assert isinstance(setup, Setup)
    standing = stored.standing
    meta = initial_status(started, KINDS[started.scenario.get("kind", "conversation")].service)
    meta |= {
        "name": str(setup.scenario.get("name", "untitled")),
        "seed": str(setup.seed),
        "born": setup.identity,
        "setup_seq": str(setup.seq),
        "started_at": setup.at,
        "seq": str(last.seq),
        "scope": scope,
        "status": "running",
    }
    if not started.within:
        meta |= trace_fields(setup)
    meta |= standing.model_dump(include=_SUMMARY)
    totals = standing.usage.model_dump(exclude={"models", "adjustments"})
    meta |= {name: str(total) for name, total in totals.items()}
    meta |= {ADJUSTED + name: str(count) for name, count in standing.usage.adjustments.items()}
    meta |= {f"model:{name}": "" for name in standing.usage.models} | budget_fields(standing.budget)
    if isinstance(last, RunEnded):
        meta |= {"status": "ended", "ended_at": last.at, "waiting_for": ""}
    if isinstance(last, RunPaused):
        meta["status"] = "paused"
    if isinstance(last, RunEnded | RunPaused):
        meta |= {"reason": last.reason, "detail": last.detail}
    return meta


def _fork_fields(root: StoredRun) -> dict[str, str]:
    entries = [entry for entry in paced(root.entries) if any(map(entry.is_a, CHANGING_EVENTS))]
    if not any(entry.is_a("run.forked") for entry in entries):
        return {}
    fork = forks_in(entry.event() for entry in entries)[-1]
    return {"source": fork.source, "changes": compact(fork.changes)}


async def write_tree(
    bus: Bus, root: StoredRun, children: Sequence[StoredRun], extras: RootExtras | None = None
) -> None:
    """Store a new run. Unless it is paused or over, this deployment goes on with it.

    The root's status comes last, so that nobody ever sees a part of the run.
    """
    await bus.server.require_room()
    extras = extras or RootExtras(started=time.time_ns() // 1000)
    meta = _meta(root, bus.keys.scope) | await in_slices(_fork_fields, root)
    meta |= {name: value for name in ORIGIN_FIELDS if (value := getattr(extras, name))}
    try:
        await bus.connection.with_retry(lambda: _write_parts(bus, root, children, extras))
        # This is not tried again, as the run may have moved on from a first attempt.
        await bus.connection.retry_for(0, lambda: _write_root(bus, root, meta, extras.started))
    except BaseException:
        await bus.remover.remove([root.run])
        raise


async def _write_root(bus: Bus, root: StoredRun, meta: Any, started: int) -> None:
    keys = bus.keys
    async with bus.redis.pipeline(transaction=True) as last:
        last.zadd(keys.runs, {root.run: started})
        if meta["status"] == "running":
            stream, *fields = bus.envelopes.to_service(meta["service"], Proceed(run=root.run))
            last.sadd(keys.running, root.run)
            entry: Any = dict(pairs(fields))
            last.xadd(stream, entry)
        else:
            meta["scope"] = _NO_SCOPE
        if meta["status"] == "ended":
            last.zadd(keys.ended, {root.run: time.time_ns() // 10**6})
        last.hset(keys.meta(root.run), mapping=meta)
        if meta["status"] == "running":
            script = lua_source("announce", "announce_fork")
            last.eval(script, 2, keys.events, keys.meta(root.run), root.run, _start_of(root))
        await last.execute()


def _start_of(fork: StoredRun) -> str:
    started = fork.entries[0].event()
    head = {"run": fork.run, "seq": 1, "at": started.at}
    return compact(head | json.loads(notice_of(started) or "{}"))


async def _write_parts(
    bus: Bus, root: StoredRun, children: Sequence[StoredRun], extras: RootExtras
) -> None:
    keys, pipeline = bus.keys, bus.redis.pipeline(transaction=False)
    held = Envelopes(keys.in_scope(_NO_SCOPE))
    for stored in (root, *children):
        pipeline.delete(*keys.of_run(stored.run))
        if stored is not root:
            meta: Any = _meta(stored, _NO_SCOPE)
            pipeline.sadd(keys.children(root.run), stored.run)
            pipeline.hset(keys.meta(stored.run), mapping=meta)
        for entry in stored.entries:
            fields: Any = {"event": entry.raw, "cause": entry.cause}
            pipeline.xadd(keys.log(stored.run), fields, id=f"{entry.seq}-0")
        for step, reply in stored.journal.items():
            pipeline.hset(keys.journal(stored.run), step, compact(reply))
        if not root.entries[-1].is_a("run.ended"):
            for message in extras.inputs:
                if message.run == stored.run:
                    envelope = held.to_service(_meta(stored, _NO_SCOPE)["service"], message)
                    pipeline.rpush(keys.held(root.run), compact(envelope))
        if len(pipeline) >= _COMMANDS_AT_ONCE:
            await pipeline.execute()
    await pipeline.execute()
