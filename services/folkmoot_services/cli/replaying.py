"""Hands the services' machines and workers to a replay, and prints how it went."""

from collections.abc import Callable
from contextlib import closing

from folkmoot.bus.runs import Entry
from folkmoot.records.replay import Replayer
from folkmoot.system import System
from folkmoot_services.agent import service as agent
from folkmoot_services.aggregator.machine import Aggregator
from folkmoot_services.cli.follow import print_raw
from folkmoot_services.cli.terminal import err, note, safe
from folkmoot_services.cli.views import Printer
from folkmoot_services.dialogue.machine import Dialogue
from folkmoot_services.memory import service as memory
from folkmoot_services.oracle import service as oracle
from folkmoot_services.society.machine import Rounds


def replayer(system: System, on_event: Callable[[Entry], None]) -> Replayer:
    return Replayer(
        system.runs,
        {machine.service: machine for machine in (Dialogue, Aggregator, Rounds)},
        {
            "agent": agent.WORK,
            "oracle": oracle.WORK,
            "memory": memory.work(system.runs, system.settings),
        },
        on_event,
    )


async def replay(system: System, run: str, *, as_json: bool, strict: bool) -> int:
    await system.control.top_level(run)
    with closing(Printer(verbose=False, live=False)) as printer:
        show = print_raw if as_json else printer.show_all
        player = replayer(system, lambda entry: show([entry]))
        await player.replay(run)
    note(f"Every event was derived again, from {player.replies:,} recorded replies and no call.")
    if player.reworded:
        where, seq = player.reworded[0]
        warning = (
            f"But {len(player.reworded):,} prompts differ from the ones that were sent, first for "
            f"event {seq} of {where}. Either this release words them otherwise, or the stored "
            "scenario was edited."
        )
        err.print(safe(warning, "yellow"))
    return int(strict and bool(player.reworded))
