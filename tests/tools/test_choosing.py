"""Agents that choose their own tools, and people who allow them."""

import re
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field

import folkmoot
from folkmoot import AsyncClient, InputError
from folkmoot.deployment.deployment import SERVICES
from folkmoot.loading.scenarios import load
from folkmoot.settings import load_settings
from folkmoot.studies.estimate import estimate
from tests.support.bus import services
from tests.support.pages import ROOT, block
from tests.support.records import replayed
from tests.support.servers import running
from tests.support.stub_model import Fault, prompt_of
from tests.support.tools import calling, logged, of, one_turn, results_in
from tests.support.views import log_as

MANAGER = {"id": "manager", "driver": "human"}
GUARDED = [{"tool": "refund", "approve": "manager"}]


@pytest.fixture
def done():
    calls = []

    @folkmoot.tool
    def get_order(order: str) -> dict:
        """Look up an order."""
        calls.append(order)
        if order != "A17":
            raise folkmoot.ToolError("There is no such order.")
        return {"total": 80, "note": "for-billing-alone"}

    @folkmoot.tool(once=True)
    def refund(amount: int, call: folkmoot.ToolCall) -> str:
        calls.append(amount)
        return "R-1"

    return calls


def in_turn(*replies):
    """Return a script that gives the next reply after each round of results."""
    return lambda body: replies[sum(m["role"] == "assistant" for m in body["messages"])]


async def test_a_fork_cannot_part_a_call_from_its_turn(client, stub, done):
    stub.script = in_turn(calling(("get_order", {"order": "A17"})), "It was 80.")
    source = await client.run(one_turn(tools=["get_order"]))
    ((called,), (spoken,)) = of(source, "tool.called"), of(source, "turn.spoken")
    advice = f"Use {called.seq - 1} to play it anew, or {spoken.seq} to keep it"
    for at in range(called.seq, spoken.seq):
        with pytest.raises(InputError, match=advice):
            await client.fork(source.run, at)
    stub.script = lambda _: "No need to look."
    anew = await client.wait(await client.fork(source.run, called.seq - 1))
    kept = await client.wait(await client.fork(source.run, spoken.seq))
    assert [anew.turns[0].text, kept.turns[0].text] == ["No need to look.", "It was 80."]
    assert done == ["A17"]
    await replayed(client, anew.run)
    await replayed(client, kept.run)


async def test_an_interview_offers_the_agent_no_tools(client, stub, done):
    stub.script = lambda _: "Sorry."
    result = await client.run(one_turn(tools=["refund"]))
    stub.script = lambda body: calling(("refund", {"amount": 80})) if "tools" in body else "No."
    assert await client.ask(result.run, "billing", "Will you refund me?") == "No."
    assert done == []


async def test_a_model_calls_tools_is_told_of_its_errors_and_then_speaks(client, stub, done):
    wrong = [("get_order", {"id": 1}), ("get_order", "{oops"), ("steal", {})]
    wrong.append(("get_order", {"order": "B2"}))
    stub.script = in_turn(calling(*wrong), calling(("get_order", {"order": "A17"})), "It was 80.")
    result = await client.run(one_turn(tools=["get_order", "refund"], limits={"tool_calls": 6}))
    assert (result.turns[0].text, done, result.usage["calls"]) == ("It was 80.", ["B2", "A17"], 3)
    order, refund = (tool["function"] for tool in stub.requests[0]["tools"])
    assert (order["name"], order["description"]) == ("get_order", "Look up an order.")
    assert list(refund["parameters"]["properties"]) == ["amount"]
    told = results_in(stub.requests[-1])
    causes = ["Correct that", "one JSON object", "no tool 'steal'", "no such order", '"total": 80']
    assert [cause in text for cause, text in zip(causes, told, strict=True)] == [True] * 5
    assert len(of(result, "tool.called")) == len(of(result, "tool.returned")) == 5
    assert (await replayed(client, result.run)).reworded == []
    assert [call["messages"] for call in await client.prompts(result.run)] == [
        body["messages"] for body in stub.requests
    ]


async def test_the_loop_is_bounded_estimated_and_stopped_by_a_budget(client, stub, done, options):
    def insatiable(body):
        return calling(("get_order", {"order": str(len(done))})) if "tools" in body else "Enough."

    stub.script, scenario = insatiable, one_turn(tools=["get_order"], limits={"tool_calls": 3})
    scenario["protocol"]["states"]["paying"].pop("chat")
    result = await client.run(scenario)
    assert (len(done), result.turns[0].text) == (3, "Enough.")
    assert prompt_of(stub.requests[-1]).count("no such order") == 3
    assert (
        estimate(load(scenario).scenario, load_settings(**options)).calls == result.usage["calls"]
    )
    paused = await client.run(scenario, overrides={"limits.calls": 2})
    assert (paused.reason, len(done)) == ("budget", 4)


async def test_only_the_caller_sees_a_result_and_it_remembers_it(client, stub, done):
    def script(body):
        is_first = "tools" in body and len(stub.requests) == 1
        return calling(("get_order", {"order": "A17"})) if is_first else None

    stub.script = script
    agents = [{"id": "billing", "tools": ["get_order"]}, {"id": "customer"}]
    judge = {"fair": {"ask": "Fair?"}}
    result = await client.run({"agents": agents, "limits": {"turns": 3}, "judge": judge})
    knows = ["for-billing-alone" in prompt_of(body) for body in stub.requests]
    assert knows == [False, True, False, True, False]
    for agent in ("billing", "customer"):
        assert ("for-billing-alone" in str(log_as(result.events, agent))) == (agent == "billing")


async def test_a_panels_members_choose_tools_before_a_closed_answer(client, stub, done):
    stub.script = in_turn(calling(("get_order", {"order": "A17"})), {"answer": "yes"})
    agents = {"generate": {"count": 3}, "tools": ["get_order"]}
    question = {"ask": "Paid?", "options": ["yes", "no"]}
    result = await client.run({"kind": "panel", "agents": agents, "question": question})
    assert (list(result.outcome["answers"].values()), len(done)) == (["yes"] * 3, 3)
    await replayed(client, result.run)


async def test_chance_gives_legal_answers_for_agents_that_have_tools(client, done):
    agents = {"generate": {"count": 5}, "tools": ["refund"]}
    question = {"ask": "How much?", "score": [1, 5]}
    panel = {"kind": "panel", "model": "chance", "agents": agents, "question": question}
    result = await client.run(panel, seed=1)
    assert [event.clarified for event in of(result, "answer.given")] == [False] * 5
    assert done == []
    await replayed(client, result.run)


async def test_a_tool_judges_the_arguments_that_its_schema_cannot_be_applied_to(client, stub):
    @folkmoot.tool
    def greet(name: Annotated[str, Field(pattern=r"^\p{L}+$")]) -> str:
        return f"Hello, {name}."

    stub.script = in_turn(calling(("greet", {"name": "R2"}), ("greet", {"name": "Zoë"})), "Done.")
    result = await client.run(one_turn(tools=["greet"]))
    assert (result.reason, result.detail) == ("completed", None)
    refused, greeted = results_in(stub.requests[-1])
    assert "should match pattern" in refused
    assert greeted == "Hello, Zoë."


@pytest.mark.parametrize(
    "refusal",
    [
        Fault(400, "registry/gemma does not support tools"),
        Fault(500, "tools param requires --jinja flag"),
        Fault(404, "No endpoints found that support tool use."),
        "small",
    ],
)
async def test_an_endpoint_with_no_tool_calling_gets_the_choice_by_schema(
    options, stub, done, refusal
):
    def script(body):
        if "tools" in body:
            return refusal
        keys = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        match list(keys.get("properties", ())):
            case ["tool"]:
                return {"tool": "no tool" if "total" in prompt_of(body) else "get_order"}
            case ["order"]:
                return {"order": "A17"}
        return "It was 80." if "total" in prompt_of(body) else "No idea."

    stub.script = script
    async with services(options, small=refusal == "small"), AsyncClient(**options) as client:
        for _ in range(2):
            result = await client.run(one_turn(tools=["get_order"], polish=False))
            assert (result.turns[0].text, result.usage["calls"]) == ("It was 80.", 4)
        assert (await replayed(client, result.run)).reworded == []
    assert sum("tools" in body for body in stub.requests) == (refusal != "small")


@pytest.mark.parametrize("move", ["allow", "deny"])
async def test_a_call_waits_for_its_approver_across_a_restart(options, stub, done, move):
    stub.script = in_turn(calling(("refund", {"amount": 80})), "That is settled.")
    async with AsyncClient(**options) as client:
        async with services(options, *SERVICES):
            run = await client.submit(one_turn(MANAGER, tools=GUARDED))
            wait = await logged(client, run, "person.awaited")
        assert (await client.info(run)).waiting_for == "manager"
        assert "refund(amount=80)" in wait.moves["allow"]["goal"]
        async with services(options, *SERVICES):
            await client.say(run, "customer", move="allow")
            await client.say(run, "manager", "Hm, perhaps.")
            await client.say(run, "manager", move="allow", fields={"call": "another"})
            await logged(client, run, "move.refused", 3)
            assert done == []
            await client.say(run, "manager", "My reason.", move=move)
            result = await client.wait(run)
        await replayed(client, run)
    told = "R-1" if move == "allow" else "Error: manager did not allow this. My reason."
    assert (results_in(stub.requests[-1]), len(done)) == ([told], move == "allow")
    assert [turn.agent for turn in result.turns] == ["billing"]


async def test_a_call_that_nobody_allows_in_time_or_before_the_end_is_not_made(client, stub, done):
    stub.script = in_turn(calling(("refund", {"amount": 80})), "I could not.")
    late = await client.run(one_turn(MANAGER | {"deadline": "20ms"}, tools=GUARDED))
    run = await client.submit(one_turn(MANAGER, tools=GUARDED, limits={"turns": 1}))
    await logged(client, run, "person.awaited")
    await client.say(run, "customer", "Never mind.")
    errors = [of(each, "tool.returned")[0].error for each in (late, await client.wait(run))]
    assert errors == [
        "manager did not allow this in time.",
        "The run ended before this was allowed.",
    ]
    assert done == []


@pytest.mark.parametrize(
    ("tools", "cause"),
    [
        (
            [{"tool": "refund", "approve": "boss"}],
            "No agent with `driver: human` has the id 'boss'",
        ),
        (["http://kb/search"], "no tool's name"),
        (["refund", "refund"], "listed twice"),
        (["refnud"], "Did you mean 'refund'"),
        (["kb.search"], "no MCP server 'kb'"),
    ],
)
async def test_a_faulty_list_of_tools_is_refused_before_any_call(client, stub, done, tools, cause):
    try:
        detail = (await client.run(one_turn(tools=tools))).detail
    except InputError as error:
        detail = str(error)
    assert (cause in detail, stub.requests) == (True, [])


@pytest.mark.parametrize("way", ["stdio", "http"])
async def test_tools_come_from_a_real_mcp_server(options, stub, way):
    program = [sys.executable, str(ROOT / "tests/support/mcp_server.py")]
    calls = [("kb__search", {"query": "kettle"}), ("kb__search", {"query": ""})]
    stub.script = in_turn(calling(*calls), calling(("kb__fatal_write", {})), "Found.")
    scenario = one_turn(tools=["kb.search", "kb.fatal_write"])
    with running(*program) if way == "http" else nullcontext() as url:
        server = {"url": f"{url}/mcp"} if url else {"command": program}
        async with services(options, mcp={"kb": server}), AsyncClient(**options) as client:
            run = await client.submit(scenario)
            # The server's process dies in the call.
            paused = await client.wait(run)
            found, refused = of(paused, "tool.returned")
            assert (found.result, found.once) == (["kettle: call 1"], False)
            assert "Give a query." in refused.error
            assert paused.reason == "tool_lost"
            await client.settle(run, of(paused, "tool.lost")[0].key, result="written")
            assert (await client.wait(run)).turns[0].text == "Found."
            again = await client.run(one_turn(tools=["kb.serch"]))
            cause = "does not answer" if url else "Did you mean 'search'"
            assert (again.status, cause in again.detail) == ("paused", True)
    assert stub.requests[0]["tools"][0]["function"]["description"] == "Search the articles."


def test_the_support_desk_runs_from_the_terminal_as_the_manual_shows(cli, stub):
    def script(body):
        if "tools" not in body:
            return {"move": "hand_over", "text": "Billing will help you."}
        order = {"order_id": "A17"}
        steps = calling(("get_order", order)), calling(("refund", order | {"amount": 80}))
        return in_turn(*steps, "Your 80 are on their way.")(body)

    stub.script = script
    Path("examples").symlink_to(ROOT / "examples")
    assert block("tools.md", "yaml") == Path("examples/support/desk.yaml").read_text()
    assert block("tools.md", "python") == Path("examples/support/shop.py").read_text()
    command = shlex.split(block("tools.md", "sh"))[1:]
    done = cli(*command, stdin="My kettle A17 leaks. I want my money back.\nallow\n")
    assert 'Let billing call refund(order_id="A17", amount=80).' in done.stderr
    assert "Your 80 are on their way." in done.stdout
    run = re.search(r"run (\w+)", done.stdout)[1]
    shown = cli("show", run).stdout
    assert "(manager allows it.)" in shown
    assert "It gives Refunded 80 for A17." in shown
    Path("folkmoot.toml").write_text(block("tools.md", "toml"))
    assert load_settings().mcp.keys() == {"kb", "files"}
