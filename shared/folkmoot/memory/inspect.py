"""Shows what an agent remembers, and interviews it. Nothing here changes the run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from folkmoot.domain import events as ev
from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Frozen, Json
from folkmoot.domain.expressions import UNDECIDED, ExpressionError, show, template
from folkmoot.domain.kinds import parse_scenario
from folkmoot.domain.memory import Retrieval
from folkmoot.domain.scenario import Scenario
from folkmoot.errors import InputError, UnavailableError, UnknownRunError
from folkmoot.memory.logs import Logs, Snapshot
from folkmoot.system import System, new_run_id

if TYPE_CHECKING:
    from folkmoot.memory.search import Hits

MAX_QUERY = 20_000

_RELEVANT, _LATEST, _ANSWERS = 8, 3, 12

_Find = Callable[[str | None, str, Retrieval], Awaitable["Hits"]]


class Match(Frozen):
    text: str
    score: float
    """Standard deviations above this agent's average memory."""


class Recalled(Frozen):
    """The memories that a query brings to mind, best first."""

    query: str
    memories: tuple[Match, ...]


class Remembered(Frozen):
    """A memory, or with the action `reflected`, an opinion that replaced `before`."""

    seq: int
    round: int | None
    source: str
    target: str
    action: str
    content: str
    importance: float | None = None
    before: str | None = None


async def recall(
    system: System, run: str, agent: str, queries: Iterable[str], top: int | None = None
) -> list[Recalled]:
    """Rank the agent's memories for each query. `top` defaults to the scenario's."""
    async with recalling(system, run, agent, top) as find:
        return [await find(query) for query in queries]


@asynccontextmanager
async def recalling(
    system: System, run: str, agent: str, top: int | None = None
) -> AsyncIterator[Callable[[str], Awaitable[Recalled]]]:
    """Yield a function of a query, for queries that come one by one."""
    at, agent = await _open(system, run, agent)
    past, weights = at.past(agent), at.origin.retrieval
    if top is not None and top < 1:
        raise InputError("Ask for at least one memory.")
    weights = weights.model_copy(update={"top": top or weights.top or Retrieval().top})

    async with _searching(system, at) as find:

        async def one(query: str) -> Recalled:
            hits = await find(agent, _checked(query, "query"), weights)
            found = (Match(text=at.origin.text(past[i]), score=score) for i, score in hits)
            return Recalled(query=query, memories=tuple(found))

        yield one


async def remembered(system: System, run: str, agent: str) -> list[Remembered]:
    """Return all of the agent's memories and reflections, oldest first."""
    at, agent = await _open(system, run, agent)
    found = [Remembered(**memory._asdict()) for memory in at.past(agent).since()]
    for event in await _events(system, at, "opinion.formed"):
        if isinstance(event, ev.OpinionFormed) and event.agent == agent:
            when: Json = {"seq": event.seq, "round": event.round, "before": event.before}
            found.append(
                Remembered(**when, source=agent, target="", action="reflected", content=event.after)
            )
    return sorted(found, key=lambda memory: memory.seq)


async def interview(system: System, run: str, agent: str, text: str) -> str:
    """Ask the agent as it now stands, in a panel of one that is removed afterwards."""
    text = _checked(text, "question")
    at, agent = await _open(system, run, agent)
    setup = await system.runs.setup(run)
    scenario = await asyncio.to_thread(parse_scenario, setup.scenario)
    person = next(a for a in scenario.people(setup.seed) if a.id == agent)
    if person.driver != "model":
        raise InputError(f"No model speaks for {person.name}, whose driver is {person.driver}.")
    memories = [*await _in_mind(system, at, agent, text), *await _answers(system, at, agent)]
    stance = at.memories.opinions.get(agent) or person.stance
    mind = {"memories": memories, "stance": stance}
    shared = {"model", "sampling", "prompts"}
    panel = scenario.model_dump(mode="json", include=shared, exclude_defaults=True) | {
        "kind": "panel",
        "name": "interview",
        "agents": [person.model_dump(mode="json", exclude_defaults=True) | mind],
        # As data, so that neither is taken for a template.
        "data": {"setting": _setting(scenario, person), "ask": text},
        "setting": "{{ data.setting }}",
        "question": {"ask": "{{ data.ask }}"},
        "memory": {"top": len(memories)},
        "limits": scenario.limits.model_dump(include={"attempts", "prompt_tokens"}),
    }
    return await _answer_of(system, panel, setup.seed)


async def _open(system: System, run: str, agent: str) -> tuple[Snapshot, str]:
    await system.control.top_level(run)
    at = await Logs(system.runs).at(run)
    return at, at.agent(agent)


def _checked(text: str, noun: str) -> str:
    if not text.strip() or len(text) > MAX_QUERY:
        raise InputError(f"Write a {noun} of 1 to {MAX_QUERY:,} characters.")
    return text.encode(errors="replace").decode()


async def _events(system: System, at: Snapshot, *types: str) -> list[ev.Event]:
    entries = await system.runs.entries(at.identity[0], 1, at.upto) if at.upto > 1 else []
    return [entry.event() for entry in entries if any(map(entry.is_a, types))]


@asynccontextmanager
async def _searching(system: System, at: Snapshot) -> AsyncIterator[_Find]:
    from folkmoot.memory.search import Search
    from folkmoot.models.client import Models

    async with aclosing(Models(system.settings)) as models:
        yield partial(Search(system.runs, system.settings).best, at, endpoint=models.embed)


async def _in_mind(system: System, at: Snapshot, agent: str, question: str) -> list[str]:
    """Return the passages and memories that fit the question, and the latest memories."""
    past, background, weights = at.past(agent), at.origin.background, at.origin.retrieval
    weights = weights.model_copy(update={"top": min(max(weights.top, _RELEVANT), 50)})
    passages = Retrieval(top=min(weights.background, 20), recency=0, importance=0)
    own, read = set(range(len(past))), list(range(len(background)))
    if len(own) > weights.top + _LATEST or len(read) > passages.top:
        async with _searching(system, at) as find:
            own = {i for i, _ in await find(agent, question, weights)} | {*sorted(own)[-_LATEST:]}
            read = [i for i, _ in await find(None, question, passages)]
    found = (*(background[i] for i in read), *(past[i] for i in sorted(own)))
    return list(map(at.origin.text, found))


async def _answers(system: System, at: Snapshot, agent: str) -> list[str]:
    lines = [
        f"{at.origin.names[agent]} answered in the poll `{poll.poll}` of round {poll.round}: "
        + show(poll.answers[agent])
        for poll in await _events(system, at, "poll.closed")
        if isinstance(poll, ev.PollClosed) and agent in poll.answers
    ]
    return lines[-_ANSWERS:]


def _setting(scenario: Scenario, agent: Agent) -> str:
    """What depends on the moment of the run is left open."""
    program = template(scenario.setting)
    known = {"data": scenario.data, "me": agent.public() | {"private": agent.private}}
    for scope in (known, {"data": scenario.data}):
        with suppress(ExpressionError):
            return str(program.evaluate(dict.fromkeys(program.names, UNDECIDED) | scope))
    return ""


async def _answer_of(system: System, panel: Json, seed: int) -> str:
    run = new_run_id()
    try:
        await system.publish(panel, [seed], [run])
        async for _ in system.follow({run: 0}):
            pass
        events, info = await system.runs.events(run), await system.runs.info(run)
    finally:
        with suppress(UnknownRunError):
            await asyncio.shield(system.control.remove(run))
    for event in events:
        if isinstance(event, ev.AnswerGiven):
            return str(event.answer)
    if info.reason == "failed":
        raise InputError(f"The question could not be put. {info.detail}")
    missed = (event.reason for event in events if isinstance(event, ev.AnswerMissed))
    raise UnavailableError(f"The agent gave no answer. {next(missed, info.detail or '')}")
