"""Shows runs as they happen, and works out the exit status."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext

from folkmoot.bus.run_store import RunInfo
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.adjustments import describe_adjustments
from folkmoot.domain.events import NO_ANSWERS
from folkmoot.slicing import in_slices
from folkmoot_services.cli.human_input.live_input import LiveInput
from folkmoot_services.cli.terminal import note, warn
from folkmoot_services.cli.views.player import players_in
from folkmoot_services.cli.views.printer import Printer


async def follow(
    deployment: Deployment, runs: Sequence[str], *, as_json: bool, verbose: bool, owned: bool
) -> int:
    """Print whole logs until each run ends or pauses. Ctrl-C pauses runs that are `owned`."""
    live_input = LiveInput(deployment, runs[0]) if owned and len(runs) == 1 else None
    printer = Printer(as_json=as_json, verbose=verbose, live=True, runs=len(runs))
    seen = dict.fromkeys(runs, 0)
    try:
        with printer, live_input or nullcontext():
            only_endings = len(runs) > 1 and not as_json
            logs = deployment.follow_endings(runs) if only_endings else deployment.follow(seen)
            async for entries in logs:
                if live_input and entries and entries[0].seq == 1:
                    printer.players = await players_in(deployment.runs, runs[0])
                seen |= {entry.run: entry.seq for entry in entries}
                await in_slices(printer.show_all, entries)
                if live_input:
                    await live_input.notice(entries)
    except asyncio.CancelledError:
        if not owned:
            raise
        await asyncio.gather(*(deployment.control.pause(run, "Interrupted.") for run in runs))
        if as_json:
            for run in runs:
                printer.show_all(await deployment.runs.entries(run, seen[run]))
    return exit_status(await deployment.runs.infos(runs), expected=len(runs))


def exit_status(infos: Sequence[RunInfo], expected: int) -> int:
    """Say how the runs stopped, and return 0 if all of them ended and none failed."""
    if paused := [info for info in infos if info.status == "paused"]:
        _explain_pauses(paused)
    _warn_about_results(infos)
    if len(infos) < expected:
        note("The run was removed.")
    ended = sum(info.status == "ended" and info.reason != "failed" for info in infos)
    return int(ended < expected)


def _explain_pauses(paused: Sequence[RunInfo]) -> None:
    for detail in dict.fromkeys(info.detail for info in paused):
        note(f"Paused. {detail}")
    is_over_budget = any(info.reason == "budget" for info in paused)
    more = ", with a higher budget" if is_over_budget else ""
    note(f"To go on{more}: folkmoot resume {' '.join(info.run for info in paused)}")


def _warn_about_results(infos: Sequence[RunInfo]) -> None:
    """Tell of runs in which nobody answered, and of what had to be adjusted on the way."""
    for detail in dict.fromkeys(info.detail or "" for info in infos):
        if detail.startswith(NO_ANSWERS):
            warn(detail)
    for sentence in describe_adjustments(info.usage for info in infos):
        note(sentence)
