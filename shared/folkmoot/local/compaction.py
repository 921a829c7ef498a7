"""Keeps the private Redis's file small. It logs every message, which is many times what stays."""

import asyncio
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

_WORTHWHILE = 2**20
_SECONDS = 5


async def compact(redis: Redis) -> None:
    """Rewrite the file if it has doubled. Left alone, Redis waits until it is 64 MB."""
    with suppress(RedisError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            facts = await redis.info("persistence")
            base = facts["aof_base_size"]
            if facts["aof_current_size"] - base < max(base, _WORTHWHILE):
                return
            await redis.bgrewriteaof()
            # Stopping the server would abandon the rewrite.
            while (await redis.info("persistence"))["aof_rewrite_in_progress"]:
                await asyncio.sleep(0.01)
