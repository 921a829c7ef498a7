"""Who talks with whom: a seeded random matching of neighbours."""

from collections.abc import Iterator

from folkmoot.domain.conversation import is_among
from folkmoot.domain.events import Tie
from folkmoot.domain.expressions import expression
from folkmoot.domain.seeds import derive, stream
from folkmoot.domain.society.phases import Talk
from folkmoot_services.society.world import World

_SEEDS = 2**31
_GLANCES = 50


class Pairing:
    def __init__(self, world: World, talk: Talk, round_: int) -> None:
        self._world, self._talk, self._round = world, talk, round_
        self._public = world.public(round_)

    def pairs(self) -> list[Tie]:
        """Return the pairs, each in speaking order. Nobody is in two."""
        world, talk, round_ = self._world, self._talk, self._round
        matched = self._as_they_come() if world.ties.complete else self._along_ties()
        # The draw is the pair's own, so a higher probability only ever adds talks.
        pairs = (
            pair
            for pair in matched
            if derive(world.seed, "meeting", round_, talk.key, *pair) < talk.probability * _SEEDS
        )
        return sorted(pairs, key=lambda pair: min(world.seats[agent] for agent in pair))

    def roles_open_to(self, agent: str) -> tuple[bool, ...]:
        person = self._world.agents[agent]
        return tuple(is_among(person, c.among) for c in self._talk.cast.values()) or (True, True)

    def _seated(self, one: str, other: str) -> Tie | None:
        when = expression(self._talk.when or "true")
        for first, second in ((one, other), (other, one)):
            fits = self.roles_open_to(first)[0] and self.roles_open_to(second)[1]
            if fits and (
                "other" not in when.names or self._world.passes(when, self._public, first, second)
            ):
                return first, second
        return None

    def _along_ties(self) -> Iterator[Tie]:
        rng = stream(self._world.seed, "pairing", self._round, self._talk.key)
        members = self._world.members(self._talk, self._round)
        ties = [tie[:: rng.choice((1, -1))] for tie in self._world.ties.listed(members)]
        rng.shuffle(ties)
        free = set(members)
        for one, other in ties:
            if one in free and other in free and (pair := self._seated(one, other)):
                free -= {one, other}
                yield pair

    def _as_they_come(self) -> Iterator[Tie]:
        """With too many ties to list, each looks for a partner among the last who found none."""
        members = self._world.members(self._talk, self._round)
        stream(self._world.seed, "pairing", self._round, self._talk.key).shuffle(members)
        queues: dict[tuple[bool, ...], list[str]] = {}
        for agent in members:
            waiting = ((queue, other) for queue in queues.values() for other in queue[-_GLANCES:])
            for queue, other in waiting:
                if self._world.ties.joins(agent, other) and (pair := self._seated(other, agent)):
                    del queue[queue.index(other, -_GLANCES)]
                    yield pair
                    break
            else:
                queues.setdefault(self.roles_open_to(agent), []).append(agent)
