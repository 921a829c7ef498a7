"""Runs each service as a process, and starts it again when it dies."""

import asyncio
import logging
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from multiprocessing.connection import Connection
from multiprocessing.util import get_temp_dir

from filelock import FileLock, Timeout
from pydantic import SecretStr

from folkmoot.bus.names import PROCESSORS, WORKERS, address
from folkmoot.deployment.process_locks import lock_path
from folkmoot.errors import InputError, UnavailableError
from folkmoot.plugins.plugin import in_thread
from folkmoot.settings import Settings
from folkmoot.telemetry.config import trace_template
from folkmoot_services.cli.hosting import supervised
from folkmoot_services.cli.hosting.serving import served_redis, with_shared_model
from folkmoot_services.cli.session import on_stop_signal
from folkmoot_services.cli.terminal import counted
from folkmoot_services.gateway.exposure import check_exposure

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30.0
_STEADY_SECONDS = 30
_HIGHEST_PORT = 65535

log = logging.getLogger(__name__)


def next_delay(previous: float, lived: float) -> float:
    """Return the wait before a restart, which doubles while the process keeps dying young."""
    if not previous or lived > _STEADY_SECONDS:
        return _FIRST_DELAY
    return min(previous * 2, _LONGEST_DELAY)


class SupervisedProcess:
    """One supervised process. Each end of a pipe sees the other close, even after a kill -9."""

    def __init__(self, service: str, name: str, settings: Settings) -> None:
        self.service, self.name, self.settings = service, name, settings
        self.ready: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._pid: int | None = None

    def send_signal(self, number: int) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    async def keep(self, stop: asyncio.Event) -> None:
        """Keep it running until `stop` is set. Only a first start that fails is an error."""
        delay = 0.0
        while not stop.is_set():
            began = time.monotonic()
            cause = await self._run(stop)
            if stop.is_set():
                return
            if not self.ready.done():
                raise cause
            delay = next_delay(delay, time.monotonic() - began)
            log.warning("%s starts again in %g s. %s", self.name, delay, cause)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), delay)

    async def _run(self, stop: asyncio.Event) -> Exception:
        """Run the process once, and return why it ended."""
        # A fork after the imports costs no start-up time, and shares their memory. macOS's own
        # libraries do not survive one.
        context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
        context.set_forkserver_preload(["folkmoot_services.cli.hosting.preload"])
        ours, theirs = context.Pipe()
        arguments = self.service, self.name, self.settings, theirs, get_temp_dir()
        process = context.Process(target=supervised.main, args=arguments)  # type: ignore[attr-defined]
        with ours:
            with theirs:
                try:
                    await asyncio.to_thread(process.start)
                except (OSError, EOFError) as error:
                    return UnavailableError(f"{self.name} cannot be started: {error}.")
            self._pid = process.pid
            if stop.is_set():
                self.send_signal(signal.SIGTERM)
            try:
                refusal = await self._listen(ours)
            finally:
                self._pid = None
        await asyncio.to_thread(process.join, 5)
        code = process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        return refusal or UnavailableError(f"The process of {self.name} {how}.")

    async def _listen(self, pipe: Connection) -> Exception | None:
        """Take the process's reports until it ends. Return the error that it reported, if any."""
        refusal = None
        with suppress(EOFError, OSError):
            while True:
                kind, text = await in_thread(pipe.recv)
                if kind != "ready":
                    refusal = (InputError if kind == "bad input" else UnavailableError)(text)
                elif not self.ready.done():
                    self.ready.set_result(text)
        return refusal


def _free_port(host: str) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, 0), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InputError(f"Nothing can listen on {host}: {error}. Correct FOLKMOOT_HOST.") from None


def _plan(settings: Settings, workers: int) -> list[SupervisedProcess]:
    """List the processes to run. Their ports are chosen here, so that a restart keeps them."""
    model = []
    if settings.needs_local_model:
        port, key = _free_port("127.0.0.1"), secrets.token_urlsafe(24)
        update = {"host": "127.0.0.1", "port": port, "api_key": SecretStr(key)}
        model = [SupervisedProcess("model", "model", settings.model_copy(update=update))]
        settings = with_shared_model(settings, f"http://127.0.0.1:{port}/v1", key)
    settings = settings.model_copy(update={"port": settings.port or _free_port(settings.host)})
    single = [name for name in (*PROCESSORS, *WORKERS, "gateway") if name != "agent"]
    children = [
        *(SupervisedProcess(name, name, settings) for name in single),
        *(SupervisedProcess("agent", f"agent-{n + 1}", settings) for n in range(workers)),
        *model,
    ]
    if first := settings.health_port:
        if first + len(children) - 1 > _HIGHEST_PORT:
            raise InputError(f"Lower FOLKMOOT_HEALTH_PORT: `up` needs {len(children)} in a row.")
        for port, child in enumerate(children, first):
            child.settings = child.settings.model_copy(update={"health_port": port})
    return children


def _only_supervisor(settings: Settings) -> AbstractContextManager[object]:
    """Take the lock that lets one `up` run in a namespace."""
    path = lock_path(settings.home, settings.namespace, "up")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(path).acquire(timeout=0)
    except Timeout:
        raise UnavailableError(
            "`folkmoot up` is already running here, and other commands use it. "
            "Stop it first, or add a worker with `folkmoot serve agent`."
        ) from None
    except OSError as error:
        raise UnavailableError(
            f"{path.parent} cannot be written: {error.strerror}. Set another FOLKMOOT_HOME."
        ) from None


async def supervise(settings: Settings, workers: int) -> None:
    """Run until a signal, then drain every process. A second signal kills them."""
    check_exposure(settings)
    children, stop = _plan(settings, workers), asyncio.Event()

    def stop_or_kill() -> None:
        if stop.is_set():
            _send_all(children, signal.SIGKILL)
        stop.set()

    with on_stop_signal(stop_or_kill), _only_supervisor(settings):
        async with served_redis(settings) as url:
            await _run(children, stop, lambda: _announce(settings, url, children))


def _send_all(children: list[SupervisedProcess], number: int) -> None:
    for child in children:
        child.send_signal(number)


async def _run(
    children: list[SupervisedProcess], stop: asyncio.Event, announce: Callable[[], None]
) -> None:
    """Keep the processes running until `stop` is set, and then stop them in order."""
    model = next((child for child in children if child.service == "model"), None)
    services = [child for child in children if child is not model]
    model_stop = asyncio.Event()

    async def keep(child: SupervisedProcess) -> None:
        # Requests wait in their queues during a download, where a call would fail.
        while model and child.service in WORKERS and not (model.ready.done() or stop.is_set()):
            await asyncio.sleep(0.1)
        await child.keep(stop)

    async def announce_when_ready() -> None:
        await asyncio.wait([child.ready for child in children])
        announce()
        await stop.wait()

    keepers = [asyncio.create_task(keep(child)) for child in services]
    last = [asyncio.create_task(model.keep(model_stop))] if model else []
    waits = [asyncio.create_task(announce_when_ready()), asyncio.create_task(stop.wait())]
    done, _ = await asyncio.wait([*keepers, *last, *waits], return_when=asyncio.FIRST_COMPLETED)
    if stop.is_set():
        log.info("Stopping once the work in hand is done. Another Ctrl-C drops it.")
    for task in waits:
        task.cancel()
    # The model goes last, as the workers' calls still need it.
    for event, group, tasks in (stop, services, keepers), (model_stop, children, last):
        event.set()
        _send_all(group, signal.SIGTERM)
        finished = asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.wait([finished], timeout=supervised.LAST_SECONDS)
        if not finished.done():
            _send_all(group, signal.SIGKILL)
            await finished
    for task in done:
        task.result()


def _announce(settings: Settings, url: str, children: list[SupervisedProcess]) -> None:
    from folkmoot.llm.endpoint_config import default_config

    gateway = next(child for child in children if child.service == "gateway")
    console, model = gateway.ready.result(), default_config(gateway.settings)
    rows = [
        ("Console", console),
        ("API", f"{console}/api"),
        ("Redis", address(url)),
        ("Model", f"{model.model or 'the one'} at {model.address}"),
    ]
    if template := trace_template(settings):
        rows.append(("Traces", template.partition("/trace/")[0]))
    if first := settings.health_port:
        rows.append(("Health", f"ports {first} to {first + len(children) - 1}"))
    agents = sum(child.service == "agent" for child in children)
    headline = f"Folkmoot is up, with {counted(agents, 'agent worker')}. Ctrl-C stops it."
    with suppress(BrokenPipeError):
        print(headline, *(f"  {name:<8}{value}" for name, value in rows), sep="\n", flush=True)
