"""Reads what was handed in and is in no log yet: published scenarios, and input to runs."""

import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from redis.exceptions import ResponseError

from folkmoot.bus.bus import Bus
from folkmoot.bus.keys import GROUP, Keys
from folkmoot.bus.names import PROCESSORS
from folkmoot.bus.stream_entries import Delivery, pairs
from folkmoot.domain.messages import Inject, Say

_PAGE = 500
_INPUT_TAGS = (Say.tag, Inject.tag)


class WaitingEntries:
    """The entries that no service has dealt with, in any deployment of a namespace."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._redis, self._with_retry = bus, bus.redis, bus.connection.with_retry

    async def scenarios(self) -> list[Delivery]:
        streams = [keys.scenarios for keys in await self._deployments()]
        entries = [entry for stream in streams async for entry in self._entries(stream)]
        return await self.still_waiting(entries)

    async def queued_inputs(self) -> list[Delivery]:
        """Return the lines and the news that are on their way to runs."""
        streams = [keys.queue(name) for keys in await self._deployments() for name in PROCESSORS]
        entries = [e for stream in streams async for e in self._entries(stream) if _is_input(e)]
        return await self.still_waiting(entries)

    async def held_inputs(self, root: str) -> list[Delivery]:
        """Return the lines and the news that a paused run gets when it resumes."""
        read: Any = partial(self._redis.lrange, self._bus.keys.held(root), 0, -1)
        held = []
        for item in map(json.loads, await self._with_retry(read)):
            # The other items are timers.
            if isinstance(item, list):
                stream, *flat = item
                texts = [text.encode() for text in flat]
                held.append(Delivery(stream, "", dict(pairs(texts))))
        return list(filter(_is_input, held))

    async def still_waiting(self, entries: list[Delivery]) -> list[Delivery]:
        return [entry for entry in entries if await self._with_retry(partial(self._waits, entry))]

    async def _waits(self, entry: Delivery) -> bool:
        stream, entry_id = entry.input
        if not await self._redis.xrange(stream, entry_id, entry_id):
            return False
        try:
            groups = await self._redis.xinfo_groups(stream)
        except ResponseError as error:
            if "no such key" not in str(error):
                raise
            return False
        ours = [group for group in groups if group["name"] == GROUP.encode()]
        if not ours or _order(entry_id) > _order(ours[0]["last-delivered-id"].decode()):
            return True
        return bool(await self._redis.xpending_range(stream, GROUP, entry_id, entry_id, 1))

    async def _deployments(self) -> list[Keys]:
        scopes = ["", *await self._bus.hosts.embedded_scopes()]
        return [self._bus.keys.in_scope(scope) for scope in scopes]

    async def _entries(self, stream: str) -> AsyncIterator[Delivery]:
        """Yield the entries that a stream has now, though more may come meanwhile."""
        if await self._with_retry(partial(self._redis.type, stream)) != b"stream":
            return
        newest: Any = await self._with_retry(partial(self._redis.xrevrange, stream, count=1))
        after = "0-0"
        while newest:
            read: Any = partial(self._redis.xrange, stream, f"({after}", newest[0][0], _PAGE)
            if not (page := await self._with_retry(read)):
                return
            for entry_id, fields in page:
                after = entry_id.decode()
                yield Delivery(stream, after, fields)


def _is_input(entry: Delivery) -> bool:
    return entry.text(b"type") in _INPUT_TAGS


def _order(entry_id: str) -> tuple[int, ...]:
    return tuple(map(int, entry_id.split("-")))
