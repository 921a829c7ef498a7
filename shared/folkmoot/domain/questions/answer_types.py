"""Answer types: the kinds of value that a question or a field can ask for.

To add one, write a subclass of `AnswerType` and list it in `ANSWER_TYPES`. Any field can then name
it as its `type`. To give it a key of its own in a question, as `score` has, see `Question.specs`.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar, Literal

from folkmoot.domain.base import Json
from folkmoot.domain.checks import Choices
from folkmoot.domain.expressions import Shape, show
from folkmoot.domain.questions.plain_values import could_be_written, read_number, read_option
from folkmoot.domain.words import clean_text, words
from folkmoot.errors import suggest

Limit = int | float | None

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_SENTENCE = re.compile(r"[^.!?。！？؟]+.?")
_LARGEST_NUMBER = 10**18
_WIDEST_TALLIED_RANGE = 100


@dataclass(frozen=True)
class AnswerType(ABC):
    """A kind of value. An instance holds the bounds and options of one field."""

    name: ClassVar[str]
    """What a field writes as its `type`."""
    has_options: ClassVar[bool] = False
    """Whether its fields list `options`. The name and this together identify a type."""
    has_bounds: ClassVar[bool] = False
    """Whether its fields may have `min` and `max`."""
    has_decimals: ClassVar[bool] = False
    """Whether its fields may have `decimals`, to which a value is rounded."""
    may_shuffle: ClassVar[bool] = False
    """Whether its options may be shown in any order."""
    is_free_text: ClassVar[bool] = False
    """Whether any words will do. Such an answer is never tallied, and gets no second asking."""
    is_numeric: ClassVar[bool] = False
    """Whether its values are numbers, which a panel can combine by their mean."""
    clarified_as: ClassVar[Literal["choice", "number"]] = "choice"
    """Which instructions and examples a second asking gives the model."""

    min: Limit = None
    max: Limit = None
    options: tuple[str, ...] = ()

    @abstractmethod
    def describe(self) -> str:
        """Say what is accepted, in words that can follow "The answer must be"."""

    @abstractmethod
    def schema(self) -> Json:
        """Return the JSON Schema of a legal value."""

    @abstractmethod
    def parse(self, raw: Any) -> Any:
        """Return the value that `raw` plainly is, or None if that is in doubt.

        `raw` is any JSON from a model or a program, or the line that a person typed. It may also be
        what this returned, as the run's owner checks again what a worker has read.
        """

    def check(self) -> None:
        """Raise ValueError, with the fix, if the bounds or options that were written are faulty."""
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"`min` ({self.min}) is above `max` ({self.max}). Swap them.")
        if len(set(self.options)) < len(self.options):
            raise ValueError("An option is listed twice. List each once.")

    def allows(self, value: Any) -> bool:
        """Whether a parsed value is legal. One that is not is refused, with no second asking."""
        return True

    def is_possible(self) -> bool:
        """Whether any value is legal."""
        if self.has_options and not self.options:
            return False
        return self.min is None or self.max is None or self.min <= self.max

    @classmethod
    def round_bounds(cls, low: Limit, high: Limit) -> tuple[Limit, Limit]:
        """Return the bounds as an agent is told them."""
        return low, high

    def format_hint(self, raw: Any) -> str:
        """Return advice for whoever gave `raw`, which could not be parsed."""
        return ""

    def clarify_schema(self, way_out: str) -> Json:
        """Return the schema for a second asking, which must force no value on the model.

        `way_out` is a word that is none of the options.
        """
        return {"type": [self.schema()["type"], "null"]}

    def clarify_legal(self) -> str:
        """Return the legal answers as a second asking lists them, if it does."""
        return " | ".join(self.options)

    def is_borne_out(self, value: Any, reply: str) -> bool:
        """Whether `reply` can have meant `value`. Asked again, a model may infer or invent one."""
        # One character, such as 是, may be just a part of another word, such as 不是.
        if all(len(option) == 1 for option in _named_in(reply, self.options)):
            return True
        # "SPD? Niemals!" only asks about the option.
        stated = " ".join(part for part in _SENTENCE.findall(reply) if part[-1] not in "?？؟")
        return _named_in(stated, self.options).issuperset(self.counted_as(value))

    def in_words(self, value: Any) -> Any:
        """Return `value` as the agent would say it."""
        return value

    def annotate(self, value: Any) -> Any:
        """Return `value` as the later steps of a chain are reminded of it."""
        return self.in_words(value)

    def choices(self) -> Json | None:
        """Return the legal values by their words, if an answer is one of a few."""
        return None

    def shape(self) -> Shape | None:
        """Return what `check` may assume of a value in an expression. None is anything."""
        return None

    def categories(self) -> Iterable[str]:
        """Return what a tally lists even if nobody chose it."""
        return self.options

    def counted_as(self, value: Any) -> Iterable[str]:
        """Return the categories that one value counts towards."""
        return [show(value)]

    def mean(self, values: Sequence[Any]) -> float | None:
        """Return the mean of some values, or None if there is none."""
        return fmean(values) if values and self.is_numeric else None


def _is_scalar(raw: Any) -> bool:
    return isinstance(raw, str | int | float)


def _named_in(text: str, options: Iterable[str]) -> set[str]:
    spoken = f" {' '.join(words(text))} "
    return {option for option in options if f" {' '.join(words(option))} " in spoken}


class TextAnswer(AnswerType):
    """Any words."""

    name = "text"
    is_free_text = True

    def describe(self) -> str:
        return "text"

    def schema(self) -> Json:
        return {"type": "string"}

    def parse(self, raw: Any) -> str | None:
        if not _is_scalar(raw):
            return None
        return clean_text(show(raw)) or None


class _SingleChoice(AnswerType):
    """The base of the types in which an agent names one of the options."""

    has_options = True

    def describe(self) -> str:
        return "one of: " + " | ".join(self.options)

    def schema(self) -> Json:
        return {"type": "string", "enum": list(self.options)}

    def clarify_schema(self, way_out: str) -> Json:
        return {"type": "string", "enum": [*self.options, way_out]}


class OptionAnswer(_SingleChoice):
    """One of some texts."""

    name = "text"
    may_shuffle = True

    def parse(self, raw: Any) -> str | None:
        if isinstance(raw, bool):
            return next((text for text in self.options if _TRUTHS.get(text.lower()) is raw), None)
        return read_option(show(raw), self.options) if _is_scalar(raw) else None

    def shape(self) -> Shape:
        return Choices("option", self.options)

    def choices(self) -> Json:
        return {option: option for option in self.options}


class ScaleAnswer(_SingleChoice):
    """One of some ordered labels. Its value is the label's position, from 1."""

    name = "scale"
    is_numeric = True

    def check(self) -> None:
        super().check()
        for position, label in enumerate(self.options, 1):
            if label.strip().isdecimal() and label.strip() != str(position):
                raise ValueError(
                    f"A scale's answer is its label's position, so the label {label[:20]} would "
                    f"be recorded as {position}. For numbers, use `score: [low, high]`."
                )

    def parse(self, raw: Any) -> float | None:
        if isinstance(raw, str) and (label := read_option(raw, self.options)):
            return self.options.index(label) + 1
        if isinstance(raw, str) and not raw.strip().isdecimal():
            return None
        return IntegerAnswer().parse(raw)

    def allows(self, value: float) -> bool:
        return isinstance(value, int) and 1 <= value <= len(self.options)

    def in_words(self, value: int) -> str:
        # A computed scale has its labels only for one agent.
        return self.options[value - 1] if self.options else show(value)

    def choices(self) -> Json:
        return {label: position for position, label in enumerate(self.options, 1)}

    def counted_as(self, value: int) -> Iterable[str]:
        return [self.in_words(value)]


class PicksAnswer(AnswerType):
    """From `min` to `max` of some texts. Its value is a sorted list."""

    name = "picks"
    has_options = has_bounds = may_shuffle = True

    @property
    def _sizes(self) -> range:
        most = len(self.options) if self.max is None else min(int(self.max), len(self.options))
        return range(max(math.ceil(self.min or 0), 0), most + 1)

    def check(self) -> None:
        super().check()
        if self.options and not self.is_possible():
            raise ValueError("No number of picks fits these bounds. Change them, or add options.")

    def describe(self) -> str:
        least, most = self._sizes.start, self._sizes.stop - 1
        size = least if least == most else f"{least} to {most}"
        return f"a list of {size} of: " + " | ".join(self.options)

    def schema(self) -> Json:
        sizes = {"minItems": self._sizes.start, "maxItems": self._sizes.stop - 1}
        return {"type": "array", "items": {"type": "string", "enum": list(self.options)}, **sizes}

    def parse(self, raw: Any) -> list[str] | None:
        if isinstance(raw, str):
            if read_option(raw, self.options):
                raw = [raw]
            else:
                raw = [] if words(raw) == ["none"] else re.split("[,;|]", raw)
        if not isinstance(raw, list | tuple) or not all(map(_is_scalar, raw)):
            return None
        picked = {read_option(show(item), self.options) for item in raw}
        return None if None in picked else sorted(filter(None, picked))

    def allows(self, value: list[str]) -> bool:
        return len(value) in self._sizes

    def is_possible(self) -> bool:
        return bool(self.options and self._sizes)

    def format_hint(self, raw: Any) -> str:
        return "Put commas between them." + (" For none, write none." if 0 in self._sizes else "")

    def is_borne_out(self, value: list[str], reply: str) -> bool:
        return bool(value) and _named_in(reply, self.options).issuperset(value)

    def in_words(self, value: list[str]) -> str:
        return show(value) or "none"

    def counted_as(self, value: list[str]) -> Iterable[str]:
        return value


class NumberAnswer(AnswerType):
    """A number, perhaps within bounds."""

    name = "number"
    has_bounds = has_decimals = is_numeric = True
    clarified_as = "number"
    noun: ClassVar[str] = "a number"

    def describe(self) -> str:
        if self.min is not None and self.max is not None:
            return f"{self.noun} from {show(self.min)} to {show(self.max)}"
        if self.min is not None:
            return f"{self.noun}, at least {show(self.min)}"
        if self.max is not None:
            return f"{self.noun}, at most {show(self.max)}"
        return self.noun

    def schema(self) -> Json:
        schema = {"type": self.name, "minimum": self.min, "maximum": self.max}
        return {key: value for key, value in schema.items() if value is not None}

    def parse(self, raw: Any) -> float | None:
        if isinstance(raw, str):
            return read_number(raw, top=self.max)
        return raw if type(raw) in (int, float) else None

    def allows(self, value: float) -> bool:
        is_high_enough = self.min is None or value >= self.min
        is_low_enough = self.max is None or value <= self.max
        return is_high_enough and is_low_enough and abs(value) < _LARGEST_NUMBER

    def format_hint(self, raw: Any) -> str:
        if isinstance(raw, str):
            return "Write it in digits alone, with no mark between the thousands."
        return ""

    def is_borne_out(self, value: float, reply: str) -> bool:
        return could_be_written(value, reply)


class IntegerAnswer(NumberAnswer):
    """A whole number, perhaps within bounds. A question's `score` is one."""

    name = "integer"
    has_decimals = False
    noun = "a whole number"

    def parse(self, raw: Any) -> float | None:
        if isinstance(raw, str):
            raw = read_number(raw, whole=True, top=self.max)
        if isinstance(raw, float) and raw.is_integer():
            return int(raw)
        return super().parse(raw)

    def allows(self, value: float) -> bool:
        return isinstance(value, int) and super().allows(value)

    @classmethod
    def round_bounds(cls, low: Limit, high: Limit) -> tuple[Limit, Limit]:
        return None if low is None else math.ceil(low), None if high is None else math.floor(high)

    def annotate(self, value: int) -> str:
        return f"{value} ({self.min} to {self.max})"

    def categories(self) -> Iterable[str]:
        if self.min is None or self.max is None or self.max - self.min > _WIDEST_TALLIED_RANGE:
            return ()
        return map(str, range(int(self.min), int(self.max) + 1))

    def choices(self) -> Json | None:
        return {number: int(number) for number in self.categories()} or None


class BooleanAnswer(AnswerType):
    """True or false. Its mean is the share of true."""

    name = "boolean"

    def describe(self) -> str:
        return "true or false"

    def schema(self) -> Json:
        return {"type": "boolean"}

    def parse(self, raw: Any) -> bool | None:
        word = read_option(show(raw), list(_TRUTHS)) if _is_scalar(raw) else None
        return None if word is None else _TRUTHS[word]

    def mean(self, values: Sequence[bool]) -> float | None:
        return fmean(values) if values else None


ANSWER_TYPES: tuple[type[AnswerType], ...] = (
    IntegerAnswer,
    NumberAnswer,
    TextAnswer,
    OptionAnswer,
    ScaleAnswer,
    PicksAnswer,
    BooleanAnswer,
)

TYPE_NAMES = tuple(dict.fromkeys(answer_type.name for answer_type in ANSWER_TYPES))


def find_answer_type(name: str, *, has_options: bool) -> type[AnswerType]:
    """Return the type of a field, or raise ValueError if no type fits it."""
    for answer_type in ANSWER_TYPES:
        if (answer_type.name, answer_type.has_options) == (name, has_options):
            return answer_type
    if name not in TYPE_NAMES:
        raise ValueError(f"There is no answer type {name!r}. {suggest(name, TYPE_NAMES)}")
    if has_options:
        raise ValueError("Options are text. Leave out `type`; `| int` makes a number of one.")
    raise ValueError(f"`type: {name}` needs `options`. List them.")
