"""Cuts a society's events down to those about one agent, for whoever observes the run.

What the agent itself may know is another matter, which `AgentView` decides.
"""

from typing import TypeVar

from folkmoot.domain import events as ev
from folkmoot.domain.memory import Experience
from folkmoot.domain.society.phases.broadcast import Broadcast

Heard = TypeVar("Heard", ev.PhaseStarted, Experience)


def own_part(event: ev.Event, agent: str | None) -> ev.Event | None:
    """Return what `event` holds about `agent`, if anything. With no agent, return it whole."""
    if agent is None:
        return event
    match event:
        case ev.NewsArrived() | ev.WorldChanged():
            return event
        case ev.PhaseStarted(kind=Broadcast.kind):
            return _as_heard_by(event, agent)
        case ev.MemoriesFormed():
            return _own_memories(event, agent)
        case ev.TalkEnded() if agent in event.agents:
            return event
        case ev.OpinionFormed() | ev.AnswerMissed() if event.agent == agent:
            return event
        case ev.PollAnswered() if agent in event.answers or agent in event.missing:
            return _narrowed(event, agent, "answers", "chains", "missing")
        case ev.TiesChanged() if any(agent in tie for tie in (*event.dropped, *event.added)):
            return _narrowed(event, agent, "dropped", "added")
        case ev.NetworkDrawn():
            return _narrowed(event, agent, "ties")
        case ev.ValuesKept() if agent in event.kept:
            return _narrowed(event, agent, "kept")
        case ev.PhaseEvent() if agent in event.kept_values:
            return _narrowed(event, agent, "kept")
        case ev.PhaseEvent() if event.actor == agent:
            return event
    return None


def _as_heard_by(heard: Heard, agent: str) -> Heard | None:
    """Narrow the audience to `agent`, unless it is everyone. Return None if it is not in it."""
    if heard.agents is None:
        return heard
    return heard.model_copy(update={"agents": (agent,)}) if agent in heard.agents else None


def _own_memories(event: ev.MemoriesFormed, agent: str) -> ev.MemoriesFormed | None:
    own = tuple(filter(None, (_as_heard_by(memory, agent) for memory in event.memories)))
    return event.model_copy(update={"memories": own}) if own else None


def _narrowed(event: ev.Event, agent: str, *fields: str) -> ev.Event:
    """Narrow each of `fields`, which holds ids, ties or values by id, to those of `agent`."""
    narrowed: dict[str, object] = {}
    for name in fields:
        items = getattr(event, name)
        if isinstance(items, dict):
            narrowed[name] = {agent: items[agent]} if agent in items else {}
        else:
            narrowed[name] = tuple(
                item for item in items if agent in (item if isinstance(item, tuple) else [item])
            )
    return event.model_copy(update=narrowed)
