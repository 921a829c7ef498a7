"""The talk phase, as a scenario writes it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from typing import Self

from pydantic import Field, model_validator

from folkmoot.domain.agents import Agent, Label
from folkmoot.domain.base import Frozen, Json, Name, Sampling, Text, Texts
from folkmoot.domain.checks import Choices, check_template, shape_of
from folkmoot.domain.conversation.design_warnings import conversation_warnings
from folkmoot.domain.conversation.rules import MAX_SPEAKERS
from folkmoot.domain.conversation.scenario import Conversation, TurnLimits
from folkmoot.domain.conversation.turn_cost import check_turn_cost
from folkmoot.domain.expressions import ExpressionError, Program, Shape, expression, template
from folkmoot.domain.memory import Retrieval
from folkmoot.domain.parsing import validate
from folkmoot.domain.plugin_calls import PluginCall, calls_in_chains
from folkmoot.domain.questions.chains import Chain, Step, chain_programs
from folkmoot.domain.questions.probabilities import Elicit
from folkmoot.domain.scenario import Prompts, Scenario
from folkmoot.domain.society.phases.base import KeptQuestion, Phase, Probability, Workload
from folkmoot.domain.society.phases.context import CheckContext
from folkmoot.domain.society.phases.grouping import Grouping
from folkmoot.errors import Place, ScenarioError

_OWN_KEYS = {*Phase.model_fields, "probability", "turns", "chain", "remember", "size", "group_by"}
"""The keys of a talk that its conversations do not get."""


class Remember(Frozen):
    """A note that stands in for the ordinary memories of a talk."""

    text: Text
    keep: int = Field(5, ge=1, le=100)
    """How many of these notes an agent holds."""
    initial: Texts = Field((), max_length=100)
    """Templates for the notes that agents start with, oldest first. They age out like the rest."""


class Talk(Grouping):
    """Agents talk in pairs or in groups. Past its own keys, this is a conversation."""

    kind = "talk"

    probability: Probability = 1
    turns: int | None = Field(None, ge=1, le=100_000)
    """Short for `limits.turns`. Without a protocol, one each unless set."""
    chain: Name | None = None
    """A chain that each runs afterwards on what it heard."""
    remember: Remember | None = None

    name: Label | None = None
    description: Text = ""
    setting: Text = ""
    """Follows the society's setting."""
    data: Json = Field(default_factory=dict)
    model: Label | None = None
    sampling: Sampling = Sampling()
    prompts: Prompts = Prompts()
    polish: bool = True
    language: Label | None = None
    elicit: Elicit | None = None
    anonymous: bool = False
    chains: dict[Name, Chain] = Field(default_factory=dict, max_length=100)
    memory: Retrieval = Retrieval()
    limits: TurnLimits = TurnLimits()

    @model_validator(mode="after")
    def _limits_fit(self) -> Self:
        if self.limits.tokens or self.limits.calls or self.limits.cost:
            raise ValueError("A budget covers the whole society. Move it to the top `limits`.")
        if self.turns and self.limits.turns:
            raise ValueError("`turns` is short for `limits.turns`. Give one of them.")
        return self

    def conversation_document(self, society: Scenario, seats: int = 2) -> Json:
        """Return the scenario of one of the phase's talks among `seats` agents, less those."""
        own = self.model_dump(mode="json", exclude=_OWN_KEYS, exclude_unset=True, exclude_none=True)
        document = self.child_document(society)
        for key, value in own.items():
            merges = isinstance(value, dict) and key in document
            document[key] = document[key] | value if merges else value
        document["setting"] = "\n".join(filter(None, (society.setting, self.setting)))
        if self.in_groups:
            # A conversation's `cast` would leave out those without a role.
            document.pop("cast", None)
        if turns := self._turn_limit(seats):
            document["limits"]["turns"] = turns
        return document | {"kind": "conversation"}

    def _turn_limit(self, seats: int) -> int | None:
        given = self.turns or self.limits.turns
        if given or self.protocol:
            return given
        return seats * (self.limits.turns_each or 1) if self.in_groups else seats

    def retrieval(self, society: Scenario) -> Retrieval:
        own = {key: getattr(self.memory, key) for key in self.memory.model_fields_set}
        return society.memory.model_copy(update=own) if own else society.memory

    def is_anonymous(self, society: Scenario) -> bool:
        return self.anonymous if "anonymous" in self.model_fields_set else society.anonymous

    def steps_afterwards(self, society: Scenario) -> tuple[Step, ...]:
        """Return the steps of `chain`, which is the talk's own or the society's."""
        return (society.chains | self.chains)[self.chain] if self.chain else ()

    def workload(self, society: Scenario) -> Workload:
        sample, seats, talks = society.sample(), 2, society.headcount // 2
        if self.in_groups:
            forecast = self.forecast(society)
            seats = forecast.mean_size + sum(bool(role.among) for role in self.cast.values())
            seats, talks = min(seats, MAX_SPEAKERS), forecast.groups
        paid_first = sorted(sample, key=lambda agent: agent.driver != "model")
        seated = tuple(islice(cycle(paid_first), seats))
        document = self.conversation_document(society, seats) | {"agents": seated}
        return Workload(
            self.steps_afterwards(society),
            shown_replies=seats,
            conversation=validate(Conversation, document),
            conversations=talks,
            chance=self.probability,
        )

    def warnings(self, society: Scenario) -> Iterator[str]:
        yield from super().warnings(society)
        shown = {"setting": self.setting, "remember": self.remember.text if self.remember else ""}
        for warning in conversation_warnings(self, society.sample(), shown):
            yield f"In the phase {self.key}: {warning}"

    @property
    def keeps_outcome(self) -> bool:
        """Whether each agent keeps the outcome of its talk, as `me.ID`."""
        return self.in_groups and bool(self.outcome or self.judge)

    def kept_names(self) -> Iterator[str]:
        for _, name, move in self.effective_protocol.moves():
            yield from move.names_kept(name)
        if self.keeps_outcome:
            yield self.key

    def kept_shapes(self) -> Iterator[tuple[str, Shape | None]]:
        yield from super().kept_shapes()
        if self.keeps_outcome:
            yield self.key, dict.fromkeys(self.outcome_names)

    def questions(self) -> Iterator[KeptQuestion]:
        for _, name, move in self.effective_protocol.moves():
            if move.poll:
                yield KeptQuestion(name, move.poll, move.let)

    def plugin_calls(self, place: Place) -> Iterator[PluginCall]:
        return calls_in_chains(self.chains, place)

    def keys_read_of_agents(self, society: Scenario) -> set[str]:
        """Return the keys of its agents that its expressions and templates read."""
        keys: set[str] = set()
        for program in self._programs(society):
            keys |= program.keys_of("me") | program.keys_of("other")
            keys |= program.keys_of_items("agents")
        return keys

    def _programs(self, society: Scenario) -> Iterator[Program]:
        moves = [move for _, _, move in self.effective_protocol.moves()]
        yield template(self.conversation_document(society)["setting"])
        if self.remember:
            yield template(self.remember.text)
        for source in (self.when, self.until, *self._ending_expressions().values()):
            if source is not None:
                yield expression(source)
        for move in moves:
            yield from move.programs()
        for question in self.judge.values():
            yield from question.programs()
        for name in self.chains.keys() & {self.chain, *(move.chain for move in moves)}:
            yield from chain_programs(self.chains[name])

    def _ending_expressions(self) -> dict[Place, str]:
        """Return, by place, the expressions that see `agents`."""
        found: dict[Place, str] = {("outcome", n): source for n, source in self.outcome.items()}
        return found | {("judge", n, "expect"): q.expect for n, q in self.judge.items() if q.expect}

    def check_in(self, context: CheckContext, place: Place) -> None:
        document = self._between_stand_ins(context, place)
        inherited, shape = context.inherited, context.paired
        if self.in_groups:
            self.check_groups(context, place)
            holder = context.society.shape_of_others(context.agents)
            inherited = {**inherited, "cast": dict.fromkeys(self.cast, holder)}
            shape = context.alone
        try:
            self._check_what_is_kept()
            self._check_nobody_is_named()
            conversation = validate(Conversation, document)
            conversation.check(inherited, context.kept)
            if self.in_groups and (seated := self.workload(context.society).conversation):
                check_turn_cost(self.effective_protocol, seated.sample(), seated.chains)
            shape = shape | {"data": shape_of(conversation.data)}
            conversation.check_chain(self.chain, shape, ())
        except ScenarioError as error:
            in_societys_chain = error.place[:1] == ("chains",) and error.place[1] not in self.chains
            at = error.place if in_societys_chain else (*place, *error.place)
            raise ScenarioError(error.problem, at) from None
        if self.remember:
            self._check_notes(self.remember, shape, context, (*place, "remember"))

    def _check_notes(
        self, remember: Remember, shape: Shape, context: CheckContext, place: Place
    ) -> None:
        last = dict.fromkeys(name for _, name, _ in self.effective_protocol.moves())
        outcome = dict.fromkeys((*self.outcome, *self.judge))
        at_end = {**shape, "last": last, "state": None, "outcome": outcome}
        check_template(remember.text, at_end, (*place, "text"))
        at_start = context.society.shape(context.agents) | {"data": shape["data"]}
        for position, note in enumerate(remember.initial):
            check_template(note, at_start, (*place, "initial", position))

    def _between_stand_ins(self, context: CheckContext, place: Place) -> Json:
        """Check whom the talk names. Return it for stand-ins who may make every move."""
        document = self.conversation_document(context.society)
        for role, casting in self.cast.items():
            context.check_who(casting.among, (*place, "cast", role))
            if not self.in_groups:
                document["cast"][role].pop("from", None)
        for state, name, move in self.effective_protocol.moves():
            for key, who in (("by", move.by), ("heard_by", move.heard_by)):
                if who and isinstance(who, tuple):
                    at = (*place, "protocol", "states", state, name, key)
                    if self.in_groups:
                        self.check_who_in_group(who, context, at)
                    else:
                        context.check_who(who, at, tuple(self.cast))
                    del document["protocol"]["states"][state][name][key]
        private = {key: value for agent in context.agents for key, value in agent.private.items()}
        shapes = context.alone["me"].get("hidden", {}) if context.agents[0].hidden else {}
        arms = {name: list(shape) for name, shape in shapes.items() if isinstance(shape, Choices)}
        hidden = {k: v for k, v in context.agents[0].hidden.items() if k not in arms}
        names = ("one", "other", "third") if self.in_groups else ("one", "other")
        agents = tuple(Agent(id=n, name=n, private=private, hidden=hidden) for n in names)
        return document | {"agents": agents, "assign": arms}

    def _check_what_is_kept(self) -> None:
        for state, name, move in self.effective_protocol.moves():
            place = ("protocol", "states", state, name)
            if move.set and move.set.world:
                raise ScenarioError(
                    "Talks are held side by side, so none can change the world. Keep the value "
                    "with `set.me`, and add it up in a `set` phase.",
                    (*place, "set", "world"),
                )
            if self.keeps_outcome and self.key in move.names_kept(name):
                problem = f"The talk's outcome is kept as `me.{self.key}`. Choose another name."
                raise ScenarioError(problem, place)

    def _check_nobody_is_named(self) -> None:
        for place, source in self._ending_expressions().items():
            # One that cannot be read is reported by the conversation's own check.
            with suppress(ExpressionError):
                if expression(source).reads_fixed_item("agents"):
                    raise ScenarioError(
                        "Anyone may meet in a talk. Name one by its role: `agents[cast.ROLE.id]`.",
                        place,
                    )
