"""A finished run takes little room, in Redis and on disk."""

import os
from pathlib import Path

import redis

from folkmoot.local.redis import PrivateRedis

BENCH = Path(__file__).parents[1] / "benchmarks/bench.yaml"


def test_a_turn_of_forty_words_is_stored_in_under_1500_bytes(cli):
    events = cli.json("run", BENCH, "--repeat", 40, "--seed", 1)
    turns = sum(event["type"] == "turn.spoken" for event in events)
    home = Path(os.environ["FOLKMOOT_HOME"])
    assert sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) < 1500 * turns
    with PrivateRedis(home) as url, redis.Redis.from_url(url) as server:
        assert sum(server.memory_usage(key, samples=0) for key in server.scan_iter()) < 1500 * turns
    assert "from 12 recorded replies" in cli("replay", events[0]["run"], "--strict").stderr
