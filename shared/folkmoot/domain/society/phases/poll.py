"""The poll phase, as a scenario writes it."""

from collections.abc import Iterator

from pydantic import Field

from folkmoot.domain.base import Formula, Json, Name
from folkmoot.domain.checks import check_expression
from folkmoot.domain.questions.question import Question
from folkmoot.domain.questions.script_checks import allow_answer
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.society.phases.base import KeptQuestion, Phase, Workload
from folkmoot.domain.society.phases.context import CheckContext
from folkmoot.errors import Place, ScenarioError

_SEEN_BY_LET = ("me", "data", "round", "polls", "tally", "mean")


class Poll(Phase, Question):
    """Each agent answers in secret. The answer is kept as `me.ID`."""

    kind = "poll"

    chain: Name | None = None
    let: dict[Name, Formula] = Field(default_factory=dict, max_length=50)
    """Worked out for each who answered, and kept on `me`."""
    remember: bool = True
    """Whether agents remember their own answers."""

    def check_in(self, context: CheckContext, place: Place) -> None:
        context.society.check_question(self, context.after_chain(self.chain, place), place)
        allow_answer(self.key, context.alone, self)
        if "mean" in (self.scale or ()):
            problem = "A poll's results have the scale's mean as 'mean'. Word that label otherwise."
            raise ScenarioError(problem, (*place, "scale"))
        tally = self.tally_shape()
        taken = (self.key, *_SEEN_BY_LET, *(self.fields or ()), *(tally or ()))
        shape = context.alone | {"tally": tally, "mean": None}
        for name, source in self.let.items():
            if name in taken:
                raise ScenarioError(f"The name {name!r} is taken. Choose another.", (*place, "let"))
            check_expression(source, shape, (*place, "let", name))
            shape[name] = None

    def workload(self, society: Scenario) -> Workload:
        chain, asked = society.steps_of(self.chain), society.tokens_in(self.ask)
        return Workload(
            chain, questions=self.calls(society.elicit), shown_tokens=asked, shown_replies=1
        )

    def questions(self) -> Iterator[KeptQuestion]:
        yield KeptQuestion(self.key, self, self.let)

    def polls(self) -> dict[str, Question]:
        return {self.key: self}

    def panel_document(self, society: Scenario) -> Json:
        """Return the scenario of a share of the poll, less its agents."""
        keys = set(Question.model_fields)
        question = self.model_dump(mode="json", include=keys, exclude_unset=True)
        panel = {"kind": "panel", "question": question, "chain": self.chain}
        return self.child_document(society) | panel
