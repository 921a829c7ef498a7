"""Checks the expressions and templates at a place in a scenario."""

from collections.abc import Callable, Mapping
from typing import Any

from folkmoot.domain.expressions import ExpressionError, Program, Shape, expression, template
from folkmoot.errors import Place, ScenarioError


def check_expression(source: object, shape: Shape, place: Place) -> None:
    """Check `source` if it is an expression; a plain value needs no check."""
    _check(expression, source, shape, place)


def check_template(source: str | None, shape: Shape, place: Place) -> None:
    _check(template, source, shape, place)


def _check(parse: Callable[[str], Program], source: object, shape: Shape, place: Place) -> None:
    if isinstance(source, str):
        try:
            parse(source).check_names(shape)
        except ExpressionError as error:
            raise ScenarioError(str(error), place) from None


def shape_of(value: Any) -> Shape | None:
    """Return the names that a constant has."""
    if isinstance(value, Mapping):
        return {key: shape_of(item) for key, item in value.items()}
    return None
