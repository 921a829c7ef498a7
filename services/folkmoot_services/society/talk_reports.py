"""Reads what a society keeps of a talk out of that conversation's report."""

from collections.abc import Iterator

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.protocol import Protocol, entry_in_last
from folkmoot.domain.expressions import show
from folkmoot.domain.reports import ConversationReport


def changed_values(report: ConversationReport, agent: str, before: Json) -> Json:
    """Return what the talk changed on `me`. A missed ballot counts, though it left none."""
    after = report.kept.get(agent, {})
    changed = dict(item for item in after.items() if item not in before.items())
    for move in report.moves:
        if isinstance(move, ev.PollClosed) and agent in move.missing:
            changed.setdefault(move.poll, after[move.poll])
    return changed


def ending_scope(report: ConversationReport, protocol: Protocol | None) -> Json:
    """Return `last` and `state` as the talk left them."""
    start = protocol.start if protocol else None
    state = report.moves[-1].state if report.moves else start
    return {"last": dict(map(entry_in_last, report.moves)), "state": state}


def remarks_of(move: ev.TurnSpoken | ev.PollClosed) -> Iterator[ev.Remark]:
    if isinstance(move, ev.TurnSpoken):
        terms = f" [{show(move.fields)}]" if move.fields else ""
        yield ev.Remark(agent=move.agent, text=move.text + terms, heard_by=move.heard_by)
        return
    for agent, answer in move.answers.items():
        yield ev.Remark(agent=agent, text=f"{move.poll}: {show(answer)}", secret=True)
    if votes := {option: count for option, count in move.tally.items() if count}:
        yield ev.Remark(
            agent="", text=f"Ballot on {move.poll}: {show(votes)}", heard_by=move.heard_by
        )
