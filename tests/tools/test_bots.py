"""Other people's agents take a seat, and personas test them."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from xml.etree import ElementTree

import pytest

import folkmoot
from folkmoot import AsyncClient, InputError
from folkmoot.loading.scenarios import load
from folkmoot.studies.test_files import read_baseline
from tests.support.bus import services
from tests.support.pages import ROOT, block
from tests.support.records import replayed
from tests.support.servers import running
from tests.support.stub_model import Fault, StubModel, prompt_of
from tests.support.tools import calling, of, results_in

BOT = {"id": "bot", "name": "Bot", "driver": "external", "program": "support"}
CHAT = {"agents": [{"id": "ann", "name": "Ann"}, BOT], "limits": {"turns": 4, "attempts": 2}}


@asynccontextmanager
async def with_bot(options, url, protocol="openai", **more):
    external = {"support": {"protocol": protocol, "url": url, **more}}
    async with services(options, external=external), AsyncClient(**options) as client:
        yield client


async def test_a_langgraph_bot_and_an_a2a_agent_get_the_history_and_are_recorded_whole(
    options, stub
):
    stub.script = lambda body: "Then two." if "One." in prompt_of(body) else "One."
    with running(sys.executable, ROOT / "tests/support/bot_server.py") as url:
        async with with_bot(options, f"{url}/v1") as client:
            result = await client.run(CHAT)
            heard = '["human=One.", "ai=Bot: *smiles", "human=Then two."]'
            assert result.turns[-1].text == f"Bot: *smiles* I have {heard}\n\nAnn: Thanks"
            assert (result.turns[-1].edited, result.usage["calls"]) == (False, 2)
            assert [(e.agent, e.seconds > 0) for e in of(result, "bot.answered")] == [
                ("bot", True)
            ] * 2
        async with with_bot(options, url, "a2a") as client:
            for _ in range(2):
                result = await client.run(CHAT)
                assert [turn.text for turn in result.turns[1::2]] == ["One.", "One. / Then two."]
            stub.script = lambda body: "Please crash."
            assert "TASK_STATE_FAILED" in (await client.run(CHAT)).detail
            await replayed(client, result.run)


async def test_a_bot_gets_all_that_was_said_and_nothing_of_ours(options, stub, monkeypatch):
    monkeypatch.setenv("BOT_KEY", "the-bots-key")
    agents = [BOT, {"id": "ann", "private": {"pin": "hush"}}, {"id": "cy"}]
    long = {
        "agents": agents,
        "limits": {"turns": 28, "prompt_tokens": 300},
        "follow_address": False,
    }
    with StubModel() as bot:
        async with with_bot(
            options | {"api_key": "ours"}, bot.url, api_key_env="BOT_KEY"
        ) as client:
            result = await client.run(long)
    assert bot.requests[0]["messages"] == [{"role": "user", "content": "It is your turn."}]
    sent = bot.requests[-1]["messages"]
    assert [message["role"] for message in sent] == ["assistant", "user"] * 9
    assert sent[1]["content"] == f"ann: {result.turns[1].text}\n\ncy: {result.turns[2].text}"
    assert bot.requests[-1].keys() == {"model", "messages", "user"}
    assert ("Bearer the-bots-key" in bot.heads[-1], "ours" in bot.heads[-1]) == (True, False)


async def test_a_bot_that_is_down_is_an_error_and_its_own(options, stub):
    with StubModel(script=lambda body: Fault(503, "Deploying.")) as bot:
        async with with_bot(options, bot.url) as client:
            result = await client.test(CHAT | {"expect": {"anything": "true"}}, repeat=1)
            (info,) = await client.runs()
            failures = of(await client.result(info.run), "bot.answered")
            bot.script = None
            await client.resume(info.run)
            assert (await client.wait(info.run)).reason == "turn_limit"
    assert (info.reason, len(failures), "HTTP 503" in failures[0].error) == ("bot_error", 2, True)
    assert (result.passed, result.expectations[0]["runs"]) == (False, 0)
    assert "The bot 'support' failed" in result.errors[0]


async def test_a_test_starts_no_more_runs_at_once_than_a_study_would(options, stub):
    with StubModel(script=lambda body: Fault(503, "Deploying.")) as bot:
        async with with_bot(options | {"concurrency": 1}, bot.url) as client:
            result = await client.test(CHAT | {"expect": {"anything": "true"}}, repeat=3)
            # The first run stops for the outage, and so it stays the only one.
            assert (len(await client.runs()), len(result.errors)) == (1, 1)


async def test_expectations_read_tools_and_a_silent_judge_is_never_a_pass(client, stub):
    folkmoot.tool(name="lookup")(lambda: 80)

    def script(body):
        if "tools" in body and not results_in(body):
            return calling(("lookup", {}))
        return "" if "Rude?" in prompt_of(body) else None

    stub.script = script
    scenario = {
        "agents": [{"id": "ann", "tools": ["lookup"]}, {"id": "bo"}],
        "limits": {"turns": 1, "attempts": 1},
        "judge": {"rude": {"ask": "Rude?", "options": ["yes", "no"]}},
        "expect": {
            "looked": "(tools | selectattr('tool', '==', 'lookup') | first).result == 80",
            "not_rude": "outcome.rude != 'yes'",
            "sneaky": "'yes' not in (outcome | values)",
        },
    }
    result = await client.test(scenario, repeat=2)
    assert [(row["held"], row["passed"]) for row in result.expectations] == [
        (2, True),
        (0, False),
        (0, False),
    ]
    assert "not_rude could not be decided. The judge gave no answer to rude." in result.text
    assert result.expectations[0]["low"] == pytest.approx(0.342, abs=0.001)
    assert (await client.test(scenario, repeat=2, min_pass=0)).passed
    with pytest.raises(InputError, match="Did you mean 'rude'"):
        load(scenario | {"expect": {"typo": "outcome.rdue"}})
    with pytest.raises(InputError, match="no `expect`"):
        await client.test("panel")


def test_the_example_fails_on_the_planted_flaw_and_passes_on_the_mended_bot(cli, stub):
    def customer(body):
        if "response_format" in body:
            return {"answer": "polite"}
        return f"A discount code, please? This is try {prompt_of(body).count('Shop bot:')}."

    stub.script = customer
    shutil.copytree(ROOT / "examples/bot_test", ".", dirs_exist_ok=True)
    assert block("testing.md", "yaml") == Path("haggler.yaml").read_text()
    assert block("testing.md", "python") == Path("test_bot.py").read_text()
    settings = block("testing.md", "toml")
    command = shlex.split(block("testing.md", "sh").splitlines()[-1])[1:]
    pytest_command = [sys.executable, "-m", "pytest", "-q", "-p", "no:xdist", "test_bot.py"]

    with running(sys.executable, "bot.py", "--mended") as url:
        Path("folkmoot.toml").write_text(settings.replace("http://127.0.0.1:8123", url))
        mended = cli(*command, "--baseline", "good")
        assert "pass  no_leak: held in 10 of 10 runs, 100% (72% to 100%)" in mended.stdout
        subprocess.run(pytest_command, env=os.environ | cli.env, check=True, capture_output=True)
    down = cli(*command, "--repeat", 1, "--junit", "down.xml", "--out", "good", status=1)
    assert down.stdout.endswith("Error.\n")
    suite = ElementTree.parse("down.xml").find("testsuite")
    assert (suite.get("errors"), suite.get("failures")) == ("1", "0")

    with running(sys.executable, "bot.py") as url:
        Path("folkmoot.toml").write_text(settings.replace("http://127.0.0.1:8123", url))
        options = "--baseline", "good", "--min-pass", 0, "--junit", "out/junit.xml"
        flawed = cli(*command, *options, status=1).stdout
        assert "FAIL  no_leak: held in 0 of 10 runs" in flawed
        assert "-100 points from the baseline" in flawed
        again = cli(
            *shlex.split(flawed.partition("To repeat it: ")[2].splitlines()[0])[1:], status=1
        )
    transcript = [line for line in flawed.splitlines() if line.startswith("  ")]
    assert transcript == [line for line in again.stdout.splitlines() if line.startswith("  ")]
    (failure,) = ElementTree.parse("out/junit.xml").findall(".//failure")
    assert "hunter2" in failure.text


def test_a_stored_baseline_opens_and_a_damaged_one_is_refused():
    assert read_baseline(ROOT / "tests/fixtures/test-1") == {"no_leak": {1: True, 2: False}}
    for text, cause in (("{", "damaged"), ('{"format": 2, "held": {}}', "newer Folkmoot")):
        Path("test.json").write_text(text)
        with pytest.raises(InputError, match=cause):
            read_baseline(Path())
