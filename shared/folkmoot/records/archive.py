"""A whole run as JSON Lines. This is a stored format: every later release reads it."""

import json
import os
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from folkmoot.bus.bus import Bus
from folkmoot.bus.names import RUN_ID, timestamp
from folkmoot.bus.run_store import RunStore
from folkmoot.bus.stored_runs import (
    RootExtras,
    RunStatus,
    StoredRun,
    compact,
    read_many,
    read_run,
    write_tree,
)
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.base import Json
from folkmoot.domain.events import FORMAT, RunPaused, RunStarted, Setup
from folkmoot.domain.validation import accept_scenario, parse_scenario
from folkmoot.errors import InputError, UnknownRunError
from folkmoot.loading.text import MAX_FILE_BYTES, read_text, unfenced
from folkmoot.slicing import in_pieces
from folkmoot.version import VERSION

MALFORMED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)
"""What reading a damaged line can raise."""

_AGAIN = "Export the run again with `folkmoot export RUN --format jsonl`."


async def export_archive(runs: RunStore, run: str) -> AsyncIterator[str]:
    """Yield the text of the run and then of its children, in pieces of whole lines."""
    yield _line({"type": "export.started", "run": run, "format": FORMAT, "version": VERSION})
    lines = 0
    async for stored in _tree(runs, run):
        async for piece in in_pieces(_lines_of(stored)):
            yield piece
        lines += 1 + len(stored.entries) + len(stored.journal)
    yield _line({"type": "export.ended", "run": run, "lines": lines})


def _lines_of(stored: StoredRun) -> Iterator[str]:
    """Yield a run's status, its events and its recorded replies."""
    standing = stored.standing.model_dump(exclude_defaults=True)
    yield _line({"type": "export.run", "run": stored.run, **standing})
    for entry in stored.entries:
        cause = f',"cause":{compact(entry.cause.decode())}' if entry.cause else ""
        yield f"{entry.raw.decode()[:-1]}{cause}}}\n"
    for step, reply in sorted(stored.journal.items()):
        yield _line({"type": "export.reply", "run": stored.run, "step": step, "reply": reply})


def _line(value: Json) -> str:
    return compact(value) + "\n"


async def _tree(runs: RunStore, run: str) -> AsyncIterator[StoredRun]:
    yield await read_run(runs, run)
    # Children are listed after the root is read, so that none which the root names is left out.
    async for child in read_many(runs, await runs.children(run)):
        yield child


def read_archive(path: Path) -> list[StoredRun]:
    """Return the root and then its children, or say what is wrong with the file."""
    reader = ArchiveReader(_AGAIN)
    for number, line in enumerate(_lines(path), 1):
        try:
            if line.strip():
                reader.take(json.loads(line))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        except MALFORMED as error:
            what = "does not start a Folkmoot export" if reader.root is None else _fault(error)
            raise InputError(f"{path}, line {number} {what}. {_AGAIN}") from None
    if not reader.whole:
        raise InputError(f"{path} is cut short, so nothing was imported. {_AGAIN}")
    return list(reader.runs.values())


def _lines(path: Path) -> Iterator[str]:
    """A file of ordinary size may be in any encoding; a larger one must be UTF-8."""
    if not os.path.isfile(path) or path.stat().st_size <= MAX_FILE_BYTES:  # noqa: PTH113
        yield from unfenced(read_text(path)).split("\n")
        return
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from file
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{path} cannot be read as UTF-8 text. {_AGAIN}") from None


def _fault(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return "is damaged or cut short"


class ArchiveReader:
    """An export that is being read. It checks the lines one by one, and gathers the runs."""

    def __init__(self, advice: str) -> None:
        self._advice = advice
        self.root: str | None = None
        self.runs: dict[str, StoredRun] = {}
        self.whole = False
        self._lines = 0

    def take(self, line: Json) -> None:
        if self.whole:
            raise InputError("The export has ended before this line. Import one run at a time.")
        if self.root is None:
            self._start(line)
        elif line["type"] == "export.ended":
            empty = self.root not in self.runs or not all(s.entries for s in self.runs.values())
            if line["lines"] != self._lines or empty:
                raise InputError(
                    f"Lines are missing before this one, or were added. {self._advice}"
                )
            self.whole = True
        else:
            self._lines += 1
            self._take_part(line)

    def _start(self, line: Json) -> None:
        if line["type"] != "export.started" or not RUN_ID.fullmatch(line["run"]):
            raise ValueError
        if line["format"] > FORMAT:
            raise InputError("A newer Folkmoot made this export. Upgrade to import it.")
        self.root = line["run"]

    def _take_part(self, line: Json) -> None:
        run = line["run"]
        if line["type"] == "export.run":
            belongs = run.startswith(f"{self.root}.") if self.runs else run == self.root
            if not belongs or run in self.runs or not RUN_ID.fullmatch(run):
                raise ValueError
            standing = {key: value for key, value in line.items() if key not in ("type", "run")}
            self.runs[run] = StoredRun(run, RunStatus.model_validate(standing))
        elif line["type"] == "export.reply":
            compact(line).encode()  # This raises for a NaN or a lone surrogate.
            self.runs[run].journal[str(line["step"])] = dict(line["reply"])
        else:
            self._take_event(self.runs[run], line)

    def _take_event(self, stored: StoredRun, line: Json) -> None:
        if line["seq"] != len(stored.entries) + 1:
            missing = f"The event before number {line['seq']!r:.20} is missing."
            raise InputError(f"{missing} {self._advice}")
        cause = line.pop("cause", "").encode()
        stored.append(line, cause)
        event = stored.entries[-1].event()
        datetime.fromisoformat(event.at)
        if isinstance(event, RunStarted) != (event.seq == 1):
            raise ValueError
        if isinstance(event, RunStarted):
            parent = event.within.parent if event.within else None
            if parent != (None if stored.run == self.root else self.root):
                raise ValueError
        if isinstance(event, Setup) and event.scenario:
            parse_scenario(event.scenario)


async def import_archive(deployment: Deployment, tree: list[StoredRun]) -> bool:
    """Restore a run, paused if it had not ended. Return False if it is here already."""
    if is_new := await is_importable(deployment.runs, tree):
        deployment.storage.require_room()
        await store_archive(deployment.bus, tree, "It was exported")
    return is_new


async def is_importable(runs: RunStore, tree: list[StoredRun]) -> bool:
    """Return False if a run is here already. Raise InputError if it cannot be stored here."""
    root, *children = tree
    if await _is_here(runs, root):
        return False
    taken = await runs.infos([child.run for child in children])
    if strangers := [info.run for info in taken if info.parent != root.run]:
        raise InputError(f"Another run is called {strangers[0]}. Remove it first.")
    if not root.entries[-1].is_a("run.ended"):
        setups = (e for e in root.entries if e.is_a("run.started") or e.is_a("run.forked"))
        accept_scenario(json.loads(list(setups)[-1].raw)["scenario"])
    return True


async def store_archive(
    bus: Bus, tree: list[StoredRun], origin: str, extras: RootExtras | None = None
) -> None:
    """Store a run. One that was running is paused, with a sentence that starts with `origin`."""
    root, *children = tree
    if not (root.entries[-1].is_a("run.ended") or root.entries[-1].is_a("run.paused")):
        paused = RunPaused(reason="user", detail=f"{origin} before it had ended.")
        root.append(paused.to_dict() | {"at": timestamp()})
    await write_tree(bus, root, children, extras)


async def _is_here(runs: RunStore, root: StoredRun) -> bool:
    try:
        await runs.meta(root.run)
    except UnknownRunError:
        return False
    here = await runs.entries(root.run, upto=len(root.entries))
    if [json.loads(e.raw) for e in here] != [json.loads(e.raw) for e in root.entries]:
        raise InputError(
            f"A different run, or an earlier state of this one, is called {root.run} here. "
            "Remove it with `folkmoot rm`, or use another FOLKMOOT_NAMESPACE."
        )
    return True
