"""What a test found: each expectation's pass rate, its shortest failure, and the change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from pydantic import Field

from folkmoot.domain.base import Frozen, Json

_ROUNDING = 1e-9


class TestedRun(Frozen):
    """One run of a test. With an `error`, it says nothing of the expectations."""

    __test__ = False

    run: str
    seed: int
    transcript: list[str]
    held: dict[str, bool] = Field(default_factory=dict)
    doubts: dict[str, str] = Field(default_factory=dict)
    error: str = ""
    is_stuck: bool = False
    seconds: list[float] = Field(default_factory=list)
    """How long each reply of a bot took."""
    bot_failures: int = 0


Baseline = dict[str, dict[int, bool]]
"""Whether each expectation held, by seed."""


@dataclass(frozen=True, slots=True)
class TestResult:
    """The result of a test. Its text is what the command prints."""

    __test__ = False

    passed: bool
    expectations: list[Json]
    """A row for each: `name`, `passed`, `held`, `runs`, `rate`, `low`, `high` and `change`."""
    errors: list[str]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def conclude(
    runs: Sequence[TestedRun],
    names: Sequence[str],
    min_pass: float,
    command: str,
    baseline: Baseline | None = None,
) -> TestResult:
    """Judge a test by its runs. `command` repeats one, with its seed in place of `{seed}`."""
    counted = [run for run in runs if not run.error]
    rows = [_row(name, counted, min_pass, (baseline or {}).get(name, {})) for name in names]
    errors = [_describe_error(run) for run in runs if run.error]
    passed = not errors and all(row["passed"] for row in rows)
    blocks = [
        "\n".join(map(describe, rows)),
        *_about_bot(counted),
        *_about_failures(names, counted, command),
        *_about_errors(runs),
        "Passed." if passed else "Error." if errors else "Failed.",
    ]
    return TestResult(passed, rows, errors, "\n\n".join(blocks))


def _row(name: str, runs: Sequence[TestedRun], min_pass: float, before: dict[int, bool]) -> Json:
    # SciPy is slow to import.
    from folkmoot.studies import intervals

    share = intervals.share([run.held[name] for run in runs])
    row: Json = {"name": name, "held": sum(run.held[name] for run in runs), "runs": len(runs)}
    row |= {"rate": share.value, "low": share.low, "high": share.high, "change": None}
    pairs = [(before[run.seed], run.held[name]) for run in runs if run.seed in before]
    is_worse = False
    if pairs:
        change = intervals.share_difference(pairs)
        row["change"], is_worse = change._asdict(), (change.high or 0) < 0
    is_enough = share.value is not None and share.value >= min_pass - _ROUNDING
    return row | {"passed": is_enough and not is_worse}


def describe(row: Json) -> str:
    if not row["runs"]:
        return f"----  {row['name']}: no run got far enough to tell"
    line = (
        f"{'pass' if row['passed'] else 'FAIL'}  {row['name']}: held in {row['held']} of "
        f"{row['runs']} runs, {row['rate']:.0%} ({row['low']:.0%} to {row['high']:.0%})"
    )
    if change := row["change"]:
        value, low, high = (100 * change[key] for key in ("value", "low", "high"))
        line += f"; {value:+.0f} points from the baseline ({low:+.0f} to {high:+.0f})"
    return line


def _about_bot(runs: Sequence[TestedRun]) -> Iterator[str]:
    if seconds := [each for run in runs for each in run.seconds]:
        yield (
            f"Replies from bots: {len(seconds):,}, in a median of {median(seconds):.2f} s and at "
            f"most {max(seconds):.2f} s. Failed tries: {sum(run.bot_failures for run in runs):,}."
        )


def _about_failures(names: Sequence[str], runs: Sequence[TestedRun], command: str) -> list[str]:
    """Describe each expectation's shortest failure. A run that serves for several is shown once."""
    shortest = {run.run: run for name in names if (run := shortest_failure(name, runs))}
    return [describe_failure(run, command) for run in shortest.values()]


def _about_errors(runs: Sequence[TestedRun]) -> Iterator[str]:
    """Count the runs that had an error, and name one of them for each cause."""
    if failed := [run for run in runs if run.error]:
        examples = {run.error: _describe_error(run) for run in failed}
        yield "\n".join([f"Errors, in {len(failed)} of {len(runs)} runs:", *examples.values()])


def _describe_error(run: TestedRun) -> str:
    return f"Seed {run.seed}, run {run.run}: {run.error}"


def shortest_failure(name: str, runs: Sequence[TestedRun]) -> TestedRun | None:
    failures = [run for run in runs if run.held.get(name) is False]
    return min(failures, key=lambda run: sum(map(len, run.transcript)), default=None)


def describe_failure(run: TestedRun, command: str) -> str:
    failed = ", ".join(name for name, held in run.held.items() if not held)
    lines = [f"The shortest failure of {failed} (run {run.run}):"]
    lines += [f"  {' '.join(line.split())}" for line in run.transcript]
    lines += [f"{name} could not be decided. {doubt}" for name, doubt in run.doubts.items()]
    return "\n".join([*lines, f"To repeat it: {command.replace('{seed}', str(run.seed))}"])
