"""The columns of `runs.csv`, by whose names a user chooses primary outcomes."""

from collections.abc import Iterable, Iterator, Sequence

from folkmoot.errors import suggest
from folkmoot.studies.results import COUNTS, USAGE, Result

LEADING = ("seed", "run", "status", "reason", "state")

_TRAILING = (*USAGE, "calls_saved", "models", *COUNTS, "detail")


def outcome_columns(results: Sequence[Result], varied: Iterable[str]) -> dict[str, str]:
    """Return each outcome's column. One whose name another column has becomes `outcome.NAME`."""
    taken = {*varied, *LEADING, *_TRAILING}
    names = dict.fromkeys(name for result in results for name in result.outcome)
    # A mapping that was null in some runs is there under its own name and its keys' too.
    return {
        name: f"outcome.{name}" if name in taken else name
        for name in names
        if _has_value(name, results) or not any(other.startswith(f"{name}.") for other in names)
    }


def _has_value(outcome: str, results: Sequence[Result]) -> bool:
    return any(result.outcome.get(outcome) is not None for result in results)


def primary_warnings(
    primary: Sequence[str], results: Sequence[Result], varied: Iterable[str]
) -> Iterator[str]:
    """Yield a sentence for each primary outcome of which a study's first results show no sign.

    Later runs may bring other categories and states, and the keys of a mapping that is null so far.
    """
    columns = outcome_columns(results, varied)
    known = [*columns.values(), "state", "turns"]
    null = tuple(f"{name}." for name in columns if not _has_value(name, results))
    for name in primary:
        outcome = name.partition(" = ")[0]
        if name not in known and outcome not in known and not name.startswith(null):
            yield (
                f"So far there is no outcome {name[:80]!r} to be primary. {suggest(name, known)} "
                "If you stop the study to correct it, its runs are kept."
            )
