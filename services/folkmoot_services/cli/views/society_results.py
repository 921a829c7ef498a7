"""Which of a phase's results the terminal shows, and how it writes them."""

from collections.abc import Collection, Sequence

from folkmoot.domain.events import PhaseClosed
from folkmoot.domain.questions.question import Question
from folkmoot.domain.society.scenario import Society

_MOST_POINTS_SHOWN = 21


def figure(value: float | None) -> str:
    """Format a result: a count in full, and anything else to two places or two digits."""
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.2f}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"


def is_wide_score(question: Question) -> bool:
    """Whether its `score` has too many points to show a count for each."""
    low, high = question.score or (0, 0)
    return high - low + 1 > _MOST_POINTS_SHOWN


def wide_scores(society: Society) -> set[str]:
    return {name for name, poll in society.polls().items() if is_wide_score(poll)}


def result_names(rows: Sequence[PhaseClosed], wide: Collection[str]) -> list[str]:
    """Return the results to show of one phase. If it is among the `wide`, leave its points out."""
    names = list(dict.fromkeys(name for row in rows for name in row.results))
    if rows[0].phase not in wide:
        return names
    return [name for name in names if not name.removeprefix("-").isdecimal()]
