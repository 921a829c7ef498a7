"""The society scenario: rounds of phases over a network."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Literal

from pydantic import Field

from folkmoot.domain.base import Formula, Name
from folkmoot.domain.by_arm import BY_ARM
from folkmoot.domain.checks import check_expression, check_template, merged
from folkmoot.domain.expressions import Shape
from folkmoot.domain.plugin_calls import PluginCall
from folkmoot.domain.questions.question import Question
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.society.network import Network, NetworkOrType
from folkmoot.domain.society.phases.base import Phase
from folkmoot.domain.society.phases.context import CheckContext
from folkmoot.domain.society.phases.registry import PhaseEntryOrKind
from folkmoot.domain.world import World
from folkmoot.errors import Place, ScenarioError

MAX_ROUNDS = 10_000

_RESERVED_IDS = ("series", "missing", "skipped", "news")


class Society(Scenario):
    """A population on a network that goes through the same phases, round after round."""

    service = "society"

    kind: Literal["society"] = "society"
    network: NetworkOrType = Network(type="complete")
    rounds: int = Field(1, ge=1, le=MAX_ROUNDS)
    phases: tuple[PhaseEntryOrKind, ...] = Field(min_length=1, max_length=50)
    world: World = Field(default_factory=dict)
    """The shared state, with its first values. A `set` phase changes it."""
    until: Formula | None = None
    """Checked after each round. Once it is true, the run is completed."""
    outcome: dict[Name, Formula] = Field(default_factory=dict, max_length=200)
    """Worked out at the end. `agents` is the list of every `me`."""

    @cached_property
    def round_phases(self) -> tuple[Phase, ...]:
        """The phases of a round. Those without an id are `talk`, `talk_2` and so on."""
        phases = [entry.phase() for entry in self.phases]
        taken = {phase.id for phase in phases}
        for position, phase in enumerate(phases):
            if phase.id is None:
                name, numbers = phase.default_id, count(2)
                while name in taken:
                    name = f"{phase.default_id}_{next(numbers)}"
                taken.add(name)
                phases[position] = phase.model_copy(update={"id": name})
        return tuple(phases)

    @property
    def _reserved_ids(self) -> tuple[str, ...]:
        return (*_RESERVED_IDS, BY_ARM) if self.assign else _RESERVED_IDS

    def rounds_of(self, phase: Phase) -> list[int]:
        """Return the rounds in which `phase` is held."""
        return phase.rounds_held(self.rounds)

    def schedule(self, round_: int = 1, after: int = -1) -> Iterator[tuple[int, Phase]]:
        """Yield each round with each phase held in it, from behind position `after` of `round_`."""
        for number in range(round_, self.rounds + 1):
            first = after + 1 if number == round_ else 0
            for phase in self.round_phases[first:]:
                if phase.rounds is None or number in phase.rounds:
                    yield number, phase

    def kept_names(self) -> dict[str, None]:
        """Return the names that phases keep on `me`: answers and `let` values, then the rest."""
        phases = sorted(self.round_phases, key=lambda phase: not any(phase.questions()))
        return dict.fromkeys(name for phase in phases for name in phase.kept_names())

    def polls(self) -> dict[str, Question]:
        """Return, by id, the questions whose tallies expressions see in `polls`."""
        return {key: poll for phase in self.round_phases for key, poll in phase.polls().items()}

    def plugin_calls(self) -> Iterator[PluginCall]:
        yield from super().plugin_calls()
        for position, phase in enumerate(self.round_phases):
            yield from phase.plugin_calls(("phases", position, phase.kind))

    def check(self) -> None:
        super().check()
        shapes = merged(kept for phase in self.round_phases for kept in phase.kept_shapes())
        tallies = {key: _shape_in_polls(poll) for key, poll in self.polls().items()}
        context = CheckContext(self, self.rounds, self.kept_names() | shapes, tallies, self.world)
        for position, entry in enumerate(self.entries):
            if entry.driver == "human":
                problem = "A society seats no people. Use `driver: external`, or a conversation."
                raise ScenarioError(problem, (*self.place_of_entry(position), "driver"))
        self.network.check(context.names)
        check_template(self.setting, context.alone, ("setting",))
        for position in range(len(self.phases)):
            self._check_phase(position, context)
        if taken := context.kept.keys() & self.names_on_me():
            raise ScenarioError(
                f"Answers are kept on `me`, where {min(taken)!r} is taken. Choose another name.",
                ("phases",),
            )
        if not any(self.rounds_of(phase) for phase in self.round_phases):
            problem = "No phase is held in any round. Raise `rounds`, or change the phases' own."
            raise ScenarioError(problem, ("rounds",))
        self._check_ending(context)

    def _check_ending(self, context: CheckContext) -> None:
        shape = context.whole | {"random": None}
        check_expression(self.until, shape, ("until",), is_guard=True)
        for name, source in self.outcome.items():
            if name in (*self._reserved_ids, *(phase.key for phase in self.round_phases)):
                problem = f"The outcome uses {name!r} for the phases' results. Choose another name."
                raise ScenarioError(problem, ("outcome", name))
            check_expression(source, shape, ("outcome", name))

    def _check_phase(self, position: int, context: CheckContext) -> None:
        phase = self.round_phases[position]
        body: Place = ("phases", position, phase.kind)

        def place_of(key: str) -> Place:
            is_beside = key in self.phases[position].model_fields_set
            return ("phases", position, key) if is_beside else (*body, key)

        if phase.key in (
            *self._reserved_ids,
            *(other.key for other in self.round_phases[:position]),
        ):
            raise ScenarioError(f"The id {phase.key!r} is taken. Choose another.", place_of("id"))
        context.check_who(phase.agents or (), place_of("agents"))
        shape = context.paired if phase.when_reads_other else context.alone
        check_expression(phase.when, shape, place_of("when"), is_guard=True)
        phase.check_in(context, body)


def _shape_in_polls(poll: Question) -> Shape | None:
    """Return the keys of `polls.ID`, if they are known: the tally's, and `mean` for numbers."""
    tally = poll.tally_shape()
    has_mean = poll.answer_type is not None and poll.answer_type.is_numeric
    return {**tally, "mean": None} if tally and has_mean else tally
