"""Follows a conversation's protocol through its log, to tell a person which moves to offer.

A view of the log leaves the protocol out, as it can hold secrets. The run has the last word on
what is legal.
"""

from collections import Counter
from typing import NamedTuple

from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.casting import is_among
from folkmoot.domain.conversation.protocol import Move
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import template
from folkmoot.domain.participants import participants
from folkmoot.domain.questions.fields import FieldSpec
from folkmoot.domain.validation import parse_scenario

_MAY_GO_ON = ("completed", "turn_limit", "stalled")


class Point(NamedTuple):
    """Where a conversation stood after the event `seq`."""

    seq: int
    state: str
    made: Counter[str]


class MoveTracker:
    """The place of one run in its protocol. It is given all of the run's events, in order."""

    def __init__(self) -> None:
        self.scenario: Conversation | None = None
        self._now = self._before = Point(1, "", Counter())
        self._last_mover: str | None = None
        self._ending: str | None = None

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted() | ev.RunForked():
                self._set_up(event)
            case ev.TurnSpoken():
                self._move(event.seq, event.move, event.state, event.agent)
            case ev.PollClosed(state=str(state)):
                self._move(event.seq, event.poll, state, None)
            # A fork that lost a tool's result would repeat its side effect.
            case ev.NewsArrived() | ev.WorldChanged() | ev.ValuesKept() | ev.ToolReturned():
                self._now = self._now._replace(seq=event.seq)
            case ev.RunEnded():
                self._ending = event.reason

    def _set_up(self, setup: ev.Setup) -> None:
        if isinstance(setup, ev.RunStarted):
            self._started = setup
        if setup.scenario.get("kind") != "conversation":
            return
        scenario = parse_scenario(setup.scenario)
        assert isinstance(scenario, Conversation)
        self.scenario = scenario
        self._agents = {agent.id: agent for agent in participants(scenario, self._started)}
        state = self._now.state or scenario.effective_protocol.start
        self._now, self._last_mover = Point(setup.seq, state, self._now.made), None

    def _move(self, seq: int, name: str, state: str, agent: str | None) -> None:
        self._before, self._last_mover = self._now, agent
        self._now = Point(seq, state, self._now.made + Counter([name]))

    def _moves_at(self, point: Point) -> dict[str, Move]:
        return self.scenario.effective_protocol.states.get(point.state, {}) if self.scenario else {}

    def mark_scripted(self, wait: ev.PersonAwaited) -> ev.PersonAwaited:
        """Mark the moves whose words the scenario gives, so that nobody types any for them."""
        scripted = {n for n, move in self._moves_at(self._now).items() if move.text is not None}
        moves = {n: m | {"scripted": True} if n in scripted else m for n, m in wait.moves.items()}
        return wait.model_copy(update={"moves": moves})

    def open_moves(self, agent: str) -> dict[str, Move]:
        """Return the moves that `by` and `max` let a person make unasked, or carry on with."""
        point = self.carry_on_point(agent) if self._ending else self._now
        return self._open_at(point, agent) if point else {}

    def carry_on_point(self, agent: str) -> Point | None:
        """Return where a person can take up an ended talk: at its end, or before the last word."""
        if self._ending not in _MAY_GO_ON:
            return None
        if self._open_at(self._now, agent):
            return self._now
        if self._last_mover not in (None, agent) and self._open_at(self._before, agent):
            return self._before
        return None

    def _open_at(self, point: Point, agent: str) -> dict[str, Move]:
        # With secret moves, the open ones would tell a person the state that those led to.
        if self.scenario is None or self.scenario.effective_protocol.has_secret_moves:
            return {}
        person = self._agents.get(agent)
        if person is None or person.driver != "human":
            return {}
        return {
            name: move
            for name, move in self._moves_at(point).items()
            if is_among(person, move.by)
            and not move.poll
            and (move.max is None or point.made[name] < move.max)
        }


def as_offered(move: Move) -> Json:
    """Return a move in the form that `person.awaited` has, without what needs working out."""
    return {
        "goal": "" if template(move.goal).names else move.goal,
        "fields": {name: _written_out(spec) for name, spec in move.fields.items()},
        "scripted": move.text is not None,
    }


def _written_out(spec: FieldSpec) -> Json:
    limits = {"min": spec.min, "max": spec.max, "options": spec.options}
    known = {key: value for key, value in limits.items() if not isinstance(value, str | None)}
    return {"type": spec.type, "description": spec.description, **known}
