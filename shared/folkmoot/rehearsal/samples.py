"""Collects a sample prompt for each move and question of a scenario, from the real workers."""

import random
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.conversation.casting import is_among
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import show
from folkmoot.domain.machine import Machine
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.society.feed_request import Act
from folkmoot.domain.society.phases.base import Workload
from folkmoot.domain.society.phases.feed import Feed
from folkmoot.domain.society.phases.talk import Talk
from folkmoot.domain.society.scenario import Society
from folkmoot.llm.client import ModelClient
from folkmoot.llm.request_builder import chat_messages
from folkmoot.loading.scenarios import Loaded
from folkmoot.memory.projection import MemorySetup, RunMemories
from folkmoot.prompting.journal_entries import agent_of, purpose_of
from folkmoot.rehearsal.improviser import Improviser
from folkmoot.rehearsal.reduction import reduced
from folkmoot.runtime.offline import machine_of, workers_of
from folkmoot.settings import Settings
from folkmoot.slicing import in_slices
from folkmoot.version import VERSION

_RUN = "rehearsal"
_WITH_POSTS = "with posts"
_FIRST_TRIES = ("", "0", "forwards", "forwards.0", "backwards", "backwards.0")
_REHEARSALS = 12
"""Rehearsals with the scenario's guards, and then as many without, until all has been reached."""
_MOST_MESSAGES = 3000
"""In all the rehearsals with guards, and again in those without."""


class SamplePrompt(Frozen):
    """A prompt that the scenario would send, with made-up replies for what came before."""

    place: str
    """The phase, and the move or the question, such as `talk: open.say`."""
    step: str
    agent: str | None
    arms: str = ""
    """With `assign`, the agent's arms, such as `arm = control`. Each has samples of its own."""
    purpose: str
    messages: list[Json] | None
    """None for a move or a phase that no rehearsal reached."""
    left_out: tuple[str, ...] = ()
    fault: str | None = None
    """Why it was not reached, if a rehearsal failed."""


async def sample_prompts(loaded: Loaded, settings: Settings) -> list[SamplePrompt]:
    """Return a prompt for each step of each move and question. No model or plugin is called."""
    coverage = _Coverage(loaded.scenario, ModelClient(settings))
    for guarded in (True, False):
        document = reduced(loaded.document, loaded.scenario, guarded=guarded)
        coverage.messages_left = _MOST_MESSAGES
        for seed in range(_REHEARSALS):
            await _Rehearsal(coverage, document, seed).play()
            if not coverage.unreached:
                return list(coverage.samples.values())
    unreached = (
        SamplePrompt(
            place=place, step="", agent=None, purpose="", messages=None, fault=coverage.fault
        )
        for place in coverage.unreached
    )
    return [*coverage.samples.values(), *unreached]


class _Coverage:
    """The samples that the rehearsals have found so far, and the places still to reach."""

    def __init__(self, scenario: Scenario, models: ModelClient) -> None:
        self.scenario, self.models = scenario, models
        agents = scenario.sample()
        self.unprompted = {agent.id for agent in agents if agent.driver != "model"}
        self._arms = {
            agent.id: ", ".join(f"{name} = {show(agent.hidden[name])}" for name in scenario.assign)
            for agent in agents
        }
        self.samples: dict[tuple[str, str, str], SamplePrompt] = {}
        self.unreached = dict.fromkeys(_places(scenario))
        phases = scenario.round_phases if isinstance(scenario, Society) else ()
        self.without_calls = {p.key for p in phases if p.workload(scenario) == Workload()}
        """The phases that have no prompt to reach."""
        self.messages_left = 0
        self.fault: str | None = None

    def add(self, place: str, request: msg.ModelRequest, calls: Improviser) -> None:
        """Keep the first try at each step of a request, unless its place has a sample."""
        if getattr(request, "refusal", "") or agent_of(request) in self.unprompted:
            return
        dropped = frozenset(() if calls.model.provider == "llama.cpp" else ["prefill"])
        for name, prompt in calls.prompts.items():
            step, _, attempt = name.partition(".")
            if attempt in _FIRST_TRIES:
                sample = SamplePrompt(
                    place=place,
                    step=step,
                    agent=agent_of(request),
                    arms=self._arms.get(agent_of(request) or "", ""),
                    purpose=purpose_of(request, prompt),
                    messages=chat_messages(prompt, dropped),
                    left_out=prompt.left_out,
                )
                self.samples.setdefault((place, step, sample.arms), sample)


def _places(scenario: Scenario) -> Iterator[str]:
    """Yield the name of each move, judgement and phase that should have a sample."""
    if isinstance(scenario, Conversation):
        yield from _places_in_conversation(scenario)
    elif isinstance(scenario, Panel):
        yield from (f"question {question.id}" for question in scenario.questions)
    elif isinstance(scenario, Society):
        yield from _places_in_society(scenario)


def _places_in_conversation(conversation: Conversation) -> Iterator[str]:
    agents = conversation.taking_part(conversation.sample())
    prompted = [agent for agent in agents if agent.driver == "model"]
    for state, name, move in conversation.effective_protocol.moves():
        if any(is_among(agent, move.by) and name not in agent.answers for agent in prompted):
            yield f"{state}.{name}"
    yield from (f"judge {name}" for name in conversation.judge)


def _places_in_society(society: Society) -> Iterator[str]:
    for phase in filter(society.rounds_of, society.round_phases):
        yield phase.key
        if isinstance(phase, Feed) and any(phase.key not in e.answers for e in society.entries):
            yield f"{phase.key}: {_WITH_POSTS}"
        if isinstance(phase, Talk) and phase.protocol:
            yield from (f"{phase.key}: {s}.{name}" for s, name, _ in phase.protocol.moves())


class _Rehearsal:
    """One rehearsal from the start: the machines and workers, with a queue in place of the bus."""

    def __init__(self, coverage: _Coverage, document: Json, seed: int) -> None:
        self._coverage, self._rng = coverage, random.Random(seed)
        started = ev.RunStarted(
            scenario=document, seed=seed, trace_id="", version=VERSION, format=ev.FORMAT
        )
        self._root = machine_of(coverage.scenario.service)(_RUN, started)
        self._machines: dict[str, Machine[Any]] = {_RUN: self._root}
        self._pending: deque[msg.Message] = deque([msg.Proceed(run=_RUN)])
        self._setup, self._memories = MemorySetup.of(document, started), RunMemories()
        self._phase = ""
        self._is_questionnaire = bool(document.get("questions"))

    async def play(self) -> None:
        coverage = self._coverage
        while self._pending and coverage.messages_left > 0:
            coverage.messages_left -= 1
            match message := self._pending.popleft():
                case msg.Start():
                    kind = machine_of(message.child_service)
                    self._machines[message.child] = kind(message.child, message.started)
                    self._step(msg.Proceed(run=message.child))
                case msg.ModelRequest():
                    await self._work(message)
                case msg.Request():
                    # A custom phase, whose plugin is taken to have returned nothing.
                    returned = {"run": message.run, "key": message.key}
                    self._step(msg.Message.by_tag["PluginReturned"].model_validate(returned))
                case _:
                    await in_slices(self._step, message)
            if self._phase and not coverage.unreached:
                return

    async def _work(self, request: msg.ModelRequest) -> None:
        state = self._state(request.run)
        here = self._place(request.run, f"{state}.")
        untried = [p.removeprefix(here) for p in self._coverage.unreached if p.startswith(here)]
        calls = Improviser(self._coverage.models.info(request.model), self._rng, untried)
        task = self._with_memories(request)
        reply = await workers_of(task.service)[type(task)](task, calls)
        if isinstance(reply, msg.ToolsWanted | msg.ToolDone):
            # The request comes again, with the result.
            self._step(reply)
            return
        place = self._place(request.run, _subject(request, reply, state))
        answer = next(iter(self._step(reply)), None)
        if isinstance(answer, ev.AnswerGiven | ev.AnswerMissed) and state:
            subject = f"{state}.{answer.question}" if answer.agent else f"judge {answer.question}"
            place = self._place(request.run, subject)
            self._coverage.unreached.pop(place, None)
        elif isinstance(answer, ev.AnswerGiven | ev.AnswerMissed) and self._is_questionnaire:
            place = f"question {answer.question}"
            self._coverage.unreached.pop(place, None)
        if isinstance(request, Act) and request.posts:
            place = f"{place}: {_WITH_POSTS}"
            if calls.prompts:
                self._coverage.unreached.pop(place, None)
        self._coverage.add(place, request, calls)

    def _with_memories(self, request: msg.ModelRequest) -> msg.ModelRequest:
        """Stand in for the memory service, with the first passages and the latest memories."""
        if not isinstance(request, msg.AgentRequest) or not (recall := request.recall):
            return request
        past = self._memories.of(self._setup, recall.agent, recall.upto)
        passages = self._setup.background[: recall.retrieval.background]
        latest = islice(past.newest_first(), recall.retrieval.most(len(request.memories)))
        found = (*passages, *(past[position] for position in sorted(latest)))
        memories = (*(self._setup.text(one, recall.aliases) for one in found), *request.memories)
        return request.model_copy(update={"memories": memories, "recall": None})

    def _step(self, message: msg.Message) -> list[ev.Event]:
        machine = self._machines[message.run]
        seq, state = machine.seq, self._state(message.run)
        decision = machine.step(message)
        for number, event in enumerate(decision.events, seq + 1):
            if machine is self._root:
                self._memories.apply(event.model_copy(update={"seq": number}), self._setup)
            match event:
                case ev.PhaseStarted():
                    self._phase = event.phase
                case ev.PhaseClosed() if event.n or event.phase in self._coverage.without_calls:
                    self._coverage.unreached.pop(event.phase, None)
                case ev.TurnSpoken():
                    place = self._place(message.run, f"{state}.{event.move}")
                    self._coverage.unreached.pop(place, None)
                    state = event.state
                case ev.PollClosed():
                    state = event.state or ""
                case ev.RunEnded(reason="failed"):
                    self._coverage.fault = event.detail
        if not decision.pause:
            self._pending += decision.requests
        if decision.events and machine.can_continue:
            self._pending.append(msg.Continue(run=message.run))
        if decision.events and (end_notice := machine.end_notice()):
            self._pending.append(end_notice)
        return decision.events

    def _state(self, run: str) -> str:
        """Return a conversation's state. Other runs have none."""
        machine = self._machines[run]
        return machine.summary()["state"] if isinstance(machine.scenario, Conversation) else ""

    def _place(self, run: str, subject: str) -> str:
        if self._phase and not self._state(run):
            return self._phase
        return f"{self._phase}: {subject}" if self._phase else subject


def _subject(request: msg.ModelRequest, reply: msg.Message, state: str) -> str:
    if isinstance(reply, msg.Proposal):
        return f"{state}.{reply.move}" if reply.move else state
    if isinstance(request, msg.Ask):
        return "synthesis" if request.purpose == "synthesis" else "question"
    return "oracle"
