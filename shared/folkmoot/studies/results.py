"""What a study keeps of a run: enough for its tables and plots, even once the run is removed."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pydantic import ConfigDict, Field

from folkmoot.bus.run_store import RunInfo, RunStore
from folkmoot.bus.stored_runs import read_many
from folkmoot.domain import events as ev
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.by_arm import arm_rows
from folkmoot.domain.society.phases.feed import ACTIONS, Feed
from folkmoot.records.usage import UsageTally, grouped
from folkmoot.slicing import in_slices
from folkmoot.studies.run_outcome import flat_outcome, is_number

COUNTS = ("turns", "missing", "skipped", "refused", "forced", "fallbacks")
USAGE = ("calls", "input_tokens", "output_tokens", "tokens", "cost")

_AGENTS = 1000

Point = tuple[str, str, int, float]
"""A plot's name, one of its lines, the round or turn, and the value there."""


class Result(Frozen):
    """A line of `results.jsonl`, which is a stored format: keys are only ever added."""

    model_config = ConfigDict(extra="ignore")

    run: str
    condition: int
    seed: int
    status: str = "not_started"
    reason: str | None = None
    detail: str | None = None
    state: str | None = None
    outcome: Json = Field(default_factory=dict)
    """Flat, with dotted names."""
    usage: Json = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)
    spending: dict[str, list[Json]] = Field(default_factory=dict)
    """Usage by `purpose`, and by `agent` for those who used most."""
    polls: tuple[Point, ...] = ()
    offers: tuple[Point, ...] = ()
    ignored: tuple[str, ...] = ()
    """The sampling settings that an endpoint refused, so that they had no effect."""
    chat_models: tuple[str, ...] = ()
    changed_model: bool = False
    """Whether one agent or task was served by several models in the course of the run."""
    news: int = 0
    """How many remarks or pieces of news it was sent from outside."""

    @property
    def ended(self) -> bool:
        return self.status == "ended"

    @property
    def counted(self) -> bool:
        """Whether the run came to an end of its own, so that its outcome means something."""
        return self.ended and self.reason not in ("failed", "cancelled")


async def read_result(runs: RunStore, info: RunInfo, condition: int = 0) -> Result:
    events = await runs.events(info.run, upto=info.seq)
    counts = _count(events, info.kind)
    journal, tally = await runs.journal(info.run), UsageTally()
    ignored = _ignored(journal)
    tally.add(journal)
    async for child in read_many(runs, await runs.children(info.run)):
        ignored |= _ignored(child.journal)
        tally.add(child.journal)
        log = [entry.event() for entry in child.entries]
        # A poll's missing answers are counted by its phase.
        if isinstance(log[0], ev.RunStarted) and log[0].scenario.get("kind") != "panel":
            counts.update(_count(log, "conversation"))
    rows = tally.rows(info.usage)
    chats = [row for row in rows if row["model"]]
    last = events[-1] if isinstance(events[-1], ev.RunEnded) else None
    return Result(
        run=info.run,
        condition=condition,
        seed=info.seed,
        status=info.status,
        reason=info.reason,
        detail=info.detail,
        state=last.state if last else None,
        outcome=await in_slices(flat_outcome, events, info.kind),
        usage=info.usage,
        counts={name: counts[name] for name in COUNTS},
        spending={key: grouped(rows, key)[:_AGENTS] for key in ("purpose", "agent")},
        polls=tuple(_polls(events, info.kind)),
        offers=tuple(_offers(events)),
        ignored=tuple(sorted(ignored)),
        chat_models=tuple(sorted({row["model"] for row in chats})),
        changed_model=len({(row["agent"], row["purpose"]) for row in chats}) < len(chats),
        news=sum(isinstance(event, ev.NewsArrived) for event in events),
    )


def _ignored(journal: dict[str, Json]) -> set[str]:
    return {name for reply in journal.values() for name in reply.get("ignored", ())}


def _count(events: Sequence[ev.Event], kind: str) -> Counter[str]:
    """Count one log. A missing answer shows in several events, and is counted at one of them."""
    counts: Counter[str] = Counter()
    for event in events:
        match event:
            case ev.PhaseClosed():
                counts.update(missing=event.missing, skipped=event.skipped)
            case _ if kind == "society":
                pass
            case ev.TurnSpoken():
                counts.update(turns=1, forced=int(event.forced))
            case ev.MoveRefused():
                counts["refused"] += 1
            case ev.SpeakerChosen(by="fallback"):
                counts["fallbacks"] += 1
            case ev.PollClosed():
                counts["missing"] += len(event.missing)
            case ev.TurnMissed() | ev.AnswerMissed(agent=None):
                counts["missing"] += 1
    return counts


def _polls(events: Sequence[ev.Event], kind: str) -> Iterator[Point]:
    for event in events:
        if isinstance(event, ev.PollClosed) and kind != "society":
            yield from ((event.poll, name, event.round, n) for name, n in event.tally.items())
        elif isinstance(event, ev.PhaseClosed):
            for row in arm_rows(event.by_arm):
                if row.value is not None:
                    yield f"{row.measure} by {row.factor}", row.arm, event.round, row.value
            for name, value in event.results.items():
                # The counts of one question share a plot. A mean or a measure has its own scale.
                is_action = event.kind == Feed.kind and name in ACTIONS
                if is_action or (event.kind == "poll" and isinstance(value, int)):
                    yield event.phase, name, event.round, value
                else:
                    yield f"{event.phase}.{name}", "", event.round, value


def _offers(events: Sequence[ev.Event]) -> Iterator[Point]:
    turns = (event for event in events if isinstance(event, ev.TurnSpoken | ev.PollClosed))
    for turn, event in enumerate(turns, 1):
        if isinstance(event, ev.TurnSpoken):
            for name, value in (event.let | event.fields).items():
                if is_number(value):
                    yield name, event.agent, turn, value
