"""The tool calls of one run: which are open, and what came of the others.

A worker never runs a tool on its own. It says which call it wants, the run logs that, and only
then is the tool run. So no call can be missing from the log, whatever becomes of the turn.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.messages import (
    Deadline,
    Message,
    RunTool,
    Say,
    ToolDone,
    ToolsWanted,
    WantedCall,
)
from folkmoot.domain.participants import participants
from folkmoot.domain.questions.plain_values import read_option
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.tools import CallRecord, Intent
from folkmoot.domain.waiting import Waiting

ALLOW, DENY = "allow", "deny"
SETTLED = "settled"
"""The step in a journal that holds the operator's word on a lost call."""
_DECISIONS = {ALLOW: True, "yes": True, DENY: False, "no": False}
_ANSWERS = ev.AnswerGiven | ev.AnswerMissed | ev.OpinionFormed
_SPENT_KEPT = 10
"""How many calls of its earlier turns an agent is reminded of."""


def describe_call(tool: str, args: Mapping[str, object]) -> str:
    """Write a call as it would look in Python, such as `refund(order="A1", amount=80)`."""
    given = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in args.items())
    return f"{tool}({', '.join(given)})"


def request_key(call: str, tries: int) -> str:
    """Name the request for one try at a call. Journals hold this spelling."""
    return f"tool:{call}:{tries}"


@dataclass(slots=True)
class OpenCall:
    """A call that is in the log, and has no result yet."""

    called: ev.ToolCalled
    tries: int
    approver: str | None
    """The person whose word it still needs."""
    is_announced: bool = False
    deadline: float | None = None
    denial: str | None = None
    lost: str = ""

    @property
    def request_key(self) -> str:
        return request_key(self.called.key, self.tries)

    def request(self, address: Json) -> RunTool:
        intent = Intent(**self.called.model_dump(include=set(Intent.model_fields)))
        agent, key = self.called.agent, self.called.key
        return RunTool(**address, seed=0, agent=agent, intent=intent, call=key, lost=self.lost)

    def ending(self, **outcome: object) -> ev.ToolReturned:
        return ev.ToolReturned.model_validate(
            {"agent": self.called.agent, "key": self.called.key, **outcome}
        )

    def after(self, done: ToolDone) -> ev.Event:
        if done.lost is not None:
            return ev.ToolLost(agent=self.called.agent, key=self.called.key, detail=done.lost)
        return self.ending(**done.model_dump(include={"result", "error", "once", "settled"}))

    def wait(self, caller: Agent, approver: Agent) -> ev.PersonAwaited:
        what = f"{caller.name} call {describe_call(self.called.tool, self.called.args)}"
        moves = {
            ALLOW: {"goal": f"Let {what}.", "fields": {}},
            DENY: {"goal": f"Do not let {what}.", "fields": {}},
        }
        return ev.PersonAwaited(
            agent=approver.id, moves=moves, deadline=approver.timeout, call=self.called.key
        )

    def decision(self, say: Say) -> ev.Event:
        """Read a person's word on this call. Anything but a plain one is refused."""
        word = say.move or read_option(say.text, list(_DECISIONS))
        if say.blocked or word not in _DECISIONS:
            reason = say.blocked or f"A call waits for you. Your move must be {ALLOW} or {DENY}."
            return ev.MoveRefused(agent=say.agent, reason=reason)
        if say.fields.get("call", self.called.key) != self.called.key:
            return ev.MoveRefused(agent=say.agent, reason="It is another call that waits for you.")
        reason = say.text if say.move else ""
        return ev.ToolDecided(
            agent=say.agent, key=self.called.key, allowed=_DECISIONS[word], reason=reason
        )


class Run(Protocol):
    """What the ledger needs of the machine that it belongs to."""

    started: ev.RunStarted
    instance: str

    @property
    def scenario(self) -> Scenario: ...

    @property
    def waiting(self) -> Waiting: ...

    def speaker_asked(self, key: str) -> str | None: ...


class ToolLedger:
    """A fold of a run's tool events."""

    def __init__(self) -> None:
        self.open: dict[str, OpenCall] = {}
        self._records: defaultdict[str, list[CallRecord]] = defaultdict(list)
        self._tries: Counter[str] = Counter()
        self._calls_by: Counter[str] = Counter()

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.ToolCalled():
                self._tries[event.key] += 1
                self._calls_by[event.agent] += 1
                self.open[event.key] = OpenCall(event, self._tries[event.key], event.approver)
            case ev.PersonAwaited(call=str(key)):
                self.open[key].is_announced, self.open[key].deadline = True, event.deadline
            case ev.ToolDecided():
                call = self.open[event.key]
                call.approver = None
                if not event.allowed:
                    call.denial = f"{event.agent} did not allow this. {event.reason}".strip()
            case ev.ToolLost():
                self._tries[event.key] += 1
                call = self.open[event.key]
                call.tries, call.lost = self._tries[event.key], event.detail
            case ev.ToolReturned():
                self._close(event)
            case ev.TurnSpoken() if event.agent in self._records:
                self._spend(event)
            case ev.PhaseEvent(actor=str(agent)):
                self._spend_all(agent)
            case _ if self._records and isinstance(event, _ANSWERS):
                self._spend_all(event.agent or "")

    def _close(self, event: ev.ToolReturned) -> None:
        called = self.open.pop(event.key).called
        record = CallRecord(
            **called.model_dump(include={"tool", "args", "step", "key", "request"}),
            **event.model_dump(include={"result", "error", "once"}),
        )
        others = [each for each in self._records[event.agent] if each.key != event.key]
        self._records[event.agent] = [*others, record]

    def _spend(self, turn: ev.TurnSpoken) -> None:
        """A chain's side effect stays due until a move has run that chain to its end."""
        records = self._records[turn.agent]
        due = [r for r in records if r.once and r.step and r.step not in turn.chain]
        self._spend_all(turn.agent)
        self._records[turn.agent] += due

    def _spend_all(self, agent: str) -> None:
        if records := self._records.get(agent):
            chosen = [record for record in records if not record.step][-_SPENT_KEPT:]
            self._records[agent] = [each.model_copy(update={"is_spent": True}) for each in chosen]

    def records_of(self, agent: str) -> tuple[CallRecord, ...]:
        return tuple(self._records.get(agent, ()))

    def approvers(self) -> list[str]:
        """Return the people who have been asked about a call."""
        return [call.approver for call in self.open.values() if call.approver and call.is_announced]

    def asked_as(self, key: str) -> OpenCall | None:
        """Return the open call that a request's key stands for."""
        _, _, rest = key.partition(":")
        call = self.open.get(rest.partition(":")[0])
        return call if call and call.request_key == key else None

    def plan_with(self, plan: ev.Event | Waiting, run: Run) -> ev.Event | Waiting:
        """Add the open calls to a run's plan. They hold up their agents' requests, and the end."""
        if not isinstance(plan, Waiting | ev.RunEnded):
            return plan
        planned = plan if isinstance(plan, Waiting) else Waiting()
        # One agent's calls are made in order.
        calls = {call.called.agent: call for call in reversed(self.open.values())}
        deadline = planned.deadline
        for call in calls.values():
            if call.denial:
                return call.ending(error=call.denial)
            if call.approver is None:
                continue
            if isinstance(plan, ev.RunEnded):
                return call.ending(error="The run ended before this was allowed.")
            if call.approver not in self.approvers():
                agents = {agent.id: agent for agent in participants(run.scenario, run.started)}
                return call.wait(agents[call.called.agent], agents[call.approver])
            if call.deadline:
                deadline = deadline or (call.request_key, call.deadline)
        held = {call.called.request for call in calls.values()}
        keys = [k for k in planned.keys if k not in held and run.speaker_asked(k) not in calls]
        keys += [call.request_key for call in calls.values() if not call.approver]
        return Waiting(keys, deadline)

    def take(self, message: Message, run: Run) -> Iterable[ev.Event] | None:
        """Return what follows from a message, or None if it is not about a call."""
        match message:
            case ToolsWanted():
                is_awaited = message.key in run.waiting.keys
                return self._events_for(message, run.instance) if is_awaited else ()
            case ToolDone():
                call = self.asked_as(message.key)
                return [call.after(message)] if call else ()
            case Deadline() if (call := self.asked_as(message.key)) and call.approver:
                return [call.ending(error=f"{call.approver} did not allow this in time.")]
            case Say():
                for call in self.open.values():
                    if call.is_announced and call.approver == message.agent:
                        return [call.decision(message)]
        return None

    def _events_for(self, wanted: ToolsWanted, instance: str) -> Iterator[ev.Event]:
        """Yield the events for a worker's calls. Each is applied before the next is taken."""
        for call in wanted.calls:
            records = self.records_of(wanted.agent)
            if any(record.answers(call, wanted.key) for record in records):
                continue
            failed = next((record for record in records if record.is_for(call, wanted.key)), None)
            key = failed.key if failed else self._new_key(wanted.agent, call, instance)
            described = call.model_dump(include={"tool", "args", "step", "approver"})
            yield ev.ToolCalled(agent=wanted.agent, key=key, request=wanted.key, **described)
            if call.error is not None:
                yield self.open[key].ending(error=call.error)

    def _new_key(self, agent: str, call: WantedCall, instance: str) -> str:
        whole = ascii((instance, agent, self._calls_by[agent], call.tool, call.args))
        return hashlib.blake2b(whole.encode(), digest_size=12).hexdigest()
