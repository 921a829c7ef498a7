"""Restricted Jinja: the expressions and templates that a scenario may hold."""

from folkmoot.domain.expressions.evaluate import UNDECIDED
from folkmoot.domain.expressions.program import Program, Shape, expression, template
from folkmoot.domain.expressions.values import ExpressionError, show

__all__ = ["UNDECIDED", "ExpressionError", "Program", "Shape", "expression", "show", "template"]
