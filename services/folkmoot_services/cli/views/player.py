"""A conversation with secret moves, as the people who take part in it may know it."""

from collections.abc import Collection, Sequence

from folkmoot.bus.run_store import RunStore
from folkmoot.domain import events as ev
from folkmoot.domain.agent_view import AgentView
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.participants import participants_in
from folkmoot.domain.validation import parse_scenario
from folkmoot_services.cli.terminal import note
from folkmoot_services.cli.views.conversation import ConversationView


async def players_in(runs: RunStore, run: str) -> list[str]:
    """Return the people in a conversation, if there are moves that they may not hear."""
    if (await runs.info(run)).kind != "conversation":
        return []
    (started,), latest = await runs.events(run, 0, 1), await runs.setup(run)
    assert isinstance(started, ev.RunStarted)
    people = [agent.id for agent in participants_in([started, latest]) if agent.driver == "human"]
    return people if people and any(map(_has_secret_moves, (started, latest))) else []


def _has_secret_moves(setup: ev.Setup) -> bool:
    scenario = parse_scenario(setup.scenario)
    return isinstance(scenario, Conversation) and scenario.effective_protocol.has_secret_moves


class PlayerView(ConversationView):
    """The view of a conversation that shows only what `players` may know."""

    shows_seed = False

    def __init__(
        self, started: ev.RunStarted, players: Collection[str], *, verbose: bool, live: bool
    ) -> None:
        super().__init__(started, verbose=verbose, live=live)
        self._known = AgentView(players)

    def _adopt(self, document: Json) -> None:
        """Take the scenario of an `AgentView`, which has only the setting and the agents."""
        if document["setting"]:
            self.aside(document["setting"])
        self._set_agents(Agent(**agent) for agent in document["agents"])

    def _audience(self, heard_by: Sequence[str] | None) -> str:
        return "" if heard_by is None else " (in private)"

    def show(self, event: ev.Event) -> None:
        seen = self._known.see(event)
        if seen and isinstance(event, ev.RunEnded):
            detail = "Its cause may give secrets away." if event.reason == "failed" else ""
            super().show(seen.model_copy(update={"usage": event.usage, "detail": detail}))
            note(f"For what you did not hear, and the outcome: folkmoot show {event.run}")
        elif seen:
            super().show(seen)
