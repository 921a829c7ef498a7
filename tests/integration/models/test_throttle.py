"""Workers that share a Redis share its rate limits."""

import asyncio
import time

import pytest
from redis.asyncio import Redis

from folkmoot.models.throttle import RedisThrottle
from folkmoot.models.types import Prompt
from tests.support.redis import RedisServer


@pytest.fixture
async def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        async with Redis.from_url(server.url) as client:
            yield client


@pytest.mark.parametrize(("requests", "tokens"), [(5, None), (None, 100), (4, 70)])
async def test_no_window_holds_more_than_the_limit(redis, requests, tokens):
    window, sizes = 0.2, [10, 40, 5, 25, 60, 1] * 3
    workers = [RedisThrottle(redis, str, window=window) for _ in range(3)]
    admitted = []
    async with redis.monitor() as monitor:
        waits = (workers[n % 3].wait("e", size, requests, tokens) for n, size in enumerate(sizes))
        assert any(await asyncio.gather(*waits))
        while len(admitted) < len(sizes):
            command = (await monitor.next_command())["command"].split()
            if command[0] == "RPUSH":
                admitted.append((int(command[2]), int(command[3])))
    assert sorted(size for _, size in admitted) == sorted(sizes)
    for start, _ in admitted:
        inside = [size for at, size in admitted if 0 <= at - start < window * 1e6]
        assert len(inside) <= (requests or len(sizes))
        assert sum(inside) <= (tokens or sum(sizes))


async def test_calls_within_the_limit_do_not_wait_and_keys_expire(redis):
    throttle = RedisThrottle(redis, "rate:{}".format)
    assert [await throttle.wait(name, 50, 2, 100) for name in "aabb"] == [False] * 4
    assert 0 < await redis.pttl("rate:a") <= 60_001
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(throttle.wait("a", 1, 2, 100), 0.1)


async def test_two_clients_share_one_limit(redis, stub, connect):
    pair = [connect(RedisThrottle(redis, str, window=0.3), requests_per_minute=2) for _ in range(2)]
    for models in pair:
        await models.probe(None)
    start = time.monotonic()
    await asyncio.gather(*(models.complete(None, Prompt("s", "u", 1)) for models in pair * 3))
    assert time.monotonic() - start >= 0.6
    assert len(stub.requests) == 6
