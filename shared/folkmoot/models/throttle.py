"""Rate limits that hold across all the workers on one Redis."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from importlib import resources

from redis.asyncio import Redis


class RedisThrottle:
    """Admits no more than the limits in any sliding window, by Redis's clock."""

    def __init__(self, redis: Redis, key_for: Callable[[str], str], *, window: float = 60) -> None:
        source = resources.files("folkmoot.models").joinpath("throttle.lua").read_text("utf-8")
        self._admit = redis.register_script(source)
        self._key_for, self._window_ms = key_for, round(window * 1000)
        self._queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def wait(
        self,
        endpoint_key: str,
        tokens: int,
        requests_per_minute: int | None,
        tokens_per_minute: int | None,
    ) -> bool:
        """Return once the call may start: True if it had to wait."""
        keys = [self._key_for(endpoint_key)]
        args = [tokens, requests_per_minute or 0, tokens_per_minute or 0, self._window_ms]
        # Only the head of a worker's queue asks, so small calls cannot starve a large one.
        queue = self._queues[endpoint_key]
        waited = queue.locked()
        async with queue:
            while milliseconds := await self._admit(keys, args):
                waited = True
                await asyncio.sleep(milliseconds / 1000)
        return waited
