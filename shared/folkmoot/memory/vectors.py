"""Gives texts their vectors, from a cache that holds one embedding model's and no other's."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable, Sequence

import numpy as np
from cachetools import LRUCache

from folkmoot.bus.run_store import RunStore
from folkmoot.bus.vector_cache import VectorCache
from folkmoot.llm.types import Embedded
from folkmoot.memory import local_embedder
from folkmoot.memory.corpus import Vector
from folkmoot.settings import Settings

Embed = Callable[[list[str]], Awaitable[Embedded]]

_BATCH = 256
_MANY = 2000
_MOST_CACHED = 20_000
_MOST_BYTES_SENT = 6000

log = logging.getLogger(__name__)


class MixedVectorsError(Exception):
    """The endpoint has put another model behind the same name."""


class Vectors:
    """The source of texts' vectors: a cache in this process, the shared one, then the model."""

    def __init__(self, runs: RunStore, settings: Settings) -> None:
        self._cache: LRUCache[bytes, bytes] = LRUCache(_MOST_CACHED)
        self._in_flight: dict[bytes, asyncio.Event] = {}
        self._announced, self._embedded_locally = False, 0
        self._remote_model = configured = settings.embedding_model
        self.model: str | None = None
        """None: memories are searched by their words alone."""
        if configured is None and local_embedder.installed():
            self.model = local_embedder.NAME
        elif configured not in (None, "none"):
            # Two servers may give one name to different models.
            self.model = f"{configured}@{_digest(settings.base_url or '').hex()[:6]}"
        self._shared = VectorCache(runs, self.model or "")

    async def of(self, texts: Sequence[str], run: str, endpoint: Embed) -> list[Vector] | None:
        """Return the vector of each of a run's texts, or None if there is no model."""
        if not self._announced:
            self._announced = True
            await self._announce()
        if self.model is None:
            return None
        rows: list[bytes] = []
        for start in range(0, len(texts), _BATCH):
            rows += await self._rows(texts[start : start + _BATCH], run, endpoint)
        if len(set(map(len, rows))) > 1:
            raise MixedVectorsError
        return [np.frombuffer(row, np.int8) for row in rows]

    async def forget(self) -> None:
        log.warning("The embedding model %s has changed. Memories are embedded anew.", self.model)
        self._cache.clear()
        await self._shared.clear()

    async def _announce(self) -> None:
        if self.model is None:
            if self._remote_model is None:
                log.warning(
                    "There is no embedding model, so memories are searched by their words alone. "
                    "Install folkmoot[local], or set FOLKMOOT_EMBEDDING_MODEL."
                )
            return
        last = await self._shared.note_model()
        if last and last != self.model:
            log.warning(
                "The embedding model has changed from %s to %s. Memories are embedded anew.",
                last,
                self.model,
            )

    async def _rows(self, texts: Sequence[str], run: str, endpoint: Embed) -> list[bytes]:
        """Return each text's vector. What another request is already fetching is waited for."""
        digests = list(map(_digest, texts))
        wanted = dict(zip(digests, texts, strict=True))
        found: dict[bytes, bytes] = {}
        while True:
            found |= {digest: self._cache[digest] for digest in wanted if digest in self._cache}
            wanted = {digest: text for digest, text in wanted.items() if digest not in found}
            if not wanted:
                return [found[digest] for digest in digests]
            if unclaimed := {d: text for d, text in wanted.items() if d not in self._in_flight}:
                done = asyncio.Event()
                self._in_flight |= dict.fromkeys(unclaimed, done)
                try:
                    found |= await self._fetch(unclaimed, run, endpoint)
                finally:
                    done.set()
                    for digest in unclaimed:
                        del self._in_flight[digest]
            else:
                await self._in_flight[next(iter(wanted))].wait()

    async def _fetch(
        self, texts: dict[bytes, str], run: str, endpoint: Embed
    ) -> dict[bytes, bytes]:
        found = await self._shared.get(list(texts), run)
        if missing := [digest for digest in texts if digest not in found]:
            rows = await self._embed([texts[digest] for digest in missing], endpoint)
            made = dict(zip(missing, rows, strict=True))
            await self._shared.put(made, run)
            found |= made
        self._cache.update(found)
        return found

    async def _embed(self, texts: list[str], endpoint: Embed) -> list[bytes]:
        """Embed texts, at a byte a dimension, which is enough to rank by."""
        if self._remote_model:
            embedded = await endpoint([_start_of(text) for text in texts])
            matrix = np.array(embedded.vectors, np.float32)
        else:
            if self._embedded_locally < _MANY <= self._embedded_locally + len(texts):
                log.warning("Embedding many memories on this machine. Each is embedded only once.")
            self._embedded_locally += len(texts)
            matrix = await local_embedder.embed(texts)
        matrix *= 127 / np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-20)
        return [row.tobytes() for row in matrix.round().astype(np.int8)]


def _start_of(text: str) -> str:
    """Cut a text to a length that endpoints take. The words of the rest are still searched."""
    return text.encode(errors="replace")[:_MOST_BYTES_SENT].decode(errors="ignore")


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).digest()
