"""How far a society has come, and how long it will take yet."""

import time
from datetime import datetime

from rich.progress import BarColumn, TaskProgressColumn, TextColumn

from folkmoot.domain import events as ev
from folkmoot.domain.society.phases.base import Workload
from folkmoot.domain.society.scenario import Society
from folkmoot_services.cli.terminal import note, progress_bar, safe

_SECONDS_BETWEEN_LINES = 5
_LEAST_CALLS = 0.0001
"""What a phase with no calls counts for, so that a society of such phases shows progress."""


def _calls_each(work: Workload) -> float:
    """Guess a phase's model calls for each agent."""
    calls: float = (len(work.chain) + work.questions) * work.repeats
    if conversation := work.conversation:
        turns = conversation.limits.turns or len(list(conversation.effective_protocol.moves()))
        calls += turns / conversation.headcount
    return max(calls * work.chance, _LEAST_CALLS)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class SocietyProgress:
    """A progress bar for a society, or a line now and then where there is no terminal.

    Times come from the log, so a run that is resumed or watched late is judged fairly.
    """

    def __init__(self) -> None:
        self._weights: dict[str, float] = {}
        self._round, self._phase = 1, ""
        self._done = self._left = self._seconds = 0.0
        self._answered, self._asked = 0, 1
        self._in_talks = False
        self._acted: set[str] = set()
        self._clock: datetime | None = None
        self._bar = progress_bar(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[left]}", markup=False),
        )
        self._task = self._bar.add_task("", total=1, left="")
        self._printed_at = time.monotonic()

    def notice(self, event: ev.Event) -> None:
        now = datetime.fromisoformat(event.at)
        if self._clock and not isinstance(event, ev.RunResumed | ev.RunForked | ev.RunPaused):
            self._seconds += (now - self._clock).total_seconds()
        self._clock = now
        match event:
            case ev.PhaseStarted():
                self._round, self._phase = event.round, event.phase
                talks = event.groups or event.pairs
                self._asked = len(talks or event.agents or ()) or self._size
                self._in_talks, self._acted = bool(talks), set()
                self._answered = 0
            case ev.PhaseClosed():
                self._done += self._weights[event.phase]
                self._left -= self._weights[event.phase]
                self._answered = 0
            case ev.PollAnswered():
                self._answered += len(event.answers) + len(event.missing)
            case ev.TalkEnded() | ev.OpinionFormed() | ev.AnswerMissed():
                self._answered += 1
            case ev.PhaseEvent(actor=str(agent)) if not self._in_talks and agent not in self._acted:
                self._acted.add(agent)
                self._answered += 1
        if self._phase and not isinstance(event, ev.RunEnded):
            self._draw()

    def plan(self, society: Society) -> None:
        """Work out what is left to do, at the start and again at a fork."""
        self._rounds, self._size = society.rounds, society.headcount
        weights = {p.key: _calls_each(p.workload(society)) for p in society.round_phases}
        after = list(weights).index(self._phase) if self._phase in weights else -1
        self._left = sum(weights[phase.key] for _, phase in society.schedule(self._round, after))
        self._weights |= weights

    def _draw(self) -> None:
        done = self._done + self._weights[self._phase] * self._answered / self._asked
        share = min(done / (self._done + self._left), 1) if done else 0
        where = f"Round {self._round} of {self._rounds}: {self._phase}"
        left = f"about {_duration(self._seconds * (1 - share) / share)} left" if share else ""
        if not self._bar.disable:
            self._bar.update(self._task, completed=share, description=safe(where).plain, left=left)
            self._bar.start()
        elif time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES:
            self._printed_at = time.monotonic()
            note(", ".join(filter(None, (where, f"{share:.0%}", left))))

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
