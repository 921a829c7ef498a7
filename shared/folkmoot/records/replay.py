"""Derives a run again from its scenario, its seed and its recorded replies, and compares.

The services' own machines and workers do the deriving. Only the bus is left out: the log says
which reply came next, and the journal answers for the model.
"""

import json
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from folkmoot.bus.run_store import LogEntry, RunStore
from folkmoot.bus.stored_runs import read_run
from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.base import Json
from folkmoot.domain.expressions import ExpressionError
from folkmoot.domain.validation import KINDS
from folkmoot.errors import FolkmootError
from folkmoot.llm.types import Prompt
from folkmoot.prompting.journal_entries import possible_keys
from folkmoot.records.comparing import LENIENT_RELEASES, difference, keeps_stale_values, rests_on
from folkmoot.records.recorded_calls import NotRecordedError, RecordedCalls
from folkmoot.runtime.offline import Workers, machine_of, service_module, workers_of
from folkmoot.settings import Settings
from folkmoot.slicing import in_slices, paced_async

_UNCAUSED = (ev.RunPaused, ev.RunResumed)

OnCall = Callable[[str, str, Json, Prompt | None], None]
"""Gets a run, a field of its journal, the entry there, and the prompt if it could be derived."""


class DivergenceError(FolkmootError):
    """An event in the log is not the one that the replay derives."""

    def __init__(self, entry: LogEntry, problem: str) -> None:
        self.run, self.seq = entry.run, entry.seq
        super().__init__(f"The replay diverges at event {entry.seq} of {entry.run}: {problem}")


@dataclass
class Replayer:
    """A replay of one or more runs, with what it has found on the way."""

    runs: RunStore
    settings: Settings
    on_event: Callable[[LogEntry], None] = lambda _: None
    """Gets each of the top-level run's events once it has been derived again."""
    on_call: OnCall | None = None
    """Gets every entry of each journal that is played, also those that led to no event."""
    replies: int = 0
    reworded: list[tuple[str, int]] = field(default_factory=list)
    """The runs and events whose prompts are not the ones that were sent."""
    reread: list[tuple[str, int, str]] = field(default_factory=list)
    """The runs and events that an earlier release read otherwise, each with the difference."""

    async def replay(self, run: str) -> None:
        """Raise DivergenceError at the first event that comes out otherwise."""
        stored = await read_run(self.runs, run)
        started = stored.entries[0].event()
        assert isinstance(started, ev.RunStarted)
        if started.scenario:
            replay = await in_slices(_Replay, self, stored.entries, stored.journal, started)
            await replay.play(self.on_event)
        else:
            for entry in stored.entries:
                self.on_event(entry)

    def workers(self, service: str) -> Workers:
        return self._recallers if service == "memory" else workers_of(service)

    @cached_property
    def _recallers(self) -> Workers:
        workers: Workers = service_module("memory").work(self.runs, self.settings)
        return workers


class _Replay:
    """The replay of one log. Each child run gets one of its own."""

    def __init__(
        self,
        replayer: Replayer,
        entries: list[LogEntry],
        journal: dict[str, Json],
        started: ev.RunStarted,
    ) -> None:
        self._replayer, self._entries, self._journal = replayer, entries, journal
        self._run = entries[0].run
        self._kind = machine_of(KINDS[started.scenario.get("kind", "conversation")].service)
        self._machine = self._kind(self._run, started)
        self._lenient = started.version in LENIENT_RELEASES
        self._last_reread = 0
        self._past: list[ev.Event] = [started]
        self._derived: deque[ev.Event] = deque()
        self._requests: dict[str, msg.Request] = {}
        self._fields: defaultdict[str, list[str]] = defaultdict(list)
        """The journal's fields, by the key of their request."""
        for name in sorted(journal):
            for key in possible_keys(name):
                self._fields[key].append(name)
        self._unlisted, self._unplayed = dict(journal), set(journal)

    async def play(self, on_event: Callable[[LogEntry], None]) -> msg.ChildEnded | None:
        """Derive each event again, and return what a child tells its parent."""
        try:
            await self._play_log(on_event)
            if self._replayer.on_call:
                await self._play_unanswered()
        finally:
            self._list_calls(sorted(self._unlisted), {})
        return self._machine.end_notice()

    async def _play_log(self, on_event: Callable[[LogEntry], None]) -> None:
        on_event(self._entries[0])
        async for entry in paced_async(self._entries[1:]):
            recorded = entry.event()
            if isinstance(recorded, ev.RunForked):
                await in_slices(self._follow_log, recorded)
                self._requests.clear()
            elif isinstance(recorded, _UNCAUSED):
                self._machine.fold([recorded])
            else:
                await self._derive(entry, recorded)
            self._past.append(recorded)
            on_event(entry)

    def _follow_log(self, recorded: ev.Event) -> None:
        self._machine = self._kind.from_log(self._run, [*self._past, recorded])
        self._derived.clear()

    async def _derive(self, entry: LogEntry, recorded: ev.Event) -> None:
        stopped = isinstance(recorded, ev.RunEnded) and recorded.reason in ("cancelled", "failed")
        if not self._derived:
            if stopped and not entry.cause:
                self._note_awaited()
                self._machine.fold([recorded])
                return
            try:
                decision = await in_slices(self._machine.step, await self._cause(entry))
            except NotRecordedError as error:
                # A second asking is the one call that such a release could not have made.
                tolerated = self._lenient and bool(self._fields.get(entry.cause.decode()))
                self._settle(entry, recorded, f"{error} was not recorded.", tolerated=tolerated)
                return
            self._derived.extend(decision.events)
            self._requests |= {request.key: request for request in decision.requests}
        derived = self._derived.popleft() if self._derived else None
        if derived is None:
            problem: str | None = f"the log has {recorded.type}, but nothing leads to it."
        else:
            problem = difference(recorded, derived, lenient=self._lenient)
        if problem:
            tolerated = self._lenient and self._was_read_otherwise(entry, recorded, derived)
            self._settle(entry, recorded, problem, tolerated=tolerated)

    def _was_read_otherwise(
        self, entry: LogEntry, recorded: ev.Event, derived: ev.Event | None
    ) -> bool:
        """Whether a difference can come from how an earlier release read a reply."""
        cause = entry.cause.decode()
        if not cause:
            # A person who speaks out of turn causes two events, of which this is the second.
            if self._last_reread == entry.seq - 1 and isinstance(self._past[-1], ev.SpeakerChosen):
                return isinstance(recorded, ev.TurnSpoken)
            return derived is not None and keeps_stale_values(recorded, derived)
        replies = [self._journal[name] for name in self._fields.get(cause, ())]
        if cause.startswith("{"):
            replies = [{"text": json.dumps(json.loads(cause), ensure_ascii=False)}]
        return bool(replies) and derived is not None and rests_on(recorded, derived, replies)

    def _settle(
        self, entry: LogEntry, recorded: ev.Event, problem: str, *, tolerated: bool
    ) -> None:
        if not tolerated:
            raise DivergenceError(entry, problem)
        self._last_reread = entry.seq
        self._replayer.reread.append((self._run, entry.seq, problem))
        self._follow_log(recorded)

    async def _cause(self, entry: LogEntry) -> msg.Message:
        key = entry.cause.decode()
        if not key:
            return msg.Proceed(run=self._run)
        try:
            if key.startswith("{"):
                given = json.loads(key)
                return msg.Message.by_tag[given.pop("type")].model_validate(given)
        except (ValueError, KeyError):
            raise DivergenceError(entry, "the outside input that caused it is damaged.") from None
        if key not in self._machine.waiting.keys:
            raise DivergenceError(entry, f"the log answers {key}, which the run does not ask for.")
        return await self._answer(key, entry.seq)

    async def _answer(self, key: str, seq: int) -> msg.Message:
        request = self._requests.pop(key, None) or self._machine.build_request(key)
        if isinstance(request, msg.Start):
            return await self._play_child(request)
        small = any(self._journal[name].get("small") for name in self._fields.get(key, ()))
        calls, reply = RecordedCalls(self._journal, key, small), None
        try:
            reply = await self._work(request, calls)
            # A request that is sent again after a restart is built anew, with any news since.
            if calls.reworded and key in self._machine.waiting.keys:
                calls = RecordedCalls(self._journal, key, small)
                reply = await self._work(self._machine.build_request(key), calls)
        finally:
            # A request that waits for a tool is played again, and gets further.
            rest = () if isinstance(reply, msg.ToolsWanted) else self._fields.get(key, ())
            self._replayer.replies += len(calls.prompts.keys() & self._unplayed)
            self._unplayed -= calls.prompts.keys()
            self._list_calls([*calls.prompts, *rest], calls.prompts)
        if calls.reworded:
            self._replayer.reworded.append((self._run, seq))
        if not isinstance(reply, msg.Reply):
            raise NotRecordedError(f"the answer to {key}")
        return reply

    async def _work(self, task: msg.Message | None, calls: RecordedCalls) -> msg.Message | None:
        while isinstance(task, msg.ModelRequest):
            task = await self._replayer.workers(task.service)[type(task)](task, calls)
        return task

    async def _play_child(self, start: msg.Start) -> msg.ChildEnded:
        runs = self._replayer.runs
        if entries := await runs.entries(start.child):
            child = _Replay(self._replayer, entries, await runs.journal(start.child), start.started)
            if end_notice := await child.play(lambda _: None):
                return end_notice
        raise NotRecordedError(f"the end of {start.child}")

    def _note_awaited(self) -> None:
        """Build the awaited requests that no step of the replay has sent."""
        for key in self._machine.waiting.keys:
            with suppress(ExpressionError):
                if key not in self._requests and (request := self._machine.build_request(key)):
                    self._requests[key] = request

    async def _play_unanswered(self) -> None:
        """Derive the calls that led to no event: those overtaken, too late, or still under way."""
        self._note_awaited()
        for key in list(self._requests):
            with suppress(NotRecordedError):
                await self._answer(key, len(self._entries))

    def _list_calls(self, names: list[str], prompts: dict[str, Prompt]) -> None:
        if on_call := self._replayer.on_call:
            for name in names:
                if entry := self._unlisted.pop(name, None):
                    on_call(self._run, name, entry, prompts.get(name))
