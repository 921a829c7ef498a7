"""The inside of a process that `up` supervises. It lives no longer than its supervisor's pipe."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from folkmoot.errors import FolkmootError, InputError
from folkmoot.settings import Settings
from folkmoot.telemetry.logs import configure_logs
from folkmoot_services.cli import serving
from folkmoot_services.cli.session import run_loop

LAST_SECONDS = serving.GRACE + 15
"""A process that has not ended this long after it was told to is killed."""


def main(service: str, name: str, settings: Settings, pipe: Connection) -> None:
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
    configure_logs(settings, name)
    threading.Thread(target=_end_with_supervisor, args=[pipe], daemon=True).start()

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


def _end_with_supervisor(pipe: Connection) -> None:
    with suppress(EOFError, OSError):
        pipe.recv()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(LAST_SECONDS)
    os._exit(1)
