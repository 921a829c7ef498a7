"""Evaluates Jinja's syntax tree directly, so that a scenario's text never becomes Python code."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from folkmoot.domain.expressions.values import (
    FILTERS,
    MAX_SIZE,
    OPERATORS,
    TESTS,
    AbsentError,
    ExpressionError,
    bounded,
    look_up,
    show,
)

UNDECIDED = object()
"""Stands for a value that an agent has yet to choose. A template shows it as an ellipsis."""


class _UndecidedError(Exception):
    pass


@dataclass(slots=True)
class Evaluator:
    scope: Mapping[str, Any]
    lenient: bool = False
    """Whether what is absent gives none, rather than an error."""

    def text(self, body: Iterable[nodes.Node]) -> str:
        parts, size = [], 0
        for node in body:
            try:
                part = self._part(node)
            except _UndecidedError:
                part = "…"
            parts.append(part)
            if (size := size + len(part)) > MAX_SIZE:
                raise ExpressionError(f"the text grew beyond {MAX_SIZE:,} characters")
        return "".join(parts)

    def _part(self, node: nodes.Node) -> str:
        if isinstance(node, nodes.TemplateData):
            return node.data
        if isinstance(node, nodes.Output):
            return self.text(node.nodes)
        if isinstance(node, nodes.If):
            for branch in (node, *node.elif_):
                if self.value(branch.test):
                    return self.text(branch.body)
            return self.text(node.else_)
        return show(self.value(node))

    def value(self, node: nodes.Node) -> Any:
        try:
            return self._value(node)
        except AbsentError:
            if self.lenient:
                return None
            raise

    def _value(self, node: nodes.Node) -> Any:
        match node:
            case nodes.Name():
                if (found := look_up(self.scope, node.name)) is UNDECIDED:
                    raise _UndecidedError
                return found
            case nodes.Const():
                return node.value
            case nodes.Getattr():
                return look_up(self.value(node.node), node.attr)
            case nodes.Getitem():
                return look_up(self.value(node.node), self.value(node.arg))
            case nodes.And():
                return self.value(node.left) and self.value(node.right)
            case nodes.Or():
                return self.value(node.left) or self.value(node.right)
            case nodes.Not():
                return not self.value(node.node)
            case nodes.Compare():
                return self._compare(node)
            case nodes.BinExpr():
                apply = OPERATORS[node.operator]
                return bounded(apply(self.value(node.left), self.value(node.right)))
            case nodes.UnaryExpr():
                return OPERATORS[node.operator](0, self.value(node.node))
            case nodes.CondExpr():
                chosen = node.expr1 if self.value(node.test) else node.expr2
                return None if chosen is None else self.value(chosen)
            case nodes.Concat():
                return self.text(node.nodes)
            case nodes.List() | nodes.Tuple():
                return bounded([self.value(item) for item in node.items])
            case nodes.Dict():
                return bounded({show(self.value(p.key)): self.value(p.value) for p in node.items})
            case nodes.Filter():
                return self._filter(node)
            case nodes.Test() if node.name == "defined":
                return self._or_none(node.node) is not None
            case nodes.Test():
                return TESTS[node.name](self.value(node.node))
        raise ExpressionError(f"{type(node).__name__} is not allowed")

    def _compare(self, node: nodes.Compare) -> bool:
        left = self.value(node.expr)
        for operand in node.ops:
            right = self.value(operand.expr)
            if not OPERATORS[operand.op](left, right):
                return False
            left = right
        return True

    def _or_none(self, node: nodes.Node) -> Any:
        return Evaluator(self.scope, lenient=True).value(node)

    def _filter(self, node: nodes.Filter) -> Any:
        assert node.node is not None
        arguments = [self.value(argument) for argument in node.args]
        if node.name == "default":
            found = self._or_none(node.node)
            return next(iter(arguments), "") if found is None else found
        if (subject := self.value(node.node)) is None:
            raise AbsentError(f"`{node.name}` is applied to none")
        named = {str(keyword.key): self.value(keyword.value) for keyword in node.kwargs}
        return bounded(FILTERS[node.name](subject, *arguments, **named))
