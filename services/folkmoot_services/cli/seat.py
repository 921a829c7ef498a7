"""Lets the person at the terminal speak for a human agent."""

from collections.abc import Sequence

from folkmoot.bus.runs import Entry
from folkmoot.system import System


class Seat:
    def __init__(self, system: System, run: str) -> None:
        self._system, self._run = system, run

    async def notice(self, entries: Sequence[Entry]) -> None:
        """Take note of the run's new events."""

    def close(self) -> None:
        pass
