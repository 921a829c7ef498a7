"""Ties the faults of expressions and templates to their place in a scenario."""

from collections.abc import Callable, Mapping
from typing import Any

from folkmoot.domain.expressions import ExpressionError, Program, Shape, expression, template
from folkmoot.errors import Place, ScenarioError, suggest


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
            if (states := shape.get("state")) is not None:
                _check_states(program, states)
        except ExpressionError as error:
            raise ScenarioError(str(error), place) from None


def _check_states(program: Program, states: Shape) -> None:
    """A misspelt state would not fail: its test would just never hold."""
    for state in program.compared_with("state"):
        if state not in states:
            raise ExpressionError(f"There is no state {state[:60]!r}. {suggest(state, states)}")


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
    return None
