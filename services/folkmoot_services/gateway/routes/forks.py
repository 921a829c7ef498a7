"""Branching a run, and carrying on one that has ended."""

from fastapi import APIRouter, Response
from pydantic import Field

from folkmoot.deployment import run_input
from folkmoot.domain.participants import find_agent_id, names_by_id
from folkmoot.domain.questions.answers import MAX_TEXT
from folkmoot.errors import InputError
from folkmoot.records.fork import fork as fork_run
from folkmoot_services.gateway.context import CurrentDeployment
from folkmoot_services.gateway.routes.runs import Run, Speech, standing
from folkmoot_services.gateway.run_view import RunView
from folkmoot_services.gateway.submissions import Changes

router = APIRouter(prefix="/api/runs/{run}", tags=["Runs"])

_MORE_TURNS = 10


class Fork(Changes):
    """The point to fork at, and what changes there."""

    at: int | None = Field(None, ge=1)
    """The `seq` of the last event to keep. Left out, the fork goes on from as late as it can."""


@router.post("/fork", status_code=201)
async def fork(run: str, asked: Fork, response: Response, deployment: CurrentDeployment) -> Run:
    """Start a new run from a point in this one, with changes if any are given."""
    forked = await fork_run(
        deployment, run, asked.at, asked.assignments, asked.overrides, asked.seed
    )
    response.headers["Location"] = f"/api/runs/{forked}"
    return await standing(forked, deployment)


@router.post("/continue", status_code=201)
async def carry_on(
    run: str, speech: Speech, response: Response, deployment: CurrentDeployment
) -> Run:
    """Fork an ended conversation at its end, or before its last word, and speak in the fork."""
    agents = await deployment.runs.participants(run)
    agent = find_agent_id(speech.agent, names_by_id(agents), run)
    view = RunView([agent])
    tracker = (await view.caught_up(deployment.runs, await deployment.runs.info(run))).tracker
    if (point := tracker.carry_on_point(agent)) is None or tracker.scenario is None:
        raise InputError(
            f"{run} is no conversation that has ended with a move left for the person {agent!r}. "
            "Use /say while it runs, or /fork with an earlier `at`."
        )
    if len(speech.text) > MAX_TEXT:
        raise InputError(f"The text is too long. Shorten it to {MAX_TEXT:,} characters.")
    needed, limit = point.made.total() + _MORE_TURNS, tracker.scenario.turn_limit
    room = {"limits.turns": needed} if limit and limit < needed else {}
    forked = await fork_run(deployment, run, point.seq, overrides=room)
    before = await standing(forked, deployment, view)
    await run_input.say(deployment.control, forked, agent, speech.text, speech.move, speech.fields)
    response.headers["Location"] = f"/api/runs/{forked}"
    return before
