"""An operator's day, from docker-compose.yml itself."""

import json
import shlex
import sys
from contextlib import ExitStack

import pytest
from redis import Redis

from folkmoot.local.cache import cache_folder
from tests.support.collector import fetch
from tests.support.compose import Processes, containers, install, resolved
from tests.support.pages import page
from tests.support.processes import wait_until
from tests.support.redis import docker_answers

pytestmark = pytest.mark.timeout(1200)

AGENTS = [{"id": "ana", "persona": "A nurse."}, {"id": "bo", "persona": "A baker."}]
TALK = {"kind": "conversation", "agents": AGENTS, "limits": {"turns": 2}}
TALK["sampling"] = {"max_tokens": 24}
PUBLISH, READ = (
    shlex.split(line)[1:]
    for line in page("operations.md").splitlines()
    if line.startswith("redis-cli ")
)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux answers on every loopback address")
    return install(tmp_path_factory.mktemp("image"))


def publish_and_trace(system, publish, read):
    """Publish on the stream; return the run's events and the services in its trace."""
    with Redis.from_url(f"redis://{system.address('redis', 6379)}") as redis:
        redis.execute_command(*publish)

        def stopped():
            events = [json.loads(fields[b"event"]) for _, fields in redis.execute_command(*read)]
            return events and events[-1]["type"] in ("run.ended", "run.paused") and events

        events = wait_until(stopped, 300)
    wait_until(lambda: "agent" in system.traced_services(events[0]["trace_id"]))
    return events, system.traced_services(events[0]["trace_id"])


def test_with_an_endpoint_every_service_starts_and_no_model_is_fetched(programs, stub, tmp_path):
    (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={stub.url}\nOPENAI_API_KEY=sk-hush-hush\n")
    with Processes(resolved(tmp_path), programs, tmp_path) as system:
        system.up(agent=2)
        assert not (tmp_path / "cache").exists()
        events, services = publish_and_trace(system, PUBLISH, READ)
        assert events[-1]["usage"]["calls"] == stub.stats.calls > 0
        assert services == {"dialogue", "oracle", "agent"}
        assert "Bearer sk-hush-hush" in stub.heads[-1]

        api = f"http://{system.address('gateway', 8700)}/api/runs"
        assert json.loads(fetch(f"{api}/my-first")[1])["status"] == "ended"
        assert fetch(api, Host="folkmoot.example.com")[0] == 403
        assert set(system.stop()) == {0}
        for name in system.started.keys() - {"redis", "jaeger"}:
            assert [json.loads(line)["service"] for line in system.log(name).splitlines()]
            assert "sk-hush-hush" not in system.log(name)


def test_with_no_key_the_local_model_speaks(request, tmp_path, monkeypatch):
    small = {"FOLKMOOT_LOCAL_MODEL": "135m"}
    with ExitStack() as stack:
        if docker_answers():
            system = stack.enter_context(containers(tmp_path, monkeypatch, **small))
        else:
            programs, cache = request.getfixturevalue("programs"), cache_folder().parent
            system = Processes(resolved(tmp_path, **small), programs, tmp_path, cache)
            stack.enter_context(system).up(["dialogue", "agent"])
        publish = [json.dumps(TALK) if word == "council" else word for word in PUBLISH]
        events, services = publish_and_trace(system, publish, READ)
    assert events[-1]["usage"]["models"] == ["SmolLM2-135M-Instruct"]
    assert services == {"dialogue", "agent"}
