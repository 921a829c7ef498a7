"""A run's outcome as the flat values that a study compares."""

from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import Any

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import BY_ARM
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.questions.question import Question
from folkmoot.domain.society.phases.poll import Poll
from folkmoot.domain.society.scenario import Society
from folkmoot.domain.validation import parse_scenario
from folkmoot.records.survey_tables import survey_results
from folkmoot.records.tables import flatten


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def flat_outcome(events: Sequence[ev.Event], kind: str) -> Json:
    """Return the outcome under dotted names. A run that has not ended has none.

    It goes without what is counted or plotted instead, and what has a value for each agent.
    """
    if not isinstance(ended := events[-1], ev.RunEnded):
        return {}
    if kind == "society":
        outcome = _of_society(ended.outcome, events)
    elif questions := survey_results(events):
        outcome = _of_questionnaire(ended.outcome, questions, _wide_scores(events))
    elif kind == "panel":
        outcome = _of_panel(ended.outcome, events)
    else:
        # A conversation lists its silent judges as `missing`, unless it has an outcome so named.
        has_silent_judges = isinstance(ended.outcome.get("missing"), list)
        outcome = _without(ended.outcome, ["missing"] if has_silent_judges else [])
    flat = flatten(outcome)
    return {name: value for name, value in flat.items() if not _is_size_of_arm(name, value)}


def _of_panel(logged: Json, events: Sequence[ev.Event]) -> Json:
    outcome = _without(logged, ["answers", "missing"])
    if "tied" in outcome:
        outcome["tied"] = bool(outcome["tied"])
    for poll in _last_polls(events).values():
        if poll.answers and all(map(is_number, poll.answers.values())):
            outcome.setdefault("mean", fmean(poll.answers.values()))
        if _wide_scores(events):
            outcome.pop("tally", None)
        elif poll.tally:
            outcome["tally"], outcome["share"] = _counts_and_shares(poll.tally)
    return outcome


def _of_questionnaire(logged: Json, questions: Json, wide_scores: Collection[str]) -> Json:
    # Every question's estimate comes before any details, as views show only the first outcomes.
    estimates = {
        f"questions.{name}.{key}": results[key]
        for name, results in questions.items()
        for key in ("share", "mean")
        if key in results
    }
    details = {
        name: _figures(_without(results, ["tally"] if name in wide_scores else []))
        for name, results in questions.items()
    }
    return estimates | _without(logged, ["answers", "missing"]) | {"questions": details}


def _figures(results: Json) -> Json:
    """Return a question's results without its lists of members, and its groups' sizes."""
    figures = _without(results, ["answers", "missing", "skipped", "by"])
    for source, groups in results.get("by", {}).items():
        figures[f"by.{source}"] = {name: _without(group, ["n"]) for name, group in groups.items()}
    return figures


def _of_society(logged: Json, events: Sequence[ev.Event]) -> Json:
    outcome = _without(logged, ["series", "missing", "skipped"])
    polls = _last_polls(events)
    wide_scores = _wide_scores(events) if polls else ()
    for name, poll in polls.items():
        if name in wide_scores:
            outcome[name] = _without(outcome.get(name, {}), poll.tally)
        elif poll.tally:
            counts, shares = _counts_and_shares(poll.tally)
            outcome |= {name: outcome.get(name, {}) | counts, f"{name}.share": shares}
    last_phases = {event.phase: event for event in events if isinstance(event, ev.PhaseClosed)}
    for name, phase in last_phases.items():
        if phase.kind == Poll.kind and not phase.n and name in outcome:
            outcome[name] = dict.fromkeys(outcome[name])
    return outcome


def _last_polls(events: Sequence[ev.Event]) -> dict[str, ev.PollClosed]:
    return {event.poll: event for event in events if isinstance(event, ev.PollClosed)}


def _wide_scores(events: Sequence[ev.Event]) -> set[str]:
    """Name the scores whose tally has only the values that were given, as the range is so wide.

    Each run would bring values of its own, so runs are compared by the mean alone.
    """
    scenario = parse_scenario(ev.latest_setup(events).scenario)
    asked: Iterable[tuple[str, Question]] = ()
    if isinstance(scenario, Panel):
        asked = scenario.asked
    elif isinstance(scenario, Society):
        asked = scenario.polls().items()
    return {name for name, question in asked if question.score and not question.tally({}, {})}


def _counts_and_shares(tally: dict[str, int]) -> tuple[Json, Json]:
    """A poll that nobody answered has no result, rather than no support for anything."""
    if not (answered := sum(tally.values())):
        return dict.fromkeys(tally), dict.fromkeys(tally)
    return tally, {option: count / answered for option, count in tally.items()}


def _is_size_of_arm(name: str, value: Any) -> bool:
    """An arm's size is a part of the design, and no outcome."""
    return name.startswith(f"{BY_ARM}.") and name.endswith(".n") and isinstance(value, int)


def _without(values: Json, keys: Collection[str]) -> Json:
    return {key: value for key, value in values.items() if key not in keys}
