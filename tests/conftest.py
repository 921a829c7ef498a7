"""Fixtures for all tests: a real Redis, a stub model over real HTTP, and services on both."""

import gc
import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

from folkmoot import AsyncClient
from folkmoot.deployment.deployment import SERVICES
from folkmoot.settings import load_settings
from tests.support import redis
from tests.support.commands import Commands
from tests.support.stub_model import StubModel
from tests.support.system import leaked_keys, serving

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the cycle collector the imported modules, which it would walk thousands of times."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    """Keep the developer's endpoint, key, runs and settings files out of every test."""
    for name in list(os.environ):
        if name.startswith(("FOLKMOOT_", "OPENAI_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FOLKMOOT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with redis.redis_url(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture
def stub():
    with StubModel() as model:
        yield model


@pytest.fixture
def options(redis_url, stub):
    """Settings for a namespace of the test's own. Change them before `host` or `client` starts."""
    return {
        "redis_url": redis_url,
        "namespace": f"t{secrets.token_hex(4)}",
        "base_url": stub.url,
        "model": "stub",
        "model_retries": 1,
    }


@pytest.fixture
async def host(options):
    """Every service, in the test's own event loop. Afterwards no key may outlive its run."""
    async with serving(load_settings(**options), SERVICES) as served:
        yield served
    assert await leaked_keys(options) == []


@pytest.fixture
async def client(host, options):
    async with AsyncClient(**options) as opened:
        yield opened


@pytest.fixture
def cli(stub):
    """Runs `folkmoot` as a process, in embedded mode unless `cli.env` gets a Redis URL."""
    with Commands({"OPENAI_BASE_URL": stub.url, "FOLKMOOT_MODEL": "stub"}) as commands:
        yield commands
