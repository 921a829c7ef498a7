"""Catches speech that names another amount than the one in its move's fields."""

import re

from folkmoot.domain.answers import NUMBER, AnswerError, number_in
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import show

_CURRENCY_BEFORE = re.compile(r"[$€£¥₹] ?$")
_CURRENCY_AFTER = re.compile(r" ?(?:[$€£¥₹元円]|dollars|euros|pounds|bucks|usd|eur)", re.IGNORECASE)
_DOTTED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:\.\d{3})+(?![\d]|\.\d)")
_SMALLEST = 100
"""Below this, a number without a currency is more often a count or an age than a price."""
_RATIO = 3


def _numbers(text: str) -> list[tuple[float, bool]]:
    """Return each number, and whether it is marked as money."""
    text = _DOTTED_THOUSANDS.sub(lambda match: match[0].replace(".", ""), text)
    return [
        (
            abs(number_in(match[0])),
            bool(
                _CURRENCY_BEFORE.search(text, max(match.start() - 2, 0), match.start())
                or _CURRENCY_AFTER.match(text, match.end())
            ),
        )
        for match in NUMBER.finditer(text)
    ]


def check_terms(text: str, terms: Json, background: str) -> None:
    """Raise AnswerError if `text` misstates `terms`.

    An amount in `background`, such as the list price, may be quoted, but only beside the agent's
    own: alone it would read as the offer.
    """
    amounts = {name: v for name, v in terms.items() if type(v) in (int, float)}
    if not amounts:
        return
    own = [number for number, _ in _numbers(show(terms))]
    large = [abs(amount) for amount in amounts.values() if abs(amount) >= _SMALLEST]
    named, strays = False, []
    for number, money in _numbers(text):
        if money or any(size / _RATIO <= number <= size * _RATIO for size in large):
            if _among(number, own):
                named = True
            else:
                strays.append(number)
    known = [number for number, _ in _numbers(background)] if strays and named else []
    if wrong := [number for number in strays if not _among(number, known)]:
        raise AnswerError(
            f"Your words named {show(wrong[0])}, but your terms were {show(amounts)}. "
            "Name the amounts of your terms, or none."
        )


def _among(number: float, others: list[float]) -> bool:
    return any(number in (other, round(other), int(other), round(other, 2)) for other in others)
