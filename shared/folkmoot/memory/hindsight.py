"""All that a run's agents hold in mind at the end of its log, for those who look back on it."""

from collections import defaultdict
from dataclasses import dataclass

from folkmoot.bus.runs import Runs
from folkmoot.domain import events as ev
from folkmoot.domain.society.minds import Minds
from folkmoot.memory.logs import Logs, Snapshot, read
from folkmoot.memory.projection import Memory

_OF_MINDS = ("opinion.formed", "poll.closed", "plugin.ran", "talk.ended")


@dataclass(frozen=True, slots=True)
class Hindsight:
    at: Snapshot
    """Its memories include the notes of `remember`, which prompts get without retrieval."""
    minds: Minds
    reflections: dict[str, list[ev.OpinionFormed]]


async def look_back(runs: Runs, run: str) -> Hindsight:
    found = Hindsight(await Logs(runs).at(run), Minds(), defaultdict(list))
    noted: dict[tuple[str, str], tuple[int, int]] = {}
    async for entry in read(runs, run, 1, found.at.upto):
        if any(map(entry.is_a, _OF_MINDS)):
            found.minds.apply(event := entry.event())
            if isinstance(event, ev.OpinionFormed):
                found.reflections[event.agent].append(event)
            elif isinstance(event, ev.TalkEnded):
                noted |= dict.fromkeys(event.notes.items(), (event.seq, event.round))
    for agent in {agent for agent, _ in noted}:
        for note in found.minds.of(agent).memories:
            found.at.memories.add((agent,), Memory(*noted[agent, note], "", "", "noted", note))
    return found
