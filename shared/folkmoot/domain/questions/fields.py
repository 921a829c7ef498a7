"""Typed fields: as a scenario writes them, and resolved for an agent."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictFloat, StrictInt, model_validator

from folkmoot.domain.base import Frozen, Name, Text, one_of, short_form
from folkmoot.domain.checks import check_expression
from folkmoot.domain.expressions import ExpressionError, Program, Shape, expression, show
from folkmoot.domain.questions.answer_types import (
    ANSWER_TYPES,
    TYPE_NAMES,
    AnswerType,
    find_answer_type,
)
from folkmoot.domain.seeds import shuffled
from folkmoot.errors import Place, ScenarioError

MAX_OPTIONS = 1_000

TypeName = Annotated[str, one_of(TYPE_NAMES)]
Options = Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_OPTIONS)] | str
Bound = StrictInt | StrictFloat | str


class ResolvedField(Frozen):
    """A field whose bounds and options have been worked out for one agent at one moment."""

    type: TypeName = "text"
    min: int | float | None = None
    max: int | float | None = None
    decimals: int | None = Field(None, exclude_if=lambda places: places is None)
    options: tuple[str, ...] | None = None
    description: str = ""

    @property
    def answer_type(self) -> AnswerType:
        answer_class = find_answer_type(self.type, has_options=self.options is not None)
        return answer_class(self.min, self.max, self.options or ())

    def describe(self) -> str:
        """Say what the field accepts and what it means."""
        accepted = self.answer_type.describe()
        return f"{accepted} ({self.description})" if self.description else accepted


class FieldSpec(Frozen):
    """A typed value that comes with a move or an answer."""

    type: TypeName = "text"
    min: Bound | None = None
    max: Bound | None = None
    decimals: StrictInt | None = Field(None, ge=0, le=10)
    """A number is rounded to this many decimal places."""
    options: Options | None = None
    """A list of texts, or an expression that gives one."""
    shuffle: bool | Literal["reverse"] = True
    description: Text = ""
    """What the field means, for the agent that fills it."""

    @property
    def answer_type(self) -> AnswerType:
        """Its type, with the bounds and options that are written out rather than computed."""
        options = self.options if isinstance(self.options, tuple) else ()
        low, high = (None if isinstance(bound, str) else bound for bound in (self.min, self.max))
        return find_answer_type(self.type, has_options=self.options is not None)(low, high, options)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        answer_type = self.answer_type
        if (self.min, self.max) != (None, None) and not answer_type.has_bounds:
            bounded = (f"`type: {each.name}`" for each in ANSWER_TYPES if each.has_bounds)
            raise ValueError(f"`min` and `max` need {' or '.join(bounded)}.")
        if self.decimals is not None and not answer_type.has_decimals:
            raise ValueError("`decimals` needs `type: number`.")
        answer_type.check()
        return self

    def check(self, shape: Shape, place: Place) -> None:
        """Raise ScenarioError if its expressions read a name that `shape` lacks, or always fail."""
        for key in ("min", "max"):
            check_expression(getattr(self, key), shape, (*place, key))
        try:
            check_expression(self.options, shape, (*place, "options"))
        except ScenarioError as error:
            hint = "Text here is an expression; a plain list is written [yes, no]."
            raise ScenarioError(f"{error.problem} {hint}", error.place) from None
        if not self.names():
            try:
                self.is_possible({})
            except ExpressionError as error:
                raise ScenarioError(str(error), place) from None

    def shape(self) -> Shape | None:
        """Return what an expression may assume of the value."""
        return None if isinstance(self.options, str) else self.answer_type.shape()

    def programs(self) -> list[Program]:
        """Return its expressions."""
        return [
            expression(key) for key in (self.min, self.max, self.options) if isinstance(key, str)
        ]

    def names(self) -> set[str]:
        """Return the top-level names that its expressions read."""
        return {name for program in self.programs() for name in program.names}

    def computed(self, scope: Mapping[str, Any]) -> AnswerType:
        """Return its type, with the bounds and options that its expressions give."""
        written = self.answer_type
        low, high = written.round_bounds(_number(self.min, scope), _number(self.max, scope))
        if self.decimals is not None:
            low, high = _inwards(low, self.decimals, 1), _inwards(high, self.decimals, -1)
        return type(written)(low, high, self.listed(scope) or ())

    def is_possible(self, scope: Mapping[str, Any]) -> bool:
        """Whether any value is legal. This costs far less than `resolve`."""
        return self.computed(scope).is_possible()

    def resolve(self, scope: Mapping[str, Any], seed: int) -> ResolvedField:
        """Work out the bounds and the options, which `seed` shuffles."""
        found = self.computed(scope)
        options = found.options if found.has_options else None
        if options and self.shuffle and found.may_shuffle:
            options = options[::-1] if self.shuffle == "reverse" else tuple(shuffled(options, seed))
        return ResolvedField(
            type=self.type,
            min=found.min,
            max=found.max,
            decimals=self.decimals,
            options=options,
            description=self.description,
        )

    def listed(self, scope: Mapping[str, Any]) -> tuple[str, ...] | None:
        """Return the options in the order written."""
        if not isinstance(self.options, str):
            return self.options
        found = expression(self.options).evaluate(scope)
        if not isinstance(found, list | tuple | Mapping):
            raise ExpressionError(f"`{self.options}` must give a list of options.")
        if len(found) > MAX_OPTIONS:
            raise ExpressionError(f"`{self.options}` gives more than {MAX_OPTIONS:,} options.")
        return tuple(dict.fromkeys(map(show, found)))

    def tally(self, values: Iterable[Any], scope: Mapping[str, Any]) -> dict[str, int]:
        """Count `values`. What nobody chose has a zero, unless options differ between agents."""
        answer_type = self.answer_type
        if isinstance(self.options, str) and expression(self.options).names <= scope.keys():
            answer_type = replace(answer_type, options=self.listed(scope) or ())
        counts = Counter(category for value in values for category in answer_type.counted_as(value))
        return dict.fromkeys(answer_type.categories(), 0) | dict(counts)


def _inwards(bound: float | None, decimals: int, direction: int) -> float | None:
    """Round a bound towards the legal values, so that none is rounded past it."""
    if bound is None:
        return None
    rounded = round(bound, decimals)
    if (bound - rounded) * direction > 0:
        return round(rounded + direction * 10.0**-decimals, decimals)
    return rounded


def _number(bound: Bound | None, scope: Mapping[str, Any]) -> float | None:
    if not isinstance(bound, str):
        return bound
    found = expression(bound).evaluate(scope)
    if isinstance(found, bool) or not isinstance(found, int | float):
        raise ExpressionError(f"`{bound}` must give a number, as it is a field's bound.")
    return found


Fields = dict[Name, Annotated[FieldSpec, short_form("type", str, FieldSpec | TypeName)]]
