"""The stored form of a journal: a field for each reply, compressed into one when the run ends."""

import json
import zlib
from importlib.resources import files
from typing import Any

from folkmoot.bus.scripts import Scripts
from folkmoot.domain.base import Json

_PACKED = b"packed"
"""No reply has this name, as theirs hold a slash."""
_MOST = 4000
"""Lua cannot pass many more arguments than this. The rest stay as they are."""


def unpack(fields: dict[bytes, bytes]) -> dict[str, Json]:
    packed = fields.pop(_PACKED, None)
    replies: dict[str, Json] = json.loads(zlib.decompress(packed)) if packed else {}
    return replies | {name.decode(): json.loads(reply) for name, reply in fields.items()}


class Packer:
    def __init__(self, scripts: Scripts) -> None:
        self._redis, self._keys = scripts.redis, scripts.keys
        source = (files(__package__) / "lua" / "pack.lua").read_text("utf-8")
        self._script = scripts.redis.register_script(source)

    async def pack(self, run: str) -> None:
        """Only replay reads an ended run's journal, and packed it takes a third of the memory."""
        fields: Any = await self._redis.hgetall(self._keys.journal(run))
        if not fields or _PACKED in fields:
            return
        names = list(fields)[:_MOST]
        pairs = (b"%s:%s" % (json.dumps(name.decode()).encode(), fields[name]) for name in names)
        packed = zlib.compress(b"{%s}" % b",".join(pairs))
        keys = [self._keys.meta(run), self._keys.journal(run)]
        await self._script(keys, [_PACKED, packed, *names])
