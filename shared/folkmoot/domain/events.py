"""Events: the facts in a run's log. Their JSON is a stored format, so keys are only ever added."""

import json
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.memory import Experience

FORMAT = 1
"""The version of stored runs."""

EndReason = Literal["completed", "turn_limit", "stalled", "no_legal_move", "cancelled", "failed"]
PauseReason = Literal["user", "budget", "model_error"]


class Event(Frozen):
    """What all events have. A type that this release does not know is read as a plain Event."""

    model_config = ConfigDict(extra="allow")
    types: ClassVar[dict[str, type["Event"]]] = {}

    run: str = ""
    seq: int = 0
    type: str
    at: str = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        Event.types[cls.model_fields["type"].default] = cls

    def body(self) -> str:
        """Return the JSON without `run`, `seq` and `at`, which the log adds."""
        rest = self.model_dump_json(exclude={"run", "seq", "at", "type"}, exclude_defaults=True)
        return f'{{"type":"{self.type}"' + ("}" if rest == "{}" else f",{rest[1:]}")

    def to_dict(self) -> Json:
        """Return the event as it is stored."""
        return {"run": self.run, "seq": self.seq, "at": self.at, **json.loads(self.body())}


def parse_event(raw: str | bytes) -> Event:
    values = json.loads(raw)
    return Event.types.get(values["type"], Event).model_validate(values)


class Mind(Frozen):
    """What an agent brings from a society into one of its talks or polls."""

    kept: Json = Field(default_factory=dict)
    """Poll answers and `let` values, seen as `me.NAME`."""
    opinion: str = ""
    memories: tuple[str, ...] = ()
    """Shown as they are, without retrieval."""


class Within(Frozen):
    """Where a child run stands in its parent."""

    parent: str
    key: str
    """The parent's request that this run answers."""
    scope: Json = Field(default_factory=dict)
    """More names for expressions, such as `round`."""
    minds: dict[str, Mind] = Field(default_factory=dict)
    recall_upto: int | None = None
    """Agents recall from this many events of the parent's log; with None they do not."""


class RunStarted(Event):
    type: Literal["run.started"] = "run.started"
    scenario: Json
    seed: int
    trace_id: str
    version: str
    format: int
    within: Within | None = None


class RunForked(Event):
    """The events before this one were copied from `source`. From here on, `scenario` holds."""

    type: Literal["run.forked"] = "run.forked"
    source: str
    scenario: Json
    seed: int
    trace_id: str


class RunPaused(Event):
    type: Literal["run.paused"] = "run.paused"
    reason: PauseReason
    detail: str


class RunResumed(Event):
    type: Literal["run.resumed"] = "run.resumed"


class RunEnded(Event):
    type: Literal["run.ended"] = "run.ended"
    reason: EndReason
    state: str | None
    outcome: Json
    usage: Json = Field(default_factory=dict)
    """Added by the log, which counts what was paid for."""
    detail: str = ""


class NewsArrived(Event):
    """Something from outside: a remark in a conversation, or news for a society."""

    type: Literal["news.arrived"] = "news.arrived"
    text: str
    source: str = ""


class SpeakerChosen(Event):
    type: Literal["speaker.chosen"] = "speaker.chosen"
    agent: str
    by: Literal["rule", "address", "oracle", "fallback"]
    recap: str | None = None
    reason: str | None = None
    mood: str | None = None


class PersonAwaited(Event):
    """The run waits for a person. `moves` maps each legal move to its goal and fields."""

    type: Literal["person.awaited"] = "person.awaited"
    agent: str
    moves: dict[str, Json]
    deadline: float | None = None


class TurnMissed(Event):
    """A person or a program let its deadline pass."""

    type: Literal["turn.missed"] = "turn.missed"
    agent: str


class TurnSpoken(Event):
    type: Literal["turn.spoken"] = "turn.spoken"
    agent: str
    move: str
    text: str
    fields: Json
    state: str
    forced: bool
    let: Json = Field(default_factory=dict)
    chain: Json = Field(default_factory=dict)
    """The answers of the chain that ran first. No other agent sees them."""


class MoveRefused(Event):
    type: Literal["move.refused"] = "move.refused"
    agent: str
    reason: str


class TalkRecapped(Event):
    """`recap` now stands for the first `lines` lines of the transcript. None: it failed."""

    type: Literal["talk.recapped"] = "talk.recapped"
    recap: str | None
    lines: int


class TalkClosed(Event):
    """The oracle closed the talk."""

    type: Literal["talk.closed"] = "talk.closed"
    recap: str
    reason: str


class PollOpened(Event):
    type: Literal["poll.opened"] = "poll.opened"
    poll: str
    voters: tuple[str, ...]


class AnswerGiven(Event):
    """An answer to a poll, a panel's question or a judge's. A judge has no `agent`."""

    type: Literal["answer.given"] = "answer.given"
    question: str
    agent: str | None
    answer: Any
    chain: Json = Field(default_factory=dict)


class AnswerMissed(Event):
    type: Literal["answer.missed"] = "answer.missed"
    question: str
    agent: str | None
    reason: str


class MemoriesFormed(Event):
    """What a society's agents took from a phase, in the order in which they remember it."""

    type: Literal["memories.formed"] = "memories.formed"
    round: int
    phase: str
    memories: tuple[Experience, ...]


class OpinionFormed(Event):
    """An agent reflected."""

    type: Literal["opinion.formed"] = "opinion.formed"
    round: int
    agent: str
    before: str
    after: str
    chain: Json = Field(default_factory=dict)


class PollClosed(Event):
    type: Literal["poll.closed"] = "poll.closed"
    poll: str
    round: int
    """The society's round; in a conversation, how often this poll has been held."""
    tally: dict[str, int]
    missing: tuple[str, ...]
    answers: Json = Field(default_factory=dict)
    let: dict[str, Json] = Field(default_factory=dict)
    state: str | None = None
