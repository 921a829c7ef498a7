"""Sums up agents' values for each arm that `assign` put them in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.population import keys_as_values
from folkmoot.domain.questions.question import Question
from folkmoot.domain.scenario import Scenario
from folkmoot.slicing import paced

BY_ARM = "by_arm"
"""The key of an outcome: for each factor, each value's name and each arm, a summary."""

MOST_ARMS = 20
MOST_CATEGORIES = 12
"""A text that is not an option is counted if it has no more different values than this."""
LONGEST_CATEGORY = 40


def by_arm(
    scenario: Scenario, values: Iterable[tuple[Agent, Json]], questions: Mapping[str, Question]
) -> Json:
    """Summarise each agent's named `values`. `questions` has those that some of them answer.

    A summary has `n`, and `mean` for numbers or `share` for texts. After the first arm, it also has
    the `difference` from that one. Missing values and free text are left out. A questionnaire's
    figures are weighted as its other results are.
    """
    factors = {name: arms for name, arms in scenario.assign.items() if len(arms) <= MOST_ARMS}
    if not factors:
        return {}
    columns: defaultdict[str, list[tuple[Agent, Any]]] = defaultdict(list)
    weights: dict[str, float] = {}
    for agent, own in values:
        if isinstance(scenario, Panel):
            weights[agent.id] = scenario.report.weight_of(agent, scenario.data)
        for name, value in _flat(own):
            columns[name].append((agent, value))
    options = dict(_options(questions))
    found: Json = {}
    for name, column in columns.items():
        categories = _categories([value for _, value in column], options.get(name))
        if categories == []:
            continue
        for factor, arms in factors.items():
            groups: dict[Any, list[tuple[Any, float]]] = {arm: [] for arm in keys_as_values(arms)}
            for agent, value in paced(column):
                if isinstance(arm := agent.hidden.get(factor), str | int | float) and arm in groups:
                    groups[arm].append((value, weights.get(agent.id, 1)))
            summaries = _compared([_summary(group, categories) for group in groups.values()])
            found.setdefault(factor, {})[name] = dict(zip(arms, summaries, strict=True))
    return found


def _flat(values: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, str | int | float):
            yield prefix + name, value


def _options(questions: Mapping[str, Question]) -> Iterator[tuple[str, list[str]]]:
    """Yield the options of each answer that has them written out, and none for free text."""
    for name, question in questions.items():
        for field, spec in question.specs().items():
            if spec.answer_type.is_free_text or isinstance(spec.options, tuple):
                yield f"{name}.{field}" if question.fields else name, list(spec.options or ())


def _categories(values: list[Any], options: list[str] | None) -> list[str] | None:
    """Return what the values are counted as. None: they are numbers."""
    if not any(isinstance(value, str) for value in values):
        return None
    seen = sorted(set(map(show, values)))
    if options is not None:
        return list(dict.fromkeys((*options, *seen))) if options else []
    return seen if len(seen) <= MOST_CATEGORIES and max(map(len, seen)) <= LONGEST_CATEGORY else []


def _summary(weighted: list[tuple[Any, float]], categories: list[str] | None) -> Json:
    values, weights = [value for value, _ in weighted], [weight for _, weight in weighted]
    if not (whole := sum(weights)):
        return {"n": len(values)}
    if categories is None:
        return {"n": len(values), "mean": fmean(values, weights)}
    totals = dict.fromkeys(categories, 0.0)
    for value, weight in weighted:
        totals[show(value)] += weight
    return {"n": len(values), "share": {text: total / whole for text, total in totals.items()}}


def _compared(summaries: list[Json]) -> list[Json]:
    first, *others = summaries
    for other in others:
        if "mean" in first and "mean" in other:
            other["difference"] = other["mean"] - first["mean"]
        elif "share" in first and "share" in other:
            other["difference"] = {t: s - first["share"][t] for t, s in other["share"].items()}
    return summaries


class ArmRow(NamedTuple):
    """One figure of one arm: a mean, or the share of those who gave one answer."""

    factor: str
    measure: str
    arm: str
    n: int
    value: float | None
    difference: float | None
    is_share: bool = False


def arm_rows(summaries: Json) -> Iterator[ArmRow]:
    """Lay out what `by_arm` returned, with the arms of each figure next to each other."""
    for factor, named in summaries.items():
        for name, arms in named.items():
            texts = dict.fromkeys(text for each in arms.values() for text in each.get("share", ()))
            if not texts:
                for arm, each in arms.items():
                    figures = each.get("mean"), each.get("difference")
                    yield ArmRow(factor, name, arm, each["n"], *figures)
            for text in texts:
                for arm, each in arms.items():
                    figures = each.get("share", {}).get(text), each.get("difference", {}).get(text)
                    yield ArmRow(factor, f"{name} = {text}", arm, each["n"], *figures, True)
