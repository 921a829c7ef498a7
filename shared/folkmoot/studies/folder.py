"""A study's folder: what was asked for, and the runs that have ended."""

import fcntl
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ConfigDict

from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.scenario import Budget
from folkmoot.errors import InputError
from folkmoot.records.output_file import replacing
from folkmoot.studies.grid import Condition
from folkmoot.studies.results import Result
from folkmoot.studies.variants import Variant

FORMAT = 1
MANIFEST, RESULTS, TABLE, REPORT = "study.json", "results.jsonl", "runs.csv", "report.html"
AUDIT_TABLE = "audit.csv"

_MEND = "Mend that and retry."

log = logging.getLogger(__name__)


class Manifest(Frozen):
    """`study.json`, which is a stored format: keys are only ever added."""

    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT
    id: str
    version: str
    """The release that began the study."""
    seed: int
    """The first seed. The others count up from it."""
    repeat: int
    """The most seeds that have been asked for."""
    budget: Budget = Budget()
    conditions: tuple[Condition, ...]
    audit: tuple[Variant, ...] = ()
    """In the order in which they were added, as a run's id has its place among `documents`."""
    primary: tuple[str, ...] = ()

    @property
    def documents(self) -> list[Json]:
        """The scenario of each condition, and then of each condition in each variant."""
        own = (condition.scenario for condition in self.conditions)
        return [*own, *(document for variant in self.audit for document in variant.scenarios)]

    def plan(self, repeat: int) -> list[Result]:
        """List the runs seed by seed, so that a study that stops early is still balanced."""
        count = len(self.documents)
        return [
            Result(run=f"{self.id}-{condition + 1}-{seed}", condition=condition, seed=seed)
            for seed in range(self.seed, self.seed + repeat)
            for condition in range(count)
        ]

    def difference(self, other: "Manifest") -> str | None:
        """Say why `other` is another study, if it is. Budgets and repeats may change."""
        if [c.values for c in self.conditions] != [c.values for c in other.conditions]:
            varied = (
                f"--vary {path}=" + ",".join(dict.fromkeys(c.values[path] for c in self.conditions))
                for path in self.conditions[0].values
            )
            return f"it has {' '.join(varied)[:300] or 'no --vary'}"
        if self.seed != other.seed:
            return f"its seeds start at {self.seed}"
        for old, new in zip(self.conditions, other.conditions, strict=True):
            before, after = _design(old.scenario), _design(new.scenario)
            for key in before | after:
                if before.get(key) != after.get(key):
                    return f"its scenario differs in `{key}`"
        for was, now in zip(self.audit, other.audit, strict=False):
            if list(map(_design, was.scenarios)) != list(map(_design, now.scenarios)):
                return f"its audit has another change called {was.name[:80]!r}"
        return None


def _design(scenario: Json) -> Json:
    limits = {k: v for k, v in scenario.get("limits", {}).items() if k not in Budget.model_fields}
    return scenario | {"limits": limits, "seed": None, "description": None}


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. {_MEND}") from None


class Folder:
    """The directory of `--out`, with a study's manifest, results, table and report."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder, and keep other commands out of it. A kill -9 frees it too."""
        if os.path.isfile(self.path):  # noqa: PTH113
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                problem = f"Another command is running the study in {self.path}. Wait, or stop it."
                raise InputError(problem) from None
            except OSError:
                pass  # Some network file systems have no locks.
            yield
        finally:
            os.close(descriptor)

    def _read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"Cannot read {self.path / name}: {error.strerror}.") from None

    def manifest(self) -> Manifest | None:
        if (raw := self._read(MANIFEST)) is None:
            if taken := [
                name
                for name in (RESULTS, TABLE, AUDIT_TABLE, REPORT)
                if (self.path / name).exists()
            ]:
                raise InputError(
                    f"{self.path} has a {taken[0]} but no {MANIFEST}, so a study would overwrite "
                    "it. Give another --out."
                )
            return None
        try:
            values = json.loads(raw)
            if values["format"] > FORMAT:
                raise InputError(f"{self.path} is from a newer Folkmoot. Upgrade to open it.")
            manifest = Manifest.model_validate(values)
            manifest.difference(manifest)  # This raises if a scenario has the wrong shape.
            if manifest.conditions:
                return manifest
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            pass
        raise InputError(
            f"{self.path / MANIFEST} is damaged, or is not a study's. "
            "Restore it, or give another --out."
        )

    def results(self) -> dict[str, Result]:
        """Return the ended runs. A line that a crash cut short is read from Redis again."""
        found, unread = {}, 0
        lines = (self._read(RESULTS) or b"").removeprefix(b"\xef\xbb\xbf").splitlines()
        for line in filter(bytes.strip, lines):
            try:
                result = Result.model_validate_json(line)
            except ValueError:
                unread += 1
                continue
            if result.ended:
                found[result.run] = result
        if unread:
            log.warning(
                "Damaged lines in %s: %d. Such a run is read from Redis, or else run again.",
                self.path / RESULTS,
                unread,
            )
        return found

    def add(self, result: Result) -> None:
        with writing(path := self.path / RESULTS), path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            torn = file.read(1) not in (b"", b"\n")
            line = result.model_dump_json().encode() + b"\n"
            file.write(b"\n" + line if torn else line)

    def save(self, manifest: Manifest) -> None:
        self.write(MANIFEST, manifest.model_dump_json(indent=2) + "\n")

    def write(self, name: str, text: str) -> None:
        """Replace a file in one step, so that a crash leaves the old one."""
        with replacing(self.path / name, advice=_MEND) as file:
            file.write(text.encode(errors="replace"))
