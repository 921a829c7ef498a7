"""A panel's `questions` and its `report`, as a scenario writes them."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Formula, Frozen, Json, Name, Texts
from folkmoot.domain.checks import check_expression
from folkmoot.domain.events import MARKS
from folkmoot.domain.expressions import ExpressionError, Shape, expression, show
from folkmoot.domain.questions.answers import AnswerError, read_value
from folkmoot.domain.questions.chains import QuestionStep
from folkmoot.domain.questions.question import ANSWER
from folkmoot.errors import ScenarioError, suggest
from folkmoot.slicing import paced

OWN_COLUMNS = ("run", "seed", "agent", "weight")
"""What a respondent's row has beside its answers, so that no question may be called so."""
OWN_DETAILS = ("status", *MARKS)
"""What it has about each answer, so that no field may be called so."""


class SurveyQuestion(QuestionStep):
    """One of a panel's `questions`. Later ones see its answer as `me.ID`."""

    when: Formula | None = None
    """Whom to ask. The others count as skipped."""

    def answers_read(self) -> set[str]:
        """Return the keys of `me` that decide whether and what a member is asked."""
        programs = [*self.programs(), *([expression(self.when)] if self.when else ())]
        return {key for program in programs for key in program.keys_of("me")}


class SurveyReport(Frozen):
    """How the answers to `questions` are summed up."""

    weight: Formula | None = None
    """An expression for each member's weight."""
    by: Texts = Field((), max_length=10)
    """Expressions, each of which splits the members into groups."""
    against: dict[Name, Formula] = Field(default_factory=dict)
    """By question, an expression for a member's real answer. It is none for those not asked."""

    def weight_of(self, member: Agent, data: Json) -> float:
        if self.weight is None:
            return 1
        weight = expression(self.weight).evaluate({"me": member.own(), "data": data})
        if isinstance(weight, bool) or not isinstance(weight, int | float) or weight < 0:
            raise ExpressionError(
                f"The weight of {member.name} is {show(weight)[:40] or 'empty'}. Give everyone a "
                f"number from 0 up, or write `{self.weight[:80]} or 0` to leave such members out."
            )
        return weight

    def real_answer(self, question: SurveyQuestion, member: Agent, data: Json) -> Any:
        """Return the member's real answer in the form of a simulated one, or None."""
        scope = {"me": member.own(), "data": data}
        given = expression(self.against[question.id]).evaluate(scope)
        if given is None or given == "":
            return None
        field = question.specs()[ANSWER].resolve(scope, seed=0)
        try:
            return read_value("It", field, given)
        except AnswerError as error:
            raise ExpressionError(
                f"The real answer of {member.name} is {show(given)[:60]!r}. {error} Recode it, "
                "or leave it empty if the person gave none."
            ) from None

    def check(self, questions: Sequence[SurveyQuestion], before: Shape, after: Shape) -> None:
        """Raise ScenarioError for a name that is unknown `before` or `after` the questions."""
        check_expression(self.weight, before, ("report", "weight"))
        for position, source in enumerate(self.by):
            check_expression(source, after, ("report", "by", position))
        by_id = {question.id: question for question in questions}
        for name, source in self.against.items():
            place = "report", "against", name
            if name not in by_id:
                raise ScenarioError(f"There is no question {name!r}. {suggest(name, by_id)}", place)
            if not by_id[name].is_tallied:
                problem = "Real answers need a question with `options`, a `scale` or a `score`."
                raise ScenarioError(problem, place)
            if by_id[name].specs()[ANSWER].names() - {"data"}:
                problem = "Real answers need the same options for everyone. Write them out."
                raise ScenarioError(problem, place)
            check_expression(source, before, place)

    def check_values(
        self, questions: Sequence[SurveyQuestion], members: Sequence[Agent], data: Json
    ) -> None:
        """Raise ScenarioError for a weight or a real answer that cannot be used."""
        compared = [question for question in questions if question.id in self.against]
        for member in paced(members):
            place: tuple[str, ...] = ("report", "weight")
            try:
                self.weight_of(member, data)
                for question in compared:
                    place = ("report", "against", question.id)
                    self.real_answer(question, member, data)
            except ExpressionError as error:
                raise ScenarioError(str(error), place) from None
