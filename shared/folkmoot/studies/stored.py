"""A study as Redis holds it: each run carries its label and its place in the design.

The study's folder may be on another machine, and this way nothing of a study outlives its runs.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from folkmoot.bus.run_store import RunInfo, RunStore
from folkmoot.bus.scenario_entries import Origin
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.events import RunStarted
from folkmoot.errors import UnknownRunError, UnknownStudyError
from folkmoot.studies.folder import Manifest
from folkmoot.studies.grid import Condition, short_paths, short_values
from folkmoot.studies.results import Result, read_result
from folkmoot.studies.variants import Variant, change_labels, real_names

_LABEL_WIDTH = 40
_VALUE_WIDTH = 400

_Key = tuple[tuple[str, str], ...]


class RunDesign(Frozen):
    """A run's place in its study. This is a stored format: keys are only ever added."""

    model_config = ConfigDict(extra="ignore")

    values: dict[str, str] = Field(default_factory=dict)
    """The varied values of its condition. Long ones are cut down to where they differ."""
    change: str = ""
    """The change of an audit that it was run under."""
    primary: tuple[str, ...] = ()

    @property
    def key(self) -> _Key:
        """Its condition's values, as a key of a mapping."""
        return tuple(self.values.items())


def origins(manifest: Manifest) -> list[Origin]:
    """Return what a run is published with, for each of the manifest's `documents`."""
    names = short_paths(list(manifest.conditions[0].values))
    labels = short_values(manifest.conditions, _LABEL_WIDTH)
    values = short_values(manifest.conditions, _VALUE_WIDTH)
    changes, found = change_labels(manifest.audit), []
    for change in ("", *changes):
        for short, whole in zip(labels, values, strict=True):
            parts = [f"{name}={text}" for name, text in zip(names, short.values(), strict=True)]
            if change:
                parts.append(f"audit: {changes[change]}")
            design = RunDesign(values=whole, change=change, primary=manifest.primary)
            label, stored = ", ".join(parts), design.model_dump_json(exclude_defaults=True)
            found.append(Origin(pool=manifest.id, condition=label, design=stored))
    return found


class _StoredRun(NamedTuple):
    """A run of a study, with the position of its scenario among the study's `documents`."""

    position: int
    info: RunInfo
    design: RunDesign


async def read_study(runs: RunStore, study: str) -> tuple[Manifest, list[Result]]:
    """Return a study as far as its runs are stored. Conditions with no run are left out."""
    found = await _runs_of(runs, study)
    if not (own := [run for run in found if not run.design.change]):
        raise UnknownStudyError(study)
    first = {run.position: run for run in reversed(found)}
    conditions: dict[_Key, Condition] = {}
    changed: dict[str, dict[_Key, Json]] = {}
    for run in sorted(first.values(), key=lambda run: run.position):
        design, scenario = run.design, (await _start_of(runs, run.info.run)).scenario
        if design.change:
            changed.setdefault(design.change, {})[design.key] = scenario
        else:
            conditions[design.key] = Condition(values=design.values, scenario=scenario)
    seeds = [run.info.seed for run in own]
    manifest = Manifest(
        id=study,
        version=(await _start_of(runs, own[0].info.run)).version,
        seed=min(seeds),
        repeat=max(seeds) - min(seeds) + 1,
        conditions=tuple(conditions.values()),
        audit=tuple(_variant(name, conditions, each) for name, each in changed.items()),
        primary=found[-1].design.primary,
    )
    positions = {
        (change, key): number * len(conditions) + position
        for number, change in enumerate(("", *changed))
        for position, key in enumerate(conditions)
    }
    results = []
    for run in sorted(found, key=lambda run: run.info.seed):
        if (position := positions.get((run.design.change, run.design.key))) is not None:
            with suppress(UnknownRunError):
                results.append(await read_result(runs, run.info, position))
    return manifest, results


async def _runs_of(runs: RunStore, study: str) -> Sequence[_StoredRun]:
    """Return the study's runs, oldest first."""
    pattern = re.compile(rf"{re.escape(study)}-([0-9]{{1,6}})-[0-9]+")
    named = {run: match for run in await runs.starts() if (match := pattern.fullmatch(run))}
    found = []
    for info in await runs.infos(list(named)):
        if info.study == study:
            position = int(named[info.run][1])
            try:
                design = RunDesign.model_validate_json((await runs.meta(info.run))["design"])
            except (KeyError, ValidationError):
                # The first release kept no design, so its conditions go by their numbers.
                design = RunDesign(values={"condition": str(position)})
            found.append(_StoredRun(position, info, design))
    # A study that was begun by that release and carried on by this one has runs of both sorts.
    if len({tuple(run.design.values) for run in found}) > 1:
        return [
            run._replace(design=RunDesign(values={"condition": str(run.position)}))
            for run in found
            if not run.design.change
        ]
    return found


async def _start_of(runs: RunStore, run: str) -> RunStarted:
    setup = await runs.setup(run)
    assert isinstance(setup, RunStarted)
    return setup


def _variant(name: str, conditions: Mapping[_Key, Condition], changed: dict[_Key, Json]) -> Variant:
    scenarios = []
    names: dict[str, str] = {}
    for key, condition in conditions.items():
        scenarios.append(changed.get(key, condition.scenario))
        names |= real_names(name, condition.scenario, scenarios[-1])
    return Variant(name=name, scenarios=tuple(scenarios), real_names=names)
