"""A namespace as one file. This is a stored format: every later release reads it.

The file is JSON Lines in gzip, whose checksum covers every byte. After `backup.started`, each run
is a `backup.run` line and then its export. The dead letters follow, and `backup.ended` counts both.
A `backup.scenario` line holds a version of a deployed scenario.
"""

import gzip
import json
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, Self

from folkmoot.bus.dead_letters import DeadLetter
from folkmoot.bus.names import RUN_ID
from folkmoot.bus.stored_runs import RootExtras, StoredRun
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.deployed import REFERENCE, DeployedScenario
from folkmoot.domain.validation import parse_scenario
from folkmoot.errors import InputError
from folkmoot.records.archive import MALFORMED, ArchiveReader

BACKUP_FORMAT = 1

_LONGEST_LINE = 256 * 2**20
_LONGEST_HEADER = 1000
_DAMAGE = (OSError, EOFError, zlib.error, *MALFORMED)


class BackedUpRun(NamedTuple):
    """A top-level run and then its children, with what an export leaves out."""

    tree: list[StoredRun]
    extras: RootExtras


class LetterLine(Frozen):
    """A dead letter. An entry may hold any bytes, so each byte is written as one character."""

    type: Literal["backup.dead_letter"]
    at: str
    stream: str
    run: str
    error: str
    entry: dict[str, str]

    @classmethod
    def of(cls, letter: DeadLetter) -> Self:
        entry = {k.decode("latin-1"): v.decode("latin-1") for k, v in letter.entry.items()}
        kept = {name: getattr(letter, name) for name in ("at", "stream", "run", "error")}
        return cls(type="backup.dead_letter", entry=entry, **kept)

    def letter(self) -> DeadLetter:
        entry = {k.encode("latin-1"): v.encode("latin-1") for k, v in self.entry.items()}
        return DeadLetter("", self.at, self.stream, self.run, self.error, entry)


Item = BackedUpRun | DeadLetter | DeployedScenario


def read_backup(file: BinaryIO, path: Path) -> Iterator[Item]:
    """Yield what a backup holds. Damage may show only after the last of it."""
    file.seek(0)
    with gzip.GzipFile(fileobj=file, mode="rb") as text:
        _check_header(text, path)
        try:
            yield from _contents(map(json.loads, iter(partial(text.readline, _LONGEST_LINE), b"")))
        except InputError as error:
            raise InputError(f"{path} cannot be restored, so nothing was. {error}") from None
        except _DAMAGE:
            raise InputError(
                f"{path} is damaged or cut short, so nothing was restored. Use another backup."
            ) from None


def _check_header(text: gzip.GzipFile, path: Path) -> None:
    try:
        header = json.loads(text.readline(_LONGEST_HEADER))
        if header["type"] != "backup.started":
            raise ValueError
        is_newer = header["format"] > BACKUP_FORMAT
    except _DAMAGE:
        raise InputError(
            f"{path} is damaged, or is not a file that `folkmoot backup` wrote, so nothing was "
            "restored. `folkmoot import` takes an exported run."
        ) from None
    if is_newer:
        raise InputError(f"A newer Folkmoot made {path}. Upgrade to restore it.")


def _contents(lines: Iterator[Json]) -> Iterator[Item]:
    runs: set[str] = set()
    letters = 0
    for line in lines:
        if line["type"] == "backup.run":
            found = _read_run(line, lines)
            if found.tree[0].run in runs:
                raise ValueError
            runs.add(found.tree[0].run)
            yield found
        elif line["type"] == "backup.scenario":
            scenario = DeployedScenario.model_validate(line["scenario"])
            if not REFERENCE.fullmatch(scenario.label):
                raise ValueError
            parse_scenario(json.loads(scenario.text))
            yield scenario
        elif line["type"] == "backup.ended":
            # Reading on to the end is also what makes gzip compare its checksum.
            if (line["runs"], line["dead_letters"]) != (len(runs), letters) or next(lines, None):
                raise ValueError
            return
        else:
            letters += 1
            yield LetterLine.model_validate(line).letter()
    raise EOFError


def _read_run(head: Json, lines: Iterator[Json]) -> BackedUpRun:
    extras = RootExtras.model_validate({key: head[key] for key in head.keys() - {"type"}})
    reader = ArchiveReader(advice="Use another backup.")
    for line in lines:
        reader.take(line)
        if reader.whole:
            break
    strays = [message for message in extras.inputs if message.run not in reader.runs]
    if not reader.whole or strays or (extras.pool and not RUN_ID.fullmatch(extras.pool)):
        raise ValueError
    return BackedUpRun(list(reader.runs.values()), extras)
