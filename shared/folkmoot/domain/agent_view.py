"""A run's log as an agent may know it.

The view is built from what is allowed, so a new kind of event, or a new key, stays out of it
until it is added here.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.anonymity import numbered
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import ExpressionError, template
from folkmoot.domain.memory import Experience
from folkmoot.domain.participants import participants
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.validation import parse_scenario

_OWN_KEYS = {"id", "name", "role", "persona", "private", "driver"}


def _fixed_setting(scenario: Scenario, agent: Agent) -> str:
    """Return the setting as the agent is told it, or nothing if it changes as the run goes on."""
    program, scope = template(scenario.setting), {"data": scenario.data, "me": agent.own()}
    if scope.keys() >= set(program.names):
        with suppress(ExpressionError):
            return str(program.evaluate(scope))
    return ""


class AgentView:
    """What some agents may know between them. It is given a run's events in order.

    Those that it returns are numbered from 1, so that no gap shows.
    """

    def __init__(self, agents: Collection[str]) -> None:
        self._own = frozenset(agents)
        self._seq = 0
        self._is_at_table = False
        """Whether the run is a conversation in which one of them takes part."""
        self._tallies: Counter[str] = Counter()

    def see(self, event: ev.Event) -> ev.Event | None:
        """Return the part of an event that they may know, or None if they may know nothing."""
        seen = self._of_run(event) or self._of_own_doing(event) or self._of_society(event)
        if seen is None and self._is_at_table:
            seen = self._of_conversation(event)
        if seen is None:
            return None
        self._seq += 1
        return seen.model_copy(update={"run": event.run, "seq": self._seq, "at": event.at})

    def _of_run(self, event: ev.Event) -> ev.Event | None:
        """Leave out the seed, which deals hidden values, and results, which may quote anything."""
        match event:
            case ev.RunStarted():
                self._started = event
                return ev.RunStarted(
                    scenario=self._adopt(event.scenario),
                    seed=0,
                    trace_id="",
                    version=event.version,
                    format=event.format,
                )
            case ev.RunForked():
                scenario = self._adopt(event.scenario)
                return ev.RunForked(source=event.source, scenario=scenario, seed=0, trace_id="")
            case ev.RunPaused():
                return ev.RunPaused(reason=event.reason, detail="")
            case ev.RunResumed():
                return ev.RunResumed()
            case ev.RunEnded():
                return ev.RunEnded(reason=event.reason, state=None, outcome={})
        return None

    def _adopt(self, document: Json) -> Json:
        """Take in a scenario. Return who they are in it, their setting, and who sits with them."""
        if not document:
            return {}
        scenario = parse_scenario(document)
        agents = participants(scenario, self._started)
        own = [agent for agent in agents if agent.id in self._own]
        self._is_at_table = bool(own) and isinstance(scenario, Conversation)
        known = [
            agent.model_dump(include=_OWN_KEYS if agent.id in self._own else {"id", "name"})
            for agent in (agents if self._is_at_table else own)
        ]
        if scenario.anonymous and self._is_at_table:
            aliases = numbered(agent.id for agent in agents)
            known = [agent | {"name": aliases[agent["id"]]} for agent in known]
        # The setting is a template, so each of them may be told another.
        told = dict.fromkeys(_fixed_setting(scenario, agent) for agent in own)
        setting = "\n".join(filter(None, told))
        return {"kind": scenario.kind, "name": scenario.name, "setting": setting, "agents": known}

    def _of_own_doing(self, event: ev.Event) -> ev.Event | None:
        if isinstance(event, ev.ToolCalled) and event.approver in self._own:
            return event.model_copy(update={"request": ""})
        if getattr(event, "agent", None) not in self._own:
            return None
        match event:
            # A request's key counts the turns that the agent did not hear.
            case ev.ToolCalled():
                return event.model_copy(update={"request": ""})
            case ev.ToolReturned() | ev.ToolDecided():
                return event
            case ev.SpeakerChosen():
                return ev.SpeakerChosen(agent=event.agent, by="rule", mood=event.mood)
            case ev.TurnSpoken():
                # A `let` value can be worked out from anything, and no prompt shows it unquoted.
                heard_by = None if event.heard_by is None else (event.agent,)
                return event.model_copy(update={"let": {}, "state": "", "heard_by": heard_by})
            case (
                ev.PersonAwaited()
                | ev.MoveRefused()
                | ev.TurnMissed()
                | ev.AnswerGiven()
                | ev.OpinionFormed()
            ):
                return event
            # A failed expression's message can quote the values that it read.
            case ev.AnswerMissed():
                return event.model_copy(update={"reason": ""})
            # A post's id is a number in the whole log. Its memories have what it read.
            case ev.FeedActed():
                return event.model_copy(update={"saw": (), "post": None, "capped": False})
            case ev.ChainAnswered():
                return event.model_copy(update={"fault": None})
        return None

    def _of_conversation(self, event: ev.Event) -> ev.Event | None:
        match event:
            case ev.NewsArrived():
                return event
            case ev.TurnSpoken() if self._hears(event.heard_by):
                return ev.TurnSpoken(
                    agent=event.agent,
                    move=event.move,
                    text=event.text,
                    fields=event.fields,
                    state="",
                    forced=False,
                    heard_by=self._among(event.heard_by),
                )
            case ev.PollOpened() if voters := self._among(event.voters):
                return ev.PollOpened(poll=event.poll, voters=voters)
            case ev.PollClosed() if event.tally and self._hears(event.heard_by):
                self._tallies[event.poll] += 1
                return ev.PollClosed(
                    poll=event.poll,
                    round=self._tallies[event.poll],
                    tally=event.tally,
                    missing=self._among(event.missing) or (),
                    answers=self._own_items(event.answers),
                    heard_by=self._among(event.heard_by),
                )
        return None

    def _of_society(self, event: ev.Event) -> ev.Event | None:
        match event:
            case ev.MemoriesFormed() if memories := self._own_memories(event.memories):
                return ev.MemoriesFormed(round=event.round, phase=event.phase, memories=memories)
            case ev.PollAnswered() if answers := self._own_items(event.answers):
                return ev.PollAnswered(
                    round=event.round,
                    phase=event.phase,
                    child="",
                    share=0,
                    answers=answers,
                    missing=(),
                    chains=self._own_items(event.chains),
                )
            case ev.TalkEnded() if self._among(event.agents):
                return ev.TalkEnded(
                    round=event.round,
                    phase=event.phase,
                    child="",
                    agents=event.agents,
                    reason=event.reason,
                    remarks=self._heard_remarks(event.remarks),
                    notes=self._own_items(event.notes),
                )
        return None

    def _own_memories(self, memories: Iterable[Experience]) -> tuple[Experience, ...]:
        return tuple(
            memory.model_copy(update={"agents": self._among(memory.agents)})
            for memory in memories
            if self._hears(memory.agents)
        )

    def _heard_remarks(self, remarks: Iterable[ev.Remark]) -> tuple[ev.Remark, ...]:
        return tuple(
            remark.model_copy(update={"heard_by": self._among(remark.heard_by)})
            for remark in remarks
            if self._hears((remark.agent,) if remark.secret else remark.heard_by)
        )

    def _hears(self, heard_by: Iterable[str] | None) -> bool:
        return heard_by is None or not self._own.isdisjoint(heard_by)

    def _among(self, agents: Iterable[str] | None) -> tuple[str, ...] | None:
        """Cut a list of agents down to them, as who else is on it is not theirs to know."""
        return None if agents is None else tuple(agent for agent in agents if agent in self._own)

    def _own_items(self, by_agent: Json) -> Json:
        return {agent: value for agent, value in by_agent.items() if agent in self._own}
