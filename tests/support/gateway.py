"""Runs the gateway inside a test, and reads its event streams."""

import json
from contextlib import aclosing, asynccontextmanager

import httpx2

from folkmoot.llm.tls import tls_context
from folkmoot.settings import load_settings
from folkmoot.telemetry.metrics import Metrics
from folkmoot.telemetry.tracing import Tracing
from folkmoot_services.gateway import service
from tests.support.system import eventually

TALK = {
    "name": "talk",
    "agents": [{"id": "ada", "name": "Ada"}, {"id": "bo", "name": "Bo"}],
    "limits": {"turns": 3},
}
WAITING = {
    "name": "waiting",
    "agents": [{"id": "me", "driver": "human"}],
    "protocol": {
        "start": "open",
        "states": {
            "open": {"note": {"to": "open", "max": 50}, "leave": {"to": "gone"}},
            "gone": {},
        },
    },
}


@asynccontextmanager
async def listening(settings):
    """Yield the address of a gateway."""
    async with (
        aclosing(Tracing()) as tracing,
        service.listening(settings, tracing, Metrics()) as url,
    ):
        yield url


@asynccontextmanager
async def gateway(options, **changes):
    """Yield an HTTP client of a gateway on a free port."""
    limits = httpx2.Limits(max_connections=None)
    async with (
        listening(load_settings(**{"port": 0} | options | changes)) as url,
        httpx2.AsyncClient(
            base_url=url, timeout=60, trust_env=False, limits=limits, verify=tls_context()
        ) as http,
    ):
        yield http


async def submit(http, scenario, **more):
    reply = await http.post("/api/runs", json={"scenario": scenario, **more})
    assert reply.status_code == 201, reply.text
    return reply.json()["run"]


async def until(http, run, status):
    async def reached():
        info = (await http.get(f"/api/runs/{run}")).json()
        return info["status"] == status and info

    return await eventually(reached)


async def log_of(http, run):
    return (await http.get(f"/api/runs/{run}/events", params={"limit": 1000})).json()["events"]


async def events_in(response):
    """Yield the events of a stream, checking that each frame's id is its event's number."""
    frame_id = None
    async for line in response.aiter_lines():
        if line.startswith("id: "):
            frame_id = int(line[4:])
        elif line.startswith("data: "):
            event = json.loads(line[6:])
            assert event["seq"] == frame_id
            yield event
