"""The values of expressions: how they are shown, looked up and combined."""

import math
import operator
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from folkmoot.domain.expressions.cost import ExpressionError
from folkmoot.errors import suggest


class AbsentError(ExpressionError):
    """A lookup found nothing."""


class _NoKeyError(AbsentError):
    """A missing key. Its suggestion is found only when shown, as `default` catches most."""

    def __init__(self, name: str, known: Iterable[str]) -> None:
        self.name, self.known = name, known

    def __str__(self) -> str:
        return f"there is no {self.name[:60]!r} here. {suggest(self.name, self.known)}"


def show(value: Any) -> str:
    """Return `value` as it would be written in a sentence."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float():
            return f"{value:.0f}" if value.is_integer() else f"{value:.12g}"
        case list() | tuple():
            return ", ".join(map(show, value))
        case Mapping():
            return "; ".join(f"{key}: {show(item)}" for key, item in value.items())
    return str(value)


def only_names(scope: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    """Return the part of a scope that has these names, so that a request carries no more."""
    return {name: value for name, value in scope.items() if name in names}


def look_up(container: Any, key: Any) -> Any:
    if isinstance(container, Mapping):
        name = show(key)
        if name in container:
            return container[name]
        raise _NoKeyError(name, container)
    if container is None:
        raise AbsentError(
            f"{show(key)[:60]!r} is looked up in something that is none, such as a move that has "
            "not been made yet. Test for it first, as in `last.offer and last.offer.price > 0`."
        )
    if isinstance(container, list | tuple | str) and isinstance(key, int):
        if -len(container) <= key < len(container):
            return container[key]
        raise AbsentError(f"there is no item {key} in a list of {len(container)}")
    raise AbsentError(f"{show(key)[:60]!r} is looked up in something that is not a mapping")


def _on_numbers(symbol: str, apply: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if left is None or right is None:
            raise AbsentError(
                f"`{symbol}` is applied to none, such as an empty cell or a missing answer. "
                f"Test for it first, as in `a {symbol} b if b is not none else none`."
            )
        if not isinstance(left, int | float) or not isinstance(right, int | float):
            raise ExpressionError(
                f"`{symbol}` works on numbers only. `| int` makes a number of text; `~` joins text."
            )
        return apply(left, right)

    return checked


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return [*left, *right]
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    return _on_numbers("+", operator.add)(left, right)


def _ordered(apply: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def checked(left: Any, right: Any) -> bool:
        if left is None or right is None:
            raise AbsentError("none is compared with a value. Test for it first.")
        if isinstance(left, str) != isinstance(right, str):
            raise ExpressionError("text is compared with a number. `| int` makes a number of text.")
        return apply(left, right)

    return checked


def _among(item: Any, items: Any) -> bool:
    if items is None:
        raise AbsentError("`in` is applied to none")
    return (show(item) if isinstance(items, str | Mapping) else item) in items


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": _add,
    "-": _on_numbers("-", operator.sub),
    "*": _on_numbers("*", operator.mul),
    "/": _on_numbers("/", operator.truediv),
    "//": _on_numbers("//", operator.floordiv),
    "%": _on_numbers("%", operator.mod),
    "**": _on_numbers("**", math.pow),
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": _ordered(operator.lt),
    "lteq": _ordered(operator.le),
    "gt": _ordered(operator.gt),
    "gteq": _ordered(operator.ge),
    "in": _among,
    "notin": lambda item, items: not _among(item, items),
}
