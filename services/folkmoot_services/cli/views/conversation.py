"""A conversation, turn by turn."""

from collections.abc import Iterable, Sequence
from itertools import cycle

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import show
from folkmoot.domain.participants import participants
from folkmoot.domain.validation import parse_scenario
from folkmoot_services.cli.terminal import out, safe, with_role
from folkmoot_services.cli.views.base import View
from folkmoot_services.cli.views.tools import describe_tool_event

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


class ConversationView(View):
    """The view of a conversation: each turn under its speaker's name and colour."""

    _has_protocol = False

    def _adopt(self, document: Json) -> None:
        """Take the scenario that holds from here on."""
        scenario = parse_scenario(document)
        assert isinstance(scenario, Conversation)
        self._has_protocol = scenario.protocol is not None
        self._set_agents(participants(scenario, self.started))

    def _set_agents(self, agents: Iterable[Agent]) -> None:
        self._agents = {agent.id: agent for agent in agents}
        self._colours = dict(zip(self._agents, cycle(_COLOURS), strict=False))

    def _name(self, agent: str | None) -> str:
        return self._agents[agent].name if agent in self._agents else agent or "The judge"

    def _is_person(self, agent: str) -> bool:
        return agent in self._agents and self._agents[agent].driver == "human"

    def show(self, event: ev.Event) -> None:
        super().show(event)
        match event:
            case ev.RunStarted():
                self._adopt(event.scenario)
                people = (with_role(agent.name, agent.role) for agent in self._agents.values())
                out.print(safe(", ".join(people), "dim"))
            case ev.RunForked():
                self._adopt(event.scenario)
            case ev.TurnSpoken():
                self._show_turn(event)
            case ev.PollClosed():
                self._show_ballot(event)
            case _:
                self._show_aside(event)

    def _show_aside(self, event: ev.Event) -> None:
        """Tell of an event that is neither a turn nor a ballot, if this reader is to see it."""
        match event:
            case ev.SpeakerChosen() if self.verbose or event.by == "fallback":
                why = f": {event.reason}" if event.reason else ""
                self.aside(f"{self._name(event.agent)} is next, by {event.by}{why}")
            # A reason can name a private limit, and a person at the table may be reading.
            case ev.MoveRefused() if self.verbose or self._is_person(event.agent):
                self.aside(f"{self._name(event.agent)} was refused: {event.reason}")
            # Only the caller knows of a call.
            case ev.ToolEvent() if self._shows_unheard:
                self.aside(describe_tool_event(event, self._name(event.agent)))
            case ev.BotAnswered() if self.verbose or event.error:
                self.aside(event.error or f"{self._name(event.agent)} took {event.seconds:g} s")
            case ev.TurnMissed():
                self.aside(f"{self._name(event.agent)} let the deadline pass")
            case ev.AnswerMissed():
                self.aside(f"{self._name(event.agent)} gave no answer to {event.question}")
            case ev.WorldChanged() if self._shows_unheard:
                self.aside(f"world: {show(event.values)}")
            case ev.ValuesKept() if self.verbose:
                for agent, values in event.kept.items():
                    self.aside(f"{self._name(agent)} keeps {show(values)}")

    @property
    def _shows_unheard(self) -> bool:
        """Whether to show values that no agent is told. A person at the table may be reading."""
        return self.verbose or not self.live or not any(map(self._is_person, self._agents))

    def _audience(self, heard_by: Sequence[str] | None) -> str:
        if heard_by is None:
            return ""
        return f" (heard by {', '.join(map(self._name, heard_by)) or 'nobody'})"

    def _show_turn(self, turn: ev.TurnSpoken) -> None:
        head = safe(f"\n{self._name(turn.agent)}", f"bold {self._colours.get(turn.agent, '')}")
        if self._has_protocol or turn.move != "say":
            head += safe(f" ({turn.move})", "not bold dim default")
        head += safe(self._audience(turn.heard_by), "not bold dim default")
        if marks := [name for name in ev.MARKS if getattr(turn, name)]:
            head += safe(f" [{', '.join(marks)}]", "not bold dim default")
        out.print(head)
        out.print(safe(turn.text))
        shows_let = self._shows_unheard or self._is_person(turn.agent)
        if terms := turn.fields | (turn.let if shows_let else {}):
            out.print(safe(f"[{show(terms)}]", "dim"))

    def _show_ballot(self, poll: ev.PollClosed) -> None:
        result = show(poll.tally) or f"{len(poll.answers)} answered"
        title = f"\nBallot {poll.poll}{self._audience(poll.heard_by)}: "
        out.print(safe(title, "bold") + safe(result, "not bold"))

    def show_outcome(self, outcome: Json) -> None:
        super().show_outcome({k: v for k, v in outcome.items() if k != "disagreements"})
        for name in outcome.get("disagreements") or ():
            out.print(safe(f"  The judge and the moves disagree on {name}.", "yellow"))
        if self._shows_unheard:
            self.show_arms()
