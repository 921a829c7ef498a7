"""Where a fork left its source and what it changed, in words. Both follow from its own log."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.excerpts import tell_apart
from folkmoot.domain.expressions import show
from folkmoot.domain.world import world_after
from folkmoot.slicing import paced

CHANGING_EVENTS = ("run.started", "run.forked", "world.changed")
"""The events that a fork's `changes` depend on."""

_MOST_CHANGES = 20
_VALUE_WIDTH = 60

Path = tuple[str, ...]


class Fork(NamedTuple):
    """One `run.forked` of a log."""

    source: str
    at: int
    """The `seq` of the last event that was kept."""
    point: str
    """That place in words, such as "after turn 2"."""
    changes: list[str]

    @property
    def details(self) -> str:
        """Its point and its changes, as sentences."""
        changes = f"Changed: {'; '.join(self.changes)}" if self.changes else "Nothing was changed"
        return f"The fork starts {self.point}. {changes}."

    @property
    def summary(self) -> str:
        return f"This run is a fork of {self.source}. {self.details}"


class ForkReader:
    """Is given a log's events in order, and describes each fork among them."""

    def __init__(self) -> None:
        self._setup: ev.Setup | None = None
        self._world: Json = {}
        self._turns = 0
        self.point = "at the beginning"
        """Where the log stands now, in words."""

    def see(self, event: ev.Event) -> Fork | None:
        fork = None
        if isinstance(event, ev.RunForked) and self._setup:
            changes = _changes(self._setup, self._world, event)
            fork = Fork(event.source, event.seq - 1, self.point, changes)
        if isinstance(event, ev.Setup):
            self._setup = event
        self._world = world_after(self._world, event)
        self.point = self._point_after(event) or self.point
        return fork

    def _point_after(self, event: ev.Event) -> str | None:
        match self._setup and self._setup.scenario.get("kind"), event:
            case "conversation", ev.TurnSpoken() | ev.PollClosed():
                self._turns += 1
                return f"after turn {self._turns}"
            case "society", ev.PhaseStarted():
                return f"during the phase {event.phase} of round {event.round}"
            case "society", ev.PhaseClosed():
                return f"after the phase {event.phase} of round {event.round}"
            case "panel", ev.AnswerGiven():
                self._turns += 1
                return f"after answer {self._turns}"
        return None


def forks_in(events: Iterable[ev.Event]) -> list[Fork]:
    """Return a log's forks. The last is the run's own, and it inherited the others."""
    reader = ForkReader()
    return [fork for event in paced(events) if (fork := reader.see(event))]


def _changes(before: ev.Setup, world: Json, fork: ev.RunForked) -> list[str]:
    # A scenario has the first values of the world and may have no seed, so both are replaced.
    old = before.scenario | {"world": world, "seed": str(before.seed)}
    new = fork.scenario | {"world": world | fork.world, "seed": str(fork.seed)}
    differences = _differences((), old, new)
    shown = list(islice(differences, _MOST_CHANGES))
    last_keys = {path[-1] for path, _, _ in shown}
    namesakes = [path for path in paced(_paths((), new)) if path[-1] in last_keys] if shown else []
    changes = [_sentence(_short_name(path, namesakes), was, now) for path, was, now in shown]
    if more := sum(1 for _ in differences):
        changes.append(f"and {more:,} more")
    return changes


def _parts(value: Any) -> Json | None:
    """Return a mapping, or a list of mappings by what `--set` calls them. Others have no parts."""
    if isinstance(value, dict):
        return value
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        return None
    named = {_id_of(item) or str(position): item for position, item in enumerate(value)}
    return named if len(named) == len(value) else {str(n): item for n, item in enumerate(value)}


def _id_of(item: Json) -> str:
    """A phase has its id under its kind."""
    body = next(iter(item.values())) if len(item) == 1 else None
    return show((body if isinstance(body, dict) else item).get("id"))


def _differences(path: Path, old: Any, new: Any) -> Iterator[tuple[Path, Any, Any]]:
    if old == new:
        return
    was, now = ({} if value is None else _parts(value) for value in (old, new))
    is_list = isinstance(old, list) or isinstance(new, list)
    if was is None or now is None or was == now == {} or (is_list and list(was) != list(now)):
        yield path, old, new
        return
    for key in paced(was | now):
        yield from _differences((*path, key), was.get(key), now.get(key))


def _paths(path: Path, value: Any) -> Iterator[Path]:
    for key, part in (_parts(value) or {}).items():
        yield (*path, key)
        yield from _paths((*path, key), part)


def _short_name(path: Path, others: Sequence[Path]) -> str:
    """Return the shortest end of a path that no other path has, and that starts with a word."""
    for size in range(1, len(path)):
        end = path[-size:]
        is_shared = any(other != path and other[-size:] == end for other in paced(others))
        if not is_shared and not end[0].isdecimal():
            return ".".join(end)
    return ".".join(path)


def _sentence(name: str, old: Any, new: Any) -> str:
    if name == "seed":
        return f"seed {old} to {new}"
    texts = tell_apart([_written(old), _written(new)], _VALUE_WIDTH)
    was, now = (
        f"“{text}”" if isinstance(value, str | list | dict) else text
        for value, text in zip((old, new), texts, strict=True)
    )
    if old is None:
        return f"{name} set to {now}"
    return f"{name} removed" if new is None else f"{name} {was} to {now}"


def _written(value: Any) -> str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return f"{value:,}".removesuffix(".0") if is_number else show(value)
