"""Acts on runs from outside their owners: pause, resume, end, remove, and hand in input."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from folkmoot.bus.commit import Commit, budget_fields, flat
from folkmoot.bus.keys import OWNERS
from folkmoot.bus.runs import Runs
from folkmoot.bus.scripts import Scripts
from folkmoot.bus.wire import fields_of, to_service
from folkmoot.domain.base import Json
from folkmoot.domain.events import EndReason, RunEnded
from folkmoot.domain.messages import ChildEnded, Outside, Proceed
from folkmoot.domain.scenario import Budget
from folkmoot.errors import InputError, UnknownRunError


class Control:
    def __init__(self, scripts: Scripts) -> None:
        self.scripts, self.keys, self.runs = scripts, scripts.keys, Runs(scripts)

    async def top_level(self, run: str) -> dict[str, str]:
        meta = await self.runs.meta(run)
        if parent := meta.get("parent"):
            raise InputError(f"{run} is a part of the run {parent}. Name that run instead.")
        return meta

    async def pause(self, run: str, detail: str = "Paused on request.") -> bool:
        """Return whether it was running."""
        result = await self.scripts.call("pause", run=run, reason="user", detail=detail)
        return bool(result[0] == b"done")

    async def resume(self, run: str, budget: Budget | None = None) -> bool:
        """Let this system carry the run on, with the limits that `budget` sets, if it is paused."""
        meta = await self.top_level(run)
        result = await self.scripts.call(
            "resume",
            run=run,
            budget=flat(budget_fields(budget or Budget())),
            proceed=to_service(self.keys, meta["service"], Proceed(run=run)),
        )
        return bool(result[0] == b"done")

    async def post(self, message: Outside) -> None:
        """Hand input to the owner of a run. A paused run gets it when it resumes."""
        result = await self.scripts.call("post", run=message.run, fields=fields_of(message))
        if result[0] != b"done":
            await self.runs.meta(message.run)
            raise InputError(f"The run {message.run} has ended. `folkmoot fork` branches from it.")

    async def end(self, run: str, reason: EndReason, detail: str = "") -> bool:
        """End a run and its children, whatever they wait for. Return whether it was live."""
        ended = await self._end(run, reason, detail)
        children = await self.runs.infos(await self.runs.children(run))
        live = [child.run for child in children if child.status != "ended"]
        await asyncio.gather(*(self._end(child, "cancelled", "", tell=False) for child in live))
        return ended

    async def _end(self, run: str, reason: EndReason, detail: str, *, tell: bool = True) -> bool:
        while (meta := await self.runs.meta(run))["status"] != "ended":
            root = meta.get("parent", run)
            event = RunEnded(reason=reason, state=meta.get("state"), outcome={}, detail=detail)
            commit = Commit(run, root, meta["born"], int(meta["seq"]), force=True)
            commit.events.append((event, ""))
            if root != run and tell:
                parent = await self.runs.meta(root)
                news = ChildEnded(run=root, key=meta["parent_key"], reason=reason, detail=detail)
                keys = self.keys.within(parent["scope"])
                commit.sends.append(to_service(keys, parent["service"], news))
            if (await commit.send(self.scripts)).status == "done":
                return True
        return False

    async def remove(self, run: str) -> None:
        """Delete a run and its children. It uses no script, so that it works on a full Redis."""
        meta = await self.top_level(run)
        redis, keys, home = self.scripts.redis, self.keys, self.keys.within(meta["scope"])

        async def delete() -> None:
            # Once the status is gone nothing more is written, and no new child appears.
            await redis.delete(keys.meta(run))
            pipeline = redis.pipeline(transaction=False)
            for member in (*await self.runs.children(run), run):
                pipeline.unlink(*keys.of_run(member)).zrem(home.timers, member)
            pipeline.srem(home.running, run).zrem(keys.ended, run).zrem(keys.runs, run)
            await pipeline.execute()

        await self.scripts.surely(delete)

    async def expire(self, before_ms: float) -> None:
        """Remove the runs that ended before a time."""
        old: Any = await self.scripts.redis.zrangebyscore(self.keys.ended, 0, before_ms, 0, 100)
        for run in old:
            with suppress(UnknownRunError):
                await self.remove(run.decode())
            await self.scripts.redis.zrem(self.keys.ended, run)

    async def pause_all(self, scope: str, detail: str) -> None:
        running = await self.runs.members(self.keys.within(scope).running)
        await asyncio.gather(*(self.pause(run, detail) for run in running))

    async def retire(self, scope: str, detail: str) -> None:
        """Pause what an embedded system was running, and delete its queues."""
        keys = self.keys.within(scope)
        await self.pause_all(scope, detail)
        for service in OWNERS:
            await self.scripts.call("salvage", stream=keys.queue(service))
        await self.scripts.redis.delete(*keys.queues, keys.timers, keys.running, keys.nodes)
        await self.scripts.redis.srem(keys.scopes, scope)

    async def nodes(self) -> list[Json]:
        """Describe the live processes of this system: each has an `id` and its `services`."""
        return list(map(json.loads, await self.scripts.call("heartbeat", nodes=self.keys.nodes)))
