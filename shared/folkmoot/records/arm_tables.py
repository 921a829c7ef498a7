"""Results by arm as tables of text, for the terminal, Markdown and reports."""

from collections.abc import Iterator, Mapping, Sequence

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import BY_ARM, ArmRow, arm_rows
from folkmoot.records.tables import Table


def arm_tables(events: Sequence[ev.Event]) -> list[Table]:
    """Return a run's tables: a society's for each phase and by round, or else the outcome's."""
    phases: dict[str, dict[int | None, Json]] = {}
    is_assigned = is_weighted = False
    for event in events:
        if isinstance(event, ev.Setup):
            is_assigned = bool(event.scenario.get("assign"))
            is_weighted = bool((event.scenario.get("report") or {}).get("weight"))
        elif isinstance(event, ev.PhaseClosed) and event.by_arm:
            phases.setdefault(event.phase, {})[event.round] = event.by_arm
        elif isinstance(event, ev.RunEnded) and is_assigned and not phases:
            name = "weighted results" if is_weighted else "results"
            phases[name] = {None: event.outcome.get(BY_ARM, {})}
    return [table for name, rounds in phases.items() for table in _tables(name, rounds)]


def _tables(name: str, rounds: Mapping[int | None, Json]) -> Iterator[Table]:
    cells: dict[str, dict[tuple[int | None, str], dict[str, ArmRow]]] = {}
    for round_, summaries in rounds.items():
        for row in arm_rows(summaries):
            cells.setdefault(row.factor, {}).setdefault((round_, row.arm), {})[row.measure] = row
    for factor, lines in cells.items():
        measures = list(dict.fromkeys(measure for line in lines.values() for measure in line))
        arms = list(dict.fromkeys(arm for _, arm in lines))
        rows = []
        for (round_, arm), line in lines.items():
            found = [line.get(measure) for measure in measures]
            count = max(row.n for row in line.values())
            rows.append([str(round_), arm, f"{count:,}", *(_level(row, count) for row in found)])
            if arms[1:] == [arm]:
                rows.append([str(round_), "difference", "", *map(_difference, found)])
        first = 0 if len(rounds) > 1 else 1
        headings = ["round", factor, "n", *measures]
        yield Table(f"{name} by {factor}", headings[first:], [row[first:] for row in rows])


def _level(row: ArmRow | None, count: int) -> str:
    """Write a figure, and its own `n` if it rests on fewer than the `count` of its line."""
    if row is None or row.value is None:
        return ""
    figure = f"{row.value:.1%}" if row.is_share else _figure(row.value)
    return figure if row.n == count else f"{figure} (n {row.n:,})"


def _difference(row: ArmRow | None) -> str:
    if row is None or row.difference is None:
        return ""
    return f"{row.difference * 100:+z.1f} points" if row.is_share else _figure(row.difference, "+")


def _figure(value: float, sign: str = "") -> str:
    return f"{value:{sign}z,.2f}" if value == 0 or abs(value) >= 0.01 else f"{value:{sign}.2g}"
