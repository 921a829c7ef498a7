"""Times one backlog on a slow model, with one agent worker and then with four."""

import argparse
import asyncio
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from folkmoot import AsyncClient
from tests.chaos.fleet import Service
from tests.support.bus import panel, talk
from tests.support.redis import RedisServer
from tests.support.stub_model import StubModel
from tests.support.system import eventually

TARGET = 3.6
CONCURRENCY = 4
TURNS = 3


async def measure(folder, workers, runs, latency):
    """Return the seconds from the first submission to the last result, and the calls made."""
    with ExitStack() as stack:
        stub = stack.enter_context(StubModel(latency, record=False))
        url = stack.enter_context(RedisServer(folder)).url
        env = {"OPENAI_BASE_URL": stub.url, "FOLKMOOT_MODEL": "stub", "FOLKMOOT_REDIS_URL": url}
        env["FOLKMOOT_CONCURRENCY"] = str(CONCURRENCY)
        fleet = []
        for number, names in enumerate(["dialogue aggregator", *["agent"] * workers]):
            fleet.append(Service(names, folder / f"{number}.log", env))
            stack.callback(fleet[-1].kill)
        await eventually(lambda: all(service.ready for service in fleet), 120)
        async with AsyncClient(url, namespace="folkmoot") as client:
            # A worker imports the model's client with its first call.
            await client.run(panel(workers * CONCURRENCY))
            stub.reset()
            began = time.monotonic()
            backlog = (client.run(talk(TURNS), seed=seed) for seed in range(runs))
            results = await asyncio.gather(*backlog)
            seconds = time.monotonic() - began
    assert all(len(result.turns) == TURNS for result in results)
    return seconds, stub.stats.calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=80, help=f"conversations of {TURNS} turns")
    parser.add_argument("--latency", type=float, default=2.0, help="seconds for each model call")
    args = parser.parse_args()
    took = {}
    for workers in (1, 4):
        with tempfile.TemporaryDirectory() as folder:
            took[workers], calls = asyncio.run(
                measure(Path(folder), workers, args.runs, args.latency)
            )
        print(f"{workers} x agent: {took[workers]:.1f} s, {calls} calls")
    print(f"Four are {took[1] / took[4]:.2f} times as fast as one; the target is {TARGET}.")
    sys.exit(took[1] / took[4] < TARGET)


if __name__ == "__main__":
    main()
