"""The conversation scenario: agents take turns under a protocol. It checks itself on load."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Literal

from pydantic import Field

from folkmoot.domain.agents import Agent
from folkmoot.domain.by_arm import BY_ARM
from folkmoot.domain.checks import (
    Choices,
    ListOf,
    check_expression,
    check_template,
    merged,
    shape_of,
)
from folkmoot.domain.conversation.casting import check_who, fill_roles, is_among
from folkmoot.domain.conversation.protocol import Audience, Move
from folkmoot.domain.conversation.rules import JUDGE_KEYS, MAX_SPEAKERS, ConversationRules
from folkmoot.domain.conversation.turn_cost import check_turn_cost
from folkmoot.domain.expressions import Shape, expression
from folkmoot.domain.questions.script_checks import allow_answer, allow_move
from folkmoot.domain.scenario import Limits, Scenario
from folkmoot.domain.world import World, world_shape
from folkmoot.errors import Place, ScenarioError

OPEN_TURNS = 20
RECAP_EVERY = 10
TRANSCRIPT_SHARE = 0.6

_POLL_RESULT: Shape = dict.fromkeys(("answers", "tally", "missing"))
_RESERVED = frozenset(
    {"me", "other", "data", "cast", "state", "turn", "round", "count", "last", "agents", "input"}
    | {"move", "agent", "text", *_POLL_RESULT}
)


class TurnLimits(Limits):
    """A run's limits, with those on its turns."""

    turns: int | None = Field(None, ge=1, le=100_000)
    """Without a protocol, 20 unless set."""
    turns_each: int | None = Field(None, ge=1)
    """The most turns that any one agent speaks."""


class Conversation(ConversationRules, Scenario):
    """A scenario in which agents take turns."""

    service = "dialogue"

    kind: Literal["conversation"] = "conversation"
    world: World = Field(default_factory=dict)
    """Shared state, which a move's `set` changes. A prompt has only what a template quotes."""
    limits: TurnLimits = TurnLimits()

    @property
    def turn_limit(self) -> int | None:
        return self.limits.turns or (None if self.protocol else OPEN_TURNS)

    def taking_part(self, agents: Sequence[Agent]) -> list[Agent]:
        """Return those who take part, each with the role that `cast` gives it."""
        return fill_roles(self.cast, agents, self.data) or list(agents)

    def outcome_shape(self) -> Shape:
        of_arms = (BY_ARM,) if self.assign else ()
        return dict.fromkeys((*self.outcome_names, *of_arms))

    def check(self, inherited: Shape | None = None, kept: Shape | None = None) -> None:
        """Raise ScenarioError at a fault. A society adds names: `inherited`, and `kept` on `me`."""
        super().check()
        _check_cast(self)
        agents = self.taking_part(self.sample())
        if len(agents) > MAX_SPEAKERS:
            raise ScenarioError(
                f"A conversation seats {MAX_SPEAKERS} at most. Use `cast`, a panel or a society.",
                ("agents",),
            )
        if self.protocol:
            # networkx is slow to import, which a talk without a protocol need not wait for.
            from folkmoot.domain.conversation.graph import check_graph

            check_graph(self.protocol)

        names = _Shapes(self, agents, inherited or {}, kept or {})
        check_template(self.setting, names.of_anyone, ("setting",))
        shapes: dict[tuple[str, ...], Shape] = {}
        for state, name, move in self.effective_protocol.moves():
            place = ("protocol", "states", state, name)
            check_who(move.by, agents, (*place, "by"))
            if move.by not in shapes:
                shapes[move.by] = names.seen_by([a for a in agents if is_among(a, move.by)])
            _check_move(self, move, shapes[move.by], names, place)
            if move.poll:
                allow_answer(name, shapes[move.by], move.poll)
            else:
                allow_move(name, shapes[move.by], move.fields)
            if isinstance(move.heard_by, tuple):
                check_who(move.heard_by, agents, (*place, "heard_by"))
        _check_ending(self, names)
        check_turn_cost(self.effective_protocol, agents, self.chains)


def _check_cast(scenario: Conversation) -> None:
    earlier: list[str] = []
    for role, casting in scenario.cast.items():
        place, like = ("cast", role, "like"), casting.like or ""
        check_template(like, {"data": shape_of(scenario.data)}, place)
        meant = get_close_matches(like[:100], list(scenario.cast), n=1, cutoff=0.8)
        if meant and like not in earlier:
            problem = (
                f"No role {like!r} is cast before this one. Write {meant[0]!r}, and cast it first."
            )
            raise ScenarioError(problem, place)
        earlier.append(role)


class _Shapes:
    """The names that a conversation's expressions may read."""

    def __init__(
        self, scenario: Conversation, agents: Sequence[Agent], inherited: Shape, kept: Shape
    ) -> None:
        self.scenario, self.agents = scenario, agents
        own: list[tuple[str, Shape | None]] = []
        given: dict[str, list[tuple[str, Shape | None]]] = {}
        for _, name, move in scenario.effective_protocol.moves():
            parts = given.setdefault(name, [])
            own += dict.fromkeys(move.set.me if move.set else ()).items()
            if move.poll:
                parts += _POLL_RESULT.items()
                own += ((name, move.poll.shape()), *dict.fromkeys(move.let).items())
            else:
                parts += dict.fromkeys(("agent", "text", *move.let)).items()
                parts += ((field, spec.shape()) for field, spec in move.fields.items())
        self.kept = merged([*kept.items(), *own])
        last = {name: merged(parts) for name, parts in given.items()}
        self.count = dict.fromkeys(last)
        self.other = scenario.shape_of_others(agents)
        self.public = {
            "cast": dict.fromkeys(scenario.cast, self.other),
            **inherited,
            **world_shape(scenario.world),
            "data": shape_of(scenario.data),
            "state": Choices("state", scenario.effective_protocol.states),
            "turn": None,
            "count": self.count,
            "last": last,
        }
        self.of_anyone = self.seen_by(agents)
        self.everyone = ListOf(self.me(agents))

    def me(self, agents: Sequence[Agent]) -> Shape:
        return {**self.kept, **self.scenario.shape(agents)["me"], "count": self.count}

    def seen_by(self, agents: Sequence[Agent]) -> Shape:
        other = {"other": {**self.kept, **self.other}} if len(self.agents) == 2 else {}
        return {**self.public, **other, "me": self.me(agents)}


def _check_move(
    scenario: Scenario, move: Move, shape: Shape, shapes: _Shapes, place: Place
) -> None:
    check_expression(move.when, {**shape, "missed": None}, (*place, "when"), is_guard=True)
    for name, spec in move.fields.items():
        spec.check(shape, (*place, "fields", name))
    _check_names_are_free(move, shape, place)
    from_chain = scenario.check_chain(move.chain, shape, place)
    fresh = {name: spec.shape() for name, spec in move.fields.items()}
    if move.poll:
        move.poll.check({**shape, **from_chain}, (*place, "poll"))
        fresh = dict.fromkeys(_POLL_RESULT)
    if taken := scenario.names_on_me().intersection(move.names_kept(str(place[-1]))):
        what = "A poll" if move.poll else "What `set.me` gives"
        problem = f"{what} is kept on `me`, where {min(taken)!r} is taken. Choose another name."
        raise ScenarioError(problem, place)
    for name, source in move.let.items():
        check_expression(source, {**shape, **fresh}, (*place, "let", name))
        if not move.poll and ("me", name) in expression(source).paths:
            problem = f"Only a poll's `let` is kept on `me`, so this would not change `me.{name}`."
            raise ScenarioError(f"{problem} Use `set.me` for that.", (*place, "let", name))
        fresh[name] = None
    check_template(move.goal, {**shape, **from_chain, **fresh}, (*place, "goal"))
    check_template(move.text, {**shape, **from_chain, **fresh}, (*place, "text"))
    _check_effects(move, shape, from_chain, fresh, shapes, place)


def _check_names_are_free(move: Move, shape: Shape, place: Place) -> None:
    taken = _RESERVED | ({"world"} & shape.keys())
    for key, names in (("fields", move.fields), ("let", move.let)):
        if clash := next((name for name in names if name in taken), None):
            problem = f"The name {clash!r} is taken. Choose another."
            raise ScenarioError(problem, (*place, key, clash))
        taken = taken.union(names)


def _check_effects(
    move: Move, shape: Shape, from_chain: Shape, fresh: Shape, shapes: _Shapes, place: Place
) -> None:
    """Check `heard_by` and `set`, which are evaluated once the move's `fresh` values are known."""
    everyone = {"agents": shapes.everyone}
    if move.poll:
        # What `let` gives in a poll differs from voter to voter, so only `set.me` sees it.
        for_me = {**shape, **fresh, **everyone}
        for_world = {**shapes.public, **_POLL_RESULT, **everyone}
        for_listener = {**shapes.of_anyone, **_POLL_RESULT}
    else:
        for_me = for_world = {**shape, **from_chain, **fresh, **everyone}
        for_listener = {**shapes.of_anyone, **fresh, "agent": None}
    if isinstance(move.heard_by, Audience):
        at = (*place, "heard_by", "when")
        check_expression(move.heard_by.when, for_listener, at, is_guard=True)
    if move.set:
        move.set.check_assignments(for_world, for_me, (*place, "set"))


def _check_ending(scenario: Conversation, names: _Shapes) -> None:
    for_until = {**names.public, "agents": names.everyone, "random": None}
    check_expression(scenario.until, for_until, ("until",), is_guard=True)
    everyone = {agent.id: names.me([agent]) for agent in names.agents}
    shape = {**names.public, "agents": everyone}
    if scenario.assign and BY_ARM in (*scenario.outcome, *scenario.judge):
        raise ScenarioError(
            f"The results by arm use {BY_ARM!r}. Choose another name.", ("outcome",)
        )
    for name, source in scenario.outcome.items():
        if scenario.judge and name in JUDGE_KEYS:
            raise ScenarioError(f"The judges use {name!r}. Choose another name.", ("outcome", name))
        check_expression(source, shape, ("outcome", name))
    for name, question in scenario.judge.items():
        if name in scenario.outcome or name in JUDGE_KEYS:
            problem = f"The outcome already has {name!r}. Choose another name."
            raise ScenarioError(problem, ("judge", name))
        question.check(names.public, ("judge", name))
        check_expression(question.expect, shape, ("judge", name, "expect"))
