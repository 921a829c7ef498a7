"""Runs a command's work on an event loop, with its settings and a Deployment at hand."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import Any, TypeVar

import uvloop

from folkmoot.bus.hosts import HostInfo
from folkmoot.deployment.deployment import Deployment
from folkmoot.deployment.process_locks import SERVING, ProcessLock
from folkmoot.deployment.sources import find_source
from folkmoot.domain.deployed import DeployedScenario
from folkmoot.domain.parsing import validate
from folkmoot.domain.scenario import Budget
from folkmoot.errors import InputError, UnavailableError
from folkmoot.loading.scenarios import Source
from folkmoot.settings import Settings, load_settings
from folkmoot_services.cli.terminal import WarningHandler, json_only, warn

T = TypeVar("T")


def settings_with(plugins: Sequence[str] | None) -> Settings:
    """Return the settings, with the plugins of `--plugin` after the operator's own."""
    settings = load_settings()
    return settings.model_copy(update={"plugins": (*settings.plugins, *(plugins or ()))})


def run_loop(work: Coroutine[Any, Any, T]) -> T:
    return uvloop.run(work)


def run_command(command: Coroutine[Any, Any, int | None], *, as_json: bool) -> int:
    """Run a command, and return its exit status."""
    logging.basicConfig(level=logging.WARNING, handlers=[WarningHandler()])

    async def interruptibly() -> int | None:
        # asyncio would hold a Ctrl-C back until the next `await`, as while a large file is read.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return await command

    try:
        with json_only(as_json):
            return run_loop(interruptibly()) or 0
    except asyncio.CancelledError:
        return 1


@asynccontextmanager
async def connect(plugins: Sequence[str] | None = None) -> AsyncIterator[Deployment]:
    """Open a Deployment. A signal cancels the work and closes it, and a second one hurries that."""
    task = asyncio.current_task()
    assert task is not None
    with on_stop_signal(task.cancel):
        async with Deployment(settings_with(plugins)) as deployment:
            yield deployment


async def find_scenario(name: str) -> Source | DeployedScenario:
    return await find_source(load_settings(), name)


async def running_hosts(settings: Settings) -> list[HostInfo]:
    """Return the processes that would run a scenario, if others than this command's would."""
    serving = ProcessLock(settings.home, settings.namespace, SERVING)
    if settings.redis_url is None and not serving.held:
        return []
    try:
        async with Deployment(settings) as deployment:
            return await deployment.bus.hosts.live()
    except UnavailableError as error:
        warn(f"The services were not asked what they have. {error}")
        return []


@contextmanager
def on_stop_signal(handler: Callable[[], object]) -> Iterator[None]:
    """Call `handler` on Ctrl-C, SIGTERM and SIGHUP. Under `nohup`, SIGHUP stays ignored."""
    loop, numbers = asyncio.get_running_loop(), [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    with ExitStack() as stack:
        for number in numbers:
            loop.add_signal_handler(number, handler)
            stack.callback(loop.remove_signal_handler, number)
        yield


def as_budget(tokens: int | None, calls: int | None, cost: float | None) -> Budget:
    """Return the budget that --max-tokens, --max-calls and --max-cost give."""
    return validate(Budget, {"tokens": tokens, "calls": calls, "cost": cost})


def check_priced(deployment: Deployment, max_cost: float | None) -> None:
    """Refuse a budget that could never be reached. Services elsewhere have their own prices."""
    if max_cost is not None and deployment.embedded and not deployment.settings.prices:
        raise InputError(
            "No model has a price, so --max-cost would never stop anything. Use --max-tokens, or "
            'add [prices."MODEL"] with `input` and `output` a million tokens to folkmoot.toml.'
        )
