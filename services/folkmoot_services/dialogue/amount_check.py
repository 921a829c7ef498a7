"""Catches speech that names another amount than the one in its move's fields."""

import re
from collections.abc import Callable, Iterable, Iterator

from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show
from folkmoot.domain.questions.answers import AnswerError

_NUMBER = re.compile(
    r"(?<![\w.])(?P<digits>(?:\d{1,3}(?:[, \u202f]\d{3}){1,5}|\d{1,18})(?!\d)(?:\.\d+)?)"
    r"(?P<magnitude>k\b| (?:thousand|grand|million|billion)\b)?",
    re.IGNORECASE,
)
_MAGNITUDES = {"k": 3, "thousand": 3, "grand": 3, "million": 6, "billion": 9}
_CURRENCY_BEFORE = re.compile(r"(?:[$€£¥₹]|USD|EUR|GBP) ?$")
_CURRENCY_AFTER = re.compile(
    r" ?(?:[€£¥₹元円]|\$(?!\d)|(?:dollars|euros|pounds|bucks|usd|eur)\b)", re.I
)
_UNIT = re.compile(
    r"[ -]?(?:%|(?:miles?|km|kilomet\w+|kg|percent|hours?|days?|weeks?|months?|years?|model)\b)",
    re.I,
)
_DOTTED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?![\d%]|\.\d)")
_SMALLEST = 100
"""Below this, a number without a currency is more often a count or an age than a price."""
_RATIO = 3


def check_amounts(text: str, fields: Json, background: Callable[[], str]) -> None:
    """Raise AnswerError if `text` misstates the amounts in `fields`.

    Another amount may stand only beside the agent's own, as alone it would read as the offer. One
    of a like size must also be in `background`, as the list price is.
    """
    amounts = {name: v for name, v in fields.items() if type(v) in (int, float)}
    spoken = list(_numbers(text)) if amounts else []
    if not spoken:
        return
    own = _roundings([*map(abs, amounts.values()), *(n for n, _ in _numbers(show(fields)))])
    candidates = [n for n, is_money in spoken if is_money or _is_near(n, amounts, is_money)]
    wrong = [number for number in candidates if number not in own]
    if wrong and own.intersection(candidates):
        near = {n for n, is_money in spoken if _is_near(n, amounts, is_money)}
        known = _roundings(number for number, _ in _numbers(background()))
        wrong = [number for number in wrong if number in near and number not in known]
    if wrong:
        raise AnswerError(
            f"Your words named {show(wrong[0])}, but your terms were {show(amounts)}. "
            "Name the amounts of your terms, or none."
        )


def _is_near(number: float, amounts: Json, is_money: bool) -> bool:
    """Whether `number` is of a size to be taken for one of `amounts`."""
    sizes = (abs(amount) for amount in amounts.values() if is_money or abs(amount) >= _SMALLEST)
    return any(size / _RATIO <= number <= size * _RATIO for size in sizes)


def _numbers(text: str) -> Iterator[tuple[float, bool]]:
    """Yield each number that could be an amount, and whether it is marked as money."""
    text = _DOTTED_THOUSANDS.sub(lambda match: match[0].replace(".", ""), text)
    for match in _NUMBER.finditer(text):
        start, end = match.span()
        before = _CURRENCY_BEFORE.search(text, max(start - 4, 0), start)
        is_money = bool(before or _CURRENCY_AFTER.match(text, end))
        if is_money or not _UNIT.match(text, end):
            digits = re.sub(r"[^\d.]", "", match["digits"])
            zeros = _MAGNITUDES.get((match["magnitude"] or "").strip().casefold(), 0)
            yield float(f"{digits}e{zeros}"), is_money


def _roundings(numbers: Iterable[float]) -> set[float]:
    return {form for n in numbers for form in (n, round(n, 2), round(n, 1), round(n), int(n))}
