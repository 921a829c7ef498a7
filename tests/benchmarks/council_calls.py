"""Counts the model calls that `council` makes for each turn, on the stub as a capable model.

python -m tests.benchmarks.council_calls --seeds 200 --addressing 0.5
"""

import argparse
import asyncio
import random
import tempfile
from collections import Counter
from pathlib import Path

from folkmoot import AsyncClient
from tests.support.stub_model import StubModel, prompt_of
from tests.support.stub_values import prose

THINKERS = ("Diogenes", "Confucius", "Mary", "Machiavelli")


def addressing(share):
    """End this share of the turns with a question to another thinker."""

    def script(body):
        rng = random.Random(body["seed"])
        if "response_format" in body or rng.random() >= share:
            return None
        others = [name for name in THINKERS if not prompt_of(body).startswith(f"You are {name}")]
        return f"{prose(rng)} What do you say, {rng.choice(others)}?"

    return script


async def measure(url, seeds, home):
    async with AsyncClient(base_url=url, model="stub", home=home) as client:
        results = await asyncio.gather(*(client.run("council", seed=n) for n in range(seeds)))
    calls = sum(result.usage["calls"] for result in results)
    turns = sum(len(result.turns) - 1 for result in results)
    by = Counter(e.by for result in results for e in result.events if e.type == "speaker.chosen")
    print(f"{calls} calls, {turns} thinkers' turns: {calls / turns:.2f} calls a turn")
    print(f"with the scripted question as a turn: {calls / (turns + seeds):.2f}; {dict(by)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--addressing", type=float, default=0.0)
    args = parser.parse_args()
    with (
        StubModel(script=addressing(args.addressing)) as stub,
        tempfile.TemporaryDirectory() as home,
    ):
        asyncio.run(measure(stub.url, args.seeds, Path(home)))


if __name__ == "__main__":
    main()
