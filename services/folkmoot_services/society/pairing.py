"""Who talks with whom: a seeded random matching of neighbours."""

from collections.abc import Iterator
from itertools import islice

from folkmoot.domain.agents import Agent
from folkmoot.domain.conversation.casting import is_among
from folkmoot.domain.conversation.protocol import OPEN
from folkmoot.domain.events import Tie
from folkmoot.domain.expressions import expression
from folkmoot.domain.seeds import derive, stream
from folkmoot.domain.society.phases.talk import Talk
from folkmoot.slicing import paced
from folkmoot_services.society.finishing import FinishCheck
from folkmoot_services.society.state import SocietyState

_SEEDS = 2**31
_MIN_TRIES_EACH = 50
_TRIES_IN_ALL = 50_000


def roles_open_to(agent: Agent, talk: Talk) -> tuple[bool, ...]:
    """Say whether `agent` may be the first of a pair, and whether the second."""
    if not talk.cast:
        return True, True
    return tuple(is_among(agent, casting.among) for casting in talk.cast.values())


class Pairing:
    """The matching for one round of one talk phase."""

    def __init__(self, state: SocietyState, talk: Talk, round_: int) -> None:
        self._state, self._talk, self._round = state, talk, round_
        self._public_scope = state.public_scope(round_)
        self._when = expression(talk.when or "true")
        self._rng = stream(state.seed, "pairing", round_, talk.key)
        # A cast fills the roles that moves are reserved for, so then any pair can finish.
        self._finishing = FinishCheck(OPEN if talk.cast else talk.effective_protocol)

    def pairs(self) -> list[Tie]:
        """Return the pairs, each in speaking order. Nobody is in two."""
        state, talk = self._state, self._talk
        members = state.members(talk, self._round)
        match = self._match_by_sampling if state.ties.complete else self._match_along_ties
        # The draw is the pair's own, so a higher probability only ever adds talks.
        threshold = talk.probability * _SEEDS
        pairs = (
            pair
            for pair in match(members)
            if derive(state.seed, "meeting", self._round, talk.key, *pair) < threshold
        )
        return sorted(pairs, key=lambda pair: min(state.positions[agent] for agent in pair))

    def _roles(self, agent: str) -> tuple[bool, ...]:
        return roles_open_to(self._state.agents[agent], self._talk)

    def _in_speaking_order(self, one: str, other: str) -> Tie | None:
        """Return the two as a pair, or None if they cannot hold this talk."""
        if not self._finishing.can_finish((self._state.agents[one], self._state.agents[other])):
            return None
        for first, second in ((one, other), (other, one)):
            fits = self._roles(first)[0] and self._roles(second)[1]
            if fits and (
                "other" not in self._when.names
                or self._state.passes(self._talk, self._public_scope, first, second)
            ):
                return first, second
        return None

    def _match_along_ties(self, members: list[str]) -> Iterator[Tie]:
        ties = [self._rng.choice((tie, tie[::-1])) for tie in self._state.ties.joined(members)]
        self._rng.shuffle(ties)
        free = set(members)
        for one, other in paced(ties):
            if one in free and other in free and (pair := self._in_speaking_order(one, other)):
                free -= {one, other}
                yield pair

    def _match_by_sampling(self, members: list[str]) -> Iterator[Tie]:
        """Match where ties are too many to list: each tries the latest who found no partner.

        Failing that, it tries the latest who is just like itself, as a `when` often asks for.
        """
        self._rng.shuffle(members)
        tries = max(_MIN_TRIES_EACH, _TRIES_IN_ALL // max(len(members), 1))
        queues: dict[object, dict[str, None]] = {}
        alike: dict[str, dict[str, None]] = {}
        for agent in paced(members):
            fingerprint = self._fingerprint(agent)
            waiting = [other for queue in queues.values() for other in _latest(queue, tries)]
            for other in (*waiting, *_latest(alike.get(fingerprint, {}), 1)):
                is_tied = self._state.ties.joins(agent, other)
                if is_tied and (pair := self._in_speaking_order(other, agent)):
                    del queues[self._queue(other)][other]
                    del alike[self._fingerprint(other)][other]
                    yield pair
                    break
            else:
                queues.setdefault(self._queue(agent), {})[agent] = None
                alike.setdefault(fingerprint, {})[agent] = None

    def _queue(self, agent: str) -> object:
        """Name the queue of those who can fill the same roles, so that a rare role is found."""
        return self._roles(agent), self._finishing.names_of([self._state.agents[agent]])

    def _fingerprint(self, agent: str) -> str:
        return self._state.fingerprint(agent, self._when, "other") if self._talk.when else ""


def _latest(queue: dict[str, None], count: int) -> list[str]:
    return list(islice(reversed(queue), count))[::-1]
