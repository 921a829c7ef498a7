"""Checks a fork's changes against the past that it shares with its source."""

from collections.abc import Iterator, Sequence

from folkmoot.domain import events as ev
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import template
from folkmoot.domain.panel.scenario import Panel
from folkmoot.domain.participants import participants
from folkmoot.domain.questions.question import Question
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.society.phases.base import Phase
from folkmoot.domain.society.phases.broadcast import Broadcast
from folkmoot.domain.society.scenario import Society
from folkmoot.errors import InputError


def protocol_state(scenario: Scenario, past: list[ev.Event]) -> str | None:
    """Return the state that a conversation is in after `past`. Other runs have none."""
    if not isinstance(scenario, Conversation):
        return None
    moves = (e.state for e in reversed(past) if isinstance(e, ev.TurnSpoken | ev.PollClosed))
    return next(moves, scenario.effective_protocol.start)


def check_fit(old: Scenario, new: Scenario, past: list[ev.Event]) -> None:
    """Refuse changes under which the shared past would make no sense."""
    if new.kind != old.kind:
        raise InputError(f"A fork of a {old.kind} stays one. Start a new run instead.")
    started = past[0]
    assert isinstance(started, ev.RunStarted)
    if _members(old, started) != _members(new, started):
        raise InputError("A fork keeps its agents' ids and its cast. Start a new run instead.")
    if isinstance(old, Panel) and isinstance(new, Panel):
        _check_questions(old, new, past)
    if isinstance(old, Conversation) and isinstance(new, Conversation):
        _check_conversation(old, new, past)


def _check_conversation(old: Conversation, new: Conversation, past: list[ev.Event]) -> None:
    if old.anonymous != new.anonymous and any(isinstance(e, ev.TurnSpoken) for e in past):
        raise InputError(
            "The turns so far have their speakers' labels, so `anonymous` cannot change here. "
            "Start a new run instead."
        )
    states, state = new.effective_protocol.states, protocol_state(old, past)
    if state not in states:
        raise InputError(f"At this point the talk is in state {state!r}, so the fork needs it.")
    polls = [e for e in past if isinstance(e, ev.PollOpened | ev.PollClosed)]
    if polls and isinstance(polls[-1], ev.PollOpened):
        move = states[state].get(polls[-1].poll)
        if move is None or move.poll is None:
            raise InputError(f"At this point the poll {polls[-1].poll!r} is open, so keep it.")
        if asked := old.effective_protocol.states[state][polls[-1].poll].poll:
            _check_open_poll(asked, move.poll, past)


def _check_questions(old: Panel, new: Panel, past: list[ev.Event]) -> None:
    if old.question and new.question:
        _check_open_poll(old.question, new.question, past)
        return
    if old.question or new.question:
        raise InputError("A fork keeps `question` or `questions`. Start a new run instead.")
    opened = [event for event in past if isinstance(event, ev.PollOpened)]
    for position, (event, before) in enumerate(zip(opened, old.questions, strict=False)):
        now = new.questions[position] if position < len(new.questions) else None
        if now is None or now.id != before.id or not before.takes_same_answers(now):
            raise InputError(
                f"The question {before.id!r} has been put by this point, so it keeps its place "
                f"and its answers. Fork with --at {event.seq - 1} to change it."
            )


def _check_open_poll(old: Question, new: Question, past: list[ev.Event]) -> None:
    opened = max((e.seq for e in past if isinstance(e, ev.PollOpened)), default=len(past))
    answered = any(isinstance(e, ev.AnswerGiven) for e in past[opened:])
    if answered and not old.takes_same_answers(new):
        raise InputError(
            "Some have answered by this point, and their answers would not fit the new question. "
            f"Fork with --at {opened - 1} to ask everyone anew."
        )


def _members(scenario: Scenario, started: ev.RunStarted) -> set[str]:
    return {agent.id for agent in participants(scenario, started)}


def late_changes(old: Scenario, new: Scenario, past: Sequence[ev.Event]) -> Iterator[str]:
    """Yield a sentence for each phase that a change concerns, but that is not held again."""
    if not isinstance(old, Society) or not isinstance(new, Society):
        return
    held = {(event.phase, event.round) for event in past if isinstance(event, ev.PhaseStarted)}
    changed = {name for name, value in new.data.items() if old.data.get(name) != value}
    before = {phase.key: phase for phase in old.round_phases}
    for phase in new.round_phases:
        rounds = new.rounds_of(phase)
        is_over = rounds and all((phase.key, number) in held for number in rounds)
        if is_over and (phase != before.get(phase.key) or _tells(phase, changed)):
            yield (
                f"The phase {phase.key!r} is not held again after this point, so what it did keeps "
                f"the old values. To change that too, fork at round {rounds[0]}."
            )


def _tells(phase: Phase, names: set[str]) -> bool:
    """Whether a broadcast's text may quote one of these names of `data`."""
    if not names or not isinstance(phase, Broadcast):
        return False
    paths = (path for path in template(phase.text or "").paths if path[0] == "data")
    return any(len(path) == 1 or path[1] in names for path in paths)
