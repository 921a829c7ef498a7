"""Events in pages and as server-sent events."""

import asyncio
from contextlib import AsyncExitStack

import httpx2
import pytest

from folkmoot.bus import connection
from folkmoot.deployment.deployment import SERVICES
from folkmoot.settings import load_settings
from tests.support.gateway import TALK, WAITING, events_in, gateway, log_of, submit, until
from tests.support.redis import RedisServer
from tests.support.system import serving


@pytest.fixture
def brief_quiet(monkeypatch):
    monkeypatch.setattr("folkmoot_services.gateway.feed.QUIET_SECONDS", 0.05)


async def test_the_stream_the_pages_and_the_log_agree(http, client, monkeypatch):
    monkeypatch.setattr("folkmoot_services.gateway.feed._PAGE", 2)
    run = await submit(http, TALK)
    async with http.stream("GET", f"/api/runs/{run}/stream") as response:
        streamed = [event async for event in events_in(response)]
    paged, after = [], 0
    while after is not None:
        page = (await http.get(f"/api/runs/{run}/events?limit=3&after={after}")).json()
        paged, after = paged + page["events"], page["next"]
    assert streamed == paged == [event.to_dict() for event in (await client.result(run)).events]
    assert streamed[-1]["type"] == "run.ended"


async def test_a_listener_that_drops_after_each_event_misses_and_repeats_none(http):
    run, seen = await submit(http, TALK), []
    while True:
        headers = {"Last-Event-ID": str(len(seen))}
        async with http.stream("GET", f"/api/runs/{run}/stream?after=0", headers=headers) as reply:
            if reply.status_code == 204:
                break
            seen.append(await anext(events_in(reply)))
    assert seen == await log_of(http, run)
    reply = await http.get(f"/api/runs/{run}/stream", headers={"Last-Event-ID": "soon"})
    assert reply.status_code == 400


async def test_a_stream_lasts_through_a_pause(http):
    run = await submit(http, WAITING)
    seq = (await until(http, run, "waiting"))["seq"]
    async with http.stream("GET", f"/api/runs/{run}/stream?after={seq}") as response:
        events = events_in(response)
        for verb, kind in (("pause", "paused"), ("resume", "resumed"), ("cancel", "ended")):
            await http.post(f"/api/runs/{run}/{verb}")
            assert (await anext(events))["type"] == f"run.{kind}"
        assert await anext(events, None) is None


async def test_a_quiet_stream_is_kept_alive_until_its_run_is_removed(http, brief_quiet):
    run = await submit(http, WAITING)
    await until(http, run, "waiting")
    async with http.stream("GET", f"/api/runs/{run}/stream") as response:
        alive = 0
        async for line in response.aiter_lines():
            if line == ": keep-alive" and (alive := alive + 1) == 2:
                await http.delete(f"/api/runs/{run}")
    assert alive >= 2


async def test_more_idle_streams_than_redis_connections_starve_nothing(host, options, monkeypatch):
    monkeypatch.setitem(connection.OPTIONS, "max_connections", 3)
    async with gateway(options) as http, AsyncExitStack() as stack:
        runs = [await submit(http, WAITING) for _ in range(6)]
        streams = []
        for run in runs:
            seq = (await until(http, run, "waiting"))["seq"]
            for _ in range(10):
                opening = http.stream("GET", f"/api/runs/{run}/stream?after={seq}")
                streams.append(await stack.enter_async_context(opening))
        await until(http, await submit(http, TALK), "ended")
        for run in runs:
            await http.post(f"/api/runs/{run}/cancel")
        for response in streams:
            assert [event["type"] async for event in events_in(response)] == ["run.ended"]


async def test_stopping_the_gateway_closes_its_streams_cleanly(host, options):
    async def listen(response):
        return [event["type"] async for event in events_in(response)]

    async with httpx2.AsyncClient(trust_env=False, timeout=60) as outsider:
        async with gateway(options) as http:
            run = await submit(http, WAITING)
            await until(http, run, "waiting")
            request = http.build_request("GET", f"/api/runs/{run}/stream")
            listener = asyncio.create_task(listen(await outsider.send(request, stream=True)))
        assert (await listener)[-1] == "person.awaited"


async def test_a_stream_rides_out_a_restart_of_redis_and_health_shows_it(options, tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        options["redis_url"] = server.url
        async with serving(load_settings(**options), SERVICES), gateway(options) as http:
            run = await submit(http, WAITING)
            seq = (await until(http, run, "waiting"))["seq"]
            async with http.stream("GET", f"/api/runs/{run}/stream?after={seq}") as response:
                server.kill()
                assert (await http.get("/healthz")).status_code == 503
                await asyncio.to_thread(server.start)
                await http.post(f"/api/runs/{run}/cancel")
                assert [event["seq"] async for event in events_in(response)] == [seq + 1]
            assert (await http.get("/healthz")).status_code == 200
