"""What services send each other: requests for work, the replies, and input from outside."""

from typing import Any, ClassVar

from pydantic import AliasChoices, Field

from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Frozen, Json, Sampling
from folkmoot.domain.events import MARKS, EndReason, RunStarted
from folkmoot.domain.memory import Recall
from folkmoot.domain.questions.chains import Step
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.questions.probabilities import Elicit, Probabilities
from folkmoot.domain.reports import Report
from folkmoot.domain.scenario import Prompts
from folkmoot.domain.tools import CallRecord, Intent


class Message(Frozen):
    """Something that is sent about a run.

    Each kind that is sent gives its `tag`, as in `class Say(ExternalInput, tag="Say")`. Queues,
    logs and journals store the tag, so a class may be renamed but its tag may not.
    """

    tag: ClassVar[str] = ""
    by_tag: ClassVar[dict[str, type["Message"]]] = {}

    run: str

    def __init_subclass__(cls, tag: str = "") -> None:
        super().__init_subclass__()
        cls.tag = tag
        if tag and Message.by_tag.setdefault(tag, cls) is not cls:
            raise TypeError(f"Two kinds of message have the tag {tag!r}. Give one another.")


class Request(Message):
    """Work that the processor of `run` waits for. The reply carries the same `key`."""

    key: str
    root: str
    """The run whose pause and budget govern this work: `run`, or its parent."""
    reply_to: str = Field(
        validation_alias=AliasChoices("owner", "reply_to"), serialization_alias="owner"
    )
    """The service that gets the reply. Queues store it as `owner`."""

    @property
    def service(self) -> str:
        """The service that does the work."""
        raise NotImplementedError


class Utterance(Frozen):
    """Something that everyone in a conversation heard."""

    speaker: str
    text: str
    terms: str = ""
    agent: str | None = None

    def __str__(self) -> str:
        text = self.text if self.text.isprintable() else " ".join(self.text.split())
        return f"{self.speaker}: {text}" + (f" [{self.terms}]" if self.terms else "")


class ModelRequest(Request):
    """Work that a model does."""

    seed: int
    model: str | None = None
    sampling: Sampling = Sampling()
    elicit: Elicit = "sample"
    prompts: Prompts = Prompts()
    prompt_tokens: int = 4000
    attempts: int = 6
    polish: bool = True
    language: str = ""
    anonymous: bool = False
    left_out: tuple[str, ...] = ()
    """For each part of the prompt that was cut before it came here, the part's name."""
    setting: str = ""
    recap: str = ""
    history: tuple[Utterance, ...] = ()


class AgentRequest(ModelRequest):
    """Work for an agent worker. With `recall`, it passes through the memory service first."""

    agent: Agent | None = None
    """None is a judge, who has no persona."""
    others: tuple[str, ...] = ()
    scope: Json = Field(default_factory=dict)
    """The values that this request's templates read."""
    scripts: Json = Field(default_factory=dict)
    """The agent's `answers` that apply here, by step id or move."""
    opinion: str = ""
    memories: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    recall: Recall | None = None
    alias: str = ""
    """What an anonymous agent is called, if it has to be told from others."""
    tool_calls: tuple[CallRecord, ...] | None = None
    """The agent's calls that matter here. None in a run of 0.1.0, whose tools are not logged."""
    most_tool_calls: int = 5

    @property
    def name(self) -> str:
        """What prompts call the agent, which may be nothing."""
        return self.agent.name if self.agent and not self.anonymous else self.alias

    @property
    def service(self) -> str:
        return "memory" if self.recall else "agent"


class LegalMove(Frozen):
    """A legal move, as an agent is offered it."""

    goal: str = ""
    """As far as it can be rendered before the move's own values are known."""
    fields: dict[str, ResolvedField] = Field(
        default_factory=dict,
        validation_alias=AliasChoices("slots", "fields"),
        serialization_alias="slots",
    )
    fresh_goal: str | None = None
    """The goal's template, if it reads the chain's answers, the fields or `let`."""
    let: dict[str, str] = Field(default_factory=dict)
    chain: tuple[Step, ...] = ()
    scripted: bool = False
    sampling: Sampling = Sampling()


class Speak(AgentRequest, tag="Speak"):
    """A request for an agent to make one of `moves`."""

    moves: dict[str, LegalMove]
    refusal: str = ""


class Ask(AgentRequest, tag="Ask"):
    """A request to run `steps` in order. A lone question is a chain of one step."""

    purpose: str
    steps: tuple[Step, ...]
    option_seed: int


class RunTool(ModelRequest, tag="RunTool"):
    """A request to carry out a call that is in the log."""

    agent: str
    intent: Intent
    call: str
    """The call's key."""
    lost: str = ""
    """Why the outcome of the last try is unknown, if it is. The operator then has to say."""

    @property
    def service(self) -> str:
        return "agent"


class SpeakerProfile(Frozen):
    """What the oracle knows of an agent: nothing private."""

    id: str
    name: str
    about: str = ""
    turns: int = 0


class Choose(ModelRequest, tag="Choose"):
    """A request for the oracle to choose the next speaker among `candidates`."""

    seats: tuple[SpeakerProfile, ...]
    candidates: tuple[str, ...]
    may_close: bool = False

    @property
    def service(self) -> str:
        return "oracle"


class Recap(ModelRequest, tag="Recap"):
    """A request for the oracle to fold `history` into `recap`."""

    @property
    def service(self) -> str:
        return "oracle"


class Delegate(Request, tag="Delegate"):
    """Work for another program. `body` is in the documented form."""

    program: str
    body: Json
    earlier: tuple[Utterance, ...] = ()
    """What was said before the body's transcript, for a bot, which takes no recap."""


class Start(Request, tag="Start"):
    """A request to start the child run `child`, or to let it proceed if it exists."""

    child: str
    started: RunStarted
    child_service: str

    @property
    def service(self) -> str:
        return self.child_service


class Reply(Message):
    """The result of the request that has the same `key`."""

    key: str


class ModelReply(Reply):
    """What a model said, with marks for how it was read."""

    edited: bool = False
    clarified: bool = False
    scripted: bool = False

    @property
    def marks(self) -> Json:
        """The marks, as the keys of an event."""
        return {mark: getattr(self, mark) for mark in MARKS}


class Proposal(ModelReply, tag="Proposal"):
    """A move that an agent would like to make. With `fault`, its reply could not be read."""

    move: str | None = None
    fields: Json = Field(default_factory=dict)
    text: str = ""
    chain: Json = Field(default_factory=dict)
    fault: str | None = None
    error: str | None = None
    """One of the scenario's expressions failed, which no further attempt can mend."""


class Answered(ModelReply, tag="Answered"):
    """The answers by step id. With `fault`, the chain stopped at the first step left out."""

    answers: Json = Field(default_factory=dict)
    probabilities: Probabilities | None = None
    """Those that the last step's answer was drawn from, if it was drawn."""
    fault: str | None = None


class WantedCall(Intent):
    """A call that a worker asks for."""

    approver: str | None = None
    error: str | None = None
    """Why it cannot be made at all, such as wrong arguments."""


class ToolsWanted(Reply, tag="ToolsWanted"):
    """A worker's word that its request needs these calls. It is sent again with their results."""

    agent: str
    calls: tuple[WantedCall, ...]


class ToolDone(Reply, tag="ToolDone"):
    """What came of a call. With `lost`, that is unknown."""

    result: Any = None
    error: str | None = None
    lost: str | None = None
    once: bool = False
    settled: bool = False


class Chosen(ModelReply, tag="Chosen"):
    """The oracle's choice. With neither `agent` nor `close`, it gave no usable one."""

    agent: str | None = None
    close: bool = False
    recap: str | None = None
    reason: str = ""
    mood: str | None = None


class Recapped(Reply, tag="Recapped"):
    """The oracle's new recap, or None if it gave no usable one."""

    recap: str | None = None


class ChildEnded(Reply, tag="ChildEnded"):
    """The result of a child run, for its parent."""

    reason: EndReason
    outcome: Json = Field(default_factory=dict)
    report: Report | None = None
    """None if the child was cancelled or stopped from outside."""
    detail: str = ""


class ExternalInput(Message):
    """Input that no journal can derive again, so the log keeps it beside the events it caused."""


class ExternalReply(Reply, ExternalInput, tag="ExternalReply"):
    """Another program's reply to a `Delegate`."""

    value: Any = None
    fault: str | None = None
    agent: str | None = Field(None, exclude_if=lambda agent: agent is None)
    seconds: float | None = Field(None, exclude_if=lambda seconds: seconds is None)
    """With `agent`, how long a bot took."""


class Deadline(Reply, ExternalInput, tag="Deadline"):
    """Word that the time for a reply has run out."""


class Blocked(Reply, ExternalInput, tag="Blocked"):
    """Stands in for a proposal that the operator's screen stopped."""

    reason: str


class Say(ExternalInput, tag="Say"):
    """A person speaks, or answers a poll. With `blocked`, the operator's screen stopped it."""

    agent: str
    text: str = ""
    move: str | None = None
    fields: Json = Field(default_factory=dict)
    blocked: str | None = None


class Inject(ExternalInput, tag="Inject"):
    """News or a remark from outside the run."""

    text: str
    source: str = ""


class Proceed(Message, tag="Proceed"):
    """An order to carry on from the log, and send each request that is still unanswered."""


class Continue(Message, tag="Continue"):
    """An owner's note to itself that a run has more to do before it needs a reply."""
