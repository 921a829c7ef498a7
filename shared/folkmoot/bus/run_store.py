"""Reads runs: their status, their logs and their journals."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from folkmoot.bus.connection import Connection
from folkmoot.bus.journal import unpack
from folkmoot.bus.names import RUN_ID
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.events import FORMAT, Event, RunForked, Setup, parse_event
from folkmoot.domain.participants import participants_in
from folkmoot.errors import InputError, UnknownRunError
from folkmoot.slicing import in_slices, paced_async

ADJUSTED = "adjusted:"
"""Starts the name of each count of adjustments in a run's status."""

USAGE_COUNTS = ("calls", "input_tokens", "output_tokens", "tokens")

_FIRST_PAGE, _PAGE = 100, 1000
_PAGE_BYTES = 4 * 2**20


class RunInfo(Frozen):
    """Where a run stands."""

    # It is public, so it is built at once, and `help` shows its fields.
    model_config = ConfigDict(defer_build=False)

    run: str
    kind: str
    name: str
    status: Literal["running", "waiting", "paused", "ended"]
    reason: str | None = None
    """Why it paused or ended."""
    detail: str | None = None
    stage: str | None = None
    state: str | None = None
    waiting_for: str | None = None
    seq: int
    seed: int
    trace_id: str
    parent: str | None = None
    started_at: str
    ended_at: str | None = None
    usage: Json = Field(default_factory=dict)
    deployed: str | None = None
    """The deployed scenario that it was started from, as `NAME@N`."""
    token: str | None = None
    """The name of the scoped token that started it."""
    source: str | None = None
    """The run that it was forked from."""
    forked_at: int | None = None
    """The `seq` of the last event that it shares with `source`."""
    changes: list[str] = Field(default_factory=list)
    """What the fork changed, such as "budget 24,000 to 18,000"."""
    study: str | None = None
    """The id of the study that it belongs to."""
    condition: str | None = None
    """Its condition in that study, such as "floor=19000"."""


class LogEntry(NamedTuple):
    """An event as it is stored."""

    run: str
    seq: int
    raw: bytes
    cause: bytes
    """On the first event of a decision: the key of the reply that led to it, or external input."""

    def event(self) -> Event:
        return parse_event(self.raw)

    def is_a(self, kind: str) -> bool:
        """Tell the event's type without parsing it, as the log always writes that key first."""
        start = self.raw.index(b'"type":"') + 8
        return self.raw.startswith(kind.encode() + b'"', start)


async def parse_entries(entries: Sequence[LogEntry]) -> list[Event]:
    return [entry.event() async for entry in paced_async(entries)]


def _seq(entry_id: bytes) -> int:
    return int(entry_id.partition(b"-")[0])


def _entries(run: str, rows: Any) -> list[LogEntry]:
    if not all(b"event" in fields for _, fields in rows):
        raise InputError(f"Another program wrote to the log of {run}. Remove that run.")
    return [
        LogEntry(run, _seq(entry_id), fields[b"event"], fields.get(b"cause", b""))
        for entry_id, fields in rows
    ]


def instance_in(meta: dict[str, str]) -> str:
    """Return what tells a run from a removed run of the same name."""
    return meta["born"]


def usage_in(meta: dict[str, str]) -> Json:
    """Return what a run has spent, from its stored status."""
    models = sorted(name.removeprefix("model:") for name in meta if name.startswith("model:"))
    usage: Json = {name: int(meta.get(name, 0)) for name in USAGE_COUNTS}
    usage |= {"cost": float(meta.get("cost", 0)), "models": models}
    if "calls_saved" in meta:
        usage["calls_saved"] = int(meta["calls_saved"])
    if adjusted := sorted(name for name in meta if name.startswith(ADJUSTED)):
        usage["adjustments"] = {name.removeprefix(ADJUSTED): int(meta[name]) for name in adjusted}
    return usage


def _info(run: str, meta: dict[str, str]) -> RunInfo:
    values: Json = {key: value for key in RunInfo.model_fields if (value := meta.get(key))}
    if meta["status"] == "running" and meta.get("waiting_for"):
        values["status"] = "waiting"
    values.setdefault("trace_id", instance_in(meta))
    values["study"] = meta.get("pool")
    values["forked_at"] = int(meta.get("setup_seq", 1)) - 1 or None
    values["changes"] = json.loads(meta.get("changes", "[]"))
    return RunInfo(**values, run=run, usage=usage_in(meta))


def _decoded(raw: Any) -> dict[str, str]:
    return {key.decode(): value.decode(errors="replace") for key, value in raw.items()}


class RunStore:
    """The stored runs of a namespace, for reading."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._with_retry = connection, connection.with_retry
        self.redis, self.keys = connection.redis, connection.keys

    @property
    def last_outage(self) -> float:
        """What was read before this time, on the monotonic clock, may have been lost since."""
        return self.connection.last_outage

    async def meta(self, run: str) -> dict[str, str]:
        """Return the run's stored status, or raise UnknownRunError."""
        if not RUN_ID.fullmatch(run):
            raise UnknownRunError(run)
        raw = await self._with_retry(lambda: self.redis.hgetall(self.keys.meta(run)))
        if not raw:
            raise UnknownRunError(run)
        meta = _decoded(raw)
        if int(meta["format"]) > FORMAT:
            raise InputError(f"The run {run} was stored by a newer Folkmoot. Upgrade to open it.")
        return meta

    async def info(self, run: str) -> RunInfo:
        return await self._with_source(_info(run, await self.meta(run)))

    async def infos(self, runs: Sequence[str]) -> list[RunInfo]:
        """Return the status of those of `runs` that exist."""
        found = await self.connection.for_each(
            runs, lambda pipeline, run: pipeline.hgetall(self.keys.meta(run))
        )
        infos = (_info(run, _decoded(raw)) for run, raw in zip(runs, found, strict=True) if raw)
        return [await self._with_source(info) for info in infos]

    async def _with_source(self, info: RunInfo) -> RunInfo:
        """A fork that the first release stored names its source only in its log."""
        if info.forked_at and not info.source:
            for event in await self.events(info.run, info.forked_at, info.forked_at + 1):
                if isinstance(event, RunForked):
                    return info.model_copy(update={"source": event.source})
        return info

    async def newest(self, limit: int | None = None) -> list[RunInfo]:
        if limit is not None and limit < 1:
            return []
        last = -1 if limit is None else limit - 1
        runs: Any = await self._with_retry(lambda: self.redis.zrevrange(self.keys.runs, 0, last))
        return await self.infos([run.decode() for run in runs])

    async def started_by(self, time: int | None, count: int) -> list[tuple[int, str]]:
        """Return the start and id of the `count` newest runs that started by `time`.

        Times are in microseconds, and None is now.
        """
        newest = "+inf" if time is None else time
        read = partial(self.redis.zrevrangebyscore, self.keys.runs, newest, "-inf", 0, count)
        rows: Any = await self._with_retry(partial(read, withscores=True))
        return [(int(started), run.decode()) for run, started in rows]

    async def starts(self) -> dict[str, int]:
        """Return when each top-level run started, in microseconds, oldest first."""
        read = partial(self.redis.zrange, self.keys.runs, 0, -1, withscores=True)
        rows: Any = await self._with_retry(read)
        return {run.decode(): int(started) for run, started in rows}

    async def running(self, scope: str) -> list[str]:
        """Return the top-level runs of a deployment that are neither paused nor ended."""
        return await self.connection.members(self.keys.in_scope(scope).running)

    async def children(self, run: str) -> list[str]:
        return await self.connection.members(self.keys.children(run))

    async def entries(self, run: str, after: int = 0, upto: int | None = None) -> list[LogEntry]:
        """Return the events from number `after` + 1 to `upto`, unparsed."""
        end = "+" if upto is None else f"{upto}-0"
        entries: list[LogEntry] = []
        count = _FIRST_PAGE
        while True:
            read = partial(self.redis.xrange, self.keys.log(run), f"{after + 1}-0", end, count)
            page = _entries(run, await self._with_retry(read))
            entries += page
            if len(page) < count or page[-1].seq == upto:
                return entries
            # One event can take megabytes, and Redis serves nobody else while it writes a page.
            size = sum(len(entry.raw) for entry in page)
            after, count = page[-1].seq, min(count * _PAGE_BYTES // size + 1, _PAGE)

    async def entries_at(self, places: Sequence[tuple[str, int]]) -> list[list[LogEntry]]:
        """For each run and number, return that event and the next, as far as they exist.

        This takes one round trip, and does not wait for a Redis that is down.
        """
        pipeline = self.redis.pipeline(transaction=False)
        for run, seq in places:
            pipeline.xrange(self.keys.log(run), f"{seq}-0", f"{seq + 1}-0")
        found = zip(places, await pipeline.execute(), strict=True)
        return [_entries(run, rows) for (run, _), rows in found]

    async def events(self, run: str, after: int = 0, upto: int | None = None) -> list[Event]:
        return await parse_entries(await self.entries(run, after, upto))

    async def setup(self, run: str) -> Setup:
        """Return the event that holds the scenario and seed in force."""
        seq = int((await self.meta(run)).get("setup_seq", 1))
        events = await self.events(run, seq - 1, seq)
        if not events or not isinstance(events[0], Setup):
            raise UnknownRunError(run)
        return events[0]

    async def participants(self, run: str) -> list[Agent]:
        """Return those who take part in a run. Drawing very many of them holds nothing else up."""
        setup = await self.setup(run)
        first = await self.events(run, upto=1) if setup.seq > 1 else []
        return await in_slices(participants_in, [*first, setup])

    async def journal(self, run: str) -> dict[str, Json]:
        raw: Any = await self._with_retry(lambda: self.redis.hgetall(self.keys.journal(run)))
        return unpack(raw)

    async def follow(
        self, cursors: dict[str, int], on_quiet: Callable[[], Awaitable[None]] | None = None
    ) -> AsyncIterator[list[LogEntry]]:
        """Yield the events after each run's cursor as they come, until each has ended or is paused.

        A run need not exist yet. `on_quiet` is awaited after each second without an event.
        """
        cursors = dict(cursors)
        while cursors:
            if not (entries := await self._read(cursors)):
                await self._drop_stopped(cursors)
                if on_quiet:
                    await on_quiet()
                continue
            yield entries
            paused = []
            for run, last in {entry.run: entry for entry in entries}.items():
                cursors[run] = last.seq
                if last.is_a("run.ended"):
                    del cursors[run]
                elif last.is_a("run.paused"):
                    paused.append(run)
            # A run that has been resumed since is followed further.
            for info in await self.infos(paused):
                if info.seq <= cursors[info.run]:
                    del cursors[info.run]
            # Each read names every stream, so many runs are read less often and in bulk.
            await asyncio.sleep(min(len(cursors) / 2500, 3))

    async def wait_for_events(self, cursors: dict[str, int], timeout: float) -> dict[str, int]:
        """Wait for an event after any cursor. Return the next number of each run that has one.

        An outage looks like a quiet spell.
        """
        async with self.connection.best_effort():
            found = await self._xread(cursors, count=1, block=int(timeout * 1000))
            return {run: _seq(rows[0][0]) for run, rows in found.items()}
        await asyncio.sleep(0.5)
        return {}

    async def _read(self, cursors: dict[str, int]) -> list[LogEntry]:
        """Wait up to a second for events. No one command names enough runs to hold Redis up."""
        runs = list(cursors)
        block = 1000 if len(runs) <= _PAGE else None
        entries: list[LogEntry] = []
        for start in range(0, len(runs), _PAGE):
            part = {run: cursors[run] for run in runs[start : start + _PAGE]}
            found = await self._with_retry(partial(self._xread, part, _PAGE, block))
            for run, rows in found.items():
                entries += _entries(run, rows)
        if not entries and not block:
            await asyncio.sleep(1)
        return entries

    async def _xread(self, cursors: dict[str, int], count: int, block: int | None) -> Json:
        """Return the rows after each cursor, by run."""
        streams: Any = {self.keys.log(run): f"{seq}-0" for run, seq in cursors.items()}
        found: Any = await self.redis.xread(streams, count, block)
        return {key.decode().removeprefix(self.keys.log("")): rows for key, rows in found or ()}

    async def _drop_stopped(self, cursors: dict[str, int]) -> None:
        """Stop following a run that was removed, or that stopped before its cursor."""
        found = {info.run: info for info in await self.infos(list(cursors))}
        for run, seq in list(cursors.items()):
            info = found.get(run)
            removed = info is None and seq > 0
            if removed or (info and info.status in ("ended", "paused") and info.seq <= seq):
                del cursors[run]
