"""The tables of a single run's report: its outcome, alone or beside another run's."""

from collections.abc import Sequence
from typing import Any

from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show
from folkmoot.records.tables import Table
from folkmoot.studies.outcome_names import Unit, meaning_of, spread_over_questions
from folkmoot.studies.results import Result
from folkmoot.studies.run_outcome import is_number
from folkmoot.studies.summary import figure

_TABULATED = 200


def standing(result: Result) -> str:
    state = f", in the state {result.state}" if result.state else ""
    return (f"ended as {result.reason}" if result.ended else f"is {result.status}") + state


def outcome_table(outcomes: Sequence[Json], headings: Sequence[str]) -> Table:
    """Return a row for each outcome but single scores, with a column for each of `outcomes`."""
    names = dict.fromkeys(name for outcome in outcomes for name in outcome)
    meanings = {name: meaning_of(name, names) for name in names}
    main = [name for name, meaning in meanings.items() if not meaning.is_single_score]
    rows = [
        (name, *(_cell(outcome, name, meanings[name].unit) for outcome in outcomes))
        for name in spread_over_questions(main, str, _TABULATED)
    ]
    if len(rows) < len(main):
        rows.append((f"and {len(main) - len(rows):,} more", *("" for _ in outcomes)))
    return Table("Outcome", ("outcome", *headings), rows)


def _cell(outcome: Json, name: str, unit: Unit) -> str:
    value: Any = outcome.get(name)
    if value is None:
        return "null" if name in outcome else "-"
    if is_number(value) and unit != "number" and abs(value) <= 1:
        return f"{figure(value * 100)}%" if unit == "share" else f"{value * 100:+z.1f} points"
    if is_number(value) and isinstance(value, float):
        # An amount of money keeps its cents.
        return f"{value:z,.2f}".removesuffix(".00") if 1 <= abs(value) < 1e15 else figure(value)
    return f"{value:,}" if is_number(value) else show(value)
