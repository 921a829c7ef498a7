"""The inside of a process that `up` supervises. It lives no longer than its supervisor's pipe."""

import asyncio
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from folkmoot.errors import FolkmootError, InputError
from folkmoot.local.model import LOG_BYTES
from folkmoot.settings import Settings
from folkmoot.telemetry.logs import configure_logs
from folkmoot_services.cli.hosting import serving
from folkmoot_services.cli.session import run_loop

LAST_SECONDS = serving.GRACE + 15
"""A process that has not ended this long after it was told to is killed."""


def main(service: str, name: str, settings: Settings, pipe: Connection, scratch: str) -> None:
    """`scratch` is the supervisor's temporary folder, which it cannot remove if it is killed."""

    def tell(kind: str, text: str) -> None:
        with suppress(OSError):
            pipe.send((kind, text))

    # A terminal sends these to every process at once, and the supervisor decides the order.
    for number in signal.SIGINT, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    # One name for all would make one service of them in a trace.
    os.environ["OTEL_SERVICE_NAME"] = service
    # The copy closes only when the process has really ended, which the supervisor waits for.
    os.dup(pipe.fileno())
    if service == "model":
        _divert_native_output(settings.home.expanduser() / "model.log")
    configure_logs(settings, name)
    threading.Thread(target=_end_with_supervisor, args=[pipe, scratch], daemon=True).start()

    async def serve() -> None:
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        await serving.serve(settings, [service], stop, lambda address: tell("ready", address))

    def await_model() -> None:
        while not serving.model_answers(settings.host, settings.port):
            time.sleep(0.2)
        tell("ready", "")

    try:
        if service == "model":
            threading.Thread(target=await_model, daemon=True).start()
            serving.serve_model(settings, if_needed=False)
        else:
            run_loop(serve())
    except FolkmootError as error:
        tell("bad input" if isinstance(error, InputError) else "failed", str(error))


def _divert_native_output(path: Path) -> None:
    """llama.cpp writes seven lines a call. Python's own output stays where it was."""
    with suppress(OSError):
        log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        if os.fstat(log).st_size > LOG_BYTES:
            os.ftruncate(log, 0)
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="replace")
        os.dup2(log, 2)


def _end_with_supervisor(pipe: Connection, scratch: str) -> None:
    with suppress(EOFError, OSError):
        pipe.recv()
    shutil.rmtree(scratch, ignore_errors=True)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(LAST_SECONDS)
    os._exit(1)
