"""Derives a run again from its scenario, its seed and its recorded replies, and compares.

The services' own machines and workers do the deriving. Only the bus is left out: the log says
which reply came next, and the journal answers for the model.
"""

import json
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from folkmoot.bus.runs import Entry, Runs
from folkmoot.calls import Work, completion_of, fingerprint, possible_keys
from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.base import Json
from folkmoot.domain.kinds import KINDS
from folkmoot.domain.machine import Machine
from folkmoot.errors import FolkmootError
from folkmoot.models.types import Completion, Embedded, ModelInfo, Prompt

_UNCAUSED = (ev.RunPaused, ev.RunResumed)
_SHOWN = 200


class DivergenceError(FolkmootError):
    def __init__(self, run: str, seq: int, problem: str) -> None:
        self.run, self.seq = run, seq
        super().__init__(f"The replay diverges at event {seq} of {run}: {problem}")


class _NotRecordedError(Exception):
    pass


@dataclass(slots=True)
class Replayer:
    runs: Runs
    machines: Mapping[str, type[Machine[Any]]]
    """By the name of their service."""
    workers: Mapping[str, Mapping[type[msg.ModelRequest], Work]]
    on_event: Callable[[Entry], None]
    """Gets each of the top-level run's events once it has been derived again."""
    replies: int = 0
    reworded: list[tuple[str, int]] = field(default_factory=list)
    """The runs and events whose prompts are not the ones that were sent."""

    async def replay(self, run: str) -> None:
        """Raise DivergenceError at the first event that comes out otherwise."""
        meta = await self.runs.meta(run)
        entries = await self.runs.entries(run, upto=int(meta["seq"]))
        started = entries[0].event()
        assert isinstance(started, ev.RunStarted)
        if started.scenario:
            await _Replay(self, entries, started, self.on_event).play(await self.runs.journal(run))
        else:
            for entry in entries:
                self.on_event(entry)


class _Replay:
    def __init__(
        self,
        replayer: Replayer,
        entries: list[Entry],
        started: ev.RunStarted,
        on_event: Callable[[Entry], None],
    ) -> None:
        self._replayer, self._entries, self._on_event = replayer, entries, on_event
        self._run = entries[0].run
        self._kind = replayer.machines[KINDS[started.scenario.get("kind", "conversation")].service]
        self._machine = self._kind(self._run, started)
        self._past: list[ev.Event] = [started]
        self._derived: deque[ev.Event] = deque()
        self._requests: dict[str, msg.Request] = {}
        self._journal: dict[str, Json] = {}
        self._small: set[str] = set()

    async def play(self, journal: dict[str, Json]) -> msg.ChildEnded | None:
        """Return what a child tells its parent."""
        self._journal = journal
        for step in (step for step, reply in journal.items() if reply.get("small")):
            self._small.update(possible_keys(step))
        self._on_event(self._entries[0])
        for entry in self._entries[1:]:
            recorded = entry.event()
            if isinstance(recorded, ev.RunForked):
                self._machine = self._kind.from_log(self._run, [*self._past, recorded])
                self._derived.clear()
                self._requests.clear()
            elif isinstance(recorded, _UNCAUSED):
                self._machine.fold([recorded])
            else:
                await self._derive(entry, recorded)
            self._past.append(recorded)
            self._on_event(entry)
        return self._machine.farewell()

    async def _derive(self, entry: Entry, recorded: ev.Event) -> None:
        stopped = isinstance(recorded, ev.RunEnded) and recorded.reason in ("cancelled", "failed")
        if not self._derived:
            if stopped and not entry.cause:
                self._machine.fold([recorded])
                return
            decision = self._machine.step(await self._cause(entry))
            self._derived.extend(decision.events)
            self._requests |= {request.key: request for request in decision.requests}
        if not self._derived:
            raise self._diverged(entry, f"the log has {recorded.type}, but nothing leads to it.")
        if difference := _difference(recorded, self._derived.popleft()):
            raise self._diverged(entry, difference)

    def _diverged(self, entry: Entry, problem: str) -> DivergenceError:
        return DivergenceError(self._run, entry.seq, problem)

    async def _cause(self, entry: Entry) -> msg.Message:
        key = entry.cause.decode()
        if not key:
            return msg.Proceed(run=self._run)
        try:
            if key.startswith("{"):
                given = json.loads(key)
                return msg.Message.types[given.pop("type")].model_validate(given)
        except (ValueError, KeyError):
            raise self._diverged(entry, "the outside input that caused it is damaged.") from None
        if key not in self._machine.waiting.keys:
            raise self._diverged(entry, f"the log answers {key}, which the run does not ask for.")
        try:
            return await self._answer(entry, key)
        except _NotRecordedError as error:
            raise self._diverged(entry, f"{error} was not recorded.") from None

    async def _answer(self, entry: Entry, key: str) -> msg.Message:
        request = self._requests.pop(key, None) or self._machine.request(key)
        if isinstance(request, msg.Start):
            return await self._play_child(request)
        reply, calls = await self._work(request, key)
        # A request that is sent again after a restart is built anew, with any news since.
        if calls.reworded:
            reply, calls = await self._work(self._machine.request(key), key)
        self._replayer.replies += calls.made
        if calls.reworded:
            self._replayer.reworded.append((self._run, entry.seq))
        return reply

    async def _work(self, task: msg.Message | None, key: str) -> tuple[msg.Message, "_Recorded"]:
        calls = _Recorded(self._journal, key, key in self._small)
        while isinstance(task, msg.ModelRequest):
            task = await self._replayer.workers[task.service][type(task)](task, calls)
        if not isinstance(task, msg.Reply):
            raise _NotRecordedError(f"the answer to {key}")
        return task, calls

    async def _play_child(self, start: msg.Start) -> msg.ChildEnded:
        runs = self._replayer.runs
        if entries := await runs.entries(start.child):
            child = _Replay(self._replayer, entries, start.started, lambda _: None)
            if farewell := await child.play(await runs.journal(start.child)):
                return farewell
        raise _NotRecordedError(f"the end of {start.child}")


def _difference(recorded: ev.Event, derived: ev.Event) -> str | None:
    was, now = json.loads(recorded.body()), json.loads(derived.body())
    was.pop("usage", None)
    for key in was | now:
        if was.get(key) != now.get(key):
            old, new = (json.dumps(e.get(key), ensure_ascii=False)[:_SHOWN] for e in (was, now))
            return f"`{key}` of {recorded.type} is {old} in the log, but {new} in the replay."
    return None


class _Recorded:
    """Answers a request's calls from the journal."""

    def __init__(self, journal: dict[str, Json], key: str, small: bool) -> None:
        self._journal, self._key = journal, key
        self.model = ModelInfo("the journal", small, "")
        self.made = 0
        self.reworded = False

    def _entry(self, step: str, *needed: str) -> Json:
        entry = self._journal.get(f"{self._key}/{step}")
        if entry is None or not (entry.get("overflow") or entry.keys() >= set(needed)):
            raise _NotRecordedError(f"the reply to {self._key}/{step}")
        return entry

    async def complete(self, step: str, prompt: Prompt) -> Completion:
        entry = self._entry(step, "text", "model", "input_tokens", "output_tokens")
        self.made += 1
        self.reworded |= entry.get("prompt") != fingerprint(prompt)
        return completion_of(entry)

    async def once(self, step: str, produce: Callable[[], Awaitable[Any]]) -> Any:
        return self._entry(step, "result")["result"]

    async def embed(self, texts: list[str]) -> Embedded:
        raise _NotRecordedError(f"an embedding for {self._key}")
