"""The state of a society between its phases, and the names that its expressions see."""

from collections.abc import Iterable

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.conversation import is_among
from folkmoot.domain.expressions import Program, expression
from folkmoot.domain.society import Society
from folkmoot.domain.society_minds import Minds
from folkmoot.domain.society_network import Ties
from folkmoot.domain.society_phases import Phase, Poll


class World:
    def __init__(self) -> None:
        self.ties, self.minds = Ties(), Minds()
        self.tallies: dict[str, dict[str, int]] = {}
        self.unanswered: dict[str, frozenset[str]] = {}
        """Who gave no answer when each poll was last held."""
        self.reflected: dict[str, int] = {}
        """How long the log was when each agent's last reflection began."""
        self.remembered = False

    def configure(self, scenario: Society, people: Iterable[Agent], seed: int) -> None:
        self.scenario, self.seed = scenario, seed
        self.agents = {agent.id: agent for agent in people}
        self.seats = {agent: position for position, agent in enumerate(self.agents)}
        self.blank: Json = scenario.kept_names()
        self._polls = [phase.key for phase in scenario.programme if isinstance(phase, Poll)]

    def apply(self, event: ev.Event) -> None:
        self.ties.apply(event)
        self.minds.apply(event)
        if isinstance(event, ev.PollClosed):
            self.tallies[event.poll] = event.tally
            self.unanswered[event.poll] = frozenset(event.missing)
        elif isinstance(event, ev.MemoriesFormed) and event.memories:
            self.remembered = True

    def outer(self, round_: int) -> Json:
        return {"round": round_, "polls": {poll: self.tallies.get(poll) for poll in self._polls}}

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

    def members(self, phase: Phase, round_: int) -> list[str]:
        """Return who takes part. A missing answer never lets an agent pass `when`."""
        listed = tuple(phase.agents)
        members = [agent.id for agent in self.agents.values() if is_among(agent, listed)]
        if phase.when is None:
            return members
        test, public = expression(phase.when), self.public(round_)
        unsure = frozenset().union(
            *(self.unanswered.get(n, ()) for n in self.kept_read(test, "me"))
        )
        return [
            agent
            for agent in members
            if agent not in unsure and test.evaluate(public | {"me": self.me(agent)}, lenient=True)
        ]
