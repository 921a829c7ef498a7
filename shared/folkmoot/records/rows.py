"""A run as tidy rows: one for each thing that an agent said, answered or failed to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from folkmoot.bus.run_store import RunStore, parse_entries
from folkmoot.bus.stored_runs import read_many
from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.forks import Fork, forks_in
from folkmoot.domain.participants import participants_in
from folkmoot.records.respondents import respondent_rows
from folkmoot.records.tables import flatten, with_same_keys
from folkmoot.records.tool_events import tool_cells, tools_by_key
from folkmoot.slicing import in_slices, paced

COLUMNS = ("run", "seq", "type", "round", "turn", "name", "agent", "text", "answer")


async def run_rows(runs: RunStore, run: str) -> list[Json]:
    events = await runs.events(run)
    named = [event.child for event in events if isinstance(event, ev.TalkEnded)]
    talks = {
        child.run: _talk_rows(await parse_entries(child.entries))
        async for child in read_many(runs, [info.run for info in await runs.infos(named)])
    }
    return await in_slices(_table, events, talks)


def _table(events: Sequence[ev.Event], talks: dict[str, list[Json]]) -> list[Json]:
    forks = forks_in(events)
    if (respondents := respondent_rows(events)) is not None:
        origin = _fork_columns(forks[-1]) if forks else {}
        return [row | origin for row in paced(respondents)]
    rows = _rows_of_log(events, talks)
    for fork in forks:
        place = {"run": events[0].run, "seq": fork.at + 1}
        row = place | _row("fork", None, None, text=fork.details) | _fork_columns(fork)
        rows.insert(bisect_right(rows, fork.at, key=itemgetter("seq")), row)
    if hidden := _hidden_columns(events):
        rows = [row | hidden.get(row["agent"], {}) for row in paced(rows)]
    return with_same_keys(rows, COLUMNS)


def _fork_columns(fork: Fork) -> Json:
    return {"fork.source": fork.source, "fork.at": fork.at, "fork.changes": "; ".join(fork.changes)}


def _hidden_columns(events: Sequence[ev.Event]) -> dict[str, Json]:
    agents = paced(participants_in(events))
    return {agent.id: flatten(agent.hidden, "hidden.") for agent in agents if agent.hidden}


def _rows_of_log(events: Sequence[ev.Event], talks: dict[str, list[Json]]) -> list[Json]:
    started = events[0]
    if not isinstance(started, ev.RunStarted) or started.scenario.get("kind") != "society":
        return _talk_rows(events)
    rows, round_ = [], None
    details: defaultdict[str, Json] = defaultdict(dict)
    for event in paced(events):
        if isinstance(event, ev.PhaseStarted):
            round_ = event.round
            details.clear()
        place: Json = {"run": event.run, "seq": event.seq, "round": round_}
        if isinstance(event, ev.TalkEnded):
            place |= {"phase": event.phase, "talk": event.child}
            rows += [row | place for row in talks.get(event.child, ())]
        elif isinstance(event, ev.PollAnswered):
            _note_details(event, details)
        rows += [place | row for row in paced(_society_rows(event, details))]
    return rows


def _note_details(share: ev.PollAnswered, details: defaultdict[str, Json]) -> None:
    """Keep each voter's chain and marks for its row, which is written when the poll closes."""
    for agent, chain in share.chains.items():
        details[agent]["chain"] = chain
    for agent, order in share.orders.items():
        details[agent]["order"] = order
    for agent, probabilities in share.probabilities.items():
        details[agent]["probability"] = probabilities
    for mark in ev.MARKS:
        for agent in getattr(share, mark):
            details[agent][mark] = True


def _talk_rows(events: Sequence[ev.Event]) -> list[Json]:
    """Return the rows of a conversation or a panel. A `let` joins its answer as the poll closes."""
    rows: list[Json] = []
    answers: dict[str | None, Json] = {}
    turn, voting, tools = 1, False, tools_by_key(events)
    for event in paced(events):
        if isinstance(event, ev.PollOpened | ev.PollClosed):
            voting = isinstance(event, ev.PollOpened)
        place = {"run": event.run, "seq": event.seq} | ({"turn": turn} if voting else {})
        rows += [place | row for row in _rows(event, turn)]
        if isinstance(event, ev.ToolEvent):
            row = _row(event.type, tools.get(event.key), event.agent, **tool_cells(event))
            rows.append(place | {"turn": turn} | row)
        elif isinstance(event, ev.AnswerGiven):
            answers[event.agent] = rows[-1]
        elif isinstance(event, ev.PollClosed):
            for agent in event.let.keys() & answers.keys():
                answers[agent] |= flatten(event.let[agent], "let.")
            answers.clear()
        if isinstance(event, ev.TurnSpoken | ev.PollClosed):
            turn += 1
    return rows


def _row(kind: str, name: str | None, agent: str | None, **more: Any) -> Json:
    return {"type": kind, "name": name, "agent": agent, **flatten(more)}


def _marks(event: ev.Event) -> Json:
    """Return the marks that are set, so that most tables need no column for them."""
    return event.model_dump(include=set(ev.MARKS), exclude_defaults=True)


def _rows(event: ev.Event, turn: int) -> Iterator[Json]:
    # A `set` follows its move, so it belongs to the turn before. A society has no turns.
    after = {"turn": turn - 1} if turn else {}
    match event:
        case ev.TurnSpoken():
            said = event.model_dump(include={"text", "state", "forced", "fields", "let"})
            if event.heard_by is not None:
                said["heard_by"] = event.heard_by
            yield _row("turn", event.move, event.agent, turn=turn, **said, **_marks(event))
        case ev.MoveRefused():
            yield _row("refused", None, event.agent, turn=turn, reason=event.reason)
        case ev.BotAnswered():
            yield _row(event.type, None, event.agent, seconds=event.seconds, error=event.error)
        case ev.TurnMissed():
            yield _row("missing", None, event.agent, turn=turn)
        case ev.AnswerGiven():
            said = {"answer": event.answer, "chain": event.chain, "order": event.order or {}}
            said["probability"] = event.probabilities or {}
            yield _row("answer", event.question, event.agent, **said, **_marks(event))
        case ev.AnswerMissed():
            yield _row("missing", event.question, event.agent, reason=event.reason)
        case ev.WorldChanged():
            yield _row("world", event.phase, None, **after, world=event.values)
        case ev.ValuesKept():
            for agent, own in event.kept.items():
                yield _row("kept", event.phase, agent, **after, me=own)
        case ev.RunForked() if event.world:
            yield _row("world", None, None, world=event.world)
        case ev.NewsArrived():
            yield _row("news", event.source or None, None, text=event.text)


def _society_rows(event: ev.Event, details: dict[str, Json]) -> Iterator[Json]:
    match event:
        case ev.TalkEnded():
            ending = {"reason": event.reason, "skipped": event.skipped, "outcome": event.outcome}
            yield _row("talk", event.phase, None, **ending)
            if event.reason in ("failed", "cancelled"):
                for agent in event.agents:
                    yield _row("missing", event.phase, agent, reason=event.detail)
        case ev.PollClosed():
            for agent, answer in event.answers.items():
                more = {**details.get(agent, {}), "let": event.let.get(agent, {})}
                yield _row("answer", event.poll, agent, answer=answer, **more)
            yield from (_row("missing", event.poll, agent) for agent in event.missing)
        case ev.ChainAnswered():
            kind = "missing" if event.fault else "chain"
            said = {"chain": event.answers, "reason": event.fault}
            yield _row(kind, event.phase, event.agent, **said, **_marks(event))
        case ev.OpinionFormed():
            said = {"text": event.after, "chain": event.chain}
            yield _row("opinion", None, event.agent, **said, **_marks(event))
        case ev.FeedActed():
            done = event.model_dump(include={"text", "action", "post", "saw"})
            yield _row(event.type, event.phase, event.agent, **done, **_marks(event))
        case ev.FeedSeeded():
            yield _row(event.type, event.phase, event.agent, text=event.text)
        case ev.PollAnswered() | ev.TiesChanged() | ev.PluginRan():
            pass  # Answers get their rows as the poll closes. The rest is nothing that was said.
        case ev.PhaseEvent():
            yield flatten(event.details()) | _row(event.type, event.phase, event.actor)
        case _:
            yield from _rows(event, 0)
