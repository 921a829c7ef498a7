"""Presents scenarios as models, to any client of OpenAI's chat API."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

import anyio
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from folkmoot.bus.scenario_entries import Origin
from folkmoot.deployment.deployment import Deployment
from folkmoot.domain.base import Json
from folkmoot.domain.deployed import DeployedScenario
from folkmoot.domain.scenario import Scenario
from folkmoot.domain.seeds import MAX_SEED
from folkmoot.errors import FolkmootError, UnavailableError, suggest
from folkmoot.runtime.deploying import label_of
from folkmoot_services.gateway.access import (
    SCOPED,
    CurrentGrant,
    errors_shown,
    forbidden,
    may_start,
    refuse_seed,
)
from folkmoot_services.gateway.chat import (
    BUILT_IN_MODELS,
    Answer,
    Chat,
    ChatRequest,
    NoAnswerError,
    answers_in_turns,
    services_for,
)
from folkmoot_services.gateway.context import CurrentDeployment, CurrentFeed
from folkmoot_services.gateway.feed import Feed
from folkmoot_services.gateway.problems import problem, problem_json
from folkmoot_services.gateway.routes.events import KEEP_ALIVE, EventStream
from folkmoot_services.gateway.run_view import view_for
from folkmoot_services.gateway.submissions import start
from folkmoot_services.gateway.tokens import Grant

router = APIRouter(prefix="/v1", tags=["Chat"])

OMITTED = "Folkmoot-Omitted-Characters"


async def _model_names(deployment: Deployment, grant: Grant | None) -> list[str]:
    deployed = await deployment.bus.deployed.newest()
    names = [*BUILT_IN_MODELS, *(each.name for each in deployed if each.question is not None)]
    return [name for name in names if may_start(grant, name)]


async def _find_model(
    deployment: Deployment, grant: Grant | None, name: str
) -> str | DeployedScenario:
    if may_start(grant, name):
        if name in BUILT_IN_MODELS:
            return name
        if found := await deployment.bus.deployed.find(name):
            if found.question is None:
                raise HTTPException(
                    400,
                    f"{name} has no `data.question` for the user's message to go in. Add one, "
                    "quote it as {{ data.question }}, and deploy the scenario again.",
                )
            return found
    hint = suggest(name, await _model_names(deployment, grant))
    raise HTTPException(404, f"There is no model {name[:80]!r}. {hint}")


def _described(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "folkmoot"}


@router.get("/models", openapi_extra=SCOPED)
async def list_models(deployment: CurrentDeployment, grant: CurrentGrant) -> Json:
    """List the scenarios that answer as models."""
    return {"object": "list", "data": list(map(_described, await _model_names(deployment, grant)))}


@router.get("/models/{name}", openapi_extra=SCOPED)
async def model(name: str, deployment: CurrentDeployment, grant: CurrentGrant) -> Json:
    """Describe one of them."""
    await _find_model(deployment, grant, name)
    return _described(name)


def _check_scope(grant: Grant, chat: ChatRequest, scenario: Scenario) -> None:
    refuse_seed(chat.seed)
    if "question" not in grant.may.data:
        raise forbidden("set 'data.question'")
    if not (grant.may.speak_as if answers_in_turns(scenario) else grant.may.outcome):
        needed = "`speak_as`" if answers_in_turns(scenario) else "`outcome`"
        raise forbidden(f"see this scenario's answer, as it has no {needed}")


@router.post("/chat/completions", openapi_extra=SCOPED)
async def complete(
    chat: ChatRequest,
    request: Request,
    deployment: CurrentDeployment,
    feed: CurrentFeed,
    grant: CurrentGrant,
) -> Response:
    """Put the last message to a scenario. The completion's id is the run's."""
    source = await _find_model(deployment, grant, chat.model)
    with errors_shown():
        told = await asyncio.to_thread(Chat, chat)
    loaded = await asyncio.to_thread(told.put_to, source, may_grow=grant is None)
    if grant:
        _check_scope(grant, chat, loaded.scenario)
    if troubles := await deployment.troubles(services_for(loaded.scenario)):
        raise UnavailableError(troubles[0])
    seed = None if chat.seed is None else chat.seed % (MAX_SEED + 1)
    origin = Origin(deployed=label_of(source), token=grant.name if grant else "")
    run = await start(deployment, loaded.document, seed, origin)
    answer = Answer(loaded.scenario, view_for(grant))
    head: Json = {"id": run, "created": int(time.time()), "model": chat.model}
    headers = {}
    if told.omitted:
        head["warnings"], headers[OMITTED] = told.warnings, str(told.omitted)
    pieces = _pieces(deployment, feed, run, answer)
    if chat.stream:
        response = EventStream(_chunks(chat, head, pieces, answer))
        response.headers.update(headers)
        return response
    text = ""
    try:
        async with aclosing(pieces):
            async for piece in pieces:
                text += piece
                if await request.is_disconnected():
                    break
    except NoAnswerError as error:
        # The openai client would otherwise start, and pay for, two more runs.
        return problem(502, str(error), headers={"X-Should-Retry": "false"})
    message = {"role": "assistant", "content": text}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    return JSONResponse(
        head | {"object": "chat.completion", "choices": choices, "usage": answer.usage},
        headers=headers,
    )


async def _pieces(
    deployment: Deployment, feed: Feed, run: str, answer: Answer
) -> AsyncGenerator[str]:
    """Yield the answer as it grows, and empty text in between. An unheard run is cancelled."""
    unheard = True
    try:
        async for entries in feed.follow(await deployment.runs.info(run), 0, to_the_last=True):
            for entry in entries:
                for piece in answer.take(entry.event()):
                    yield piece
            yield ""
        if not answer.is_whole:
            raise UnavailableError(f"The gateway is stopping, or {run} was removed. Ask again.")
    except NoAnswerError:
        unheard = False
        raise
    finally:
        if unheard and not answer.is_whole:
            with anyio.CancelScope(shield=True), suppress(FolkmootError):
                await deployment.control.end(run, "cancelled", "Nobody waits for the answer.")


async def _chunks(
    chat: ChatRequest, head: Json, pieces: AsyncGenerator[str], answer: Answer
) -> AsyncIterator[bytes]:
    def frame(**rest: object) -> bytes:
        return f"data: {json.dumps(head | {'object': 'chat.completion.chunk'} | rest)}\n\n".encode()

    def chunk(finish: str | None = None, **delta: str) -> bytes:
        return frame(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    try:
        async with aclosing(pieces):
            yield chunk(role="assistant", content="")
            async for piece in pieces:
                yield chunk(content=piece) if piece else KEEP_ALIVE
    except FolkmootError as error:
        # Another error may name a server.
        is_told = isinstance(error, NoAnswerError) or not answer.is_scoped
        cause = str(error) if is_told else "The answer was cut off. Ask again."
        yield f"data: {problem_json(cause)}\n\n".encode()
        return
    yield chunk("stop")
    if chat.stream_options and chat.stream_options.include_usage:
        yield frame(choices=[], usage=answer.usage)
    yield b"data: [DONE]\n\n"
