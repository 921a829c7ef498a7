"""What was said in a run, as lines for a report."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from folkmoot.domain import events as ev
from folkmoot.domain.excerpts import clipped
from folkmoot.domain.expressions import show
from folkmoot.domain.forks import ForkReader, forks_in
from folkmoot.domain.participants import names_by_id, participants_in
from folkmoot.domain.society.phases.broadcast import Broadcast
from folkmoot.domain.words import listed
from folkmoot.records.tables import Table
from folkmoot.records.tool_events import tool_sentences

_SHOWN_OF_A_PHASE = 3
_CHARACTERS = 2000
_NEWS_ITEMS, _NEWS_CHARACTERS = 50, 300


class TranscriptRow(NamedTuple):
    """One line of a transcript."""

    who: str
    text: str
    note: str = ""
    aside: bool = False
    """It was not said aloud."""


class Transcript(NamedTuple):
    """The lines of one run in a report."""

    title: str
    run: str
    lines: list[TranscriptRow]
    excerpt: str
    """What it is limited to, as a sentence. It is empty if nothing was left out."""


def transcript(title: str, events: Sequence[ev.Event], most: int, after: int = 0) -> Transcript:
    """Return up to `most` lines from the events that follow the one numbered `after`."""
    run, limits = events[-1].run, []
    names = names_by_id(participants_in(events))
    sentences = tool_sentences(events, names) | {f.at + 1: f.details for f in forks_in(events)}
    later = events[after:]
    if rounds := sorted({event.round for event in later if isinstance(event, ev.PhaseStarted)}):
        shown = sorted({rounds[0], rounds[-1]})
        lines = _society(later, names, sentences, shown)
        which = listed(f"round {number}" for number in shown)
        limits.append(f"up to {_SHOWN_OF_A_PHASE} talks, posts or answers of each phase in {which}")
    else:
        lines = (line for event in later for line in _lines_of(event, names, sentences))
    kept = [line._replace(text=_cut(line.text)) for line in islice(lines, most)]
    if next(lines, None):
        limits.append(f"the first {most} lines")
    excerpt = f"This is an excerpt: {', and of those '.join(limits)}." if limits else ""
    command = f" The command “folkmoot {'log' if rounds else 'show'} {run}” prints the rest."
    return Transcript(title, run, kept, excerpt and excerpt + command)


def _cut(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + "…"


def _lines_of(
    event: ev.Event, names: dict[str, str], sentences: dict[int, str]
) -> Iterator[TranscriptRow]:
    def name(agent: str | None) -> str:
        return names.get(agent, agent) if agent else "Observer"

    match event:
        case ev.TurnSpoken():
            notes = [show(event.fields | event.let)]
            if event.move != "say":
                notes = [event.move, *notes, "forced" if event.forced else ""]
            notes += [m for m in ev.MARKS if getattr(event, m)]
            if event.heard_by is not None:
                notes.append(f"heard by {', '.join(map(name, event.heard_by)) or 'nobody'}")
            yield TranscriptRow(name(event.agent), event.text, " · ".join(filter(None, notes)))
        case ev.AnswerGiven():
            yield TranscriptRow(name(event.agent), show(event.answer), event.question)
        case ev.AnswerMissed():
            text = f"No answer. {event.reason}"
            yield TranscriptRow(name(event.agent), text, event.question, aside=True)
        case ev.MoveRefused():
            yield TranscriptRow(name(event.agent), f"Refused. {event.reason}", aside=True)
        case ev.ToolEvent():
            yield TranscriptRow("Tool", sentences[event.seq], aside=True)
        case ev.BotAnswered(error=str(error)):
            yield TranscriptRow(name(event.agent), f"Failed to answer. {error}", aside=True)
        case ev.TurnMissed():
            yield TranscriptRow(name(event.agent), "Let the turn pass.", aside=True)
        case ev.NewsArrived():
            yield TranscriptRow(event.source or "News", event.text, "from outside")
        case ev.PollClosed() if event.tally:
            given = {answer: count for answer, count in event.tally.items() if count}
            yield TranscriptRow("Tally", show(given) or "No answers.", event.poll, aside=True)
        case ev.WorldChanged():
            yield TranscriptRow("World", show(event.values), aside=True)
        case ev.RunForked():
            text = f"Forked here from the run {event.source}. {sentences[event.seq]}"
            yield TranscriptRow("", text, aside=True)


def _society(
    events: Sequence[ev.Event],
    names: dict[str, str],
    sentences: dict[int, str],
    rounds: Sequence[int],
) -> Iterator[TranscriptRow]:
    """News and forks are shown wherever they are, and so is the place of the rounds left out."""
    room = 0
    omitted: set[int] = set()
    for event in events:
        if isinstance(event, ev.NewsArrived | ev.RunForked):
            yield from _gap(omitted)
            yield from _lines_of(event, names, sentences)
        elif isinstance(event, ev.PhaseStarted) and event.round not in rounds:
            omitted.add(event.round)
        elif isinstance(event, ev.PhaseStarted):
            room = _SHOWN_OF_A_PHASE
            yield from _gap(omitted)
            yield TranscriptRow("", f"Round {event.round}: {event.phase}", aside=True)
            if event.text:
                yield TranscriptRow("Broadcast", event.text)
        elif room and getattr(event, "round", None) in rounds:
            lines = list(_phase_lines(event, names))
            room -= bool(lines)
            yield from lines


def _gap(omitted: set[int]) -> Iterator[TranscriptRow]:
    if omitted:
        first, last = min(omitted), max(omitted)
        which = f"round {first}" if first == last else f"rounds {first} to {last}"
        yield TranscriptRow("", f"Left out here: phases of {which}.", aside=True)
        omitted.clear()


def _phase_lines(event: ev.Event, names: dict[str, str]) -> Iterator[TranscriptRow]:
    match event:
        case ev.TalkEnded() if event.remarks:
            yield TranscriptRow("", listed(names.get(a, a) for a in event.agents), aside=True)
            for remark in event.remarks:
                who = names.get(remark.agent, remark.agent)
                yield TranscriptRow(who, remark.text, "in secret" if remark.secret else "")
        case ev.OpinionFormed():
            yield TranscriptRow(names.get(event.agent, event.agent), event.after, "opinion")
        case ev.FeedSeeded():
            yield TranscriptRow(names.get(event.agent or "", "Someone"), event.text, "seeded")
        case ev.FeedActed() if event.text:
            yield TranscriptRow(names[event.agent], event.text, event.action)
        case ev.PollClosed():
            for agent, answer in islice(event.answers.items(), _SHOWN_OF_A_PHASE):
                yield TranscriptRow(names.get(agent, agent), show(answer), event.poll)


def news_table(events: Sequence[ev.Event]) -> Table:
    """List what a run was told from outside, and what a society's broadcasts said."""
    rows, reader = [], ForkReader()
    for event in events:
        reader.see(event)
        match event:
            case ev.NewsArrived():
                rows.append((reader.point, f"{event.source or 'News'} (from outside)", event.text))
            case ev.PhaseStarted(kind=Broadcast.kind) if event.agents != ():
                to = "" if event.agents is None else f", to {len(event.agents):,} of the agents"
                text = (
                    event.text or "The text depends on who hears it. `folkmoot log RUN` has each."
                )
                rows.append((f"in round {event.round}", f"the phase {event.phase}{to}", text))
    title = (
        "News" if len(rows) <= _NEWS_ITEMS else f"News (the first {_NEWS_ITEMS} of {len(rows):,})"
    )
    cells = [(*row[:2], clipped(row[2], _NEWS_CHARACTERS)) for row in rows[:_NEWS_ITEMS]]
    return Table(title, ("when", "from", "text"), cells)
