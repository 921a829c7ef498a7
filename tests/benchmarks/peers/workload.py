"""bench.yaml for other frameworks. Each supplies its conversation loop, and is timed here."""

import asyncio
import json
import resource
import sys
import time

TURNS = 12
TASK = "Negotiate a purchase order: 500 units, list price 120 each."
ROLES = {
    "buyer": "You are the buyer. Get the lowest price for 500 units. Reply briefly.",
    "seller": "You are the seller. Protect your margin and close the deal. Reply briefly.",
    "finance": "You are finance. Check the terms against the budget. Reply briefly.",
}
BASE_URL, CONVERSATIONS = sys.argv[1], int(sys.argv[2])


async def measure(converse):
    """`converse(task, turns)` returns the turns spoken. Imports and a warm-up are not counted."""
    await converse(TASK, 3)
    cpu, start = time.process_time(), time.perf_counter()
    talks = (converse(f"{TASK} Order {number}.", TURNS) for number in range(CONVERSATIONS))
    spoken = await asyncio.gather(*talks)
    wall, cpu = time.perf_counter() - start, time.process_time() - cpu
    assert set(spoken) == {TURNS}, spoken
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"wall": wall, "cpu": cpu, "mib": peak}))
