"""A run as a document to read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from folkmoot.domain import events as ev
from folkmoot.domain.by_arm import BY_ARM
from folkmoot.domain.expressions import show
from folkmoot.domain.forks import forks_in
from folkmoot.domain.participants import names_by_id, participants_in
from folkmoot.domain.words import listed
from folkmoot.records.arm_tables import arm_tables
from folkmoot.records.survey_tables import survey_tables
from folkmoot.records.tables import Table
from folkmoot.records.tool_events import tool_sentences
from folkmoot.slicing import paced

_MARKUP = re.compile(r"[\\`*_\[\]<>#|~&!$]|(?<=\w):(?=//)|^[-+=]|(?<=^\d)[.)]")
_FIGURE = re.compile(r"[-+]?[\d,.]+(%| points)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(_CONTROL.sub(" ", show(value)).split()))


def markdown_blocks(events: Sequence[ev.Event]) -> Iterator[str]:
    """Yield the document in pieces: what happened, the outcome, and any tables of results."""
    arms, survey = arm_tables(events), list(survey_tables(events))
    left_out = ["series", "answers"]
    if arms:
        left_out.append(BY_ARM)
    if survey:
        left_out.append("questions")
    writer = _EventWriter(events, left_out)
    blocks = (block for event in paced(events) for block in writer.blocks(event))
    for number, block in enumerate(chain(blocks, map(_table, [*survey, *arms]))):
        yield f"\n{block}\n" if number else f"{block}\n"


def _table(table: Table) -> str:
    rows = (table.headings, *table.rows)
    cells = ([cell if _FIGURE.fullmatch(cell) else _text(cell) for cell in row] for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in cells]
    lines.insert(1, "|---" * len(table.headings) + "|")
    return f"### {_text(table.title)}\n\n" + "\n".join(lines)


class _EventWriter:
    """Writes the events of one log. `left_out` are the keys of the outcome that are not listed."""

    def __init__(self, events: Sequence[ev.Event], left_out: Sequence[str]) -> None:
        names = names_by_id(paced(participants_in(events)))
        self._names = {agent: _text(name) for agent, name in paced(names.items())}
        self._tool_sentences = tool_sentences(events, names)
        self._forks = {fork.at + 1: fork for fork in forks_in(events)}
        """By the `seq` of the event that starts each."""
        self._left_out = left_out

    def blocks(self, event: ev.Event) -> Iterator[str]:
        """Yield the headings, paragraphs and lists that tell of an event."""
        match event:
            case ev.RunStarted():
                yield from self._title(event)
            case ev.RunForked():
                yield f"*Forked here from the run {_text(event.source)}.*"
                yield f"*{_text(self._forks[event.seq].details)}*"
                if event.world:
                    yield f"*The world: {_text(event.world)}*"
            case ev.ToolEvent():
                yield f"*{_text(self._tool_sentences[event.seq])}*"
            case ev.BotAnswered(error=str(error)):
                yield f"{self._bold(event.agent)} failed to answer: {_text(error)}"
            case ev.NewsArrived():
                yield f"**{_text(event.source) or 'News'}**: {_text(event.text)}"
            case ev.WorldChanged():
                yield f"*The world: {_text(event.values)}*"
            case ev.TurnSpoken():
                yield self._turn(event)
            case ev.AnswerGiven():
                yield f"{self._bold(event.agent)} on {_text(event.question)}: {_text(event.answer)}"
            case ev.AnswerMissed():
                yield f"{self._bold(event.agent)} gave no answer to {_text(event.question)}."
            case ev.PollClosed() if event.tally:
                title = f"Tally{self._audience(event.heard_by)}"
                yield f"{title}: {_text(event.tally)}. Missing: {len(event.missing)}."
            case ev.ValuesKept():
                yield self._list_by_agent(event.kept)
            case ev.PhaseStarted():
                yield from self._phase_heading(event)
            case ev.OpinionFormed():
                yield self._said(event.agent, event.after)
            case ev.PhaseEvent():
                yield from self._within_phase(event)
            case ev.RunEnded():
                yield "## Outcome"
                yield self._outcome(event)

    def _title(self, started: ev.RunStarted) -> Iterator[str]:
        yield f"# {_text(started.scenario.get('name', 'Run'))}"
        yield f"Run {_text(started.run)}, seed {started.seed}, Folkmoot {_text(started.version)}."
        if self._forks:
            yield _text(self._forks[max(self._forks)].summary)

    def _turn(self, turn: ev.TurnSpoken) -> str:
        terms = f" *({_text(values)})*" if (values := turn.fields | turn.let) else ""
        move = f"{_text(turn.move)}{self._audience(turn.heard_by)}"
        return f"{self._bold(turn.agent)} ({move}): {_text(turn.text)}{terms}"

    def _phase_heading(self, started: ev.PhaseStarted) -> Iterator[str]:
        yield f"## Round {started.round}: {_text(started.phase)}"
        if started.agents is not None:
            yield f"*Taking part: {len(started.agents):,} of {len(self._names):,}.*"
        if started.text:
            yield _text(started.text)

    def _within_phase(self, event: ev.PhaseEvent) -> Iterator[str]:
        match event:
            case ev.TalkEnded():
                yield f"### {listed(map(self._name, event.agents))}"
                yield from (self._said(remark.agent, remark.text) for remark in event.remarks)
            case ev.ChainAnswered():
                yield self._said(event.agent, event.answers)
            case ev.PollAnswered():
                yield self._list_by_agent(event.answers)
            case ev.FeedSeeded():
                author = self._bold(event.agent) if event.agent else "**Someone**"
                yield f"{author} (seeded), post {event.seq}: {_text(event.text)}"
            case ev.FeedActed() if event.action != "skip":
                done = f"{event.action} on post {event.post}" if event.post else event.action
                words = f", post {event.seq}: {_text(event.text)}" if event.text else ""
                yield f"{self._bold(event.agent)} ({done}){words}"
            case ev.TiesChanged() | ev.PluginRan() | ev.FeedActed():
                pass
            case _:
                who = f"{self._bold(event.actor)} " if event.actor else ""
                yield f"{who}({_text(event.type)}): {_text(event.details())}"

    def _outcome(self, ended: ev.RunEnded) -> str:
        facts = {"reason": ended.reason, "state": ended.state, "detail": ended.detail}
        items = [(name, value) for name, value in facts.items() if value]
        items += [item for item in ended.outcome.items() if item[0] not in self._left_out]
        return "\n".join(f"- {_text(name)}: {_text(value) or 'none'}" for name, value in items)

    def _name(self, agent: str | None) -> str:
        return self._names.get(agent or "") or _text(agent) or "Observer"

    def _bold(self, agent: str | None) -> str:
        return f"**{self._name(agent)}**"

    def _said(self, agent: str, value: object) -> str:
        return f"{self._bold(agent)}: {_text(value)}"

    def _list_by_agent(self, values: Mapping[str, object]) -> str:
        return "\n".join(f"- {self._said(agent, value)}" for agent, value in values.items())

    def _audience(self, heard_by: Sequence[str] | None) -> str:
        if heard_by is None:
            return ""
        return f", heard by {', '.join(map(self._name, heard_by)) or 'nobody'}"
