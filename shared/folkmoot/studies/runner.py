"""Runs what a study still lacks, a few runs at a time."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from folkmoot.bus.budget_pools import restore_shared_replies, shared_budget
from folkmoot.bus.run_store import RunInfo
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.scenario import Budget
from folkmoot.domain.validation import parse_scenario
from folkmoot.errors import UnknownRunError
from folkmoot.memory.copying import copy_memories
from folkmoot.studies.columns import primary_warnings
from folkmoot.studies.folder import Folder, Manifest
from folkmoot.studies.parallel import default_parallel, in_parallel
from folkmoot.studies.results import Result, read_result
from folkmoot.studies.stored import origins

_STARTING_SECONDS = 5

log = logging.getLogger(__name__)


def has_own_budget_spent(result: Result) -> bool:
    return result.reason == "budget" and (result.detail or "").startswith("The run's")


def _halts_study(result: Result) -> bool:
    """Whether a run is paused for a reason that would pause the next one too."""
    is_shared_trouble = result.reason in ("budget", "model_error", "bot_error")
    return not result.ended and is_shared_trouble and not has_own_budget_spent(result)


class StudyRunner:
    """A study under way. A run's id follows from its condition and seed, so none starts twice."""

    def __init__(
        self, deployment: Deployment, folder: Folder, manifest: Manifest, repeat: int
    ) -> None:
        self.deployment, self.folder, self.manifest = deployment, folder, manifest
        self.kept = folder.results()
        plan = manifest.plan(repeat)
        self.results = {r.run: self.kept[r.run] if self._is_finished(r) else r for r in plan}
        self.interrupted = False
        self._documents = manifest.documents
        self._origins = origins(manifest)
        self._found: dict[str, RunInfo] = {}
        self._live: dict[str, asyncio.Task[None]] = {}
        self._unseen = set(range(len(manifest.conditions)))
        """The conditions of which no run has given an outcome yet."""

    async def prepare(self) -> None:
        """Fetch the memories that conditions take from other runs, and save the manifest."""
        if not all(result.ended for result in self.results.values()):
            runs, first = self.deployment.runs, parse_scenario(self._documents[0])
            await self.deployment.warn_of_side_effects(first, "Each run of this study")
            self._documents = [await copy_memories(runs, each) for each in self._documents]
        self.folder.save(self.manifest)

    async def run(
        self,
        parallel: int | None,
        on_result: Callable[[Result], None],
        on_wait: Callable[[str], None],
    ) -> None:
        """Return once no more can be done. Cancelling pauses the runs, and returns too."""
        deployment, manifest = self.deployment, self.manifest
        if not (todo := [result for result in self.results.values() if not result.ended]):
            return
        for result in self.results.values():
            self._check_primary(result)
        unkept = [r.run for r in manifest.plan(manifest.repeat) if not self._is_finished(r)]
        self._found = {info.run: info for info in await deployment.runs.infos(unkept)}
        spent = [r.usage for r in self.kept.values()] + [i.usage for i in self._found.values()]

        async def work(planned: Result) -> bool:
            await self._run_one(planned, on_wait)
            result = await self._collect(planned)
            on_result(result)
            self._check_primary(result)
            return not _halts_study(result)

        async with shared_budget(deployment.bus, manifest.id, manifest.budget, spent):
            await restore_shared_replies(deployment.bus, manifest.id, [*self.kept, *self._found])
            try:
                await in_parallel(work, todo, parallel or default_parallel(deployment.settings))
            except asyncio.CancelledError:
                self.interrupted = True
            finally:
                await self._pause_the_rest()
        for run in dict.fromkeys([*self._found, *self._live]):
            if run in self.results and not self.results[run].ended:
                await self._collect(self.results[run])

    def _check_primary(self, result: Result) -> None:
        """Warn of a misspelt primary outcome as soon as each condition has shown its outcomes."""
        if not result.counted or result.condition not in self._unseen:
            return
        self._unseen.remove(result.condition)
        conditions, results = self.manifest.conditions, self.results.values()
        # A study that has ended says so among its cautions.
        if self._unseen or all(each.ended for each in results):
            return
        own = [each for each in results if each.condition < len(conditions)]
        for warning in primary_warnings(self.manifest.primary, own, conditions[0].values):
            log.warning("%s", warning)

    def _is_finished(self, planned: Result) -> bool:
        return planned.run in self.kept and self.kept[planned.run].condition == planned.condition

    async def _run_one(self, planned: Result, on_wait: Callable[[str], None]) -> None:
        run = planned.run
        # Shielded, so that a run which is half published at Ctrl-C can still be paused.
        self._live[run] = starting = asyncio.create_task(self._start(planned))
        with suppress(UnknownRunError):
            await asyncio.shield(starting)
            info = await self.deployment.runs.info(run)
            if info.status == "waiting":
                on_wait(run)
            async for entries in self.deployment.follow({run: info.seq} if _is_live(info) else {}):
                if entries[-1].is_a("person.awaited"):
                    on_wait(run)

    async def _start(self, planned: Result) -> None:
        document = self._documents[planned.condition]
        if planned.run in self._found:
            limits = document.get("limits", {})
            own = Budget.model_validate({unit: limits.get(unit) for unit in Budget.model_fields})
            await self.deployment.resume(planned.run, own)
        else:
            origin = self._origins[planned.condition]
            await self.deployment.publish(document, [planned.seed], [planned.run], origin)

    async def _collect(self, planned: Result) -> Result:
        try:
            info = await self.deployment.runs.info(planned.run)
            result = await read_result(self.deployment.runs, info, planned.condition)
        except UnknownRunError:
            result = planned
        self.results[result.run] = result
        if result.ended:
            self.folder.add(result)
            self._live.pop(result.run, None)
        return result

    async def _pause_the_rest(self) -> None:
        if starts := list(self._live.values()):
            await asyncio.wait(starts, timeout=_STARTING_SECONDS)
            for start in starts:
                start.cancel()
            await asyncio.gather(*starts, return_exceptions=True)
        for run in {*self._live, *(run for run, info in self._found.items() if _is_live(info))}:
            await self.deployment.control.pause(run, "Interrupted.")


def _is_live(info: RunInfo) -> bool:
    return info.status in ("running", "waiting")
