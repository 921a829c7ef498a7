"""Ties the faults of expressions and templates to their place in a scenario."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from folkmoot.domain.expressions import ExpressionError, Program, Shape, expression, template
from folkmoot.errors import Place, ScenarioError, suggest

_GUARDS = ("when", "drop", "add")


class _Denial(dict[str, None]):
    """The shape of a text such as `no`, which reads as false and counts as true."""


class Choices(dict[str, None]):
    """The shape of a value that is one of some texts."""

    def __init__(self, noun: str, texts: Iterable[str]) -> None:
        super().__init__(dict.fromkeys(texts))
        self.noun = noun


def check_expression(source: object, shape: Shape, place: Place) -> None:
    """Check `source` if it is an expression; a plain value needs no check."""
    _check(expression, source, shape, place)


def check_template(source: str | None, shape: Shape, place: Place) -> None:
    _check(template, source, shape, place)


def _check(parse: Callable[[str], Program], source: object, shape: Shape, place: Place) -> None:
    if isinstance(source, str):
        try:
            program = parse(source)
            program.check_names(shape)
            _check_comparisons(program, shape)
            _check_switches(program, shape, is_guard=place[-1] in _GUARDS)
        except ExpressionError as error:
            raise ScenarioError(str(error), place) from None


def _check_comparisons(program: Program, shape: Shape) -> None:
    """A misspelt state or option would not fail: its test would just never hold."""
    for path, text in program.comparisons():
        known = _at(path, shape)
        if isinstance(known, Choices) and text not in known:
            raise ExpressionError(f"There is no {known.noun} {text[:60]!r}. {suggest(text, known)}")


def _check_switches(program: Program, shape: Shape, *, is_guard: bool) -> None:
    for path in program.switches(is_guard=is_guard):
        if isinstance(_at(path, shape), _Denial):
            raise ExpressionError(
                f"`{'.'.join(path)}` is a word, and even the word no counts as true. "
                "Write true or false as its value in the scenario, or compare it with ==."
            )


def _at(path: Iterable[str], shape: Shape) -> Shape | None:
    known: Shape | None = shape
    for key in path:
        known = known and known[key]
    return known


class evaluating:
    """Puts a place before the error of an expression that fails while a run is under way."""

    __slots__ = ("_place",)

    def __init__(self, *place: str) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, ExpressionError):
            raise ExpressionError(f"{'.'.join(self._place)}: {error}") from None


def shape_of(value: Any) -> Shape | None:
    """Return the names that a constant has."""
    if isinstance(value, Mapping):
        return {key: shape_of(item) for key, item in value.items()}
    return _Denial() if isinstance(value, str) and value.lower() in ("no", "off", "false") else None
