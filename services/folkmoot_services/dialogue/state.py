"""The state of a conversation: a fold of its events."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from folkmoot.domain import events as ev
from folkmoot.domain.anonymity import numbered
from folkmoot.domain.base import Json
from folkmoot.domain.conversation.protocol import entry_in_last
from folkmoot.domain.conversation.scenario import TRANSCRIPT_SHARE, Conversation
from folkmoot.domain.expressions import show
from folkmoot.domain.messages import Utterance
from folkmoot.domain.participants import names_by_id, participants
from folkmoot.domain.world import Assignments, world_after
from folkmoot_services.dialogue.transcript import Transcript


@dataclass(slots=True)
class Ballot:
    """A poll that is open."""

    move: str
    voters: tuple[str, ...]
    answers: Json = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)

    @property
    def open_for(self) -> list[str]:
        return [v for v in self.voters if v not in self.answers and v not in self.missing]


@dataclass(slots=True)
class DueSet:
    """A move that has been made, and the parts of its `set` that are not yet in the log."""

    event: ev.TurnSpoken | ev.PollClosed
    state: str
    move: str
    world: bool
    me: bool


@dataclass(slots=True)
class TurnOrder:
    """Who has spoken when, which is what routing goes by."""

    turn: int = 0
    last_speaker: str | None = None
    spoke_at: dict[str, int] = field(default_factory=dict)
    last_said: Utterance | None = None
    last_heard_by: tuple[str, ...] | None = None

    def add_turn(self, turn: ev.TurnSpoken, said: Utterance) -> None:
        self.turn += 1
        self.last_speaker, self.spoke_at[turn.agent] = turn.agent, self.turn
        self.last_said, self.last_heard_by = said, turn.heard_by


class ConversationState:
    """Where a conversation stands: in its protocol, in its transcript and in the current turn."""

    def __init__(self, scenario: Conversation, started: ev.RunStarted) -> None:
        parent = started.within
        self.parent_scope = parent.scope if parent else {}
        self._started = started
        self.protocol_state = scenario.effective_protocol.start
        self.turn = 0
        self.world = world_after({}, started)
        self.due_set: DueSet | None = None
        self.count: Counter[str] = Counter()
        self.counts_by_agent: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.last: dict[str, Json] = {}
        self.kept: defaultdict[str, Json] = defaultdict(dict)
        """For each agent, its poll answers, their `let` values, and what its moves `set`."""
        if parent:
            self.kept.update({agent: dict(own.kept) for agent, own in parent.minds.items()})
        self.moods: dict[str, str] = {}
        self.transcript = Transcript()
        self.spoken: list[ev.TurnSpoken | ev.PollClosed] = []
        self._whole_order, self._public_order = TurnOrder(), TurnOrder()
        self.turns_by_agent: Counter[str] = Counter()
        """How often each agent has spoken. A vote is no turn."""
        self.public_turns: Counter[str] = Counter()
        """The same, without the turns that only some heard."""
        self.times_asked: Counter[str] = Counter()
        """How often each agent has been given the floor or a ballot."""
        self._last_heard_by: dict[str, tuple[str, ...] | None] = {}
        self.closed_because: str | None = None
        self.verdicts: Json = {}
        self._configure(scenario, started.seed)
        self._next_turn()

    def fork(self, scenario: Conversation, seed: int) -> None:
        """Go on under another scenario. An open poll or a `set` that no longer fits is dropped."""
        self._configure(scenario, seed)
        if due := self.due_set:
            sets = self.set_of(due.state, due.move)
            due.world &= bool(sets and sets.world)
            due.me &= bool(sets and sets.me)
        if ballot := self.ballot:
            move = self.protocol.states.get(self.protocol_state, {}).get(ballot.move)
            if not (move and move.poll and self.agents.keys() >= set(ballot.voters)):
                self._next_turn()

    def _configure(self, scenario: Conversation, seed: int) -> None:
        self.scenario, self.protocol, self.seed = scenario, scenario.effective_protocol, seed
        self.agents = {agent.id: agent for agent in participants(scenario, self._started)}
        self.no_moves = dict.fromkeys((name for _, name, _ in self.protocol.moves()), 0)
        """A count of zero for the name of each move."""
        kept_names = (move.names_kept(name) for _, name, move in self.protocol.moves())
        self._nothing_kept = {name: None for names in kept_names for name in names}
        self._private_states = self.protocol.private_states()
        self.has_secret_moves = self.protocol.has_secret_moves
        self.names = (
            numbered(self.agents) if scenario.anonymous else names_by_id(self.agents.values())
        )
        """What prompts call each agent."""
        self.transcript.fixed_window = scenario.limits.window
        self.transcript.budget = int(scenario.limits.prompt_tokens * TRANSCRIPT_SHARE)

    def _next_turn(self) -> None:
        self.speaker: str | None = None
        self.ballot: Ballot | None = None
        self.refusals = 0
        self.refusal = ""
        self.awaited: set[str] = set()
        """The people who have been told that the run waits for them."""
        self.passed_over: set[str] = set()
        """Those who let this turn's deadline pass."""

    @property
    def is_in_private(self) -> bool:
        """Whether every move that can be spoken in this state has `heard_by`."""
        return self.protocol_state in self._private_states

    @property
    def order(self) -> TurnOrder:
        """The order of turns. In public it leaves out private states, lest it betray who spoke."""
        return self._whole_order if self.is_in_private else self._public_order

    def latest_heard_by(self, agent: str) -> Iterator[Json]:
        """Yield the values of `last` that come from moves which the agent heard."""
        for move, values in self.last.items():
            if (heard_by := self._last_heard_by[move]) is None or agent in heard_by:
                yield values

    @property
    def is_set_due(self) -> bool:
        return self.due_set is not None and (self.due_set.world or self.due_set.me)

    def set_of(self, state: str, move: str) -> Assignments | None:
        """Return a move's `set`. After a fork the move may be gone."""
        found = self.protocol.states.get(state, {}).get(move)
        return found.set if found else None

    def kept_by(self, agent: str) -> Json:
        """Return the values that are kept on the agent. Each is none until it has one."""
        return self._nothing_kept | self.kept[agent]

    def is_out_of_turns(self, agent: str) -> bool:
        cap = self.scenario.limits.turns_each
        return bool(cap and self.turns_by_agent[agent] >= cap)

    def apply(self, event: ev.Event, seq: int) -> None:
        match event:
            case ev.TurnSpoken():
                self._apply_turn(event, seq)
            case ev.SpeakerChosen():
                self.speaker, self.refusals, self.refusal = event.agent, 0, ""
                self.times_asked[event.agent] += 1
                if event.recap:
                    self.transcript.set_running_recap(event.recap)
                if event.mood:
                    self.moods[event.agent] = event.mood
            case ev.MoveRefused() if event.agent == self.speaker:
                self.refusals, self.refusal = self.refusals + 1, event.reason
            case ev.PersonAwaited():
                self.awaited.add(event.agent)
            case ev.TurnMissed():
                self.speaker = None
                self.awaited.discard(event.agent)
                self.passed_over.add(event.agent)
            case ev.NewsArrived():
                news = Utterance(speaker=event.source or "(news)", text=event.text)
                self.transcript.add(news, seq)
                for order in (self._whole_order, self._public_order):
                    order.last_said, order.last_heard_by = news, None
            case ev.TalkRecapped():
                self.transcript.set_recap(event.recap, event.lines)
            case ev.TalkClosed():
                self.closed_because = event.reason
            case ev.PollOpened():
                self.ballot = Ballot(event.poll, event.voters)
                self.times_asked.update(event.voters)
            case ev.AnswerGiven() | ev.AnswerMissed():
                self._apply_answer(event)
            case ev.PollClosed():
                self._apply_poll(event, seq)
            case ev.RunForked():
                self.world = world_after(self.world, event)
            case ev.WorldChanged():
                self.world = world_after(self.world, event)
                if self.due_set:
                    self.due_set.world = False
            case ev.ValuesKept():
                for agent, values in event.kept.items():
                    self.kept[agent] |= values
                self.due_set = None

    def _apply_turn(self, turn: ev.TurnSpoken, seq: int) -> None:
        self.counts_by_agent[turn.agent][turn.move] += 1
        self.turns_by_agent[turn.agent] += 1
        if turn.heard_by is None:
            self.public_turns[turn.agent] += 1
        name = self.names.get(turn.agent, turn.agent)
        utterance = Utterance(
            speaker=name, text=turn.text, terms=show(turn.fields), agent=turn.agent
        )
        self.transcript.add(utterance, seq, turn.heard_by)
        self._whole_order.add_turn(turn, utterance)
        if not self.is_in_private:
            self._public_order.add_turn(turn, utterance)
        self._record_move(turn, turn.state)
        if self.scenario.protocol is None:
            self.transcript.watch_for_stall(turn.text)

    def _apply_answer(self, event: ev.AnswerGiven | ev.AnswerMissed) -> None:
        answer = event.answer if isinstance(event, ev.AnswerGiven) else None
        if event.agent is None:
            self.verdicts[event.question] = answer
        elif self.ballot:
            self.awaited.discard(event.agent)
            if isinstance(event, ev.AnswerGiven):
                self.ballot.answers[event.agent] = answer
            else:
                self.ballot.missing.add(event.agent)

    def _apply_poll(self, poll: ev.PollClosed, seq: int) -> None:
        for voter in (*poll.answers, *poll.missing):
            self.counts_by_agent[voter][poll.poll] += 1
            self.kept[voter] |= {poll.poll: poll.answers.get(voter), **poll.let.get(voter, {})}
        for name, agents in poll.cleared.items():
            for agent in agents:
                self.kept[agent][name] = None
        self.transcript.add_poll(poll, seq)
        is_public = poll.heard_by is None
        for order in (self._whole_order, self._public_order) if is_public else (self._whole_order,):
            order.turn += 1
            if poll.tally and is_public:
                order.last_said, order.last_heard_by = self.transcript.utterances[-1], None
        self._record_move(poll, poll.state or self.protocol_state)

    def _record_move(self, event: ev.TurnSpoken | ev.PollClosed, state: str) -> None:
        move, values = entry_in_last(event)
        self.last[move] = values
        self.spoken.append(event)
        self.count[move] += 1
        self._last_heard_by[move] = event.heard_by
        self.due_set = None
        if sets := self.set_of(self.protocol_state, move):
            self.due_set = DueSet(event, self.protocol_state, move, bool(sets.world), bool(sets.me))
        self.protocol_state, self.turn = state, self.turn + 1
        self._next_turn()
