"""File locks that tell which processes on this machine are alive, even after a kill -9."""

import fcntl
import os
from pathlib import Path

SERVING = "serving"
"""Held by each process that serves the shared queues of the private Redis."""


def lock_path(home: Path, namespace: str, name: str) -> Path:
    return home.expanduser() / "claims" / f"{namespace}.{name}"


class ProcessLock:
    """A lock that any number of processes hold, and that the kernel drops when they die."""

    def __init__(self, home: Path, namespace: str, name: str) -> None:
        self._path = lock_path(home, namespace, name)
        self._descriptor: int | None = None

    def take(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._descriptor, fcntl.LOCK_SH)

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def forget(self) -> None:
        self.release()
        self._path.unlink(missing_ok=True)

    @property
    def held(self) -> bool:
        try:
            # Two probes at once would each take the other for a holder, so they queue.
            with (self._path.parent / ".probe").open("w") as turn, self._path.open() as file:
                fcntl.flock(turn, fcntl.LOCK_EX)
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False
