"""The keys that say how a conversation goes, which a society's talk phase has too."""

from pydantic import Field

from folkmoot.domain.base import Formula, Frozen, Name
from folkmoot.domain.conversation.casting import CastingOrAgent
from folkmoot.domain.conversation.protocol import OPEN, Protocol
from folkmoot.domain.conversation.routing import Routing
from folkmoot.domain.questions.question import Question

MAX_SPEAKERS = 200
JUDGE_KEYS = ("missing", "disagreements")
"""What an outcome may have about its judges, beside their answers."""


class Judgement(Question):
    """A question about the finished transcript."""

    expect: Formula | None = None
    """What the moves imply. If the judge answers otherwise, the outcome says so."""


class ConversationRules(Frozen):
    """Who speaks, which moves there are, and how the result is worked out."""

    routing: Routing = "round_robin"
    follow_address: bool = True
    """Whether someone who is addressed by name speaks next, whatever the routing."""
    cast: dict[Name, CastingOrAgent] = Field(default_factory=dict, max_length=MAX_SPEAKERS)
    protocol: Protocol | None = None
    until: Formula | None = None
    """Checked after each move. Once it holds, the talk is `completed`."""
    outcome: dict[Name, Formula] = Field(default_factory=dict, max_length=200)
    judge: dict[Name, Judgement] = Field(default_factory=dict, max_length=50)

    @property
    def effective_protocol(self) -> Protocol:
        """Its protocol, or without one, a single state in which anyone may speak."""
        return self.protocol or OPEN

    @property
    def outcome_names(self) -> tuple[str, ...]:
        return (*self.outcome, *self.judge, *(JUDGE_KEYS if self.judge else ()))
