"""Conducts a study at the terminal: the estimate, the progress, and the findings."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import progress

from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.scenario import Budget
from folkmoot.studies.design import check_setup
from folkmoot.studies.estimate import Estimate
from folkmoot.studies.folder import REPORT, TABLE, Folder, Manifest
from folkmoot.studies.results import Result
from folkmoot.studies.runner import StudyRunner, has_own_budget_spent
from folkmoot.studies.variants import change_labels
from folkmoot_services.cli.session import check_priced
from folkmoot_services.cli.terminal import note, out, print_json, progress_bar, safe, table

if TYPE_CHECKING:
    from folkmoot.studies.analysis import Analysis

_LINE_SECONDS = 10
_PRINTED = 40


async def conduct(
    deployment: Deployment,
    folder: Folder,
    manifest: Manifest,
    repeat: int,
    parallel: int | None,
    as_json: bool,
) -> int:
    """Run the study and print its findings. Return 0 if every run ended and none failed."""
    check_priced(deployment, manifest.budget.cost)
    estimates = check_setup(deployment, manifest)
    runner = StudyRunner(deployment, folder, manifest, repeat)
    await runner.prepare()
    _announce(runner, repeat, estimates)
    with _progress(runner.results.values()) as show:
        await runner.run(parallel, show, _tell_of_waiting)

    # These load SciPy and Matplotlib, which the runs should not wait for.
    from folkmoot.studies import conclusion, findings

    results = list(runner.results.values())
    audit = await conclusion.conclude(deployment.runs, folder, manifest, results)
    if as_json:
        for line in conclusion.json_lines(audit):
            print_json(line)
    else:
        _print_tables(audit.analysis)
        for sentence in findings.sentences(audit)[:_PRINTED]:
            out.print(safe(sentence), "", sep="\n")
    for caution in findings.cautions(audit):
        note(caution)
    note(f"Wrote {folder.path / TABLE} and {folder.path / REPORT}.")
    return _exit_status(results)


def _print_tables(analysis: "Analysis") -> None:
    from folkmoot.studies import summary

    measures = analysis.leading_measures(_PRINTED)
    for title, headings, rows in (
        *summary.runs_tables(analysis),
        summary.outcomes_table(analysis, measures),
        summary.differences_table(analysis, measures),
    ):
        if rows:
            out.print(safe(title, "bold"), table(headings, rows), "", sep="\n")
    if more := len(analysis.measures) - len(measures):
        note(f"And {more:,} more outcomes; --json has them all.")


def _announce(runner: StudyRunner, repeat: int, estimates: Sequence[Estimate | None]) -> None:
    """Say what the study is about to run. `estimates` has one for each condition."""
    manifest, results = runner.manifest, runner.results
    left = [estimates[result.condition] for result in results.values() if not result.ended]
    note(
        f"Conditions: {len(manifest.conditions):,}. "
        f"Seeds: {manifest.seed} to {manifest.seed + repeat - 1}. "
        f"Runs: {len(results):,}, with {len(left):,} to go."
    )
    if manifest.audit:
        note(f"The audit repeats it with: {'; '.join(change_labels(manifest.audit).values())}.")
    if beyond := len(runner.kept.keys() - results.keys()):
        note(f"{beyond:,} more finished runs are kept. --repeat {manifest.repeat} includes them.")
    if left:
        _announce_estimate(left)
        _announce_budget(manifest.budget, is_priced=_are_priced(left))


def _are_priced(estimates: Sequence[Estimate | None]) -> bool:
    return all(each and each.cost is not None for each in estimates)


def _announce_estimate(estimates: Sequence[Estimate | None]) -> None:
    known = [each for each in estimates if each]
    if len(known) < len(estimates):
        note("There is no estimate, as the scenario names a model profile that is not set here.")
        return
    calls, tokens = sum(each.calls for each in known), sum(each.tokens for each in known)
    cost = sum(each.cost or 0 for each in known)
    costing = f", costing about {cost:,.4f}" if _are_priced(known) else ""
    note(f"Without retries they take up to {calls:,} calls and about {tokens:,} tokens{costing}.")


def _announce_budget(budget: Budget, *, is_priced: bool) -> None:
    if limits := budget.model_dump(exclude_none=True):
        listed = ", ".join(f"{unit} {limit:,}" for unit, limit in limits.items())
        note(f"The study's budget: {listed}.")
    if budget.cost and not is_priced:
        note("A model has no price in the settings here. Without one, --max-cost counts nothing.")


def _tell_of_waiting(run: str) -> None:
    note(f"{run} waits for a person: folkmoot say {run} --as AGENT TEXT")


def _exit_status(results: Sequence[Result]) -> int:
    unfinished = [result for result in results if not result.ended]
    causes = {result.reason: result.detail for result in unfinished if result.status == "paused"}
    for detail in causes.values():
        note(f"Paused. {detail}")
    if any(map(has_own_budget_spent, unfinished)):
        note("In a study, a run's own budget is raised with --set, as in --set limits.calls=N.")
    elif sum(result.reason == "budget" for result in unfinished) > 1:
        note("With --parallel 1, a tight budget goes to one run at a time, so that some finish.")
    if unfinished:
        note(f"Unfinished runs: {len(unfinished):,}. To go on, run this command again.")
    return int(bool(unfinished) or any(result.reason == "failed" for result in results))


@contextmanager
def _progress(results: Collection[Result]) -> Iterator[Callable[[Result], None]]:
    """Yield what to call with each new result. It moves a bar, or in a log writes a rare line."""
    total, done = len(results), sum(result.ended for result in results)
    failed = sum(result.ended and not result.counted for result in results)
    written_at = float("-inf")

    def text() -> str:
        return f"{done:,}/{total:,} runs, {failed:,} failed"

    def show(result: Result) -> None:
        nonlocal done, failed, written_at
        if not result.ended:
            return
        done += 1
        failed += not result.counted
        bar.update(task, completed=done, description=text())
        if bar.disable and (done == total or time.monotonic() - written_at > _LINE_SECONDS):
            written_at = time.monotonic()
            note(text())

    bar = progress_bar(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left:"),
        progress.TimeRemainingColumn(),
        refresh_per_second=2,
        speed_estimate_period=3600,
    )
    task = bar.add_task(text(), total=total, completed=done)
    with bar:
        yield show
