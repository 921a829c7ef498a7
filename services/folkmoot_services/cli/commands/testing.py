"""`test`: checks a scenario's expectations over many runs."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from folkmoot_services.cli import options as opt

if TYPE_CHECKING:
    from folkmoot.studies.test_report import TestedRun, TestResult


async def test(
    scenario: opt.ScenarioArgument,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs.")] = 10,
    min_pass: Annotated[
        float,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="The share of runs in which each must hold."
        ),
    ] = 1,
    seed: opt.FirstSeedOption = None,
    baseline: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="An earlier test to compare with. The first makes it."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save this test as a baseline.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    assignments: opt.SetOption = None,
    plugins: opt.PluginOption = None,
    as_json: opt.JsonOption = False,
) -> int:
    """Run a scenario many times, and check what it `expect`s."""
    from folkmoot.loading.scenarios import load
    from folkmoot.studies import test_files
    from folkmoot.studies.test_report import conclude
    from folkmoot.studies.testing import run_tests
    from folkmoot_services.cli.session import connect, find_scenario
    from folkmoot_services.cli.terminal import warn

    loaded = load(await find_scenario(scenario), assignments or ())
    before = test_files.read_baseline(baseline) if baseline else None
    async with connect(plugins) as deployment:
        runs = await run_tests(deployment, loaded, seed, repeat, _show_verdict)
    command = _command_for_one_seed(scenario, assignments or [], plugins or [])
    result = conclude(runs, list(loaded.scenario.expect), min_pass, command, before)
    _show_result(result, runs, as_json=as_json)
    if before is not None and not any(row["change"] for row in result.expectations):
        warn("The baseline has none of these expectations and seeds, so it was not used.")
    if out:
        _save_baseline(out, result, runs)
    if baseline and before is None:
        _save_baseline(baseline, result, runs)
    if junit:
        test_files.write_junit(junit, loaded.scenario.name, result, runs, command)
    return int(not result.passed)


def _command_for_one_seed(scenario: str, assignments: list[str], plugins: list[str]) -> str:
    """Return the command that repeats a run, once its seed is put in place of `{seed}`."""
    words = ["folkmoot", "test", scenario]
    for assignment in assignments:
        words += ["--set", assignment]
    for plugin in plugins:
        words += ["--plugin", plugin]
    return shlex.join(words) + " --repeat 1 --seed {seed}"


def _show_verdict(run: "TestedRun") -> None:
    from folkmoot_services.cli.terminal import note

    if run.error:
        note(f"Seed {run.seed}: error.")
    elif failed := [name for name, held in run.held.items() if not held]:
        note(f"Seed {run.seed}: failed {', '.join(failed)}.")
    else:
        note(f"Seed {run.seed}: passed.")


def _show_result(result: "TestResult", runs: list["TestedRun"], *, as_json: bool) -> None:
    from folkmoot_services.cli.terminal import out, print_json, safe

    if not as_json:
        out.print(safe(result), soft_wrap=True)
        return
    for row in result.expectations:
        print_json({"type": "expectation", **row})
    for run in runs:
        print_json({"type": "run", **run.model_dump(exclude={"is_stuck"})})


def _save_baseline(folder: Path, result: "TestResult", runs: list["TestedRun"]) -> None:
    from folkmoot.studies.test_files import write_baseline
    from folkmoot_services.cli.terminal import note

    if result.errors:
        note(f"A test with errors is no baseline, so {folder} is left as it was.")
    else:
        write_baseline(folder, runs)
        note(f"Saved this test as the baseline {folder}.")
