"""Tidy rows from a run's events, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json

_COLUMNS = ("run", "seq", "type", "round", "turn", "name", "agent", "text", "answer")
_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def flatten(values: Mapping[str, Any], prefix: str = "") -> Json:
    """Give each nested value a dotted name. A list becomes JSON text."""
    flat: Json = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            listed = isinstance(value, list | tuple)
            flat[f"{prefix}{key}"] = json.dumps(value, ensure_ascii=False) if listed else value
    return flat


def squared(rows: Iterable[Json], first: Sequence[str] = ()) -> list[Json]:
    """Give all rows the same keys, with None for what one lacks."""
    listed = list(rows)
    blank = dict.fromkeys([*first, *(key for row in listed for key in row)])
    return [blank | row for row in listed]


def csv_text(rows: Sequence[Json], first: Sequence[str] = ()) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe. Numbers stay numbers."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(_cell, rows[0] if rows else first))
    writer.writerows(map(_cell, row.values()) for row in rows)
    text = buffer.getvalue()
    # Without the mark, Excel reads other scripts as mojibake.
    return text if text.isascii() else "\ufeff" + text


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    risky = value.lstrip().startswith(_FORMULA_SIGNS) or value.startswith(("\t", "\r"))
    return "'" * risky + value.replace("\0", "\ufffd")


def event_rows(events: Sequence[ev.Event]) -> list[Json]:
    """Return a row for each thing that one agent said, answered or failed to."""
    started = events[0]
    in_society = isinstance(started, ev.RunStarted) and started.scenario.get("kind") == "society"
    rows, turn, round_ = [], 0, None
    for event in events:
        if isinstance(event, ev.PhaseStarted):
            round_ = event.round
        found = _society_rows(event) if in_society else _rows(event, turn + 1)
        rows += [{"run": event.run, "seq": event.seq, "round": round_} | row for row in found]
        turn += isinstance(event, ev.TurnSpoken | ev.PollClosed)
    return squared(rows, _COLUMNS)


def rows_csv(events: Sequence[ev.Event]) -> str:
    return csv_text(event_rows(events), _COLUMNS)


def _row(kind: str, name: str | None, agent: str | None, **more: Any) -> Json:
    return {"type": kind, "name": name, "agent": agent, **flatten(more)}


def _rows(event: ev.Event, turn: int) -> Iterator[Json]:
    match event:
        case ev.TurnSpoken():
            said = event.model_dump(include={"text", "state", "forced", "fields", "let"})
            yield _row("turn", event.move, event.agent, turn=turn, **said)
        case ev.MoveRefused():
            yield _row("refused", None, event.agent, turn=turn, reason=event.reason)
        case ev.TurnMissed():
            yield _row("missing", None, event.agent, turn=turn)
        case ev.AnswerGiven():
            yield _row(
                "answer", event.question, event.agent, answer=event.answer, chain=event.chain
            )
        case ev.AnswerMissed():
            yield _row("missing", event.question, event.agent, reason=event.reason)
        case ev.NewsArrived():
            yield _row("news", event.source or None, None, text=event.text)


def _society_rows(event: ev.Event) -> Iterator[Json]:
    match event:
        case ev.TalkEnded():
            for turn, remark in enumerate(event.remarks, 1):
                said = {"answer" if remark.secret else "text": remark.text}
                kind = "answer" if remark.secret else "turn"
                yield _row(
                    kind, event.phase, remark.agent or None, turn=turn, talk=event.child, **said
                )
            if event.reason in ("failed", "cancelled") or event.skipped:
                for agent in event.agents:
                    yield _row("missing", event.phase, agent, talk=event.child, reason=event.detail)
        case ev.PollClosed():
            for agent, answer in event.answers.items():
                yield _row("answer", event.poll, agent, answer=answer, let=event.let.get(agent, {}))
            yield from (_row("missing", event.poll, agent) for agent in event.missing)
        case ev.ChainAnswered():
            kind = "missing" if event.fault else "chain"
            yield _row(kind, event.phase, event.agent, chain=event.answers, reason=event.fault)
        case ev.OpinionFormed():
            yield _row("opinion", None, event.agent, text=event.after, chain=event.chain)
        case _:
            yield from _rows(event, 0)
