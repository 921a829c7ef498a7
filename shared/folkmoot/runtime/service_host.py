"""One process's services, and the connections and housekeeping that they share."""

import asyncio
import logging
import math
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import cached_property
from importlib.metadata import entry_points

from folkmoot.bus.broker import Broker
from folkmoot.bus.bus import Bus
from folkmoot.bus.hosts import HostInfo, heartbeat_ttl
from folkmoot.bus.storage import storage_for
from folkmoot.errors import InputError, suggest
from folkmoot.llm.client import ModelClient
from folkmoot.local.cores import usable_cores
from folkmoot.plugins.registry import load_plugins, loaded_plugins
from folkmoot.plugins.toolbox import Toolbox
from folkmoot.runtime.deploying import deploy_folder
from folkmoot.runtime.run_spans import OpenRuns
from folkmoot.settings import Settings
from folkmoot.telemetry.config import trace_template
from folkmoot.telemetry.metrics import Metrics
from folkmoot.telemetry.tracing import Tracing

log = logging.getLogger(__name__)


class ServiceHost:
    """The services in this process. Each one's `mount(host)` subscribes to its queues."""

    def __init__(self, settings: Settings, url: str, scope: str = "") -> None:
        self.settings = settings
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.bus = Bus(url, settings.namespace, scope, timeout=None)
        self.runs, self.control = self.bus.runs, self.bus.control
        self._storage = storage_for(self.bus, settings)
        self.tracing = Tracing(with_text=settings.trace_prompts)
        self.toolbox = Toolbox(settings)
        self.bus.envelopes.bots = {name for name, each in settings.external.items() if each.url}
        self.open_runs = OpenRuns(self.tracing)
        self.metrics = Metrics()
        self.broker = Broker(self.bus, self.id, settings.lease_seconds, self.metrics)
        self.consumers = self.broker.consumers
        self.services: list[str] = []
        self._connected = False
        self._heard_at = self._wrote_at = -math.inf
        self._housekeeping: list[asyncio.Task[None]] = []

    @cached_property
    def models(self) -> ModelClient:
        # Services that are not embedded use more cores by having more replicas.
        processes = (self.settings.processes or usable_cores()) if self.bus.scope else 1
        return ModelClient(self.settings, rate_limiter=self.bus.rate_limiter, processes=processes)

    def mount(self, services: Sequence[str]) -> None:
        """Mount services by name. They are entry points, as the library imports none of them."""
        load_plugins(self.settings.plugins)
        known = {point.name: point for point in entry_points(group="folkmoot.services")}
        for name in dict.fromkeys(services):
            if name not in known:
                raise InputError(f"There is no service {name!r}. {suggest(name, known)}")
            known[name].load()(self)
            self.services.append(name)

    def note_pause(self, run: str, cause: str) -> None:
        """Tell the operator that a fault paused a run. A command that embeds us says so itself."""
        self.metrics.events.labels("run.paused").inc()
        if not self.bus.scope:
            log.warning("A run paused. %s", cause, extra={"run": run})

    @property
    def fault(self) -> str | None:
        """Why this process is unhealthy, if it is."""
        overdue = time.monotonic() - max(self.settings.lease_seconds, 5)
        is_silent, server = self._heard_at < overdue, self.bus.server
        if is_silent and server.failed_for_disk and server.last_outage > overdue:
            return "Redis cannot write to its disk."
        if idle := [consumer.stream for consumer in self.consumers if not consumer.consuming]:
            return f"Not consuming {', '.join(idle)}."
        if is_silent:
            return "Redis does not answer."
        # A gateway stays of use, as removing runs through it makes room.
        return "Redis is full." if self.consumers and self._wrote_at < overdue else None

    async def start(self) -> None:
        await self.bus.server.wait_until_up(timeout=None)
        self._connected = True
        if "dialogue" in self.services:
            self._every(0.25, self._storage.pause_if_full)
            if self.settings.scenarios and not self.bus.scope:
                await deploy_folder(self.bus, self.settings.scenarios)
        await self.broker.start()
        await self._heartbeat()
        self._every(self.broker.renewal_interval, self.broker.renew_leases)
        self._every(self.broker.renewal_interval, self._heartbeat)
        self._wrote_at = time.monotonic()
        self._every(0.2, self._fire_timers)
        if self.tracing.enabled:
            self._every(1, lambda: self.open_runs.close_stopped(self.runs))
        if (keep := self.settings.retention) and "dialogue" in self.services:
            self._every(min(keep, 10), lambda: self._storage.expire(keep))

    @cached_property
    def _info(self) -> HostInfo:
        traces = trace_template(self.settings) if self.tracing.enabled else None
        if self.bus.scope or not self.services:
            return HostInfo(self.id, self.services, traces)
        profiles = {
            name: profile.model_dump(include={"model", "small"})
            for name, profile in self.settings.profiles.items()
        }
        return HostInfo(self.id, self.services, traces, loaded_plugins(self.settings.mcp), profiles)

    async def _heartbeat(self) -> None:
        await self.bus.hosts.heartbeat(self._info, heartbeat_ttl(self.settings.lease_seconds))
        self._heard_at = time.monotonic()

    async def _fire_timers(self) -> None:
        """Fire the timers that are due. Unlike a heartbeat, this waits while Redis is full."""
        await self.bus.fire_timers()
        self._wrote_at = time.monotonic()

    def _every(self, seconds: float, job: Callable[[], Awaitable[object]]) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(seconds)
                try:
                    await job()
                except Exception as error:
                    log.error("Housekeeping failed and will be tried again: %s", error)

        self._housekeeping.append(asyncio.create_task(repeat()))

    async def stop(self, grace: float) -> None:
        """Finish the work in hand for up to `grace` seconds, and hand back the rest."""
        try:
            await self.broker.drain(grace)
        finally:
            for task in self._housekeeping:
                task.cancel()
            with suppress(Exception):
                await asyncio.wait_for(self._sign_off(), 5)
            # A command that embeds us does this itself, once its queues are gone.
            if self._connected and "dialogue" in self.services and not self.bus.scope:
                with suppress(Exception):
                    await asyncio.wait_for(self._storage.finish_erasing(), 10)
            if "models" in vars(self):
                await self.models.aclose()
            await self.toolbox.aclose()
            await self.broker.aclose()
            await self.bus.aclose()
            await self.tracing.aclose()

    async def _sign_off(self) -> None:
        if not self._connected:
            return
        await self.broker.hand_back()
        await self.bus.hosts.sign_off(self._info)
        await self.open_runs.close_stopped(self.runs, every=True)
