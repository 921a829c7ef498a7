"""A real Redis that cannot write, since the size of its files is limited."""

import asyncio
import random
import shutil
import sys
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from folkmoot import AsyncClient, UnavailableError
from folkmoot.bus.append_only_file import AppendOnlyFile
from folkmoot.bus.bus import Bus
from folkmoot.bus.interviews import InterviewStore
from folkmoot.bus.run_store import instance_in
from folkmoot.bus.stream_entries import Delivery
from folkmoot.bus.work import WorkItem
from folkmoot.domain.messages import Recap
from folkmoot.errors import DiskFullError
from folkmoot.local.redis import PrivateRedis
from tests.support.bus import Gate, assert_whole, repeats, services, talk
from tests.support.disk import file_size_limit, files_with
from tests.support.redis import RedisServer
from tests.support.system import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has prlimit.")

NAMES = "xyzzy-plugh", "quux-frobnitz", "waldo-thud"


@pytest.fixture
def private(options, tmp_path):
    options["redis_url"] = None
    return PrivateRedis(tmp_path / "home")


def log_size(folder):
    return max(path.stat().st_size for path in folder.rglob("*.incr.aof"))


async def test_runs_pause_with_the_cause_and_what_redis_held_back_is_saved(private, options, stub):
    gate = Gate(stub, free=9)
    async with AsyncClient(**options) as client:
        waiting = asyncio.create_task(client.run(talk(30)))
        await gate.reached()
        with file_size_limit(private.url, log_size(private.folder)):
            gate.open()
            paused = await waiting
    assert paused.status == "paused"
    assert f"The disk that holds {private.folder} is full" in paused.detail

    async with AsyncClient(**options) as client:
        assert (await client.result(paused.run)).events == paused.events
        await client.resume(paused.run)
        result = await client.wait(paused.run)
    assert_whole(result.events, 30)
    assert (result.usage["calls"], repeats(stub)) == (30, 0)


async def charge_as_a_worker(bus, run, usage):
    request = Recap(run=run, root=run, key="recap", reply_to="dialogue", seed=1)
    item = WorkItem(bus, Delivery(bus.keys.queue("oracle"), "1-0", {}), request, "worker", 1)
    item.stage_charge(usage | {"model": "stub"}, usage["calls"])
    item.stage_adjustment("prompts_cut")
    await item.record()


async def charge_an_interview(bus, run, usage):
    instance = instance_in(await bus.runs.meta(run))
    await InterviewStore(bus.runs, run).add(instance, "first", [{"text": "Hi."}], usage, None)


@pytest.mark.parametrize("charge", [charge_as_a_worker, charge_an_interview])
async def test_a_charge_that_redis_wrote_to_disk_twice_counts_once(options, tmp_path, charge):
    """Redis puts a write that it held back into both the next snapshot and the log after it."""
    usage = {"calls": 1, "input_tokens": 10**6, "output_tokens": 20, "tokens": 10**6 + 20}
    with RedisServer(tmp_path / "redis") as server:
        options["redis_url"] = server.url
        async with services(options), AsyncClient(**options) as client:
            result = await client.run(talk(3))
        async with aclosing(Bus(server.url, options["namespace"], timeout=10)) as bus:
            file = AppendOnlyFile(bus.connection)
            with file_size_limit(server.url, log_size(server.folder)):
                await charge(bus, result.run, usage | {"cost": 0.5, "models": []})
                assert not await file.is_writable()
                assert await file._rewrite_after(await file.rewrites_begun())
                await eventually(file.is_writable)
            before = (await bus.runs.info(result.run)).usage
            server.kill()
            server.start()
            assert (await bus.runs.info(result.run)).usage == before
    assert {name: before[name] - result.usage[name] for name in usage} == usage


async def test_with_no_room_at_all_nothing_hangs_and_runs_are_still_listed(private, options, stub):
    gate = Gate(stub, free=1)
    with private as url:
        async with AsyncClient(**options) as client:
            waiting = asyncio.create_task(client.run(talk(3)))
            await gate.reached()
            with file_size_limit(url, 1):
                gate.open()
                with pytest.raises(DiskFullError, match=r"is full.*folkmoot rm"):
                    await waiting
                async with AsyncClient(**options) as other:
                    assert len(await other.runs()) == 1
    assert len(stub.bodies) == 2


async def test_rm_works_and_what_it_cannot_erase_yet_goes_with_the_next_run(
    private, options, stub, caplog
):
    dice = random.Random(1)
    stub.script = lambda body: f"I say {dice.randbytes(200).hex()}."
    with private as url:
        async with AsyncClient(**options) as client:
            first, second, _ = [(await client.run(talk(6, name=name))).run for name in NAMES]
        async with AsyncClient(**options) as client:
            with file_size_limit(url, log_size(private.folder)):
                await client.remove(first)
                assert files_with(NAMES[0], private.folder) == []
            with file_size_limit(url, 3000):
                await client.remove(second)
            assert "no room to rewrite" in caplog.text
            assert len(await client.runs()) == 1
            assert files_with(NAMES[1], private.folder)
            await client.run(talk(1))
    assert files_with(NAMES[1], private.folder) == []
    assert files_with(NAMES[2], private.folder)


async def test_with_little_free_space_no_run_starts_until_there_is_more(
    private, options, monkeypatch
):
    async with AsyncClient(**options) as client:
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
            with pytest.raises(DiskFullError, match="Free some space"):
                await client.submit(talk())
        assert_whole((await client.run(talk(1))).events, 1)
        assert (private.folder / "reserve").stat().st_size >= 2**20
    assert 0 < (private.folder / "reserve").stat().st_size < 2**16


async def test_an_operators_redis_is_waited_for_quietly_and_commands_name_the_cause(
    options, stub, tmp_path, caplog
):
    gate = Gate(stub, free=1)
    with RedisServer(tmp_path / "redis") as server:
        options |= {"redis_url": server.url, "lease_seconds": 2}
        async with services(options) as host, AsyncClient(**options) as client:
            run = await client.submit(talk(4))
            await gate.reached()
            with file_size_limit(server.url, log_size(server.folder)):
                gate.open()
                with pytest.raises(UnavailableError, match="write to its disk: File too large"):
                    await client.wait(run)
                async with AsyncClient(**options) as other:
                    assert len(await other.runs()) == 1
                await eventually(lambda: host.fault == "Redis cannot write to its disk.")
                refusals = (await host.bus.redis.info("errorstats"))["errorstat_MISCONF"]["count"]
            assert_whole((await client.wait(run)).events, 4)
    assert refusals < 1500, "A reader tried again without a pause."
    assert "Start it" not in caplog.text
    assert repeats(stub) == 0
