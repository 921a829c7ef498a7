"""Keeps the memories of recently used runs, and reads only what their logs have gained since."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from cachetools import LRUCache

from folkmoot.bus.run_store import LogEntry, RunStore, instance_in
from folkmoot.domain.events import RunStarted, Setup
from folkmoot.domain.participants import find_agent_id
from folkmoot.errors import InputError, UnknownRunError
from folkmoot.memory.projection import MEMORY_EVENTS, AgentMemories, MemorySetup, RunMemories

ALWAYS_KEPT = 8
"""How many runs a cache of memories holds, however large they are."""

_MOST_RUNS = 1024
_MOST_BYTES = 128 * 2**20
_PAGE = 200
_LARGE = 20_000


@dataclass(slots=True)
class _CachedRun:
    """What has been read of one run, and its rough size in bytes."""

    memories: RunMemories = field(default_factory=RunMemories)
    setups: dict[int, MemorySetup] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    size: int = 0


def _weight(run: _CachedRun) -> int:
    """Return its bytes, bounded so that the cache holds neither too many runs nor too few."""
    return min(max(run.size, _MOST_BYTES // _MOST_RUNS), _MOST_BYTES // ALWAYS_KEPT)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A run's memories at event `upto`, under the scenario of event `setup_seq`."""

    identity: tuple[str, str, int]
    setup_seq: int
    upto: int
    setup: MemorySetup
    memories: RunMemories

    @property
    def run(self) -> str:
        return self.identity[0]

    def memories_of(self, agent: str) -> AgentMemories:
        return self.memories.of(self.setup, agent, self.upto)

    def agent(self, wanted: str) -> str:
        """Return the id of the agent with this id or name."""
        return find_agent_id(wanted, self.setup.names, self.run)


async def read_log(runs: RunStore, run: str, after: int, upto: int) -> AsyncIterator[LogEntry]:
    """Yield a stretch of a log, which may be too long to hold or to fold without a break."""
    while after < upto:
        if not (entries := await runs.entries(run, after, min(after + _PAGE, upto))):
            raise UnknownRunError(run)
        for entry in entries:
            yield entry
            if len(entry.raw) > _LARGE:
                await asyncio.sleep(0)
        after = entries[-1].seq


class SnapshotCache:
    """The memories of recently used runs."""

    def __init__(self, runs: RunStore) -> None:
        self._runs = runs
        self._cache: LRUCache[tuple[str, str], _CachedRun] = LRUCache(_MOST_BYTES, _weight)

    async def get(self, run: str, upto: int = 0, setup_seq: int = 0) -> Snapshot:
        """Return a run's memories: by default at its log's end, under its current scenario."""
        meta = await self._runs.meta(run)
        upto, setup_seq = upto or int(meta["seq"]), setup_seq or int(meta.get("setup_seq", 1))
        # An id can be used again once its run is removed, and a failover can set a log back.
        key = run, f"{instance_in(meta)} {self._runs.last_outage}"
        cached = self._cache.setdefault(key, _CachedRun())
        if setup_seq not in cached.setups or cached.memories.seq < upto:
            async with cached.lock:
                if setup_seq not in cached.setups:
                    cached.setups[setup_seq] = await self._read_setup(run, setup_seq, cached)
                await self._fold(run, upto, cached, cached.setups[setup_seq])
            # Storing it again makes the cache weigh it again.
            self._cache[key] = cached
        identity = (*key, setup_seq)
        return Snapshot(identity, setup_seq, upto, cached.setups[setup_seq], cached.memories)

    async def _read_setup(self, run: str, seq: int, cached: _CachedRun) -> MemorySetup:
        entries = await self._runs.entries(run, seq - 1, seq)
        first = entries if seq == 1 else await self._runs.entries(run, upto=1)
        if not entries or not first:
            raise UnknownRunError(run)

        def parse() -> MemorySetup:
            event = entries[0].event()
            started = event if seq == 1 else first[0].event()
            assert isinstance(event, Setup)
            assert isinstance(started, RunStarted)
            if not event.scenario:
                raise InputError(f"The scenario of the run {run} was refused, so it has no agents.")
            return MemorySetup.of(event.scenario, started)

        slow = len(entries[0].raw) > _LARGE or b'"generate"' in entries[0].raw
        setup = await asyncio.to_thread(parse) if slow else parse()
        cached.size += len(entries[0].raw) + 100 * len(setup.names)
        return setup

    async def _fold(self, run: str, upto: int, cached: _CachedRun, setup: MemorySetup) -> None:
        async for entry in read_log(self._runs, run, cached.memories.seq, upto):
            if any(map(entry.is_a, MEMORY_EVENTS)):
                cached.memories.apply(entry.event(), setup)
                cached.size += len(entry.raw)
            cached.memories.seq = entry.seq
