"""Time and CPU of one vote among 1,000 and 10,000 members, with the stub in another process.

python -m tests.benchmarks.panel
"""

import subprocess
import sys
import tempfile
import time

import uvloop

from folkmoot import AsyncClient
from tests.support import stub_model
from tests.support.panels import panel

SIZES = (1_000, 10_000, 1_000)
"""The small panel runs twice, which shows how much the machine drifts."""


async def measure(url, home):
    async with AsyncClient(base_url=url, model="stub", home=home, concurrency=100) as client:
        await client.run(panel(100))
        for size in SIZES:
            agents = {"generate": {"count": size, "traits": {"age": {"min": 18, "max": 90}}}}
            wall, cpu = time.perf_counter(), time.process_time()
            result = await client.run(panel(agents))
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            assert len(result.outcome["answers"]) == size
            print(
                f"{size:>6,} members: {wall:5.1f} s, {cpu / size * 1000:.2f} ms of CPU a member, "
                f"{result.usage['calls']:,} calls"
            )


def main():
    command = [sys.executable, stub_model.__file__, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as stub:
        try:
            with tempfile.TemporaryDirectory() as home:
                uvloop.run(measure(stub.stdout.readline().strip(), home))
        finally:
            stub.terminate()


if __name__ == "__main__":
    main()
