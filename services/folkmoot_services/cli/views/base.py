"""What every kind of run shows: its start, its pauses and its end."""

from collections import Counter
from collections.abc import Iterable

from folkmoot.domain.base import Json
from folkmoot.domain.by_arm import BY_ARM
from folkmoot.domain.events import (
    NO_ANSWERS,
    Event,
    NewsArrived,
    PhaseClosed,
    RunEnded,
    RunForked,
    RunPaused,
    RunResumed,
    RunStarted,
    Setup,
)
from folkmoot.domain.expressions import show
from folkmoot.domain.forks import ForkReader
from folkmoot.records.arm_tables import arm_tables
from folkmoot.records.tables import Table
from folkmoot_services.cli.terminal import complain, counted, out, safe, table

_REASONS = 5
_ENDINGS = {
    "completed": "Completed",
    "turn_limit": "Reached the turn limit",
    "stalled": "Stalled on repeats",
    "no_legal_move": "Nobody had a legal move",
    "cancelled": "Cancelled",
    "failed": "Failed",
}


def spending(usage: Json) -> str:
    cost = f", cost {usage['cost']:.4f}" if usage.get("cost") else ""
    return f"{counted(usage.get('calls', 0), 'call')}, {usage.get('tokens', 0):,} tokens{cost}"


def ending(event: RunEnded) -> str:
    state = f" in state {event.state}" if event.state and event.state != "open" else ""
    return f"{_ENDINGS[event.reason]}{state} ({spending(event.usage)})."


class View:
    """The base of each kind's view. It is given the run's events in order."""

    shows_seed = True

    def __init__(self, started: RunStarted, *, verbose: bool, live: bool) -> None:
        self.started, self.verbose = started, verbose
        self.live = live
        """Whether events are shown as they happen, so that progress is worth showing."""
        self.missing: Counter[str] = Counter()
        """The reasons for which answers are missing, with how often."""
        self._for_arms: list[Event] = []
        self._forks = ForkReader()

    def show(self, event: Event) -> None:
        if isinstance(event, Setup | PhaseClosed | RunEnded):
            self._for_arms.append(event)
        fork = self._forks.see(event)
        match event:
            case RunStarted():
                name = safe(event.scenario.get("name", "Run"), "bold")
                seed = f", seed {event.seed}" if self.shows_seed else ""
                out.print(name + safe(f"  run {event.run}{seed}", "dim not bold"))
            case RunForked():
                self.aside(f"Forked here from the run {event.source}.")
                # Whoever may not know the seed sees only a part of the changes, and of the turns.
                if fork and self.shows_seed:
                    self.aside(fork.details)
            case RunPaused() if not self.live:
                self.aside(f"Paused. {event.detail}")
            case RunResumed() if not self.live:
                self.aside("Resumed.")
            case NewsArrived():
                out.print(safe(f"\n{event.source or 'News'}: {event.text}", "italic"))
            case RunEnded():
                self._show_end(event)

    def _show_end(self, event: RunEnded) -> None:
        self.close()
        out.print(safe(f"\n{ending(event)}", "bold"))
        # A command that follows a run warns of this itself, as it exits.
        is_warned_of = self.live and event.detail.startswith(NO_ANSWERS)
        if event.reason == "failed":
            complain(event.detail)
        elif event.detail and not is_warned_of:
            out.print(safe(event.detail))
        outcome = dict(event.outcome)
        if arm_tables(self._for_arms):
            outcome.pop(BY_ARM, None)
        self.show_outcome(outcome)

    def aside(self, text: str) -> None:
        out.print(safe(f"  ({text})", "dim"))

    def show_missing(self) -> None:
        for reason, count in self.missing.most_common(_REASONS):
            self.aside(f"{count:,} missing. {reason}")

    def show_arms(self) -> None:
        self.show_tables(arm_tables(self._for_arms))

    def show_tables(self, tables: Iterable[Table]) -> None:
        for title, headings, rows in tables:
            out.print(safe(f"\n{title}", "bold cyan"))
            if not rows:
                continue
            result = table(headings, rows)
            for column in result.columns:
                column.justify = "right"
            out.print(result)

    def show_outcome(self, outcome: Json) -> None:
        for name, value in outcome.items():
            out.print(safe(f"  {name}: ", "dim") + safe(show(value) or "none", "not dim"))

    def close(self) -> None:
        """Take down whatever shows progress."""
