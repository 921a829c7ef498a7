"""The logic of a run, free of I/O: messages go in, and events and requests come out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

from folkmoot.domain.agents import Agent
from folkmoot.domain.anonymity import YOU
from folkmoot.domain.base import Json
from folkmoot.domain.events import (
    AgentState,
    BotAnswered,
    EndReason,
    Event,
    PersonAwaited,
    RunEnded,
    RunForked,
    RunPaused,
    RunStarted,
    Setup,
    ToolEvent,
)
from folkmoot.domain.expressions import ExpressionError
from folkmoot.domain.memory import Recall
from folkmoot.domain.messages import (
    ChildEnded,
    Continue,
    ExternalReply,
    Message,
    Proceed,
    Request,
)
from folkmoot.domain.reports import Report
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.seeds import derive
from folkmoot.domain.tool_ledger import ToolLedger
from folkmoot.domain.validation import parse_scenario
from folkmoot.domain.waiting import Waiting
from folkmoot.slicing import checkpoint, paced

S = TypeVar("S", bound=Scenario)

_NO_STATE = AgentState()
_UNLOGGED_TOOLS = "0.1.0"
"""The release whose runs have no tool events. They must replay, so they go on without."""


@dataclass(slots=True)
class Decision:
    """What follows from one message. It is committed as a whole."""

    events: list[Event] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    pause: RunPaused | None = None
    """Pauses the root of the run's tree. The requests wait for the resume."""


class Machine(ABC, Generic[S]):
    """The state machine of one run. Each kind of scenario has a subclass.

    State is a fold of the log, and what is outstanding is a function of the state. A restart, a
    resume, an import and a fork therefore all continue in one way: fold, then `Proceed`.
    """

    service: ClassVar[str]
    scenario: S

    def __init__(self, run: str, started: RunStarted) -> None:
        self.run, self.started, self.parent_context = run, started, started.within
        self.root = self.parent_context.parent if self.parent_context else run
        self.seq = 1
        self.ended: RunEnded | None = None
        self.tools = ToolLedger()
        self._waiting: Waiting | None = None
        self._planned = Waiting()
        self._decision = Decision()
        self._adopt(started)

    @classmethod
    def from_log(cls, run: str, events: Sequence[Event]) -> Self:
        assert isinstance(events[0], RunStarted)
        machine = cls(run, events[0])
        machine.fold(events[1:])
        return machine

    @abstractmethod
    def configure(self) -> None:
        """Take in `scenario` and `seed`: at the start, and again at a fork."""

    @abstractmethod
    def apply(self, event: Event) -> None:
        """Change the state. This evaluates no expression, and ignores events it does not know."""

    @abstractmethod
    def receive(self, message: Message) -> None:
        """`emit` what follows from a message, or nothing if it is late, repeated or foreign."""

    @abstractmethod
    def plan(self) -> Event | Waiting:
        """Return the next event that needs no reply, or else what is awaited. Change nothing."""

    @abstractmethod
    def request(self, key: str) -> Request | None:
        """Build an awaited request. None: it is awaited from a person."""

    @abstractmethod
    def stage(self) -> str:
        """Name the part of the run that is under way, such as `turn 3`, for traces and lists."""

    def speaker_asked(self, key: str) -> str | None:
        """Name the agent whose turn a request is for, if a later request can overtake it."""
        return None

    def awaits_nothing(self) -> bool:
        """Say, without planning, that no request is open and the next event needs no reply.

        A step stops here, so that the owner can commit. A machine that never says so must put
        another bound on how many events follow from one message.
        """
        return False

    def summary(self) -> dict[str, str]:
        """Return what lists show without reading the log: `state`, and `waiting_for`."""
        return {}

    def report(self) -> Report | None:
        """Return what the parent needs beside the outcome."""
        return None

    def fold(self, events: Iterable[Event]) -> None:
        """Bring the state up to date with events that are in the log."""
        for event in events:
            self.seq += 1
            self._waiting = None
            if isinstance(event, RunEnded):
                self.ended = event
            elif isinstance(event, RunForked):
                self._adopt(event)
            self.tools.apply(event)
            is_approval = isinstance(event, PersonAwaited) and event.call
            if not (is_approval or isinstance(event, ToolEvent)):
                self.apply(event)
            checkpoint()

    def _adopt(self, event: Setup) -> None:
        self.scenario = parse_scenario(event.scenario)  # type: ignore[assignment]
        self.setup, self.seed, self.instance = event, event.seed, event.identity
        self.configure()

    def emit(self, event: Event) -> None:
        """Add an event to the decision, and fold it."""
        self._decision.events.append(event)
        self.fold([event])

    def pause(self, event: RunPaused) -> None:
        self._decision.pause = event

    @property
    def can_continue(self) -> bool:
        """Whether the run is ready for `Continue`. Nothing else would move it on."""
        return not self.ended and self.awaits_nothing()

    @property
    def waiting(self) -> Waiting:
        """What is awaited now. A run that has ended, or is about to fail, awaits nothing."""
        if self._waiting is None:
            try:
                plan = None if self.ended or self.awaits_nothing() else self._plan()
            except ExpressionError:
                plan = None
            self._waiting = plan if isinstance(plan, Waiting) else Waiting()
            if plan is None:
                self._planned = self._waiting
        return self._waiting

    @property
    def planned(self) -> Waiting:
        """What `plan` waits for. Unlike `waiting`, it leaves tools out of account."""
        _ = self.waiting
        return self._planned

    def _plan(self) -> Event | Waiting:
        plan = self.plan()
        self._planned = plan if isinstance(plan, Waiting) else Waiting()
        return self.tools.plan_with(plan, self) if self.tools.open else plan

    def build_request(self, key: str) -> Request | None:
        """Build an awaited request, be it the machine's own or a tool's."""
        call = self.tools.asked_as(key)
        return call.request(self.address(key)) if call else self.request(key)

    def _receive(self, message: Message) -> None:
        if (events := self.tools.take(message, self)) is not None:
            for event in events:
                self.emit(event)
            return
        match message:
            case ExternalReply(agent=str(agent), seconds=float(seconds)):
                if message.key in self.waiting.keys:
                    self.emit(BotAnswered(agent=agent, seconds=seconds, error=message.fault))
        self.receive(message)

    def status(self) -> dict[str, str]:
        """Return the summary, with those who are to allow a call among `waiting_for`."""
        summary = self.summary()
        if approvers := self.tools.approvers():
            people = dict.fromkeys([*summary["waiting_for"].split(", "), *approvers])
            summary["waiting_for"] = ", ".join(filter(None, people))
        return summary

    def step(self, message: Message) -> Decision:
        """Take one message until the run waits, ends or `can_continue`."""
        decision = self._decision = Decision()
        if self.ended or (isinstance(message, Continue) and not self.can_continue):
            return decision
        sent = set() if isinstance(message, Proceed) else set(self.waiting.keys)
        try:
            self._receive(message)
            if decision.events or isinstance(message, Proceed | Continue):
                self._advance()
                unsent = [key for key in self.waiting.keys if key not in sent]
                requests = map(self.build_request, paced(unsent))
                decision.requests = [request for request in requests if request]
        except ExpressionError as error:
            self.emit(self.end("failed", {}, detail=str(error)))
        return decision

    def _advance(self) -> None:
        while not self.ended and not (self._decision.events and self.awaits_nothing()):
            plan = self._plan()
            if isinstance(plan, Waiting):
                self._waiting = plan
                return
            self.emit(plan)

    def end(self, reason: EndReason, outcome: Json, detail: str = "") -> RunEnded:
        state = self.summary().get("state")
        return RunEnded(reason=reason, state=state, outcome=outcome, detail=detail)

    def end_notice(self) -> ChildEnded | None:
        """Return what a child that has ended tells its parent."""
        if not self.parent_context or not self.ended:
            return None
        return ChildEnded(
            run=self.parent_context.parent,
            key=self.parent_context.key,
            reason=self.ended.reason,
            outcome=self.ended.outcome,
            report=self.report(),
            detail=self.ended.detail,
        )

    def address(self, key: str) -> dict[str, Any]:
        """Return the fields of any request of this run."""
        return {"run": self.run, "key": key, "root": self.root, "reply_to": self.service}

    def for_model(self, key: str) -> dict[str, Any]:
        """Return the fields of a ModelRequest."""
        scenario = self.scenario
        return self.address(key) | {
            "seed": derive(self.seed, "model", key),
            "model": scenario.model,
            "sampling": scenario.sampling,
            "elicit": scenario.elicit,
            "prompts": scenario.prompts,
            "prompt_tokens": scenario.limits.prompt_tokens,
            "attempts": scenario.limits.attempts,
            "polish": scenario.polish,
            "language": scenario.language or "",
            "anonymous": scenario.anonymous,
        }

    def for_agent(self, key: str, agent: Agent, query: str) -> dict[str, Any]:
        """Return the fields of an AgentRequest, which recalls by `query` if there is a need."""
        state, last = self.agent_state(agent), self.scenario.memory.last
        notes = state.memories if last is None else state.memories[::-1][:last][::-1]
        logs_tools = agent.tools or self.started.version != _UNLOGGED_TOOLS
        return self.for_model(key) | {
            "agent": agent.model_copy(update={"memories": (), "hidden": {}, "answers": {}}),
            "model": agent.model or self.scenario.model,
            "sampling": agent.sampling.over(self.scenario.sampling),
            "opinion": state.opinion,
            "memories": notes,
            "pinned": state.pinned,
            "recall": self._recall(agent, query),
            "tool_calls": self.tools.records_of(agent.id) if logs_tools else None,
            "most_tool_calls": self.scenario.limits.tool_calls,
        }

    def agent_state(self, agent: Agent) -> AgentState:
        """Return what an agent brings along from a society."""
        if self.parent_context is None:
            return _NO_STATE
        return self.parent_context.minds.get(agent.id, _NO_STATE)

    def recall_horizon(self) -> int:
        """Return how many of this run's events hold memories that a prompt does not show."""
        return 1

    def aliases(self, agent: Agent) -> dict[str, str]:
        """Return, by id, what an anonymous agent's memories call those in them."""
        return {agent.id: YOU}

    def _recall(self, agent: Agent, query: str) -> Recall | None:
        scenario = self.scenario
        if self.parent_context:
            upto = self.parent_context.recall_upto
        else:
            upto = self.recall_horizon()
            if upto == 1 and not agent.memories and not scenario.background:
                return None
        if not upto or not scenario.memory.top:
            return None
        return Recall(
            run=self.root,
            upto=upto,
            agent=agent.id,
            query=query,
            retrieval=scenario.memory,
            aliases=self.aliases(agent) if scenario.anonymous else None,
        )
