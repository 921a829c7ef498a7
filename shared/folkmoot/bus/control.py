"""Acts on runs from outside their processors: pause, resume, end, remove, and hand in input."""

import asyncio
import secrets
from functools import partial

from folkmoot.bus.commit import budget_fields
from folkmoot.bus.names import PROCESSORS
from folkmoot.bus.removal import RunRemover
from folkmoot.bus.run_store import RunStore
from folkmoot.bus.scripts import Scripts
from folkmoot.bus.stream_entries import Envelopes, fields_of, flat
from folkmoot.domain.events import EndReason
from folkmoot.domain.messages import ChildEnded, ExternalInput, Proceed
from folkmoot.domain.scenario import Budget
from folkmoot.errors import InputError

_DONE = [b"done"]


class RunControl:
    """The commands that act on a run. None needs a service to be listening."""

    def __init__(self, scripts: Scripts, runs: RunStore, remover: RunRemover) -> None:
        self._remover = remover
        self._scripts, self._keys, self.runs = scripts, scripts.keys, runs
        self._redis, self._with_retry = scripts.connection.redis, scripts.connection.with_retry

    async def top_level(self, run: str) -> dict[str, str]:
        """Return a run's stored status, or raise InputError if it is a child."""
        meta = await self.runs.meta(run)
        if parent := meta.get("parent"):
            raise InputError(f"{run} is a part of the run {parent}. Name that run instead.")
        return meta

    async def pause(self, run: str, detail: str = "Paused on request.") -> bool:
        """Pause a run. Return whether it was running."""
        return await self._scripts.call("pause", run=run, reason="user", detail=detail) == _DONE

    async def resume(self, run: str, budget: Budget | None = None) -> None:
        """Carry a paused run on in this deployment, with the limits that `budget` sets."""
        meta = await self.top_level(run)
        await self._scripts.call(
            "resume",
            run=run,
            budget=flat(budget_fields(budget or Budget())),
            proceed=Envelopes(self._keys).to_service(meta["service"], Proceed(run=run)),
        )

    async def post(self, message: ExternalInput) -> None:
        """Hand input to a run's processor. A paused run gets it when it resumes."""
        fields, token = fields_of(message), secrets.token_hex(8)
        result = await self._scripts.call("post", run=message.run, fields=fields, token=token)
        if result != _DONE:
            await self.runs.meta(message.run)  # An unknown run has an error of its own.
            raise InputError(f"The run {message.run} has ended. `folkmoot fork` branches from it.")

    async def settle(self, run: str, field: str, value: str) -> bool:
        """Put the operator's word into a run's journal. Return False if it has another already."""
        return await self._scripts.call("settle", run=run, field=field, value=value) == _DONE

    async def end(self, run: str, reason: EndReason, detail: str = "") -> bool:
        """End a run and its children, whatever they wait for. Return whether it was live."""
        meta, notice = await self.runs.meta(run), None
        if parent := meta.get("parent"):
            ended = ChildEnded(run=parent, key=meta["parent_key"], reason=reason, detail=detail)
            notice = fields_of(ended)
        result = await self._scripts.call(
            "end_run", run=run, reason=reason, detail=detail, notice=notice
        )
        return result == _DONE

    async def remove(self, run: str) -> None:
        """Delete a run and its children from Redis. `Storage.remove` also clears the disk."""
        await self.top_level(run)
        await self._remover.remove([run])

    async def pause_all(self, scope: str, detail: str) -> None:
        """Pause the runs of one deployment, but none that another adopts meanwhile."""
        running = await self.runs.running(scope)
        pause = partial(self._scripts.call, "pause", reason="user", detail=detail, scope=scope)
        await asyncio.gather(*(pause(run=run) for run in running))

    async def retire(self, scope: str, detail: str) -> None:
        """Pause what an embedded deployment was running, and delete its queues."""
        keys = self._keys.in_scope(scope)
        await self.pause_all(scope, detail)
        for service in PROCESSORS:
            await self._scripts.call("salvage", stream=keys.queue(service))
        own = (*keys.queues, keys.timers, keys.running, keys.hosts)
        await self._with_retry(lambda: self._redis.delete(*own))
        await self._with_retry(lambda: self._redis.srem(keys.scopes, scope))
