"""The base of the runners, each of which carries out one kind of phase."""

import hashlib
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import by_arm
from folkmoot.domain.expressions import only_names, template
from folkmoot.domain.machine import Machine
from folkmoot.domain.memory import Experience
from folkmoot.domain.messages import Reply, Request, Start
from folkmoot.domain.questions.chains import Step, names_used
from folkmoot.domain.seeds import derive
from folkmoot.domain.society.phases.base import Phase
from folkmoot.domain.society.scenario import Society
from folkmoot.slicing import paced
from folkmoot_services.society.state import SocietyState

P = TypeVar("P", bound=Phase)

MAX_RUN_ID = 160
"""Leaves room for what a child's id adds."""

_MAX_PHASE_ID_IN_CHILD = 20
_MAX_BATCHES_AHEAD = 50


class RequestKey(NamedTuple):
    """The name of a request. Its text, such as `listen:2:talk:0:ada`, is stored and is a seed."""

    kind: str
    round: int
    phase: str
    number: int
    agent: str

    def __str__(self) -> str:
        return ":".join(map(str, self))


class PhaseRunner(ABC, Generic[P]):
    """One round of one phase: a row of numbered tasks, of which a window is open at a time.

    Replies are logged as they come. Memories follow in the tasks' order, a batch at a time.
    A runner is rebuilt from the log after a restart, so only `prepare` and `apply` change it.
    A subclass names the phase that it runs: `class PollRunner(PhaseRunner[Poll], spec=Poll)`.
    """

    by_spec: ClassVar[dict[type[Phase], type["PhaseRunner[Any]"]]] = {}

    window: ClassVar[int] = 1000
    """How many requests may be open at once."""
    batch: ClassVar[int] = 100
    """How many tasks' memories go into one event."""

    def __init_subclass__(cls, spec: type[Phase] | None = None) -> None:
        super().__init_subclass__()
        if spec is not None:
            PhaseRunner.by_spec[spec] = cls

    def __init__(
        self, machine: Machine[Society], state: SocietyState, spec: P, started: ev.PhaseStarted
    ) -> None:
        self.machine, self.state, self.spec, self.started = machine, state, spec, started
        self.where: Json = {"round": started.round, "phase": started.phase}
        """The keys that all of the phase's events have."""
        self.public_scope = state.public_scope(started.round)
        self.members = list(state.agents if started.agents is None else started.agents)
        self.start_seq = machine.seq
        self.recalls = state.has_memories
        """Whether anything was remembered when the phase began."""
        self.forms_memories = False
        """Set in `prepare`, to have `memories` called for each task."""
        self.missing = 0
        self.open_keys: dict[str, RequestKey] = {}
        """The unanswered requests, by their text."""
        self._task_of_key: dict[RequestKey, int] = {}
        self._unanswered: Counter[int] = Counter()
        self._opened = self._done = self._stored = 0
        self._task_count = self.prepare()
        self._fill_window()

    @classmethod
    def start(cls, state: SocietyState, spec: P, round_: int) -> ev.PhaseStarted:
        """Decide who takes part, and return the phase's first event."""
        members = state.members(spec, round_)
        agents = None if len(members) == len(state.agents) else tuple(members)
        return ev.PhaseStarted(round=round_, phase=spec.key, kind=spec.kind, agents=agents)

    @abstractmethod
    def prepare(self) -> int:
        """Set up, and return the number of tasks."""

    @abstractmethod
    def apply(self, event: ev.Event) -> None:
        """Take in one of the phase's events, and `settle` the request that it answers."""

    @abstractmethod
    def conclude(self) -> ev.Event:
        """Return the next event once every task is done. The last is `closed(...)`."""

    def keys(self, task: int) -> Sequence[RequestKey]:
        """Return the requests that a task begins with."""
        return ()

    def request(self, key: RequestKey) -> Request:
        """Build an open request. A runner that has `keys` defines this and `receive`."""
        raise NotImplementedError

    def receive(self, key: RequestKey, reply: Reply) -> Iterable[ev.Event]:
        """Return the events that follow from a reply; none if it is of the wrong kind."""
        raise NotImplementedError

    def memories(self, task: int) -> Iterable[Experience]:
        """Return what agents remember of a task that is done."""
        return ()

    def key(self, kind: str, number: int = 0, agent: str = "") -> RequestKey:
        return RequestKey(kind, self.started.round, self.started.phase, number, agent)

    def settle(self, key: RequestKey, then: Sequence[RequestKey] = ()) -> None:
        """Close a request. `then` are further ones that its task now needs."""
        del self.open_keys[str(key)]
        task = self._task_of_key.pop(key)
        self._unanswered[task] -= 1
        self._open(task, then)
        self._fill_window()

    def _open(self, task: int, keys: Sequence[RequestKey]) -> None:
        self._unanswered[task] += len(keys)
        for key in keys:
            self.open_keys[str(key)] = key
            self._task_of_key[key] = task

    def _fill_window(self) -> None:
        while True:
            while self._done < self._opened and not self._unanswered[self._done]:
                del self._unanswered[self._done]
                self._done += 1
            # One slow task must not let so much pile up that a single commit cannot store it.
            too_far_ahead = self._opened - self._done >= _MAX_BATCHES_AHEAD * self.batch
            is_full = len(self.open_keys) >= self.window
            if too_far_ahead or is_full or self._opened == self._task_count:
                return
            self._open(self._opened, self.keys(self._opened))
            self._opened += 1

    def fold(self, event: ev.Event) -> None:
        if isinstance(event, ev.MemoriesFormed):
            self._stored += self.batch
        self.apply(event)

    def plan(self) -> ev.Event | None:
        """Return the next event, or None while replies are awaited."""
        end = min(self._stored + self.batch, self._task_count)
        if self.forms_memories and self._stored < end <= self._done:
            formed = (memory for task in range(self._stored, end) for memory in self.memories(task))
            return ev.MemoriesFormed(**self.where, memories=tuple(formed))
        return None if self.open_keys else self.conclude()

    def closed(
        self, n: int, results: Mapping[str, float] | None = None, skipped: int = 0
    ) -> ev.PhaseClosed:
        """Return the phase's last event. `results` join the tables and the outcome."""
        counts = {"n": n, "missing": self.missing, "skipped": skipped}
        values = ((self.state.agents[agent], own) for agent, own in paced(self.values_by_agent()))
        questions = {kept.name: kept.question for kept in self.spec.questions()}
        return ev.PhaseClosed(
            **self.where,
            kind=self.spec.kind,
            **counts,
            results=dict(results or {}),
            by_arm=by_arm(self.machine.scenario, values, questions),
        )

    def values_by_agent(self) -> Iterator[tuple[str, Json]]:
        """Yield what each agent came out of the phase with, for the results by arm."""
        for agent in self.members:
            yield agent, self.kept_here(agent)

    def kept_here(self, agent: str) -> Json:
        """Return the values on `me` that this phase keeps."""
        kept = self.state.kept(agent)
        return {name: kept[name] for name in self.spec.kept_names()}

    def scope(self, agent: str) -> Json:
        """Return what an expression about `agent` sees."""
        return self.public_scope | {"me": self.state.me(agent)}

    def ask_fields(self, key: RequestKey, steps: Sequence[Step], query: str, scope: Json) -> Json:
        """Return the fields of an Ask that goes straight to the key's agent."""
        machine, wanted = self.machine, set(names_used(steps))
        return machine.for_agent(str(key), self.state.agents[key.agent], query) | {
            "setting": template(machine.scenario.setting).evaluate(scope),
            "scope": only_names(scope, wanted),
            "steps": tuple(steps),
            "option_seed": derive(machine.seed, "options", str(key)),
        }

    def child_id(self, key: RequestKey) -> str:
        phase = key.phase
        if not phase.isascii() or len(phase) > _MAX_PHASE_ID_IN_CHILD:
            phase = hashlib.blake2b(phase.encode(), digest_size=5).hexdigest()
        return f"{self.machine.run}.{key.round}.{phase}.{key.number}"

    def agent_in_child(self, agent: str) -> Agent:
        return self.state.agents[agent]

    def start_child(
        self,
        key: RequestKey,
        document: Json,
        members: Sequence[str],
        service: str,
        cast: Sequence[Agent] = (),
    ) -> Start:
        """Return the request for a child run of `document` among `members`.

        `cast` has those of them who hold a role there that is not their own.
        """
        machine = self.machine
        holders = {agent.id: agent for agent in cast}
        agents = [holders.get(member) or self.agent_in_child(member) for member in members]
        roles = {"cast": {agent.role: agent.visible() for agent in cast}} if cast else {}
        recalls = self.recalls or machine.scenario.background or any(a.memories for a in agents)
        parent_context = ev.ParentContext(
            parent=machine.run,
            key=str(key),
            scope=self.state.inherited_scope(key.round) | roles,
            minds={agent.id: machine.agent_state(agent) for agent in agents},
            recall_upto=self.start_seq if recalls else None,
        )
        listed = [
            a.model_dump(mode="json", exclude={"memories"}, exclude_defaults=True) for a in agents
        ]
        trace = hashlib.blake2b(f"{machine.instance}{key}{members}".encode(), digest_size=16)
        started = ev.RunStarted(
            scenario=document | {"agents": listed},
            seed=derive(machine.seed, "child", key.round, key.phase, *members),
            trace_id=trace.hexdigest(),
            version=machine.started.version,
            format=machine.started.format,
            within=parent_context,
        )
        child = self.child_id(key)
        return Start(
            **machine.address(str(key)), child=child, started=started, child_service=service
        )


def averages(rows: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Average each number and truth value over the rows that have one, for a phase's results."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if isinstance(value, int | float):
                columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}
