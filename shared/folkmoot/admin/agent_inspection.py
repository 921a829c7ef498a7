"""Shows what an agent remembers, and interviews it. Nothing here changes a run's log."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

from folkmoot.admin.interview_panel import put_question
from folkmoot.bus.interviews import Exchange, InterviewStore
from folkmoot.bus.names import timestamp
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.anonymity import YOU
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.expressions import UNDECIDED, ExpressionError, show, template
from folkmoot.domain.memory import PINNED, Retrieval
from folkmoot.domain.participants import all_agents, find_agent_id, names_by_id
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.society.scenario import Society
from folkmoot.domain.validation import parse_scenario
from folkmoot.domain.words import shorten
from folkmoot.errors import InputError
from folkmoot.memory.final_state import FinalAgentState, final_state
from folkmoot.memory.projection import Memory
from folkmoot.memory.snapshots import Snapshot, read_log

MAX_QUERY = 20_000

_MIN_RELEVANT_MEMORIES = 8
_LATEST_MEMORIES = 3
_EARLIER_EXCHANGES, _EXCHANGE_TOKENS = 6, 100

_Ranker = Callable[[str | None, str, Retrieval], Awaitable[list[tuple[int, float]]]]
"""Gives the positions and scores of an agent's best memories, or with no agent, of passages."""


class Match(Frozen):
    """A memory or a passage that fits a query."""

    text: str
    score: float
    """Standard deviations above this agent's average memory."""


class RecallResult(Frozen):
    """The memories that fit a query, best first."""

    query: str
    memories: tuple[Match, ...]
    background: tuple[Match, ...] = ()
    """The passages of the scenario's documents that would come with them."""


class MemoryRecord(Frozen):
    """A memory, or with the action `reflected`, an opinion that replaced `before`."""

    seq: int
    round: int | None
    source: str
    target: str
    action: str
    content: str
    importance: float | None = None
    before: str | None = None


@asynccontextmanager
async def memory_search(
    deployment: Deployment, run: str, agent: str, top: int | None = None
) -> AsyncIterator[Callable[[str], Awaitable[RecallResult]]]:
    """Yield a function that ranks an agent's memories. `top` defaults to the scenario's."""
    state, agent = await _load(deployment, run, agent)
    setup, memories = state.snapshot.setup, state.snapshot.memories_of(agent)
    if top is not None and top < 1:
        raise InputError("Ask for at least one memory.")
    top = top or setup.retrieval.top or Retrieval().top
    weights = setup.retrieval.model_copy(update={"top": top})

    async with _ranker(deployment, state.snapshot) as rank:

        async def search(query: str) -> RecallResult:
            query = _checked(query, "query")
            best_memories = tuple(
                Match(text=setup.text(memories[i]), score=score)
                for i, score in await rank(agent, query, weights)
            )
            best_passages = tuple(
                Match(text=setup.text(setup.background[i]), score=score)
                for i, score in await rank(None, query, weights.of_passages())
            )
            return RecallResult(query=query, memories=best_memories, background=best_passages)

        yield search


async def list_memories(deployment: Deployment, run: str, agent: str) -> list[MemoryRecord]:
    """Return all of the agent's memories and reflections, oldest first."""
    state, agent = await _load(deployment, run, agent)
    memories = state.snapshot.memories_of(agent).listed()
    records = [MemoryRecord(**memory._asdict()) for memory in memories]
    for event in state.reflections[agent]:
        opinion = Memory(event.seq, event.round, agent, "", "reflected", event.after)
        fields = opinion._asdict() | {"importance": None, "before": event.before}
        records.append(MemoryRecord(**fields))
    return sorted(records, key=lambda record: record.seq)


async def list_interviews(deployment: Deployment, run: str, agent: str) -> list[Exchange]:
    """Return what the agent has been asked, oldest first."""
    agents = await deployment.runs.participants(run)
    agent = find_agent_id(agent, names_by_id(agents), run)
    return await InterviewStore(deployment.runs, run).exchanges(agent)


async def interview(
    deployment: Deployment,
    run: str,
    agent: str,
    question: str,
    round_: int | None = None,
    *,
    follow_up: bool = False,
) -> str:
    """Ask the agent as it stood after a society's round, or else as it now stands.

    In a `follow_up` it remembers its earlier interviews, but for those of later rounds.
    """
    question = _checked(question, "question")
    upto, round_ = await _end_of_round(deployment, run, round_)
    state, agent = await _load(deployment, run, agent, upto)
    panel, seed = await _panel_of_one(deployment, state, agent, question)
    if follow_up:
        exchanges = await InterviewStore(deployment.runs, run).exchanges(agent)
        earlier = [each for each in exchanges if (each.round or 0) <= (round_ or 0)]
        panel["data"]["setting"] += _as_reminder(earlier[-_EARLIER_EXCHANGES:])
    asked = Exchange(agent=agent, round=round_, question=question, answer="", at=timestamp())
    return await put_question(deployment, run, panel, seed, asked)


async def _end_of_round(
    deployment: Deployment, run: str, round_: int | None
) -> tuple[int, int | None]:
    """Return the last event of a round, and the round. None asks for the newest, if any."""
    meta = await deployment.control.top_level(run)
    if meta["kind"] != "society":
        if round_ is not None:
            raise InputError(f"Only a society has rounds, and {run} is a {meta['kind']}.")
        return 0, None
    newest, last = 0, 1
    async for entry in read_log(deployment.runs, run, 1, int(meta["seq"])):
        if entry.is_a("phase.started") and isinstance(event := entry.event(), ev.PhaseStarted):
            if round_ is not None and 0 <= round_ < event.round:
                return last, round_
            newest = event.round
        elif entry.is_a("phase.closed"):
            last = entry.seq
    if round_ not in (None, newest):
        raise InputError(f"There is no round {round_}. Use 0, the start, to {newest}.")
    return 0, newest


def _as_reminder(exchanges: list[Exchange]) -> str:
    lines = (
        f"\nYou were asked: {shorten(each.question, _EXCHANGE_TOKENS)}"
        f"\nYou answered: {shorten(each.answer, _EXCHANGE_TOKENS)}"
        for each in exchanges
    )
    return "\n\nEarlier in this interview:" + "".join(lines) if exchanges else ""


async def _panel_of_one(
    deployment: Deployment, state: FinalAgentState, agent: str, question: str
) -> tuple[Json, int]:
    """Return a scenario that puts the question to the agent in this state, and its seed."""
    run, setup_seq = state.snapshot.run, state.snapshot.setup_seq
    (started,) = await deployment.runs.events(run, upto=1)
    (setup,) = await deployment.runs.events(run, setup_seq - 1, setup_seq)
    assert isinstance(setup, ev.Setup)
    assert isinstance(started, ev.RunStarted)
    scenario = await asyncio.to_thread(parse_scenario, setup.scenario)
    people = await asyncio.to_thread(all_agents, scenario, started)
    person = next(one for one in people if one.id == agent)
    if person.driver != "model":
        raise InputError(f"No model speaks for {person.name}, whose driver is {person.driver}.")
    agent_state = state.agent_states.of(agent)
    aliases = {agent: YOU} if scenario.anonymous else None
    relevant = await _relevant_memories(deployment, state.snapshot, agent, question)
    memories = [*agent_state.pinned, *(state.snapshot.setup.text(m, aliases) for m in relevant)]
    if kept := _own_answers(scenario, agent_state.kept):
        memories.append(f"{YOU if aliases else person.name} last answered: {show(kept)}")
    current = {"memories": memories, "stance": agent_state.opinion or person.stance}
    # An interview must not act in the agent's name.
    own = person.model_dump(mode="json", exclude={"tools"}, exclude_defaults=True)
    inherited = {"model", "sampling", "prompts", "polish", "language", "anonymous"}
    panel = scenario.model_dump(mode="json", include=inherited, exclude_defaults=True) | {
        "kind": "panel",
        "name": "interview",
        "agents": [own | current],
        # As data, so that neither is taken for a template.
        "data": {"setting": _render_setting(scenario, person), "ask": question},
        "setting": "{{ data.setting }}",
        "question": {"ask": "{{ data.ask }}"},
        "memory": {"top": min(len(memories), 100)},
        "limits": scenario.limits.model_dump(include={"attempts", "prompt_tokens"}),
    }
    return panel, setup.seed


async def _load(
    deployment: Deployment, run: str, agent: str, upto: int = 0
) -> tuple[FinalAgentState, str]:
    """Return the state of a top-level run's agents, and the id of the one named."""
    await deployment.control.top_level(run)
    state = await final_state(deployment.runs, run, upto)
    return state, state.snapshot.agent(agent)


def _own_answers(scenario: Scenario, kept: Json) -> Json:
    """Leave out what a `set`, a group's outcome or a plugin keeps, which no agent is told."""
    phases = scenario.round_phases if isinstance(scenario, Society) else ()
    asked = {name for phase in phases for q in phase.questions() for name in (q.name, *q.let)}
    return {name: value for name, value in kept.items() if name in asked and value is not None}


def _checked(text: str, noun: str) -> str:
    if not text.strip() or len(text) > MAX_QUERY:
        raise InputError(f"Write a {noun} of 1 to {MAX_QUERY:,} characters.")
    return text.encode(errors="replace").decode()


@asynccontextmanager
async def _ranker(deployment: Deployment, snapshot: Snapshot) -> AsyncIterator[_Ranker]:
    # Listing memories should not wait for numpy and the model's SDK to be imported.
    from folkmoot.llm.client import ModelClient
    from folkmoot.memory.search import Search

    async with aclosing(ModelClient(deployment.settings)) as models:
        search = Search(deployment.runs, deployment.settings)
        yield partial(search.best, snapshot, endpoint=models.embed)


async def _relevant_memories(
    deployment: Deployment, snapshot: Snapshot, agent: str, question: str
) -> list[Memory]:
    """Return the passages and memories that fit the question, and the latest memories."""
    setup, memories = snapshot.setup, snapshot.memories_of(agent)
    top = min(max(setup.retrieval.top, _MIN_RELEVANT_MEMORIES), 50)
    memory_weights = setup.retrieval.model_copy(update={"top": top})
    passage_weights = setup.retrieval.of_passages()
    positions, passages = list(range(len(memories))), setup.background
    if len(memories) > top + _LATEST_MEMORIES or len(passages) > passage_weights.top:
        async with _ranker(deployment, snapshot) as rank:
            best = [i for i, _ in await rank(agent, question, memory_weights)]
            positions = sorted({*best, *positions[-_LATEST_MEMORIES:]})
            passages = [passages[i] for i, _ in await rank(None, question, passage_weights)]
    return [*passages, *(memories[i] for i in positions if memories[i].action != PINNED)]


def _render_setting(scenario: Scenario, agent: Agent) -> str:
    """Return the setting, leaving open what depends on the moment of the run."""
    program = template(scenario.setting)
    known = {"data": scenario.data, "me": agent.own()}
    for scope in (known, {"data": scenario.data}):
        with suppress(ExpressionError):
            return str(program.evaluate(dict.fromkeys(program.names, UNDECIDED) | scope))
    return ""
