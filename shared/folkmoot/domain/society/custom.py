"""What a custom phase is given, and what it gives back."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic import Field, JsonValue

from folkmoot.domain.base import Frozen, Json, Text


@dataclass(frozen=True, slots=True)
class PhaseContext:
    """The society as the phase finds it. Changing it changes nothing: return a PhaseResult."""

    round: int
    agents: Mapping[str, Json]
    """Those who take part, by id: what `me` is to an expression, and `opinion`."""
    neighbours: Callable[[str], list[str]]
    data: Json
    polls: Mapping[str, dict[str, int] | None]
    """Each poll's latest tally."""
    random: random.Random
    """Seeded by the run, the round and the phase."""


class PhaseResult(Frozen):
    """What a custom phase changes. Agents are named by id."""

    memories: dict[str, list[Text]] = Field(default_factory=dict)
    kept: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """Values for `me`, under the names that the phase lists in `keeps`."""
    drop: list[tuple[str, str]] = Field(default_factory=list)
    add: list[tuple[str, str]] = Field(default_factory=list)
    results: dict[str, int | float] = Field(default_factory=dict, max_length=200)
    """Measures of the round, which join the tables and the outcome."""
