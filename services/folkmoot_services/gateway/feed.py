"""Follows logs for any number of listeners, on one blocking Redis connection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from folkmoot.bus.run_store import LogEntry, RunInfo, RunStore
from folkmoot.errors import UnknownRunError

QUIET_SECONDS = 10.0
"""After this long without an event, a listener is sent a keep-alive."""

_PAGE = 200
_READ_TIMEOUT = 0.1
"""A listener that arrives during a read joins the next one, so this bounds its delay."""


class Feed:
    """The source of live events for every listener. One task watches Redis for them all."""

    def __init__(self, runs: RunStore) -> None:
        self._runs = runs
        self._waiting: dict[asyncio.Event, tuple[str, int]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._draining = self._closed = False

    async def follow(
        self, info: RunInfo, after: int, *, to_the_last: bool = False
    ) -> AsyncIterator[list[LogEntry]]:
        """Yield events as they come, and an empty list after each quiet spell.

        It stops when the run has ended or is removed, and when the gateway begins to drain.
        A listener who cannot reconnect elsewhere stays `to_the_last`, until the feed is closed.
        """
        while not self._closed:
            if entries := await self._runs.entries(info.run, after, after + _PAGE):
                yield entries
                if entries[-1].is_a("run.ended"):
                    return
                after = entries[-1].seq
                if len(entries) == _PAGE and not self._draining:
                    continue
            if self._draining and not to_the_last:
                return
            if not await self._wait(info.run, after):
                if await self._is_over(info, after):
                    return
                yield []

    async def _is_over(self, info: RunInfo, after: int) -> bool:
        try:
            now = await self._runs.info(info.run)
        except UnknownRunError:
            return True
        return now.started_at != info.started_at or (now.status == "ended" and now.seq <= after)

    async def _wait(self, run: str, after: int) -> bool:
        """Return whether there is reason to read again, or else time out."""
        if self._closed:
            return True
        woken = asyncio.Event()
        self._waiting[woken] = run, after
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(woken.wait(), QUIET_SECONDS)
        finally:
            self._waiting.pop(woken, None)
        return woken.is_set()

    async def _watch(self) -> None:
        while self._waiting:
            cursors: dict[str, int] = {}
            for run, after in self._waiting.values():
                cursors[run] = min(after, cursors.get(run, after))
            # Listeners meet an outage themselves, at their next keep-alive.
            found = await self._runs.wait_for_events(cursors, _READ_TIMEOUT)
            for woken, (run, after) in list(self._waiting.items()):
                if found.get(run, 0) > after:
                    del self._waiting[woken]
                    woken.set()

    def drain(self) -> None:
        self._draining = True
        for woken in self._waiting:
            woken.set()
        self._waiting.clear()

    async def close(self) -> None:
        self._closed = True
        self.drain()
        if self._watcher:
            self._watcher.cancel()
            await asyncio.gather(self._watcher, return_exceptions=True)
