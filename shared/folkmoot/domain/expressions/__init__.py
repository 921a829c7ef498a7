"""Restricted Jinja: the expressions and templates that a scenario may hold."""

from folkmoot.domain.expressions.cost import ExpressionError, current_meter, shared_meter
from folkmoot.domain.expressions.evaluate import UNDECIDED
from folkmoot.domain.expressions.program import Program, Shape, expression, template, typed_template
from folkmoot.domain.expressions.values import only_names, show

__all__ = [
    "UNDECIDED",
    "ExpressionError",
    "Program",
    "Shape",
    "current_meter",
    "expression",
    "only_names",
    "shared_meter",
    "show",
    "template",
    "typed_template",
]
