"""Runs the Lua operations. All that are asked for at about the same time share one round trip."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from pydantic_core import to_json
from redis.asyncio import Redis
from redis.exceptions import RedisError

from folkmoot.bus.connection import explain, is_outage
from folkmoot.bus.keys import Keys

T = TypeVar("T")

_PARTS = ("common", "commit", "work", "control", "leases", "dispatch")
_BATCH = 256

log = logging.getLogger(__name__)


class ScriptError(Exception):
    """One operation failed inside Redis."""


@cache
def _source() -> str:
    folder = files(__package__) / "lua"
    return "\n".join((folder / f"{part}.lua").read_text("utf-8") for part in _PARTS)


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Scripts:
    """A service waits for Redis for ever (`patience` None); a client for that many seconds."""

    def __init__(self, redis: Redis, keys: Keys, url: str, patience: float | None) -> None:
        self.redis, self.keys, self.url, self.patience = redis, keys, url, patience
        self.last_outage = -1e9
        """When Redis last failed, on the monotonic clock."""
        self._script = redis.register_script(_source())
        self._names = to_json(keys.for_lua())
        self._queue: list[tuple[bytes, asyncio.Future[list[Any]]]] = []
        self._flusher: asyncio.Task[None] | None = None

    async def call(self, op: str, **arguments: Any) -> list[Any]:
        """Run an operation. Each may safely run twice, as it does when its answer is lost."""
        payload = to_json({"op": op} | {k: v for k, v in arguments.items() if v is not None})
        result: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._queue.append((payload, result))
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())
        return await result

    async def _flush(self) -> None:
        try:
            while self._queue:
                batch, self._queue = self._queue[:_BATCH], self._queue[_BATCH:]
                await self._run(batch)
        finally:
            self._flusher = None

    async def _run(self, batch: list[tuple[bytes, asyncio.Future[list[Any]]]]) -> None:
        payloads = [payload for payload, _ in batch]

        def attempt() -> Awaitable[list[Any]]:
            calm = int((time.monotonic() - self.last_outage) * 1000)
            return self._script([self.keys.runs], [self._names, timestamp(), calm, *payloads])

        try:
            results = await self.surely(attempt)
        except Exception as error:
            results = [error] * len(batch)
        for (_, future), result in zip(batch, results, strict=True):
            if future.done():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            elif result and result[0] == b"error":
                future.set_exception(ScriptError(result[1].decode(errors="replace")))
            else:
                future.set_result(result)

    async def surely(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Await `attempt()`, again and again while Redis is down or full."""
        since = None
        while True:
            try:
                return await attempt()
            except RedisError as error:
                if not is_outage(error):
                    raise
                now = time.monotonic()
                if self.patience is None and now - self.last_outage > 5:
                    log.error("%s", explain(error, self.url))
                self.last_outage, since = now, since or now
                if self.patience is not None and now - since >= self.patience:
                    raise explain(error, self.url) from None
                await asyncio.sleep(min(0.05 + (now - since) / 4, 1))

    async def aclose(self) -> None:
        if flusher := self._flusher:
            flusher.cancel()
            await asyncio.gather(flusher, return_exceptions=True)
