"""A scenario before it runs: who is in it, their tools, its graph, and its cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, floor

from folkmoot.domain.agents import Agent
from folkmoot.domain.conversation.protocol import Audience, Protocol
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.population import Population
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.tools import OfferedTool
from folkmoot.loading.readings import Reading
from folkmoot.studies.estimate import Estimate
from folkmoot_services.cli.terminal import out, safe, table, with_role
from folkmoot_services.cli.views.readings import abridged, describe_reading

_NAMED = 12


def print_outline(scenario: Scenario, readings: Sequence[Reading], estimate: Estimate) -> None:
    """Print what `check` shows."""
    out.print(safe(scenario.name, "bold") + safe(f" is a valid {scenario.kind}.", "not bold"))
    if scenario.description:
        out.print(safe(scenario.description, "dim"))
    out.print(safe(f"\nAgents: {_agents(scenario)}\n"))
    for line in (*_tools(scenario), *_arms(scenario)):
        out.print(safe(line + "\n"))
    for reading in readings:
        out.print(safe(describe_reading(reading) + "\n"))
    if isinstance(scenario, Conversation) and scenario.protocol:
        headings = ("state", "move", "by", "leads to", "max", "when")
        out.print(table(headings, _moves(scenario.protocol)), "")
    if estimate.turns:
        out.print(f"At most {estimate.turns:,} turns.")
    cost = "" if estimate.cost is None else f", costing about {estimate.cost:,.4f}"
    out.print(
        f"The longest run takes up to {estimate.calls:,} calls and "
        f"about {estimate.tokens:,} tokens{cost}.\n"
        f"If every attempt were needed: {estimate.most_calls:,} calls and "
        f"{estimate.most_tokens:,} tokens. A budget, such as --max-calls, sets a lower limit."
    )


def _who_takes_part(scenario: Scenario) -> tuple[list[Agent], list[Population]]:
    """Return the listed agents and the generated groups. Only a run can cast from a group."""
    listed = [entry for entry in scenario.entries if isinstance(entry, Agent)]
    groups = [entry for entry in scenario.entries if isinstance(entry, Population)]
    return listed if groups else scenario.taking_part(listed), groups


def _agents(scenario: Scenario) -> str:
    agents, groups = _who_takes_part(scenario)
    names = abridged([with_role(agent.name, agent.role) for agent in agents], _NAMED)
    drawn = (
        with_role(f"{g.generate.count:,}, generated", g.generate.role or g.role) for g in groups
    )
    return "; ".join(filter(None, (names, *drawn)))


def _tools(scenario: Scenario) -> Iterator[str]:
    """Yield a line for each list of `tools`, with those who have it."""
    agents, groups = _who_takes_part(scenario)
    users: dict[tuple[OfferedTool, ...], list[str]] = defaultdict(list)
    for agent in agents:
        users[agent.tools].append(agent.name)
    for group in groups:
        users[group.tools].append(f"{group.generate.count:,} generated")
    for tools, names in users.items():
        if tools:
            yield f"Tools for {abridged(names, _NAMED)}: {', '.join(map(_with_approver, tools))}"


def _with_approver(offered: OfferedTool) -> str:
    return f"{offered.tool} (if {offered.approve} allows it)" if offered.approve else offered.tool


def _arms(scenario: Scenario) -> Iterator[str]:
    for factor, due in scenario.arm_sizes().items():
        sizes = (" or ".join(f"{n:,}" for n in sorted({floor(x), ceil(x)})) for x in due.values())
        listed = [f"{arm} {size}" for arm, size in zip(due, sizes, strict=True)]
        yield f"Assigned by {factor}: {abridged(listed, _NAMED)}"


def _moves(protocol: Protocol) -> Iterator[tuple[object, ...]]:
    for state, moves in protocol.states.items():
        label = f"{state} (start)" if state == protocol.start else state
        if not moves:
            yield f"{state} (final)", "", "", "", "", ""
        for name, move in moves.items():
            by = ", ".join(move.by) or "anyone"
            if isinstance(move.heard_by, Audience):
                by += ", in private"
            elif move.heard_by is not None:
                by += f", heard by {', '.join(move.heard_by) or 'nobody'}"
            title = f"{name} (poll)" if move.poll else name
            yield label, title, by, move.to, move.max or "", move.when or ""
            label = ""
