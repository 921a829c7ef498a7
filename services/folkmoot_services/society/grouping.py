"""The groups of one round of a talk."""

from collections.abc import Iterator

from folkmoot.domain.agents import Agent
from folkmoot.domain.checks import evaluating
from folkmoot.domain.conversation.rules import MAX_SPEAKERS
from folkmoot.domain.expressions import ExpressionError
from folkmoot.domain.seeds import derive, stream
from folkmoot.domain.society.phases.talk import Talk
from folkmoot.domain.society.seating import Group, is_staff, seat
from folkmoot.slicing import paced
from folkmoot_services.society.finishing import FinishCheck
from folkmoot_services.society.state import SocietyState


def form_groups(
    state: SocietyState, talk: Talk, round_: int, polls_needed: set[str]
) -> tuple[list[tuple[str, ...]], int]:
    """Return the groups, each in speaking order, and how many agents could not be seated."""
    finishing = FinishCheck(talk.effective_protocol)
    taking_part = (state.agents[agent] for agent in paced(state.members(talk, round_)))
    members = [agent for agent in taking_part if not is_staff(agent, talk.cast)]
    ready = [agent for agent in paced(members) if not state.missed(agent.id, polls_needed)]
    groups, unseated = [], len(members)
    for group in _seated(state, talk, round_, ready):
        if not group.is_complete(talk.cast):
            continue
        agents = group.in_order(talk.cast, state.scenario.data | talk.data)
        if len(agents) > MAX_SPEAKERS:
            raise ExpressionError(
                f"A group has {len(agents):,} agents, and a talk seats {MAX_SPEAKERS} at most. "
                "Split it with a smaller `size`."
            )
        if not finishing.can_finish(agents):
            continue
        unseated -= len(group.members)
        ids = tuple(agent.id for agent in agents)
        if stream(state.seed, "meeting", round_, talk.key, *ids).random() < talk.probability:
            groups.append(ids)
    return groups, unseated


def _seated(state: SocietyState, talk: Talk, round_: int, members: list[Agent]) -> Iterator[Group]:
    public_scope = state.public_scope(round_)

    def label_of(agent: Agent) -> str | None:
        with evaluating("group_by"):
            return talk.label(public_scope | {"me": state.me(agent.id)})

    staff = [agent for agent in paced(state.agents.values()) if is_staff(agent, talk.cast)]
    seed = derive(state.seed, "seating", round_, talk.key)
    return seat(members, staff, talk.cast, talk.most_members, label_of, seed)
