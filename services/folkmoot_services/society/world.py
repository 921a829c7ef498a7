"""The state of a society between its phases, and the names that its expressions see."""

from collections import deque
from collections.abc import Iterable

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import Program, expression
from folkmoot.domain.memory import Experience
from folkmoot.domain.society.minds import Minds
from folkmoot.domain.society.network import Ties
from folkmoot.domain.society.phases import Phase, Poll
from folkmoot.domain.society.scenario import Society

_PASSED_ON = 50


class World:
    def __init__(self) -> None:
        self.ties, self.minds = Ties(), Minds()
        self.tallies: dict[str, dict[str, int]] = {}
        self.reflected: dict[str, int] = {}
        """How long the log was when each agent's last reflection began."""
        self.remembered = False
        self._heard: dict[str, deque[str]] = {}
        """The latest memories of external agents, whose requests do not pass the memory service."""

    def configure(self, scenario: Society, people: Iterable[Agent], seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.agents = {agent.id: agent for agent in people}
        self.seats = {agent: position for position, agent in enumerate(self.agents)}
        self._heard = {
            agent.id: self._heard.get(agent.id, deque(maxlen=_PASSED_ON))
            for agent in self.agents.values()
            if agent.driver == "external"
        }
        self.blank: Json = scenario.kept_names()
        self.polls = [phase.key for phase in scenario.programme if isinstance(phase, Poll)]

    def apply(self, event: ev.Event) -> None:
        self.ties.apply(event)
        self.minds.apply(event)
        if isinstance(event, ev.PollClosed):
            self.tallies[event.poll] = event.tally
        elif isinstance(event, ev.MemoriesFormed) and event.memories:
            self.remembered = True
            self._pass_on(event.memories if self._heard else ())

    def _pass_on(self, memories: Iterable[Experience]) -> None:
        for memory in memories:
            speaker = self.agents[memory.source].name if memory.source in self.agents else None
            line = ": ".join(filter(None, (speaker or memory.source, memory.content)))
            for agent in self._heard if memory.agents is None else memory.agents:
                if agent in self._heard:
                    self._heard[agent].append(line)

    def mind(self, agent: str) -> ev.Mind:
        own = self.minds.of(agent)
        memories = (*self._heard.get(agent, ()), *own.memories)
        return own.model_copy(update={"kept": self.kept(agent), "memories": memories})

    def outer(self, round_: int) -> Json:
        return {"round": round_, "polls": {poll: self.tallies.get(poll) for poll in self.polls}}

    def public(self, round_: int) -> Json:
        return self.outer(round_) | {"data": self.scenario.data}

    def kept(self, agent: str) -> Json:
        return self.blank | self.minds.kept.get(agent, {})

    def other(self, agent: str) -> Json:
        return self.kept(agent) | self.agents[agent].public()

    def me(self, agent: str) -> Json:
        return self.other(agent) | {"private": self.agents[agent].private}

    def kept_read(self, program: Program, name: str) -> set[str]:
        """Return the kept values that `program` reads of `name`, which is `me` or `other`."""
        return {path[1] for path in program.paths if path[0] == name and path[1:]} & set(self.blank)

    def missed(self, agent: str, names: Iterable[str]) -> bool:
        """Whether `agent` was asked for one of `names`, and gave no answer."""
        kept = self.minds.kept.get(agent, {})
        return any(kept.get(name, "") is None for name in names)

    def passes(self, test: Program, public: Json, me: str, other: str | None = None) -> bool:
        """Evaluate a phase's `when`. A missing answer never passes."""
        scope = public | {"me": self.me(me)} | ({"other": self.other(other)} if other else {})
        sides = {"me": me, "other": other or me}.items()
        unsure = any(self.missed(agent, self.kept_read(test, side)) for side, agent in sides)
        return not unsure and bool(test.evaluate(scope, lenient=True))

    def members(self, phase: Phase, round_: int) -> list[str]:
        """Return who takes part. A `when` that reads `other` is left for the pairing."""
        who = set(phase.agents)
        members = [a.id for a in self.agents.values() if not who or a.id in who or a.role in who]
        if phase.when is None or "other" in (test := expression(phase.when)).names:
            return members
        public = self.public(round_)
        return [agent for agent in members if self.passes(test, public, agent)]
