"""Decides when a job is large enough for sender processes, and which one takes a request."""

import asyncio
import time

from folkmoot.llm.senders.process import SenderProcess

LARGE_JOB = 100
"""Calls a second from which another process repays its start."""

_CALLS_A_PROCESS = 500
"""Calls a second that keep one sender about half busy."""


class SenderPool:
    """Up to `most` sender processes, started as the rate of calls grows.

    Until one is ready, and if all have died, the job sends its requests itself.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._senders: list[SenderProcess] = []
        self._calls, self._counted_since = 0, time.monotonic()

    def expect(self, calls_a_second: float) -> None:
        """Start the processes that this rate calls for."""
        if calls_a_second >= LARGE_JOB:
            wanted = min(1 + int(calls_a_second / _CALLS_A_PROCESS), self._most)
            self._senders += [SenderProcess() for _ in range(wanted - len(self._senders))]

    def choose(self) -> SenderProcess | None:
        """Count a call, and return the least busy process for it, if any is ready."""
        self._calls += 1
        if (seconds := time.monotonic() - self._counted_since) >= 1:
            self.expect(self._calls / seconds)
            self._calls, self._counted_since = 0, time.monotonic()
        ready = (sender for sender in self._senders if sender.ready)
        return min(ready, key=lambda sender: sender.in_flight, default=None)

    async def aclose(self) -> None:
        self._most = 0
        await asyncio.gather(*(sender.aclose() for sender in self._senders))
