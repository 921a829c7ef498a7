"""Turns what a model, a program or a person gave for a question into the event for the log."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from folkmoot.domain import messages as msg
from folkmoot.domain.base import Json
from folkmoot.domain.events import AnswerGiven
from folkmoot.domain.questions.answers import AnswerError, read_answer
from folkmoot.domain.questions.probabilities import Probabilities
from folkmoot.domain.questions.question import ANSWER, Question, RenderedQuestion

TOO_LATE = "No answer came before the deadline."


@dataclass(frozen=True, slots=True)
class RawAnswer:
    """An answer as it arrived, before it is checked against its question."""

    value: Any = None
    fault: str | None = None
    """Why there is no value."""
    chain: Json = field(default_factory=dict)
    """The answers of the chain that ran first. Only a model runs one."""
    marks: Json = field(default_factory=dict)
    probabilities: Probabilities | None = None

    @classmethod
    def from_reply(cls, reply: msg.Reply, driver: str) -> Self | None:
        """Return the answer in a reply. None: an agent with this driver sends no such reply."""
        match driver, reply:
            case "model", msg.Answered() as answered:
                chain = dict(answered.answers)
                value = chain.pop(ANSWER, None)
                return cls(value, answered.fault, chain, answered.marks, answered.probabilities)
            case "external", msg.ExternalReply(value=value, fault=fault):
                return cls(value, fault)
            case "model" | "external", msg.Blocked(reason=reason):
                return cls(fault=reason)
        return None

    @classmethod
    def from_person(cls, say: msg.Say) -> Self:
        return cls(say.fields or say.text, say.blocked)

    def accept(
        self,
        name: str,
        agent: str | None,
        question: Question,
        render: Callable[[], RenderedQuestion],
    ) -> AnswerGiven:
        """Return the answer to the question `name`, or raise AnswerError. A judge has no `agent`.

        `render` gives the question as it was put. After a fault it may lack its chain's answers,
        so it is not called then.
        """
        if self.fault:
            raise AnswerError(self.fault)
        rendered = render()
        has_one_order = agent is not None and not self.probabilities
        return AnswerGiven(
            question=name,
            agent=agent,
            answer=read_answer(rendered, self.value),
            probabilities=self.probabilities,
            order=question.order_to_record(rendered) if has_one_order else None,
            chain=self.chain,
            **self.marks,
        )
