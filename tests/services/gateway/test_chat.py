"""The panel and the council, asked through the openai client."""

import asyncio

import httpx2
import openai
import pytest

from folkmoot.deployment.deployment import SERVICES
from folkmoot.settings import load_settings
from folkmoot_services.gateway import service
from tests.support.bus import Gate
from tests.support.gateway import gateway, listening, log_of, until
from tests.support.stub_model import Fault, prompt_of
from tests.support.system import eventually, serving

QUESTION = [{"role": "user", "content": "Is {{ 6 * 7 }} tea better?"}]


@pytest.fixture
async def chat(http):
    async with openai.AsyncOpenAI(
        base_url=str(http.base_url.join("/v1")), api_key="none"
    ) as opened:
        yield opened


async def ask(chat, model, stream):
    reply = await chat.chat.completions.create(model=model, messages=QUESTION, stream=stream)
    if stream:
        return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
    return reply.choices[0].message.content


async def test_the_panel_answers_with_its_synthesis(chat, http, stub):
    prompts = []
    stub.script = lambda body: prompts.append(prompt_of(body))
    assert [model.id async for model in chat.models.list()] == ["panel", "council"]
    earlier = [
        {"role": "user", "content": [{"type": "text", "text": "I like {{ oolong }}."}]},
        {"role": "assistant", "content": None},
    ]
    reply = await chat.chat.completions.create(model="panel", messages=earlier + QUESTION, seed=3)
    started, *_, ended = await log_of(http, reply.id)
    assert reply.choices[0].message.content == ended["outcome"]["answer"]
    assert (reply.usage.total_tokens, started["seed"]) == (ended["usage"]["tokens"], 3)
    assert "{{ 6 * 7 }} tea" in prompts[0]
    assert "I like {{ oolong }}." in prompts[0]


async def test_the_council_streams_its_turns(chat, http):
    stream = await chat.chat.completions.create(
        model="council", messages=QUESTION, stream=True, stream_options={"include_usage": True}
    )
    *parts, last, usage = [chunk async for chunk in stream]
    log = await log_of(http, last.id)
    question, *said = [event["text"] for event in log if event["type"] == "turn.spoken"]
    assert question == QUESTION[0]["content"]
    assert [part.choices[0].delta.content.partition(":** ")[2] for part in parts[1:]] == said != []
    assert last.choices[0].finish_reason == "stop"
    assert usage.usage.total_tokens == log[-1]["usage"]["tokens"]


@pytest.mark.parametrize(("model", "stream"), [("panel", False), ("council", True)])
async def test_a_paused_run_is_an_error_and_is_not_retried(chat, http, stub, model, stream):
    stub.script = lambda body: Fault(401, "Incorrect API key.")
    with pytest.raises(openai.APIError, match=r"paused \(model_error\)"):
        await ask(chat, model, stream)
    assert [run["status"] for run in (await http.get("/api/runs")).json()["runs"]] == ["paused"]


async def test_a_panel_in_which_nobody_answers_is_an_error(chat, stub):
    stub.script = lambda body: ""
    with pytest.raises(openai.APIError, match=r"no answer|paused"):
        await ask(chat, "panel", stream=False)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_run_that_nobody_waits_for_is_cancelled(chat, http, stub, stream, monkeypatch):
    monkeypatch.setattr("folkmoot_services.gateway.feed.QUIET_SECONDS", 0.05)
    called = []

    async def slow(body):
        called.append(body)
        await asyncio.sleep(100)

    stub.script = slow
    asking = asyncio.create_task(ask(chat, "panel", stream))
    await eventually(lambda: called)
    asking.cancel()
    (run,) = (await http.get("/api/runs")).json()["runs"]
    assert (await until(http, run["run"], "ended"))["reason"] == "cancelled"


async def test_what_cannot_be_honoured_is_refused(chat):
    with pytest.raises(openai.NotFoundError, match="Did you mean"):
        await ask(chat, "counsel", stream=False)
    for change in (
        {"n": 2},
        {"response_format": {"type": "json_object"}},
        {"messages": [{"role": "assistant", "content": "Hello."}]},
        {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]},
    ):
        with pytest.raises(openai.BadRequestError):
            await chat.chat.completions.create(**{"model": "panel", "messages": QUESTION} | change)


@pytest.mark.parametrize("model", ["panel", "council"])
async def test_a_long_question_and_the_instructions_reach_the_agents_whole(chat, stub, model):
    question = "\x1b[0m" + "word " * 3900 + "Should I sign?"
    messages = [
        {"role": "system", "content": "Mind the small print."},
        {"role": "assistant", "content": "Well. " * 1000},
        {"role": "user", "content": question},
    ]
    await chat.chat.completions.create(model=model, messages=messages)
    first = next(p for p in map(prompt_of, stub.requests) if p.startswith("You are "))
    assert question in first
    assert "Mind the small print." in first
    assert model == "council" or "Should I sign?" in prompt_of(stub.requests[-1])


@pytest.mark.parametrize(("grace", "status"), [(60, 200), (0, 503)])
async def test_a_stopping_gateway_finishes_a_chat_or_cancels_it(
    client, options, stub, monkeypatch, grace, status
):
    monkeypatch.setattr(service, "_CHAT_GRACE", grace)
    gate = Gate(stub)
    async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
        async with listening(load_settings(**options, port=0)) as url:
            body = {"model": "panel", "messages": QUESTION}
            asking = asyncio.create_task(http.post(f"{url}/v1/chat/completions", json=body))
            await gate.reached()
            if grace:
                asyncio.get_running_loop().call_later(0.3, gate.open)
        gate.open()
        assert (await asking).status_code == status
    assert (await client.runs())[0].reason == ("completed" if grace else "cancelled")


async def test_a_chat_and_the_status_name_an_absent_service(options):
    async with (
        serving(load_settings(**options), set(SERVICES) - {"agent"}),
        gateway(options) as http,
    ):
        reply = await http.post(
            "/v1/chat/completions", json={"model": "panel", "messages": QUESTION}
        )
        assert reply.status_code == 503
        assert (
            reply.json()["error"]["message"] in (await http.get("/api/status")).json()["warnings"]
        )
