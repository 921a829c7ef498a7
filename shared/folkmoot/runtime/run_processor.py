"""Wires a Machine to the bus: fold the log, decide, commit, and start over on a conflict."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from cachetools import LRUCache

from folkmoot.bus.commit import Commit, CommitResult, StepLock, initial_status
from folkmoot.bus.stream_entries import Delivery
from folkmoot.domain.events import Event, RunStarted
from folkmoot.domain.machine import Machine
from folkmoot.domain.messages import Message, Proceed, Start
from folkmoot.errors import DependencyError, UnknownRunError
from folkmoot.runtime.loaded_run import LoadedRun
from folkmoot.runtime.service_host import ServiceHost
from folkmoot.runtime.stepping import PARENT, Inbox, fill
from folkmoot.slicing import in_slices, paced
from folkmoot.telemetry.context import traceparent_of

MessageFilter = Callable[[Message], Awaitable[Message]]
"""May replace a message before the machine sees it. DependencyError holds it back."""

CAPACITY = 2000
"""How many messages a processor takes at a time. None waits for a model, so this is high."""

_CACHED_RUNS = 5000
_STARTS_AT_ONCE = 64
_SHORT_LOG = 100
"""A log that costs less to read again after a conflict than a lock on each step would."""

log = logging.getLogger(__name__)


def _void_commit(machine: Machine[Any], inbox: Inbox) -> Commit:
    """Return a commit that follows no event. Its refusal holds or drops the inputs, if need be."""
    inputs = [delivery.input for delivery, _ in inbox]
    return Commit(machine.run, machine.root, machine.instance, -1, inputs, locked=True)


class _OvertakenError(Exception):
    """The log grew during a long step, as it does at a pause or a cancel, so the step is void."""


class RunProcessor:
    """The handler that moves the runs of one kind forward, a batch of messages at a time.

    Any number of replicas can serve one run: the commit lets one of them win each step. The
    loser has to fold the whole log again, so where that is costly or likely they take a lock.
    """

    def __init__(
        self, host: ServiceHost, machine_type: type[Machine[Any]], message_filter: MessageFilter
    ) -> None:
        self._host, self._machine_type, self._filter = host, machine_type, message_filter
        self._bus, self._service = host.bus, machine_type.service
        self._cache: LRUCache[str, LoadedRun] = LRUCache(_CACHED_RUNS)
        self._contended_until = 0.0

    async def expect(self, run: str, started: RunStarted) -> None:
        """Spare the read of a run that this process is about to create."""
        self._cache.setdefault(run, await self._fresh(run, started))

    def forget(self, run: str) -> None:
        self._cache.pop(run, None)

    async def handle(self, deliveries: list[Delivery]) -> None:
        """Deal with messages for one run, in as few commits as can be."""
        messages = await in_slices(lambda: [(d, d.message()) for d in paced(deliveries)])
        starts = [(d, m) for d, m in messages if isinstance(m, Start)]
        for first in range(0, len(starts), _STARTS_AT_ONCE):
            some = (self._start_child(*start) for start in starts[first : first + _STARTS_AT_ONCE])
            for failure in await asyncio.gather(*some, return_exceptions=True):
                if failure:
                    raise failure
        run = deliveries[0].run
        inbox: Inbox = []
        for delivery, message in messages:
            if isinstance(message, Start):
                continue
            try:
                inbox.append((delivery, await self._filtered(delivery, message)))
            except DependencyError as error:
                await self._decide(run, inbox)
                await self._hold(delivery, error)
                inbox = []
        await self._decide(run, inbox)

    async def _filtered(self, delivery: Delivery, message: Message) -> Message:
        """Apply the filter within the message's trace, as it may run a plugin."""
        with self._host.tracing.continue_trace(self._service, delivery.run, delivery.traceparent):
            return await self._filter(message)

    async def _hold(self, delivery: Delivery, error: DependencyError) -> None:
        """Pause the run and keep the input for the resume, in one step."""
        host, run = self._host, delivery.run
        found = await host.runs.infos([run])
        root = found[0].parent if found and found[0].parent else run
        if await self._bus.pause_and_hold(delivery, host.id, root, str(error), error.reason):
            host.note_pause(root, str(error))

    async def _start_child(self, delivery: Delivery, start: Start) -> None:
        inbox: Inbox = [(delivery, Proceed(run=start.child))]
        loaded = await self._fresh(start.child, start.started)
        commit = Commit(start.child, start.root, start.started.identity, 0, [delivery.input])
        commit.create = initial_status(start.started, self._service)
        commit.events.append((start.started, ""))
        await in_slices(fill, commit, loaded, inbox, self._bus.envelopes)
        result = await self._bus.commit(commit)
        if result.status == "done":
            self._after_commit(loaded, inbox, commit)
        elif result.status == "exists":
            await self._decide(start.child, inbox)

    async def _decide(self, run: str, inbox: Inbox) -> None:
        """Commit what follows from the messages, and start over while the commit is refused."""
        if not inbox:
            return
        loaded = self._take_from_cache(run)
        while inbox:
            if loaded is None:
                loaded = await self._load(run, inbox)
            lock = await self._lock(loaded) if loaded and self._needs_lock(loaded) else None
            if loaded is None or loaded.machine.ended:
                await self._dismiss(loaded, inbox)
                return
            result, is_reusable = await self._try_step(loaded, inbox, lock)
            if result.status in ("done", "gone", "held"):
                return
            self._note_contention()
            inbox = [item for item in inbox if item[0].id != result.settled]
            if not is_reusable:
                loaded = None

    def _take_from_cache(self, run: str) -> LoadedRun | None:
        # Out of the cache while it is ahead of the log, so that a failure cannot leave it so.
        loaded = self._cache.pop(run, None)
        if loaded and loaded.loaded_at < self._bus.server.last_outage:
            return None
        return loaded

    async def _try_step(
        self, loaded: LoadedRun, inbox: Inbox, lock: StepLock | None
    ) -> tuple[CommitResult, bool]:
        """Send one commit. Return its result, and whether `loaded` can serve for another try."""
        machine, seq = loaded.machine, loaded.machine.seq
        if lock and lock.is_paused:
            result = await self._bus.commit(_void_commit(machine, inbox))
            if result.status == "held":
                self._cache[machine.run] = loaded
            return result, False
        if (commit := await self._work_out(loaded, inbox, lock)) is None:
            return await self._bus.commit(_void_commit(machine, inbox)), False
        result = await self._bus.commit(commit)
        if result.status == "done":
            self._after_commit(loaded, inbox, commit)
            if machine.ended and not machine.parent_context:
                await self._bus.journals.pack(machine.run)
        # One that the messages left unchanged only lags behind, and the lock brings it level.
        return result, lock is None and machine.seq == seq

    def _note_contention(self) -> None:
        self._contended_until = time.monotonic() + 60

    def _needs_lock(self, loaded: LoadedRun) -> bool:
        is_costly = loaded.is_large or self._service == PARENT or loaded.machine.seq > _SHORT_LOG
        return is_costly or time.monotonic() < self._contended_until

    async def _lock(self, loaded: LoadedRun) -> StepLock:
        """Wait until no other replica is at work on the run, and fold what others have logged."""
        machine, delay = loaded.machine, 0.002
        while True:
            lock = await self._bus.lock_step(
                machine.run, machine.instance, machine.seq, self._host.id
            )
            if lock.seq > machine.seq:
                self._note_contention()
                await in_slices(loaded.fold, lock.news)
                await loaded.catch_up(self._host.runs, lock.seq)
            if lock.granted:
                return lock
            await asyncio.sleep(delay)
            delay = min(delay * 2, 0.05)

    async def _work_out(
        self, loaded: LoadedRun, inbox: Inbox, lock: StepLock | None
    ) -> Commit | None:
        """Return the commit for the inbox, or None if the log grew while that was worked out."""
        machine, inputs = loaded.machine, [delivery.input for delivery, _ in inbox]
        commit = Commit(machine.run, machine.root, machine.instance, machine.seq, inputs)
        commit.locked = lock is not None

        async def renew_lock() -> None:
            lock = await self._bus.lock_step(commit.run, commit.instance, commit.seq, self._host.id)
            commit.locked = True
            if lock.seq != commit.seq:
                raise _OvertakenError

        try:
            await in_slices(
                fill, commit, loaded, inbox, self._bus.envelopes, each_second=renew_lock
            )
        except _OvertakenError:
            return None
        return commit

    async def _fresh(self, run: str, started: RunStarted) -> LoadedRun:
        return await in_slices(LoadedRun, self._machine_type, run, started, self._host.open_runs)

    async def _load(self, run: str, inbox: Inbox) -> LoadedRun | None:
        """Fold a run, unless it is gone or has nothing more to do."""
        try:
            meta = await self._host.runs.meta(run)
        except UnknownRunError:
            return None
        owes_notice = "parent" in meta and any(isinstance(message, Proceed) for _, message in inbox)
        if (meta["status"] == "ended" and not owes_notice) or meta["service"] != self._service:
            return None
        first = await self._host.runs.entries(run, upto=1)
        started = first[0].event() if first else None
        if not isinstance(started, RunStarted):
            return None
        loaded = await self._fresh(run, started)
        await loaded.catch_up(self._host.runs, int(meta["seq"]))
        return loaded

    async def _dismiss(self, loaded: LoadedRun | None, inbox: Inbox) -> None:
        """Drop the messages. A parent that starts an ended child again is told how it ended."""
        end_notice = loaded.machine.end_notice() if loaded else None
        for delivery, message in inbox:
            if end_notice and isinstance(message, Proceed):
                await self._bus.reply(delivery, self._bus.envelopes.to_service(PARENT, end_notice))
        await self._bus.acknowledge(delivery for delivery, _ in inbox)

    def _after_commit(self, loaded: LoadedRun, inbox: Inbox, commit: Commit) -> None:
        events = [event for event, _ in commit.events]
        self._count_and_log(loaded, events)
        loaded.spans.record(loaded.machine, [delivery for delivery, _ in inbox], events)
        if commit.pause:
            self._host.note_pause(commit.root, commit.pause.detail)
        # A pause adds events that the machine has not seen.
        if not loaded.machine.ended and not commit.pause:
            self._cache[commit.run] = loaded

    def _count_and_log(self, loaded: LoadedRun, events: list[Event]) -> None:
        machine, metrics = loaded.machine, self._host.metrics
        for event in events:
            metrics.events.labels(event.type).inc()
        if machine.ended:
            metrics.runs_ended.labels(machine.ended.reason).inc()
        if machine.ended and not machine.parent_context:
            ids = {"run": machine.run, "traceparent": traceparent_of(loaded.spans.root)}
            log.info("A %s ended: %s.", machine.scenario.kind, machine.ended.reason, extra=ids)
