"""A study from Python: it runs as the command's does, and returns rows."""

import asyncio
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from folkmoot.bus.run_store import RunStore
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.base import Json
from folkmoot.domain.scenario import Budget
from folkmoot.domain.seeds import check_seed
from folkmoot.errors import InputError
from folkmoot.records.rows import run_rows
from folkmoot.records.tables import with_same_keys
from folkmoot.studies.design import Plan, check_design, check_setup, manifest_for
from folkmoot.studies.folder import Folder, Manifest
from folkmoot.studies.parallel import MOST_PARALLEL
from folkmoot.studies.results import Result
from folkmoot.studies.runner import StudyRunner

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class StudyResult:
    """A study as it stands. Each list has flat rows, ready for `pandas.DataFrame`."""

    runs: list[Json] = field(repr=False)
    estimates: list[Json] = field(repr=False)
    differences: list[Json] = field(repr=False)
    answers: list[Json] = field(repr=False)
    """What `rows` gives for each run, with the run's condition and seed."""
    findings: list[Json] = field(repr=False)
    checks: list[Json] = field(repr=False)
    """With `findings`, the results of an audit."""
    cautions: list[str]


async def run_study(
    deployment: Deployment, plan: Plan, out: Path | None, budget: Budget, parallel: int | None
) -> StudyResult:
    check_seed(plan.seed)
    if plan.repeat is not None and plan.repeat < 1:
        raise InputError("`repeat` is the number of seeds. Make it 1 or more.")
    if parallel is not None and not 1 <= parallel <= MOST_PARALLEL:
        raise InputError(f"`parallel` is the runs at once. Make it from 1 to {MOST_PARALLEL}.")
    design = await asyncio.to_thread(check_design, plan)
    with ExitStack() as stack:
        folder = Folder(out or Path(stack.enter_context(TemporaryDirectory())))
        stack.enter_context(folder.locked())
        manifest = manifest_for(folder, plan, design, budget)
        check_setup(deployment, manifest)
        runner = StudyRunner(deployment, folder, manifest, plan.repeat or manifest.repeat)
        await runner.prepare()
        await _run_with_progress(runner, parallel)
        return await _result(runner, design.left_out)


async def _run_with_progress(runner: StudyRunner, parallel: int | None) -> None:
    def tell_of_waiting(run: str) -> None:
        log.warning("The run %s waits for a person.", run)

    done = sum(result.ended for result in runner.results.values())
    # A notebook is no terminal, but it draws a bar as one does. None shows it on a terminal alone.
    hide = False if "ipykernel" in sys.modules else None
    with tqdm(total=len(runner.results), initial=done, unit="run", disable=hide) as bar:

        def advance(result: Result) -> None:
            bar.update(result.ended)

        await runner.run(parallel, advance, tell_of_waiting)
    if runner.interrupted:
        raise asyncio.CancelledError


async def _result(runner: StudyRunner, left_out: Sequence[str]) -> StudyResult:
    from folkmoot.studies import conclusion, findings

    runs, results = runner.deployment.runs, list(runner.results.values())
    audit = await conclusion.conclude(runs, runner.folder, runner.manifest, results)
    lines = list(conclusion.json_lines(audit))

    def rows(kind: str) -> list[Json]:
        return with_same_keys([_flat(line) for line in lines if line["type"] == kind], ())

    pauses = {f"Paused. {result.detail}" for result in results if result.status == "paused"}
    return StudyResult(
        runs=audit.analysis.rows(),
        estimates=rows("estimate"),
        differences=rows("difference"),
        answers=await _answers(runs, runner.manifest, audit.analysis.results),
        findings=rows("finding"),
        checks=rows("check"),
        cautions=[*sorted(pauses), *left_out, *findings.cautions(audit)],
    )


def _flat(line: Json) -> Json:
    """Give each varied path a column, as `runs` does."""
    flat: Json = dict(line.get("condition", {}))
    for side in ("from", "to"):
        flat |= {f"{side}.{path}": value for path, value in line.get(side, {}).items()}
    return flat | {k: v for k, v in line.items() if k not in ("type", "condition", "from", "to")}


async def _answers(runs: RunStore, manifest: Manifest, results: Sequence[Result]) -> list[Json]:
    """Return the rows of each run that has not been removed."""
    stored = {info.run for info in await runs.infos([result.run for result in results])}
    rows: list[Json] = []
    for result in results:
        if result.run in stored:
            place = manifest.conditions[result.condition].cells() | {"seed": result.seed}
            rows += [place | row for row in await run_rows(runs, result.run)]
    return with_same_keys(rows, ())
