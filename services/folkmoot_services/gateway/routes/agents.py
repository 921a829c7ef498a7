"""A run's agents: who they are, what they were shown and remember, and what they say when asked."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from folkmoot.admin.agent_inspection import MemoryRecord, interview, list_interviews, list_memories
from folkmoot.bus.interviews import Exchange
from folkmoot.domain.agents import Agent
from folkmoot.errors import InputError
from folkmoot.records.prompts import ModelCall, calls_of
from folkmoot.slicing import in_pieces
from folkmoot_services.gateway.context import CurrentDeployment
from folkmoot_services.gateway.shapes import MAX_SEQ, Shape

router = APIRouter(prefix="/api/runs/{run}", tags=["Agents"])

_SHOWN = {"id", "name", "role", "persona", "private", "hidden", "driver"}


class Agents(Shape):
    """A run's participants."""

    agents: list[Agent]


class Memories(Shape):
    """An agent's memories."""

    memories: list[MemoryRecord]


class Prompts(Shape):
    """A run's model calls."""

    prompts: list[ModelCall]


class Interview(Shape):
    """A question for one agent."""

    agent: str
    text: str
    round: int | None = Field(None, ge=0)
    """In a society, meet the agent as it was after this round. 0 is the start."""
    follow_up: bool = False
    """Whether it remembers its earlier interviews, of this round and those before."""


class Interviews(Shape):
    """What an agent has been asked."""

    interviews: list[Exchange]


class Reply(Shape):
    """The agent's answer."""

    text: str


def _listed(key: str, items: Iterable[BaseModel], include: set[str] | None = None) -> Response:
    """Stream an object that holds one list, which may be too long to write at a stretch."""

    def texts() -> Iterator[str]:
        yield f'{{"{key}":['
        for number, item in enumerate(items):
            yield ("," if number else "") + item.model_dump_json(include=include)
        yield "]}"

    return StreamingResponse(in_pieces(texts()), media_type="application/json")


@router.get("/agents", response_model=Agents)
async def list_agents(run: str, deployment: CurrentDeployment) -> Response:
    """List those who take part, generated agents included."""
    agents = await deployment.runs.participants(run)
    return _listed("agents", agents, include=_SHOWN)


@router.get("/memories", response_model=Memories)
async def memories(run: str, agent: str, deployment: CurrentDeployment) -> Response:
    """List an agent's memories and reflections, oldest first."""
    return _listed("memories", await list_memories(deployment, run, agent))


@router.get("/prompts", response_model=Prompts)
async def prompts(
    run: str,
    deployment: CurrentDeployment,
    agent: str | None = None,
    event: Annotated[
        int | None, Query(ge=1, le=MAX_SEQ, description="Only the calls behind this `seq`.")
    ] = None,
) -> Response:
    """List every model call of a run and its children as it was sent, with the raw reply."""
    calls = await calls_of(deployment, run, agent)
    if event is not None:
        if not (entries := await deployment.runs.entries(run, event - 1, event)):
            raise InputError(f"There is no event {event}. GET /api/runs/{run} has the last `seq`.")
        request = f"{entries[0].cause.decode()}/"
        calls = [call for call in calls if call.run == run and call.step.startswith(request)]
    return _listed("prompts", calls)


@router.get("/interviews", response_model=Interviews)
async def interviews(run: str, agent: str, deployment: CurrentDeployment) -> Response:
    """List what an agent has been asked and has answered, oldest first."""
    return _listed("interviews", await list_interviews(deployment, run, agent))


@router.post("/ask")
async def ask(run: str, question: Interview, deployment: CurrentDeployment) -> Reply:
    """Interview an agent. The call counts in the run's usage, and does not change its log."""
    asked = question.agent, question.text, question.round
    return Reply(text=await interview(deployment, run, *asked, follow_up=question.follow_up))
