"""The way in to everything that Folkmoot keeps in Redis."""

from collections.abc import Iterable

from folkmoot.bus.commit import Commit, CommitResult, StepLock, lock_step
from folkmoot.bus.connection import Connection
from folkmoot.bus.control import RunControl
from folkmoot.bus.dead_letters import DeadLetters
from folkmoot.bus.deployed import DeployedScenarios
from folkmoot.bus.external_requests import ExternalRequests
from folkmoot.bus.hosts import HostRegistry
from folkmoot.bus.journal import JournalCompressor
from folkmoot.bus.keys import Keys
from folkmoot.bus.members import MemberRegistry
from folkmoot.bus.publishing import ScenarioPublisher
from folkmoot.bus.rate_limit import RedisRateLimiter
from folkmoot.bus.removal import RunRemover
from folkmoot.bus.run_store import RunStore
from folkmoot.bus.scripts import Scripts
from folkmoot.bus.server import Server
from folkmoot.bus.statistics import Statistics
from folkmoot.bus.stream_entries import Delivery, Envelope, Envelopes, pairs


class Bus:
    """One namespace of one Redis, as the deployment `scope` sees it.

    Calls wait `timeout` seconds for a Redis that is down, or for ever if it is None. `connection`,
    `redis`, `keys` and `scripts` are for this package and for tests.
    """

    def __init__(self, url: str, namespace: str, scope: str = "", *, timeout: float | None) -> None:
        self.namespace, self.scope = namespace, scope
        self.keys = Keys(namespace, scope)
        self.connection = Connection(url, self.keys, timeout)
        self.redis = self.connection.redis
        self.scripts = Scripts(self.connection)

        self.runs = RunStore(self.connection)
        self.remover = RunRemover(self.scripts)
        self.control = RunControl(self.scripts, self.runs, self.remover)
        self.scenarios = ScenarioPublisher(self.connection)
        self.deployed = DeployedScenarios(self.scripts)
        self.members = MemberRegistry(self.scripts)
        self.envelopes = Envelopes(self.keys)
        self.journals = JournalCompressor(self.connection)
        self.dead_letters = DeadLetters(self.scripts, self.control)
        self.external = ExternalRequests(self.connection)
        self.hosts = HostRegistry(self.scripts)
        self.rate_limiter = RedisRateLimiter(self.redis, self.keys.rate)
        self.statistics = Statistics(self.connection)
        self.server = Server(self.scripts)

    async def commit(self, commit: Commit) -> CommitResult:
        """Move a run forward by one step, or change nothing and say why."""
        return await commit.send(self.scripts)

    async def lock_step(self, run: str, instance: str, seq: int, holder: str) -> StepLock:
        """Ask that no other replica works on a run until the next commit, or for a few seconds."""
        return await lock_step(self.scripts, run, instance, seq, holder)

    async def acknowledge(self, deliveries: Iterable[Delivery]) -> None:
        """Drop entries that have no effect."""
        await self.scripts.call("ack", inputs=[delivery.input for delivery in deliveries])

    async def values_of(self, delivery: Delivery, name: bytes) -> list[bytes]:
        """Return every value of a field, which an entry may have more than once."""
        (flat,) = await self.scripts.call("raw_entry", input=delivery.input)
        return [value for field, value in pairs(flat) if field == name]

    async def reply(self, delivery: Delivery, envelope: Envelope) -> None:
        """Acknowledge an entry and send its answer, unless another consumer already has."""
        await self.scripts.call("reply", input=delivery.input, send=envelope)

    async def pause_and_hold(
        self, delivery: Delivery, consumer: str, root: str, detail: str, reason: str
    ) -> bool:
        """Pause the run `root`, and keep an entry for the resume. Return whether it was running."""
        result = await self.scripts.call(
            "pause_and_hold",
            run=delivery.run,
            root=root,
            key="",
            input=delivery.input,
            consumer=consumer,
            detail=detail,
            reason=reason,
        )
        return result == [b"paused"]

    async def fire_timers(self) -> None:
        """Send a `Deadline` to each run whose time is up. This waits while Redis is full."""
        await self.scripts.call("fire_timers")

    async def aclose(self) -> None:
        try:
            await self.scripts.aclose()
        finally:
            await self.redis.aclose()
