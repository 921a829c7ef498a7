"""Lets the person at the terminal speak for a human agent."""

import asyncio
import re
import shlex
from collections.abc import Sequence
from contextlib import AbstractContextManager

from folkmoot.bus.run_store import LogEntry
from folkmoot.deployment import run_input
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.expressions import show
from folkmoot.domain.participants import participants
from folkmoot.domain.questions.answers import AnswerError
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot.domain.validation import parse_scenario
from folkmoot.errors import FolkmootError
from folkmoot_services.cli.human_input.draft import Choice, Draft, choices_of, menu
from folkmoot_services.cli.human_input.keyboard import Keyboard
from folkmoot_services.cli.terminal import complain, err, note, safe

_AS = re.compile(r"/as\s+(\S+)\s*")
_HELD_WORDS_SECONDS = 0.5
"""Seconds for words that were sent while the run was paused to answer the wait first."""


def how_to_answer(run: str, wait: ev.PersonAwaited) -> str:
    """Return the `say` command that answers a wait."""
    moves = list(wait.moves.values())
    # The lone field of a poll is given as the text.
    fields_in_text = 1 if any("ask" in move for move in moves) else 0
    words = "" if wait.call else " TEXT"
    options = " --move MOVE" if len(moves) > 1 else ""
    if any(len(move.get("fields", ())) > fields_in_text for move in moves):
        options += " --field NAME=VALUE"
    return f"folkmoot say {run} --as {shlex.quote(wait.agent)}{options}{words}"


def announce(name: str, wait: ev.PersonAwaited) -> None:
    limit = f", for {show(wait.deadline)} s" if wait.deadline else ""
    err.print(safe(f"\nWaiting for {name}{limit}.", "bold"))
    for line in menu(choices_of(wait)):
        err.print(safe(line))


class LiveInput(AbstractContextManager["LiveInput"]):
    """Standard input as the voice of a run's human agents.

    A terminal is read all the time, so that people can interject. A pipe is read one line for
    each time that the run waits.
    """

    def __init__(self, deployment: Deployment, run: str) -> None:
        self._deployment, self._run = deployment, run
        self._keyboard = Keyboard()
        self._people: dict[str, Agent] = {}
        self._protocol: dict[str, Choice] = {}
        self._waits: dict[str, ev.PersonAwaited] = {}
        self._answered: set[str] = set()
        """The people whose words are on their way to the run."""
        self._asking: tuple[ev.PersonAwaited, Draft] | None = None
        self._announced = 0
        self._wanted = asyncio.Event()
        self._listener: asyncio.Task[None] | None = None
        self._input_ended = self._hinted = self._was_resumed = False

    async def notice(self, entries: Sequence[LogEntry]) -> None:
        """Take note of the run's new events."""
        for entry in entries:
            if entry.is_a("run.started") or entry.is_a("run.forked"):
                self._find_people(entry)
            elif self._people:
                self._track(entry.event())
        if not self._people:
            return
        # A resume shows the whole log, page by page. Only a wait at its very end is open.
        infos = await self._deployment.runs.infos([self._run])
        live = bool(infos) and infos[0].status in ("running", "waiting")
        if not live or (self._listener is None and infos[0].seq > entries[-1].seq):
            self._wanted.clear()
            return
        if self._listener is None:
            self._welcome()
            self._listener = asyncio.create_task(self._listen())
        self._ask()

    def __exit__(self, *_: object) -> None:
        if self._listener:
            self._listener.cancel()

    def _find_people(self, entry: LogEntry) -> None:
        self._people = {}
        setup = entry.event()
        assert isinstance(setup, ev.Setup)
        if isinstance(setup, ev.RunStarted):
            self._started = setup
        if b'"human"' not in entry.raw:
            return
        scenario = parse_scenario(setup.scenario)
        agents = participants(scenario, self._started)
        if isinstance(scenario, Conversation):
            self._protocol = {
                name: Choice(
                    fields=dict.fromkeys(move.fields, ResolvedField()),
                    needs_words=move.text is None,
                )
                for _, name, move in scenario.effective_protocol.moves()
            }
        self._people = {agent.id: agent for agent in agents if agent.driver == "human"}

    def _track(self, event: ev.Event) -> None:
        match event:
            case ev.PersonAwaited():
                self._waits[event.agent] = event
                self._answered.discard(event.agent)
                self._was_resumed = False
            case ev.MoveRefused():
                self._answered.discard(event.agent)
            case ev.TurnMissed() | ev.AnswerGiven() | ev.AnswerMissed():
                self._waits.pop(event.agent or "", None)
            case ev.ToolDecided() | ev.ToolReturned():
                self._waits = {who: w for who, w in self._waits.items() if w.call != event.key}
            case ev.TurnSpoken() | ev.PollClosed():
                self._waits = {who: wait for who, wait in self._waits.items() if wait.call}
            case ev.RunEnded():
                self._waits.clear()
            case ev.RunResumed():
                self._was_resumed = True

    def _welcome(self) -> None:
        if not self._keyboard.is_terminal or self._keyboard.in_background:
            return
        first, *others = self._people.values()
        names = " and ".join(person.name for person in self._people.values())
        note(f"\nYou speak for {names}. Type at any time, and press Enter.")
        if others:
            note(f"Out of turn you are {first.name}; for another, begin with /as {others[0].id}")
        elif first.private:
            note(f"Known only to you: {show(first.private)}")

    def _ask(self) -> None:
        """Put the first unanswered wait to the person, unless that has been done."""
        wait = next((w for who, w in self._waits.items() if who not in self._answered), None)
        if wait is None:
            self._asking = None
            self._wanted.clear()
            return
        self._wanted.set()
        if self._asking is None or self._asking[0] is not wait:
            scripted = [name for name, choice in self._protocol.items() if not choice.needs_words]
            self._asking = wait, Draft(choices_of(wait, scripted), awaited=True)
            if wait.seq != self._announced:
                self._announced = wait.seq
                announce(self._people[wait.agent].name, wait)
            self._prompt()

    def _prompt(self) -> None:
        if self._asking is None:
            return
        wait, draft = self._asking
        if self._input_ended or self._keyboard.in_background:
            if not self._hinted:
                self._hinted = True
                note(f"No input here. To answer: {how_to_answer(self._run, wait)}")
        elif self._keyboard.is_terminal:
            err.print(safe(f"{draft.question or 'Enter to go on'}> ", "bold"), end="")

    async def _listen(self) -> None:
        piped = not self._keyboard.is_terminal
        if piped and self._was_resumed:
            await asyncio.sleep(_HELD_WORDS_SECONDS)
        while not self._input_ended:
            try:
                if piped:
                    await self._wanted.wait()
                if (line := await self._keyboard.line()) is None:
                    self._input_ended = True
                elif not piped:
                    await self._take_typed(line)
                elif line:
                    await self._take_piped(line)
            except (AnswerError, FolkmootError) as error:
                complain(str(error))
                if self._asking:
                    self._prompt()
                else:
                    self._ask()
        self._prompt()

    async def _take_piped(self, line: str) -> None:
        # The wait that this line was read for may have passed; the line then serves the next.
        while self._asking is None:
            await self._wanted.wait()
        wait, draft = self._asking
        draft.take_line(line)
        is_only_a_move = line.startswith("/") or line.isdigit() or (wait.call and draft.move)
        if not (draft.text or draft.fields or is_only_a_move):
            draft.text = line
        await self._send(wait.agent, draft)

    async def _take_typed(self, line: str) -> None:
        who = _AS.match(line) if len(self._people) > 1 else None
        if self._asking and not who:
            wait, draft = self._asking
            if line:
                draft.take_reply(line)
            if draft.question:
                self._prompt()
            else:
                await self._send(wait.agent, draft)
        elif line:
            draft = Draft(self._protocol, awaited=False)
            draft.take_line(line[who.end() :] if who else line)
            await self._send(who[1] if who else next(iter(self._people)), draft)

    async def _send(self, agent: str, draft: Draft) -> None:
        self._answered.add(agent)
        self._ask()
        try:
            control = self._deployment.control
            await run_input.say(control, self._run, agent, draft.text, draft.move, draft.fields)
        except FolkmootError:
            self._answered.discard(agent)
            raise
