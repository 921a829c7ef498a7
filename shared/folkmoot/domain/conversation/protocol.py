"""Protocols: graphs of states and moves, in which every conversation ends."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from folkmoot.domain.base import Formula, Frozen, Json, Name, Sampling, Text, Texts
from folkmoot.domain.events import PollClosed, TurnSpoken
from folkmoot.domain.expressions import Program, expression, template
from folkmoot.domain.questions.fields import Fields
from folkmoot.domain.questions.question import Question
from folkmoot.domain.world import Assignments


class Audience(Frozen):
    """Those who hear a move, where an id or a role cannot say it."""

    when: Formula
    """Evaluated for each agent as `me`. It sees the move's fields and `let`, and its `agent`."""


HeardBy = Annotated[
    Annotated[Texts, Tag("<list>")] | Annotated[Audience, Tag("<when>")],
    Discriminator(lambda value: "<when>" if isinstance(value, dict | Audience) else "<list>"),
]


class Move(Frozen):
    """A step that an agent may take from a state."""

    to: Text
    """The state that follows."""
    by: Texts = ()
    """The ids or roles that may make it; anyone if left out."""
    max: int | None = Field(None, ge=1, le=100_000)
    """How often it can be made in one run. A move that closes a loop needs this."""
    when: Formula | None = None
    goal: Text = ""
    text: Text | None = None
    """Spoken as written, with no model call."""
    chain: Name | None = None
    fields: Fields = Field(default_factory=dict, max_length=50)
    let: dict[Name, Formula] = Field(default_factory=dict, max_length=50)
    poll: Question | None = None
    sampling: Sampling = Sampling()
    heard_by: HeardBy | None = None
    """The ids or roles that hear it beside the speaker, or a poll's tally; everyone if left out."""
    set: Assignments | None = None
    """What it changes in the `world`, and on whoever made it."""

    @model_validator(mode="after")
    def _poll_is_silent(self) -> Self:
        if self.poll and (self.text or self.fields or self.goal):
            raise ValueError("Nobody speaks in a poll: leave out `goal`, `text` and `fields`.")
        return self

    @model_validator(mode="after")
    def _audience_is_no_expression(self) -> Self:
        if isinstance(self.heard_by, tuple) and any(n.startswith("me.") for n in self.heard_by):
            raise ValueError(
                "`heard_by` takes ids or roles. For a condition, write `heard_by: {when: ...}`."
            )
        return self

    def programs(self) -> Iterator[Program]:
        """Yield its templates and expressions, without those of its chain."""
        yield from (template(source) for source in (self.goal, self.text) if source)
        yield from (expression(source) for source in (self.when, *self.let.values()) if source)
        for spec in self.fields.values():
            yield from spec.programs()
        if self.poll:
            yield from self.poll.programs()
        if isinstance(self.heard_by, Audience):
            yield expression(self.heard_by.when)
        if self.set:
            yield from self.set.programs()

    def specs(self) -> Fields:
        """Return the fields that whoever makes it fills in: its own, or its poll's."""
        return self.poll.specs() if self.poll else self.fields

    def names_kept(self, name: str) -> tuple[str, ...]:
        """Return the names that it keeps on `me`, if it is called `name`."""
        answered = (name, *self.let) if self.poll else ()
        return (*answered, *(self.set.me if self.set else ()))


Moves = Annotated[
    dict[Name, Move],
    BeforeValidator(lambda moves: {} if moves is None else moves),
    Field(max_length=100),
]


class Protocol(Frozen):
    """A graph of states, and of the moves that lead from one to another."""

    start: Text
    states: dict[str, Moves] = Field(min_length=1, max_length=500)
    """Each state's moves, by name. A state without moves is final."""
    closable: Texts = ()
    """States in which the oracle may close the talk."""

    def moves(self) -> Iterator[tuple[str, str, Move]]:
        """Yield each move with its state and its name."""
        for state, moves in self.states.items():
            for name, move in moves.items():
                yield state, name, move

    @property
    def has_secret_moves(self) -> bool:
        return any(move.heard_by is not None for _, _, move in self.moves())

    def private_states(self) -> frozenset[str]:
        """Return the states in which something can be spoken, but nothing that everyone hears."""
        spoken = [(state, move) for state, _, move in self.moves() if not move.poll]
        public = {state for state, move in spoken if move.heard_by is None}
        return frozenset(state for state, _ in spoken if state not in public)


OPEN = Protocol(start="open", states={"open": {"say": Move(to="open")}}, closable=("open",))
"""Stands in for a protocol that was left out. Its run ends at the turn limit at the latest."""


def entry_in_last(move: TurnSpoken | PollClosed) -> tuple[str, Json]:
    """Return the name of a move that was made, and what expressions see as `last.NAME`."""
    if isinstance(move, PollClosed):
        result = {"answers": move.answers, "tally": move.tally, "missing": list(move.missing)}
        return move.poll, result
    return move.move, move.fields | move.let | {"agent": move.agent, "text": move.text}


def compute_let(let: Mapping[str, str], scope: Json) -> Json:
    """Work out a move's `let` values in order, each seeing the ones before."""
    values: Json = {}
    for name, source in let.items():
        values[name] = expression(source).evaluate(scope | values)
    return values


def stale_values(
    poll: str, when: str | None, let: Mapping[str, str], passed_over: Mapping[str, Json]
) -> dict[str, tuple[str, ...]]:
    """Return, by name, who loses a value from an earlier round of a poll that now skips them.

    A running total stays. So does all, if `when` reads the poll's own values: it asks only some
    again, such as the undecided, and the others' answers stand.
    """
    read = expression(when).paths if when else ()
    if any(path[:2] == ("me", name) for path in read for name in (poll, *let)):
        return {}
    fresh = [name for name, source in let.items() if ("me", name) not in expression(source).paths]
    holders = {
        name: tuple(agent for agent, kept in passed_over.items() if kept.get(name) is not None)
        for name in (poll, *fresh)
    }
    return {name: agents for name, agents in holders.items() if agents}
