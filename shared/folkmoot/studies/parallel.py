"""Holds the runs of a study or a test a few at a time."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from folkmoot.settings import Settings

T = TypeVar("T")

MOST_PARALLEL = 256

_PARALLEL = 16


def default_parallel(settings: Settings) -> int:
    """Return how many runs to hold at once. The local model takes one, to reuse its prefix."""
    is_local = settings.needs_local_model and settings.redis_url is None
    return min(settings.concurrency or (1 if is_local else _PARALLEL), MOST_PARALLEL)


async def in_parallel(
    work: Callable[[T], Awaitable[bool]], items: Iterable[T], parallel: int
) -> None:
    """Call `work` on the items in order, up to `parallel` at once.

    Once a call returns False, no more are started. An error cancels those under way too.
    """
    waiting = deque(items)

    async def worker() -> None:
        while waiting:
            if not await work(waiting.popleft()):
                waiting.clear()

    # A TaskGroup would wrap an error in a group, and callers catch it by its type.
    workers = [asyncio.create_task(worker()) for _ in range(parallel)]
    try:
        await asyncio.gather(*workers)
    finally:
        waiting.clear()
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
