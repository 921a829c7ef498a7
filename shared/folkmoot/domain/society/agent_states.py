"""What a society's agents carry from phase to phase, beside their memories."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.memory import PINNED, Experience
from folkmoot.slicing import paced


class Note(NamedTuple):
    """What a talk's `remember` left with an agent."""

    phase: str
    text: str
    after: int = 0
    """How many ordinary memories the agent had formed before it."""


class AgentStates:
    """The agents' kept values, opinions, notes and pinned texts: a fold of a society's log."""

    def __init__(self) -> None:
        self.kept: dict[str, Json] = {}
        """Each agent's latest answers and `let` values. A missing answer is None."""
        self.opinions: dict[str, str] = {}
        self.notes: dict[str, list[Note]] = {}
        self._formed: Counter[str | None] = Counter()
        self._pinned: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
        """When each text was pinned, by who heard it. Here and in `_formed`, None is everyone."""
        self._pins = 0
        self._pins_due: list[Experience] = []
        """These wait for their phase's end, or its requests would depend on their timing."""

    @staticmethod
    def event_types() -> list[str]:
        """Return the types that `apply` reads, so that a reader need parse no others."""
        keeping = (name for name, event in ev.Event.types.items() if "kept" in event.model_fields)
        return ["opinion.formed", "poll.closed", "memories.formed", "phase.closed", *keeping]

    def of(self, agent: str) -> ev.AgentState:
        return ev.AgentState(
            kept=self.kept.get(agent, {}),
            opinion=self.opinions.get(agent, ""),
            memories=tuple(note.text for note in self.notes.get(agent, ())),
            pinned=self._pinned_for(agent),
        )

    def memories_formed(self, agent: str) -> int:
        """Count the agent's ordinary memories of this run."""
        return self._formed[None] + self._formed[agent]

    def _pinned_for(self, agent: str) -> tuple[str, ...]:
        pinned = self._pinned.get(None, {}) | self._pinned.get(agent, {})
        return tuple(sorted(pinned, key=pinned.__getitem__))

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.OpinionFormed():
                self.opinions[event.agent] = event.after
            case ev.MemoriesFormed():
                self._count(event.memories)
            case ev.PhaseClosed():
                self._pin()
            case ev.PollClosed():
                for agent in paced((*event.answers, *event.missing)):
                    answer = {event.poll: event.answers.get(agent)}
                    self._keep({agent: answer | event.let.get(agent, {})})
                for name, agents in event.cleared.items():
                    for agent in agents:
                        self.kept[agent] = {k: v for k, v in self.kept[agent].items() if k != name}
            case ev.TalkEnded():
                self._keep(event.kept)
                for agent, note in event.notes.items():
                    self._note(agent, event.phase, note, event.keep)
            case ev.ValuesKept():
                self._keep(event.kept)
            case ev.PhaseEvent():
                self._keep(event.kept_values)

    def _count(self, memories: Iterable[Experience]) -> None:
        for memory in memories:
            if memory.action == PINNED:
                self._pins_due.append(memory)
            else:
                self._formed.update(memory.holders)

    def _pin(self) -> None:
        for memory in self._pins_due:
            self._pins += 1
            text = ": ".join(filter(None, (memory.source, memory.content)))
            for holder in memory.holders:
                self._pinned[holder].setdefault(text, self._pins)
        self._pins_due.clear()

    def _keep(self, values: dict[str, Json]) -> None:
        for agent, own in paced(values.items()):
            self.kept[agent] = self.kept.get(agent, {}) | own

    def _note(self, agent: str, phase: str, note: str, keep: int) -> None:
        notes = self.notes.setdefault(agent, [])
        notes.append(Note(phase, note, self.memories_formed(agent)))
        for old in [entry for entry in notes if entry.phase == phase][:-keep]:
            notes.remove(old)
