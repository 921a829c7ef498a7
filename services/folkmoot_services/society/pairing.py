"""Who talks with whom: a seeded random matching of neighbours."""

from collections.abc import Iterable, Iterator, Sequence

from folkmoot.domain.conversation import is_among
from folkmoot.domain.events import Tie
from folkmoot.domain.seeds import derive, stream
from folkmoot.domain.society_phases import Talk
from folkmoot_services.society.world import World

_SEEDS = 2**31
_GLANCES = 20


def pair_off(world: World, talk: Talk, round_: int) -> tuple[Tie, ...]:
    """Return the pairs, each in speaking order. Nobody is in two."""
    rng, members = stream(world.seed, "pairing", round_, talk.key), world.members(talk, round_)
    if world.ties.complete:
        rng.shuffle(members)
        matched = _as_they_come(world, talk, members)
    else:
        ties = [tie[:: rng.choice((1, -1))] for tie in world.ties.listed(members)]
        rng.shuffle(ties)
        matched = _along_ties(world, talk, ties, set(members))
    # The draw is the pair's own, so a higher probability only ever adds talks.
    pairs = [
        pair
        for pair in matched
        if derive(world.seed, "meeting", round_, talk.key, *pair) < talk.probability * _SEEDS
    ]
    return tuple(sorted(pairs, key=lambda pair: min(world.seats[agent] for agent in pair)))


def roles_open_to(world: World, talk: Talk, agent: str) -> tuple[bool, ...]:
    fits = tuple(is_among(world.agents[agent], casting.among) for casting in talk.cast.values())
    return fits or (True, True)


def _seated(world: World, talk: Talk, one: str, other: str) -> Tie | None:
    for first, second in ((one, other), (other, one)):
        if roles_open_to(world, talk, first)[0] and roles_open_to(world, talk, second)[1]:
            return first, second
    return None


def _along_ties(
    world: World, talk: Talk, ties: Iterable[Sequence[str]], free: set[str]
) -> Iterator[Tie]:
    for one, other in ties:
        if one in free and other in free and (pair := _seated(world, talk, one, other)):
            free -= {one, other}
            yield pair


def _as_they_come(world: World, talk: Talk, members: Iterable[str]) -> Iterator[Tie]:
    """In a complete network, each takes someone who is waiting and can fill the other role."""
    queues: dict[tuple[bool, ...], list[str]] = {}
    for agent in members:
        waiting = ((queue, other) for queue in queues.values() for other in queue[:-_GLANCES:-1])
        for queue, other in waiting:
            if world.ties.joins(agent, other) and (pair := _seated(world, talk, other, agent)):
                del queue[queue.index(other, max(len(queue) - _GLANCES, 0))]
                yield pair
                break
        else:
            queues.setdefault(roles_open_to(world, talk, agent), []).append(agent)
