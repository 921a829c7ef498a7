"""Who is in a run, and which of them a name means."""

from collections.abc import Iterable, Mapping

from folkmoot.domain.agents import Agent
from folkmoot.domain.events import Event, RunStarted, Setup
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.validation import parse_scenario
from folkmoot.errors import InputError, suggest


def all_agents(scenario: Scenario, started: RunStarted) -> tuple[Agent, ...]:
    """Return a run's agents under `scenario`, also those whom a `cast` leaves out.

    A fork may change the seed, but its generated agents stay those of the run's first seed.
    """
    return scenario.draw_agents(started.seed)


def participants(scenario: Scenario, started: RunStarted) -> list[Agent]:
    """Return the agents who take part in a run under `scenario`, each with its role."""
    return scenario.taking_part(all_agents(scenario, started))


def participants_in(events: Iterable[Event]) -> list[Agent]:
    """Return the participants at the end of a log. A run whose scenario was refused has none."""
    setups = [event for event in events if isinstance(event, Setup)]
    started, latest = setups[0], setups[-1]
    assert isinstance(started, RunStarted)
    return participants(parse_scenario(latest.scenario), started) if latest.scenario else []


def names_by_id(agents: Iterable[Agent]) -> dict[str, str]:
    return {agent.id: agent.name for agent in agents}


def find_agent_id(wanted: str, names: Mapping[str, str], run: str, noun: str = "agent") -> str:
    """Return the id that `wanted` means: an id, or else the name of one agent alone.

    `names` has the names by id. A name's case matters only where it tells two agents apart.
    """
    if wanted in names:
        return wanted
    alike = [agent for agent, name in names.items() if name.casefold() == wanted.casefold()]
    found = [agent for agent in alike if names[agent] == wanted] or alike
    if not found:
        raise InputError(f"The run {run} has no {noun} {wanted[:80]!r}. {suggest(wanted, names)}")
    if len(found) > 1:
        raise InputError(
            f"{len(found):,} agents of the run {run} are called {wanted[:80]!r}. "
            f"Give an id, such as {found[0]!r} or {found[1]!r}."
        )
    return found[0]
