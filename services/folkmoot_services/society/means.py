"""Averages of answers and outcomes."""

from collections.abc import Collection, Iterable, Mapping
from math import fsum
from typing import Any


def averages(rows: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Average each number and truth value over the rows that have one."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            if isinstance(value, int | float):
                columns.setdefault(name, []).append(value)
    return {name: fsum(values) / len(values) for name, values in columns.items()}


def mean_of(answers: Collection[Any]) -> float | dict[str, float] | None:
    """Return the mean of scores, or of each numeric field. Other answers have none."""
    if all(isinstance(answer, dict) for answer in answers):
        return averages(answers) or None
    return averages({"mean": answer} for answer in answers).get("mean")
