"""The operators and filters of expressions. Each one's cost is bounded by the size of a value."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from folkmoot.errors import FolkmootError, suggest

MAX_SIZE = 1_000_000
MAX_DEPTH = 32
MAX_NUMBER = 10**30


class ExpressionError(FolkmootError):
    """An expression is not allowed, or failed on the values it was given."""


class AbsentError(ExpressionError):
    """A lookup found nothing."""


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
            return f"{value:.12g}"
        case list() | tuple():
            return ", ".join(map(show, value))
        case Mapping():
            return "; ".join(f"{key}: {show(item)}" for key, item in value.items())
    return str(value)


def bounded(value: Any) -> Any:
    """Return `value`, unless it is too large to store or show."""
    if isinstance(value, int | float):
        if not abs(value) < MAX_NUMBER:
            raise ExpressionError("a number grew beyond 1e30")
        return value
    size, todo = 0, [(value, 0)]
    while todo:
        item, depth = todo.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, list | tuple | Mapping):
            parts = [*item, *item.values()] if isinstance(item, Mapping) else item
            size += 4 * len(parts)
            todo += [(part, depth + 1) for part in parts]
        if size > MAX_SIZE or depth > MAX_DEPTH:
            raise ExpressionError(
                f"a value grew beyond {MAX_SIZE:,} characters or {MAX_DEPTH} levels"
            )
    return value


def look_up(container: Any, key: Any) -> Any:
    if isinstance(container, Mapping):
        name = show(key)
        if name in container:
            return container[name]
        raise AbsentError(f"there is no {name[:60]!r} here. {suggest(name, container)}")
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
            raise AbsentError(f"`{symbol}` is applied to none")
        if not isinstance(left, int | float) or not isinstance(right, int | float):
            raise ExpressionError(f"`{symbol}` works on numbers only. `~` joins text.")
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
        return apply(left, right)

    return checked


def _join(items: Any, separator: str = "") -> str:
    if len(items) * len(separator) > MAX_SIZE:
        raise ExpressionError(f"a value grew beyond {MAX_SIZE:,} characters")
    return separator.join(map(show, items))


def _round(value: float, precision: int = 0) -> float:
    return round(float(value), max(-30, min(precision, 30)))


def _pick(choose: Callable[..., Any]) -> Callable[..., Any]:
    return lambda items, attribute=None: choose(
        items, key=None if attribute is None else lambda item: _dig(item, attribute)
    )


def _dig(item: Any, path: str) -> Any:
    for key in path.split(".", MAX_DEPTH):
        item = look_up(item, key)
    return item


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
    "in": lambda item, items: item in items,
    "notin": lambda item, items: item not in items,
}

FILTERS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "capitalize": lambda text: show(text).capitalize(),
    "first": lambda items: look_up(list(items), 0),
    "float": float,
    "int": lambda value: int(value if isinstance(value, int) else float(value)),
    "join": _join,
    "keys": lambda mapping: list(dict(mapping)),
    "last": lambda items: look_up(list(items), -1),
    "length": len,
    "list": list,
    "lower": lambda text: show(text).lower(),
    "map": lambda items, attribute: [_dig(item, attribute) for item in items],
    "max": _pick(max),
    "min": _pick(min),
    "round": _round,
    "sort": _pick(sorted),
    "string": show,
    "sum": lambda items: sum(items),
    "title": lambda text: show(text).title(),
    "trim": lambda text: show(text).strip(),
    "unique": lambda items: list(dict.fromkeys(items)),
    "upper": lambda text: show(text).upper(),
    "values": lambda mapping: list(dict(mapping).values()),
}

TESTS: dict[str, Callable[[Any], bool]] = {
    "none": lambda value: value is None,
    "number": lambda value: isinstance(value, int | float),
    "string": lambda value: isinstance(value, str),
    "even": lambda value: OPERATORS["%"](value, 2) == 0,
    "odd": lambda value: OPERATORS["%"](value, 2) == 1,
}
