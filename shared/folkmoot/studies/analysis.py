"""A study's rows, its outcomes by condition, and the differences between conditions."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, groupby
from typing import Any, NamedTuple

from folkmoot.domain.adjustments import describe_adjustments
from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import LONGEST_CATEGORY, MOST_CATEGORIES
from folkmoot.domain.events import NO_ANSWERS
from folkmoot.domain.expressions import show
from folkmoot.errors import suggest
from folkmoot.studies import intervals
from folkmoot.studies.columns import LEADING, outcome_columns
from folkmoot.studies.grid import Condition, contrasts
from folkmoot.studies.intervals import Interval
from folkmoot.studies.outcome_names import Meaning, Unit, meaning_of, spread_over_questions
from folkmoot.studies.results import COUNTS, USAGE, Result
from folkmoot.studies.run_outcome import is_number

_Reader = Callable[[Result], Any]
"""Takes one outcome's value from a result."""


class Difference(NamedTuple):
    """The difference between two conditions, which are given by position."""

    first: int
    second: int
    interval: Interval
    """Of the second condition less the first. Its `n` counts seeds with a value in both."""


@dataclass(frozen=True, slots=True)
class Measure:
    """A number, or the share of runs in which an outcome is true, or is `category`."""

    outcome: str
    category: str | None
    is_share: bool
    values: list[dict[int, float]]
    """For each condition, by seed."""
    nulls: list[int]
    """For each condition, the runs that ended well but have no value."""
    estimates: list[Interval]
    differences: list[Difference]
    meaning: Meaning
    unit: Unit
    """How its values are written. A poll's share is a `share` too, though no share of runs."""
    tests: int = 1
    """How many outcomes the intervals of its differences are widened for."""

    @property
    def name(self) -> str:
        return self.outcome if self.category is None else f"{self.outcome} = {self.category}"


def _by_seed(read: _Reader, groups: Sequence[Sequence[Result]]) -> list[dict[int, Any]]:
    """Return an outcome's values in each condition, from the runs that count."""
    return [{result.seed: read(result) for result in group if result.counted} for group in groups]


def _outcome_value(name: str, result: Result) -> Any:
    return result.outcome.get(name)


def _as_numbers(found: dict[int, Any], category: str | None) -> dict[int, float]:
    """Return the values as numbers, without nulls. With a `category`, it is 1 and others are 0."""
    if category is None:
        return {seed: float(v) for seed, v in found.items() if isinstance(v, int | float)}
    return {seed: float(show(v) == category) for seed, v in found.items() if v is not None}


def _unit_and_range(
    name: str, meaning: Meaning, values: list[dict[int, float]]
) -> tuple[Unit, float, float]:
    """Return an outcome's unit, and the least and the most that it can be."""
    is_fraction = all(0 <= value <= 1 for seeds in values for value in seeds.values())
    parts, unit = name.split("."), meaning.unit
    if "share" in parts and not is_fraction:
        # A scenario's own outcome may be called a share and hold something else.
        unit = "number"
    if meaning.is_gap and unit == "points":
        return unit, -1, 1
    if "share" in parts[:-1] and is_fraction:
        return unit, 0, 1
    return unit, 0 if meaning.is_count else -math.inf, math.inf


def _mixes_models(group: Sequence[Result]) -> bool:
    """Whether runs used different models. A run that only never asked some model does not count."""
    counted = [result for result in group if result.counted]
    used = {frozenset(result.chat_models) for result in counted}
    apart = any(one - other and other - one for one, other in combinations(used, 2))
    return apart or any(result.changed_model for result in counted)


def _mirrored_shares(measures: Sequence[Measure]) -> Iterator[str]:
    """Yield the second share of each poll that has two, as it is the rest of the first."""
    shares = (measure for measure in measures if measure.unit == "share" and not measure.is_share)
    for _, group in groupby(shares, lambda measure: measure.outcome.partition("share.")[0]):
        match list(group):
            case [first, second] if all(
                math.isclose(value + other.get(seed, math.inf), 1)
                for one, other in zip(first.values, second.values, strict=True)
                for seed, value in one.items()
            ):
                yield second.name


class Analysis:
    """A study's results, grouped by condition, with a measure for each outcome."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        results: Sequence[Result],
        primary: Sequence[str] | None = None,
    ) -> None:
        """Given `primary` outcomes, even none, the others are corrected for their number."""
        self.conditions, self.paths = conditions, list(conditions[0].values)
        self.groups: list[list[Result]] = [[] for _ in conditions]
        for result in results:
            self.groups[result.condition].append(result)
        self.results = [result for group in self.groups for result in group]
        self._columns = outcome_columns(self.results, self.paths)
        self._contrasts = contrasts(conditions)
        self.texts: list[str] = []
        """The outcomes that are free text, which have no summary."""
        self._readers: dict[str, _Reader] = {}
        # Single scores come last, as a score from 0 to 100 has two hundred of them.
        self.measures = sorted(self._measure_all(), key=lambda m: m.meaning.is_single_score)
        self._primary_names = primary or ()
        self.primary = [m for m in self.measures if {m.name, m.outcome} & set(self._primary_names)]
        if primary is not None:
            self.measures = [*self.primary, *self._widen_others()]

    def _widen_others(self) -> Iterator[Measure]:
        """Yield the measures that are not primary, with Bonferroni's correction.

        Single scores are corrected for all of these measures, but widen no other's intervals.
        """
        others = [measure for measure in self.measures if measure not in self.primary]
        main = sum(not measure.meaning.is_single_score for measure in others)
        for measure in others:
            tests = len(others) if measure.meaning.is_single_score else main
            yield self.measure_in(replace(measure, tests=tests), self.groups)

    def measure_in(self, like: Measure, groups: Sequence[Sequence[Result]]) -> Measure:
        """Return a measure over other runs of the same conditions, or of its own."""
        found = _by_seed(self._readers[like.outcome], groups)
        return self._summary(like.outcome, like.category, like.is_share, found, like.tests)

    def main_measures(self) -> list[Measure]:
        """Leave out how often each single score was given, unless that is primary."""
        return [m for m in self.measures if m in self.primary or not m.meaning.is_single_score]

    def leading_measures(self, most: int) -> list[Measure]:
        return self._choose(self.main_measures(), most)

    def distinct_measures(self, most: int | None = None) -> list[Measure]:
        """Also leave out those with no values, counts beside shares, and one of two answers."""
        kept: list[Measure] = []
        for _, group in groupby(self.main_measures(), lambda measure: measure.outcome):
            parts = [measure for measure in group if any(measure.values)]
            kept += parts[1:] if len(parts) == 2 else parts
        mirrors = set(_mirrored_shares(kept))
        kept = [
            m for m in kept if m in self.primary or not (m.meaning.is_count or m.name in mirrors)
        ]
        return self._choose(kept, most or len(kept))

    def _choose(self, measures: Sequence[Measure], most: int) -> list[Measure]:
        primary = [measure for measure in measures if measure in self.primary][:most]
        others = [measure for measure in measures if measure not in self.primary]
        return primary + spread_over_questions(others, lambda m: m.outcome, most - len(primary))

    def rows(self) -> list[Json]:
        shares_calls = any("calls_saved" in result.usage for result in self.results)
        return [
            self.conditions[result.condition].cells()
            | {name: getattr(result, name) for name in LEADING}
            | {column: result.outcome.get(name) for name, column in self._columns.items()}
            | {name: result.usage.get(name) for name in USAGE}
            | ({"calls_saved": result.usage.get("calls_saved", 0)} if shares_calls else {})
            | {"models": " ".join(result.usage.get("models", ()))}
            | {name: result.counts.get(name) for name in COUNTS}
            | {"detail": result.detail}
            for result in self.results
        ]

    def tally(self, condition: int) -> Json:
        """Account for every run of a condition, and for what went wrong inside them."""
        group = self.groups[condition]
        ended, counted = sum(r.ended for r in group), sum(r.counted for r in group)
        return {
            "runs": len(group),
            "counted": counted,
            "failed": ended - counted,
            "unfinished": len(group) - ended,
            "reasons": dict(Counter(r.reason for r in group if r.ended).most_common()),
            **{name: sum(r.counts.get(name, 0) for r in group) for name in COUNTS},
            **{name: sum(r.usage.get(name, 0) for r in group) for name in USAGE},
        }

    def cautions(self, others: Sequence[Result] = ()) -> Iterator[str]:
        """Yield what a reader should know. The calls of `others` count too."""
        yield from self._cautions_on_measures()
        if any(map(_mixes_models, self.groups)):
            yield "Runs of one condition used different models. See `models` in runs.csv."
        yield from self._cautions_on_runs()
        yield from describe_adjustments(result.usage for result in (*self.results, *others))
        if self.texts:
            yield f"Free text is in runs.csv only: {', '.join(self.texts[:20])}."

    def _cautions_on_measures(self) -> Iterator[str]:
        known = [name for m in self.measures for name in (m.name, m.outcome)]
        for name in self._primary_names:
            if name not in known:
                yield f"There is no outcome {name[:80]!r} to be primary. {suggest(name, known)}"
        if (tests := max((m.tests for m in self.main_measures() if m.differences), default=1)) > 1:
            yield (
                f"The differences of the {tests:,} outcomes that are not primary have wider "
                "intervals, corrected for their number."
            )

    def _cautions_on_runs(self) -> Iterator[str]:
        if ignored := sorted({name for result in self.results for name in result.ignored}):
            yield f"The endpoint refused {' and '.join(ignored)}, so runs went without."
        failures = Counter(r.detail or r.reason for r in self.results if r.ended and not r.counted)
        for detail, times in failures.most_common(3):
            yield f"{times:,} failed or cancelled: {detail}"
        if silent := sum((r.detail or "").startswith(NO_ANSWERS) for r in self.results):
            yield f"In {silent:,} of the runs, nobody gave a usable answer."
        if missing := sum(result.counts.get("missing", 0) for result in self.results):
            yield f"Answers that are missing: {missing:,}."
        if told := sum(result.news > 0 for result in self.results):
            yield f"{told:,} of the runs got news from outside, which is no part of the design."

    def _measure_all(self) -> Iterator[Measure]:
        for name, column in self._columns.items():
            yield from self._measure(column, partial(_outcome_value, name))
        if len({result.state for result in self.results if result.counted}) > 1:
            yield from self._measure("state", lambda r: r.state)
        if any(result.counts.get("turns") for result in self.results):
            yield from self._measure("turns", lambda r: r.counts.get("turns"))

    def _measure(self, name: str, read: _Reader) -> Iterator[Measure]:
        self._readers[name] = read
        found = _by_seed(read, self.groups)
        known = [value for seeds in found for value in seeds.values() if value is not None]
        if all(map(is_number, known)):
            yield self._summary(name, None, False, found)
        elif all(isinstance(value, bool) for value in known):
            yield self._summary(name, None, True, found)
        elif self._is_free_text(name, texts := Counter(map(show, known))):
            self.texts.append(name)
        else:
            for category in sorted(texts):
                yield self._summary(name, category, True, found)

    def _is_free_text(self, name: str, texts: Counter[str]) -> bool:
        question = self.conditions[0].scenario.get("judge", {}).get(name)
        if isinstance(question, dict):
            return question.get("options") is None
        wordy = max(map(len, texts)) > LONGEST_CATEGORY and 2 * len(texts) > texts.total()
        return wordy or len(texts) > MOST_CATEGORIES

    def _summary(
        self,
        name: str,
        category: str | None,
        is_share: bool,
        found: list[dict[int, Any]],
        tests: int = 1,
    ) -> Measure:
        values = [_as_numbers(seeds, category) for seeds in found]
        alone = intervals.share if is_share else intervals.mean
        paired = intervals.share_difference if is_share else intervals.mean_difference
        meaning = meaning_of(name, self._columns)
        unit, least, most = _unit_and_range(name, meaning, values)

        def difference(first: int, second: int) -> Difference:
            a, b = values[first], values[second]
            interval = paired([(a[s], b[s]) for s in a if s in b], tests)
            return Difference(first, second, interval.within(least - most, most - least))

        return Measure(
            name,
            category,
            is_share,
            values,
            nulls=[len(seeds) - len(kept) for seeds, kept in zip(found, values, strict=True)],
            estimates=[alone(list(seeds.values())).within(least, most) for seeds in values],
            differences=[difference(*pair) for pair in self._contrasts],
            meaning=meaning,
            unit="share" if is_share else unit,
            tests=tests,
        )
