"""Questions: as a scenario writes them, and as they are put to an agent."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from folkmoot.domain.base import Frozen, Json, Sampling, Text, expecting
from folkmoot.domain.checks import check_template
from folkmoot.domain.expressions import Program, Shape, template
from folkmoot.domain.questions.answer_types import AnswerType
from folkmoot.domain.questions.fields import Fields, FieldSpec, Options, ResolvedField
from folkmoot.domain.questions.probabilities import Elicit, too_many
from folkmoot.errors import Place

ANSWER = "answer"
"""The name of the only field of a question that has no `fields`."""


class RenderedQuestion(Frozen):
    """A question as it is put to one agent."""

    ask: str
    fields: dict[str, ResolvedField]
    single: bool
    """Whether the answer is the value of the one field, rather than a mapping."""

    @property
    def is_free_text(self) -> bool:
        return self.single and self.fields[ANSWER].answer_type.is_free_text


class Question(Frozen):
    """What to ask, and the shape of the answer: text, `options`, `scale`, `score` or `fields`."""

    ask: Text
    options: Options | None = None
    pick: tuple[Annotated[int, Field(ge=0)], int] | None = None
    """The fewest and the most of `options` to choose. The answer is then a list."""
    scale: Annotated[tuple[Text, ...], Field(min_length=2, max_length=100)] | None = None
    """Ordered labels, which are never shuffled. The answer is a position, from 1."""
    score: tuple[int, int] | None = None
    fields: Fields | None = Field(None, min_length=1, max_length=50)
    shuffle: Annotated[
        bool | Literal["record", "reverse"], expecting("true, false, record or reverse")
    ] = True
    """Whether each agent gets the options in an order of its own. `record` logs that order too."""
    elicit: Elicit | None = None
    """How a model's answer is obtained, if not as the scenario says."""
    sampling: Sampling = Sampling()

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        shapes = self.options, self.scale, self.score, self.fields
        if sum(shape is not None for shape in shapes) > 1:
            raise ValueError(
                "A question has at most one of `options`, `scale`, `score` and `fields`."
            )
        if self.score and self.score[0] >= self.score[1]:
            raise ValueError("Write `score` as [low, high], the lower number first.")
        if self.pick:
            self._check_pick(*self.pick)
        self.specs()  # A field checks its options as it is made.
        return self

    def _check_pick(self, fewest: int, most: int) -> None:
        if self.options is None:
            raise ValueError("`pick` says how many of the `options` to choose. List them.")
        if fewest > most:
            raise ValueError("Write `pick` as [fewest, most], the lower number first.")
        if isinstance(self.options, tuple) and fewest > len(self.options):
            raise ValueError(f"There are only {len(self.options)} options to pick. Lower `pick`.")

    @model_validator(mode="after")
    def _can_be_elicited(self) -> Self:
        if self.elicit in (None, "sample"):
            return self
        if not self.has_choices:
            raise ValueError(
                f"`elicit: {self.elicit}` is for one answer among `options`, a `scale` or a "
                "`score`. Leave it out here."
            )
        if problem := self.too_many_choices():
            raise ValueError(problem)
        return self

    @property
    def has_choices(self) -> bool:
        """Whether the answer is one of some, so that each can have a probability."""
        return bool(self.scale or self.score or (self.options is not None and not self.pick))

    def too_many_choices(self) -> str:
        """Say why the written choices cannot have probabilities, if they are too many."""
        labels = self.scale or (self.options if isinstance(self.options, tuple) else ())
        return too_many(self.score[1] - self.score[0] + 1 if self.score else len(labels))

    def elicitation(self, default: Elicit) -> Elicit:
        """Return how a model's answer is obtained, in a scenario whose `elicit` is `default`."""
        return (self.elicit or default) if self.has_choices else "sample"

    def calls(self, default: Elicit) -> int:
        """Return the calls that one answer takes, if they are usable and none is shared."""
        is_asked_twice = self.elicitation(default) != "sample" and self.shuffle in (True, "record")
        return 2 if is_asked_twice else 1

    def specs(self) -> dict[str, FieldSpec]:
        """Return the fields of the answer. Only here do a question's keys become answer types."""
        if self.fields:
            return self.fields
        if self.score:
            return {ANSWER: FieldSpec(type="integer", min=self.score[0], max=self.score[1])}
        if self.scale:
            return {ANSWER: FieldSpec(type="scale", options=self.scale)}
        listed: Json = {"options": self.options}
        if self.shuffle != "record":
            listed["shuffle"] = self.shuffle
        if self.pick:
            listed |= {"type": "picks", "min": self.pick[0], "max": self.pick[1]}
        return {ANSWER: FieldSpec(**listed)}

    @property
    def answer_type(self) -> AnswerType | None:
        """The type of the answer. None if it has `fields`, each with a type of its own."""
        return None if self.fields else self.specs()[ANSWER].answer_type

    @property
    def is_free_text(self) -> bool:
        return self.answer_type is not None and self.answer_type.is_free_text

    @property
    def is_tallied(self) -> bool:
        return self.answer_type is not None and not self.answer_type.is_free_text

    def takes_same_answers(self, other: "Question") -> bool:
        """Whether the two differ at most in how they are asked."""
        keys = set(Question.model_fields) - {"ask", "shuffle", "elicit", "sampling"}
        return all(getattr(self, key) == getattr(other, key) for key in keys)

    def shape(self) -> Shape | None:
        """Return what an expression may assume of the answer."""
        shapes = {name: spec.shape() for name, spec in self.specs().items()}
        return shapes if self.fields else shapes[ANSWER]

    def tally_shape(self) -> Shape | None:
        """Return the keys of the tally, if written options settle them before the run."""
        answer_type = self.answer_type
        if answer_type is None or not answer_type.options:
            return None
        return dict.fromkeys(answer_type.categories())

    def check(self, shape: Shape, place: Place) -> None:
        """Raise ScenarioError if the question reads a name that `shape` lacks."""
        check_template(self.ask, shape, (*place, "ask"))
        for name, spec in self.specs().items():
            spec.check(shape, (*place, "fields", name) if self.fields else place)

    def programs(self) -> list[Program]:
        """Return its template and its expressions."""
        return [template(self.ask), *(p for spec in self.specs().values() for p in spec.programs())]

    def render(self, scope: Mapping[str, Any], seed: int) -> RenderedQuestion:
        """Return the question for the agent whose scope this is. `seed` shuffles the options."""
        fields = {name: spec.resolve(scope, seed) for name, spec in self.specs().items()}
        ask = template(self.ask).evaluate(scope)
        return RenderedQuestion(ask=ask, fields=fields, single=not self.fields)

    def order_to_record(self, rendered: RenderedQuestion) -> Any:
        """Return the options as they were shown, in the shape of an answer, if it asks for that."""
        if self.shuffle != "record":
            return None
        shown = {name: list(f.options) for name, f in rendered.fields.items() if f.options}
        return shown.get(ANSWER) if rendered.single else shown or None

    def in_words(self, answer: Any) -> Any:
        """Return an answer as the agent would say it: for a scale, the label."""
        return answer if self.answer_type is None else self.answer_type.in_words(answer)

    def annotate(self, answer: Any) -> Any:
        """Return an answer as the later steps of a chain are reminded of it."""
        return answer if self.answer_type is None else self.answer_type.annotate(answer)

    def tally(self, answers: Mapping[str, Any], scope: Mapping[str, Any]) -> dict[str, int]:
        """Count the agents' answers. Free text and `fields` have no tally."""
        return self.specs()[ANSWER].tally(answers.values(), scope) if self.is_tallied else {}

    def mean(self, answers: Collection[Any]) -> float | dict[str, float] | None:
        """Return the mean of the answers, or of each field that has one."""
        if self.answer_type is not None:
            return self.answer_type.mean(list(answers))
        means = {
            name: spec.answer_type.mean([answer[name] for answer in answers if name in answer])
            for name, spec in self.specs().items()
        }
        return {name: mean for name, mean in means.items() if mean is not None} or None
