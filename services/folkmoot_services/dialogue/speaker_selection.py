"""Selects the next speaker: whoever was addressed, or else the routing policy's choice."""

from folkmoot.domain.agents import Agent
from folkmoot.domain.conversation.routing import (
    ROUTING_POLICIES,
    Candidates,
    RoutingContext,
    longest_silent,
)
from folkmoot.domain.events import SpeakerChosen
from folkmoot_services.dialogue.address import AddresseeFinder, has_question
from folkmoot_services.dialogue.referee import Referee
from folkmoot_services.dialogue.state import ConversationState


def select_speaker(referee: Referee, finder: AddresseeFinder) -> SpeakerChosen | Candidates | None:
    """Return the choice, or those among whom the oracle is to make it. None: nobody can move."""
    state, order = referee.state, referee.state.order
    present = (agent for agent in state.agents.values() if agent.id not in state.passed_over)
    able = [agent.id for agent in present if referee.open_moves(agent)]
    eligible = [agent for agent in able if agent != order.last_speaker] or able
    if not eligible:
        return None
    if addressed := _addressed_among(eligible, state, finder):
        return SpeakerChosen(agent=addressed, by="address")

    ready = [agent for agent in eligible if not _needs_a_person(referee, state.agents[agent])]
    context = RoutingContext(
        agents=state.agents,
        eligible=ready or eligible,
        needs_a_person=not ready,
        spoke_at=order.spoke_at,
        turn=order.turn,
        seed=state.seed,
        is_closable=state.protocol_state in state.protocol.closable,
    )
    choice = ROUTING_POLICIES[state.scenario.routing].select(context)
    if isinstance(choice, Candidates) and state.is_in_private:
        # The oracle would learn who takes part, and everyone reads its recap.
        choice = longest_silent(choice.agents, order.spoke_at)
    return choice if isinstance(choice, Candidates) else SpeakerChosen(agent=choice, by="rule")


def _addressed_among(
    eligible: list[str], state: ConversationState, finder: AddresseeFinder
) -> str | None:
    """Return the agent whom the last utterance addressed, if that decides who speaks."""
    last, heard_by = state.order.last_said, state.order.last_heard_by
    if len(eligible) < 2 or not state.scenario.follow_address or last is None:
        return None
    called = finder.addressed(last.text, last.agent)
    if called is None or called not in eligible or (heard_by and called not in heard_by):
        return None
    return called if _owes_an_answer(state.agents[called], last.text) else None


def _owes_an_answer(agent: Agent, text: str) -> bool:
    # A person with a deadline may be away, so only a question may hold the others up.
    return agent.driver != "human" or agent.deadline is None or has_question(text)


def _needs_a_person(referee: Referee, agent: Agent) -> bool:
    return agent.driver == "human" and not referee.scripted_move(agent)
