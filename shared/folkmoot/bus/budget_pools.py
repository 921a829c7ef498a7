"""What a study's runs share: a budget, which the workers enforce, and replies."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from folkmoot.bus.bus import Bus
from folkmoot.bus.commit import budget_fields
from folkmoot.domain.base import Json
from folkmoot.domain.scenario import Budget
from folkmoot.errors import UnavailableError

_KEPT_SECONDS = 7 * 86400
_RENEWAL_SECONDS = 3600
_RUNS_AT_ONCE = 200


@asynccontextmanager
async def shared_budget(
    bus: Bus, name: str, budget: Budget, spent: Sequence[Json]
) -> AsyncIterator[None]:
    """Hold the pool while the study runs. After a kill -9 it expires.

    A pool that is still there has counted every call. A new one starts from the usages in `spent`.
    """
    key, redis, with_retry = bus.keys.pool(name), bus.redis, bus.connection.with_retry

    async def open_pool() -> Any:
        pipeline = redis.pipeline(transaction=True)
        for unit in Budget.model_fields:
            pipeline.hsetnx(key, unit, str(sum(usage.get(unit, 0) for usage in spent)))
        for field, limit in budget_fields(budget).items():
            pipeline.hset(key, field, limit)
        pipeline.expire(key, _KEPT_SECONDS)
        return await pipeline.execute()

    async def renew() -> None:
        while True:
            await asyncio.sleep(_RENEWAL_SECONDS)
            with suppress(UnavailableError):
                await with_retry(lambda: redis.expire(key, _KEPT_SECONDS))

    await with_retry(open_pool)
    renewing = asyncio.create_task(renew())
    try:
        yield
    finally:
        renewing.cancel()
    # After an error some runs may still be going, so the pool is left to hold them, and to expire.
    await with_retry(lambda: redis.delete(key))


async def restore_shared_replies(bus: Bus, name: str, runs: Sequence[str]) -> None:
    """Put the replies that a study's earlier runs shared back into its open pool."""
    keys, for_each = bus.keys, bus.connection.for_each
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        some = runs[start : start + _RUNS_AT_ONCE]
        found = await for_each(some, lambda pipeline, run: pipeline.hgetall(keys.shared(run)))
        fields = {field: value for own in found for field, value in own.items()}
        replies = [item for item in fields.items() if item[0].startswith(b"reply:")]
        await for_each(replies, lambda pipeline, reply: pipeline.hsetnx(keys.pool(name), *reply))
