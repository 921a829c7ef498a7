"""A run's log: in pages, live, and as a file."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Header, HTTPException, Query, Response
from fastapi.responses import StreamingResponse

from folkmoot.bus.run_store import LogEntry, RunInfo, RunStore
from folkmoot.domain.base import Frozen
from folkmoot.domain.events import Event
from folkmoot.errors import UnavailableError
from folkmoot.records.export import check_exportable, export_text
from folkmoot_services.gateway.access import SCOPED
from folkmoot_services.gateway.context import CurrentDeployment, CurrentFeed
from folkmoot_services.gateway.feed import QUIET_SECONDS, Feed
from folkmoot_services.gateway.run_view import CurrentView, RunView
from folkmoot_services.gateway.shapes import MAX_SEQ

router = APIRouter(prefix="/api/runs/{run}", tags=["Events"])

KEEP_ALIVE = b": keep-alive\n\n"

Form = Literal["jsonl", "csv", "markdown", "graphml"]
_FILES = {
    "jsonl": ("application/jsonl", "jsonl"),
    "csv": ("text/csv", "csv"),
    "markdown": ("text/markdown", "md"),
    "graphml": ("application/graphml+xml", "graphml"),
}

After = Annotated[int, Query(ge=0, le=MAX_SEQ, description="Leave out events up to this `seq`.")]


class EventStream(StreamingResponse):
    """A response of server-sent events."""

    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[bytes], status_code: int = 200) -> None:
        # Without this header, nginx holds events back until its buffer is full.
        super().__init__(content, status_code, {"X-Accel-Buffering": "no"})


class EventPage(Frozen):
    """A page of a run's log."""

    events: list[Event]
    next: int | None
    """The `after` of the next page. Null if the log has no more so far."""


@router.get("/events", response_model=EventPage, openapi_extra=SCOPED)
async def events(
    run: str,
    deployment: CurrentDeployment,
    view: CurrentView,
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 500,
) -> Response:
    """Read a page of the log."""
    info, upto = await deployment.runs.info(run), after + limit
    if view is None:
        entries, has_more = await deployment.runs.entries(run, after, upto), info.seq > upto
    else:
        entries, has_more = await _page_of_view(deployment.runs, info, view, after, upto)
    stored = b",".join(entry.raw for entry in entries)
    page = b'{"events":[%b],"next":%b}' % (stored, b"%d" % upto if has_more else b"null")
    return Response(page, media_type="application/json")


async def _page_of_view(
    runs: RunStore, info: RunInfo, view: RunView, after: int, upto: int
) -> tuple[list[LogEntry], bool]:
    entries: list[LogEntry] = []
    async for page in view.pages(runs, info):
        entries += [entry for entry in page if after < entry.seq <= upto]
        if page and page[-1].seq > upto:
            return entries, True
    return entries, False


@router.get(
    "/stream",
    response_class=EventStream,
    responses={204: {"description": "It is over."}},
    openapi_extra=SCOPED,
)
async def stream(
    run: str,
    deployment: CurrentDeployment,
    feed: CurrentFeed,
    view: CurrentView,
    after: After = 0,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_SEQ)] = None,
) -> Response:
    """Follow the log as server-sent events, through pauses, until the run ends."""
    info = await deployment.runs.info(run)
    seen = after if last_event_id is None else last_event_id
    if info.status == "ended" and seen:
        length = (await view.caught_up(deployment.runs, info) if view else info).seq
        if seen >= length:
            # This status is what stops a browser's EventSource from reconnecting for ever.
            return Response(status_code=204)

    async def frames() -> AsyncIterator[bytes]:
        yield b"retry: 1000\n\n"
        with suppress(UnavailableError):
            log = _follow_view(feed, info, view, seen) if view else feed.follow(info, seen)
            async for entries in log:
                events = b"".join(b"id: %d\ndata: %b\n\n" % (e.seq, e.raw) for e in entries)
                yield events or KEEP_ALIVE

    return EventStream(frames())


async def _follow_view(
    feed: Feed, info: RunInfo, view: RunView, after: int
) -> AsyncIterator[list[LogEntry]]:
    """Follow a view. Its keep-alives go by the clock, so that they do not tell of secret moves."""

    async def seen() -> list[LogEntry] | None:
        async for entries in log:
            if new := [entry for entry in await view.filter(entries) if entry.seq > after]:
                return new
        return None

    log = feed.follow(info, 0)
    reading = asyncio.create_task(seen())
    try:
        while True:
            if not (await asyncio.wait([reading], timeout=QUIET_SECONDS))[0]:
                yield []
            elif (entries := reading.result()) is None:
                return
            else:
                yield entries
                reading = asyncio.create_task(seen())
    finally:
        reading.cancel()


@router.get("/export", response_class=StreamingResponse, openapi_extra=SCOPED)
async def export(
    run: str,
    deployment: CurrentDeployment,
    view: CurrentView,
    form: Annotated[Form, Query(alias="format")] = "jsonl",
) -> Response:
    """Give the run as `folkmoot export` writes it. An agent's view is its events, one a line."""
    if view and form != "jsonl":
        raise HTTPException(400, "An agent's view is exported as jsonl only. Ask for that.")
    media_type, ending = _FILES[form]
    headers = {"Content-Disposition": f'attachment; filename="{run}.{ending}"'}
    if view:
        pages = view.pages(deployment.runs, await deployment.runs.info(run))
        lines = (b"".join(entry.raw + b"\n" for entry in page) async for page in pages)
        return StreamingResponse(lines, 200, headers, media_type)
    await check_exportable(deployment, run, form)
    pieces = export_text(deployment.runs, run, form)
    # The status goes out with the first piece, so a refusal has to be known by then.
    first = await anext(pieces)

    async def whole() -> AsyncIterator[str]:
        yield first
        async for piece in pieces:
            yield piece

    return StreamingResponse(whole(), 200, headers, media_type)
