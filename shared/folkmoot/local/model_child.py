"""The process behind `LocalModel`: fetches the model, serves it, and ends with its parent.

Standard input brings one line of JSON and then stays open for as long as the model is wanted.
Standard output carries lines of JSON: any number with `step`, then one with `url` or `error`.
"""

import json
import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict

from folkmoot.errors import FolkmootError, InputError
from folkmoot.local import llama
from folkmoot.local.catalogue import find_model

SECONDS_TO_TIDY = 2


def _end_with(parent: int) -> None:
    # A fork of the parent can keep the pipe open, hence the second test.
    while not select.select([0], [], [], 1)[0] and os.getppid() == parent:
        pass
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SECONDS_TO_TIDY)
    os._exit(0)


def main() -> None:
    if not (line := sys.stdin.readline()):
        return
    order = json.loads(line)
    # Whatever libraries print goes to the log, not among the messages.
    messages = os.dup(1)
    os.dup2(2, 1)

    def tell(**message: object) -> None:
        with suppress(BrokenPipeError):
            os.write(messages, json.dumps(message).encode() + b"\n")

    # Leaving by an exception lets a download remove its unfinished files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_end_with, args=[order["parent"]], daemon=True).start()
    model = find_model(order["model"])
    try:
        llama.prepare(model, lambda step: tell(step=asdict(step)))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        server = llama.launch(model, "127.0.0.1", 0, order["key"])
    except FolkmootError as error:
        tell(error=str(error), bad_input=isinstance(error, InputError))
        return
    tell(url=f"{server.listening_address}/v1")
    llama.wait_for_signal()


if __name__ == "__main__":
    main()
