"""Starting, finding and steering runs."""

import asyncio
from contextlib import nullcontext
from secrets import token_hex
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import Field

from folkmoot.bus.run_store import RunInfo
from folkmoot.bus.scenario_entries import Origin
from folkmoot.deployment import run_input
from folkmoot.deployment.deployment import Deployment
from folkmoot.deployment.trace_link import trace_link
from folkmoot.domain.base import Json
from folkmoot.domain.events import EndReason, PauseReason
from folkmoot.domain.scenario import Budget
from folkmoot_services.gateway.access import (
    SCOPED,
    CurrentGrant,
    check_data,
    check_submission,
    errors_shown,
    forbidden,
)
from folkmoot_services.gateway.context import CurrentDeployment
from folkmoot_services.gateway.listing import page_of_runs
from folkmoot_services.gateway.run_view import CurrentView, RunView, info_as, view_for
from folkmoot_services.gateway.shapes import Shape
from folkmoot_services.gateway.submissions import (
    BODY,
    Submission,
    load_submission,
    read_submission,
    start,
)

router = APIRouter(prefix="/api/runs", tags=["Runs"])


class Run(RunInfo):
    """Where a run stands."""

    trace_url: str | None
    """The run's trace in the operator's viewer."""
    moves: dict[str, Json] = Field(default_factory=dict, exclude_if=lambda moves: not moves)
    """With `as` for a person: the moves to try unasked, or to carry an ended run on with."""


class RunPage(Shape):
    """A page of runs."""

    runs: list[RunInfo]
    next: str | None
    """The cursor of the next page. Null after the last."""


class NewBudget(Budget, Shape):
    """What the run may have spent in all before it pauses again."""


class Speech(Shape):
    """A person's turn or vote."""

    agent: str
    """The id or name of an agent with `driver: human`."""
    text: str = ""
    move: str | None = Field(None, max_length=200)
    """Needed when several moves are legal."""
    fields: Json = Field(default_factory=dict)


class RunIds(Shape):
    """Several runs."""

    runs: list[str] = Field(max_length=10_000)


class News(Shape):
    """Words from outside the run."""

    text: str
    source: str = ""
    """Who or what it comes from."""


@router.post("", status_code=201, openapi_extra=BODY | SCOPED)
async def submit(
    request: Request,
    response: Response,
    deployment: CurrentDeployment,
    grant: CurrentGrant,
    seed: int | None = None,
    run: str | None = None,
) -> Run:
    """Start a run. If one has this id already, the answer is 200 and nothing starts."""
    body = await request.body()
    with errors_shown() if grant else nullcontext():
        asked = await asyncio.to_thread(read_submission, body, {"seed": seed, "run": run})
    if grant:
        check_submission(grant, asked)
    loaded, deployed = await load_submission(deployment, asked)
    if grant and (asked.assignments or asked.overrides):
        as_deployed = Submission(scenario=deployed or asked.scenario)
        before, _ = await load_submission(deployment, as_deployed)
        check_data(before.scenario.data, loaded.scenario.data)
    origin = Origin(deployed=deployed, token=grant.name if grant else "", receipt=token_hex(8))
    if asked.run and await deployment.runs.infos([asked.run]):
        run = asked.run
    else:
        run = await start(deployment, loaded.document, asked.seed, origin, asked.run)
    # Of two requests that raced with one id, the run has the receipt of the one that made it.
    stored = await deployment.runs.meta(run)
    if grant and stored.get("token") != grant.name:
        raise HTTPException(409, "That run id is taken. Choose another, or leave it out.")
    if stored.get("receipt") == origin.receipt:
        response.headers["Location"] = f"/api/runs/{run}"
    else:
        response.status_code = 200
    return await standing(run, deployment, view_for(grant))


@router.get("", openapi_extra=SCOPED)
async def list_runs(
    deployment: CurrentDeployment,
    grant: CurrentGrant,
    status: Literal["running", "waiting", "paused", "ended"] | None = None,
    reason: EndReason | PauseReason | None = None,
    kind: Literal["conversation", "panel", "society"] | None = None,
    search: Annotated[str, Query(description="A part of the name, id, study or condition.")] = "",
    study: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    cursor: str | None = None,
) -> RunPage:
    """List runs, newest first."""
    part = search.strip().casefold()

    def shown(info: RunInfo) -> RunInfo:
        return info_as(info, grant.may.speak_as) if grant else info

    def wanted(info: RunInfo) -> bool:
        if grant and info.token != grant.name:
            return False
        info = shown(info)
        labels = (info.name, info.run, info.study, info.condition)
        named = any(part in (label or "").casefold() for label in labels)
        stands = status in (None, info.status) and reason in (None, info.reason)
        return named and stands and kind in (None, info.kind) and study in (None, info.study)

    with errors_shown():
        infos, following = await page_of_runs(deployment, wanted, limit, cursor)
    return RunPage(runs=list(map(shown, infos)), next=following)


async def standing(run: str, deployment: Deployment, view: RunView | None = None) -> Run:
    info = await deployment.runs.info(run)
    if view is None:
        return Run(**dict(info), trace_url=await trace_link(deployment, run))
    view = await view.caught_up(deployment.runs, info)
    return Run(
        **dict(info_as(info, view.agents, view.seq)), trace_url=None, moves=view.open_moves()
    )


@router.get("/{run}", openapi_extra=SCOPED)
async def inspect(run: str, deployment: CurrentDeployment, view: CurrentView) -> Run:
    """Tell where a run stands, and what it has spent."""
    return await standing(run, deployment, view)


@router.delete("/{run}", status_code=204)
async def delete(run: str, deployment: CurrentDeployment) -> None:
    """Delete a run, with its children."""
    await deployment.storage.remove([run])


@router.post("/delete", status_code=204)
async def delete_several(chosen: RunIds, deployment: CurrentDeployment) -> None:
    """Delete several runs. If one of them does not exist, none is deleted."""
    await deployment.storage.remove(chosen.runs)


@router.post("/{run}/pause")
async def pause(run: str, deployment: CurrentDeployment) -> Run:
    """Start no more model calls. Replies in flight are kept."""
    await deployment.control.top_level(run)
    await deployment.control.pause(run)
    return await standing(run, deployment)


@router.post("/{run}/resume")
async def resume(run: str, deployment: CurrentDeployment, budget: NewBudget | None = None) -> Run:
    """Carry on, with a new budget if the body gives one."""
    await deployment.resume(run, budget)
    return await standing(run, deployment)


@router.post("/{run}/cancel", openapi_extra=SCOPED)
async def cancel(run: str, deployment: CurrentDeployment, view: CurrentView) -> Run:
    """End a run for good. A society goes on without a cancelled talk."""
    await deployment.control.end(run, "cancelled")
    return await standing(run, deployment, view)


@router.post("/{run}/say", status_code=202, openapi_extra=SCOPED)
async def say(
    run: str, speech: Speech, deployment: CurrentDeployment, grant: CurrentGrant, view: CurrentView
) -> Run:
    """Speak or vote for a human agent. The events after `seq` show whether it was accepted."""
    if grant:
        # The error for an unknown agent would name the others.
        agents = await deployment.runs.participants(run)
        people = {agent.id for agent in agents if agent.driver == "human"}
        if speech.agent not in people.intersection(grant.may.speak_as):
            raise forbidden("speak as that agent")
    before = await standing(run, deployment, view)
    with errors_shown() if grant else nullcontext():
        await run_input.say(
            deployment.control, run, speech.agent, speech.text, speech.move, speech.fields
        )
    return before


@router.post("/{run}/inject", status_code=202)
async def inject(run: str, news: News, deployment: CurrentDeployment) -> Run:
    """Add a remark to a conversation, or news to a society."""
    before = await standing(run, deployment)
    await run_input.inject(deployment.control, run, news.text, news.source)
    return before
