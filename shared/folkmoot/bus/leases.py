"""Leases: a consumer keeps an entry while it renews it, and others take over a lapsed one."""

from collections.abc import Iterable

from folkmoot.bus.retries import Retry
from folkmoot.bus.scripts import Scripts
from folkmoot.bus.stream_entries import Delivery, pairs


class Leases:
    """One consumer's leases on the entries of one stream. Each lasts `seconds`."""

    def __init__(self, scripts: Scripts, stream: str, consumer: str, seconds: float) -> None:
        self._scripts = scripts
        self.stream, self.consumer, self.seconds = stream, consumer, seconds

    async def renew(self, held: Iterable[str], room: int) -> list[Delivery]:
        """Renew the entries `held`, trim the stream, and take over up to `room` lapsed entries."""
        claimed = await self._scripts.call(
            "renew_leases",
            stream=self.stream,
            consumer=self.consumer,
            ids=list(held),
            lease=int(self.seconds * 1000),
            room=room,
        )
        return [
            Delivery(self.stream, entry_id.decode(), dict(pairs(flat)), max(penalty, 1))
            for entry_id, flat, penalty in claimed
        ]

    async def schedule_retry(self, delivery: Delivery, retry: Retry) -> None:
        """Let the entry's lease lapse after the delay, so that some consumer tries it again."""
        idle = int(max(self.seconds - retry.delay, 0) * 1000)
        await self._scripts.call(
            "retry", input=delivery.input, consumer=self.consumer, idle=idle, penalty=retry.penalty
        )

    async def hand_back(self) -> None:
        """Let other consumers have all of this one's entries at once, with no penalty."""
        await self._scripts.call("hand_back", stream=self.stream, consumer=self.consumer)
