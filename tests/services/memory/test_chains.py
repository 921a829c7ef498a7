"""Chains, with their tools and custom steps."""

import asyncio
import sys
import threading
from dataclasses import dataclass

import pytest

import folkmoot
from folkmoot import AsyncClient, InputError
from folkmoot.deployment.deployment import SERVICES
from folkmoot.plugins import registry
from folkmoot.settings import load_settings
from tests.support.records import replayed
from tests.support.stub_model import Fault, prompt_of
from tests.support.system import eventually, serving


def panel(*steps, **more):
    agents = [{"name": "Ann", "persona": "A nurse.", "memories": ["I keep bees."]}]
    question = {"ask": "The last question?"}
    chains = {"chains": {"c": list(steps)}, "chain": "c"}
    return {"kind": "panel", "agents": agents, "question": question, **chains, **more}


def only(result, kind):
    (event,) = (event for event in result.events if event.type == kind)
    return event


async def test_each_step_sees_the_agent_and_the_earlier_answers_once(client, stub):
    replies = iter(["Rents.", {"answer": 4}, "Done."])
    stub.script = lambda body: next(replies)
    steps = {"id": "worry", "ask": "Worry?"}, {"id": "size", "ask": "{{ worry }}", "score": [1, 5]}
    result = await client.run(panel(*steps))
    assert only(result, "answer.given").chain == {"worry": "Rents.", "size": 4}
    prompts = list(map(prompt_of, stub.requests))
    assert all("A nurse." in prompt and "I keep bees." in prompt for prompt in prompts)
    assert [prompt.count("Rents.") for prompt in prompts] == [0, 1, 1]
    assert "size: 4 (1 to 5)" in prompts[2]


@dataclass
class Place:
    name: str
    seats: int


async def test_arguments_get_their_types_and_results_become_data(client):
    @folkmoot.tool
    async def hall(names: list[str], seats: int, note: str) -> Place:
        return Place(names.pop() + note, seats + 1)

    args = {"names": "{{ data.names }}", "seats": "4{{ 1 }}", "note": "{{ 2 }}"}
    steps = [{"id": name, "tool": "hall", "args": args} for name in ("a", "b")]
    result = await client.run(panel(*steps, data={"names": ["x", "y"]}))
    assert only(result, "answer.given").chain == {s: {"name": "y2", "seats": 42} for s in "ab"}


def raises():
    raise OSError("the key is hunter2")


def wrong_type() -> int:
    return "hunter2"


async def hangs():
    await asyncio.Event().wait()


def raising(error, *, is_async=False):
    def function():
        raise error

    async def coroutine():
        raise error

    return coroutine if is_async else function


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (raising(asyncio.CancelledError, is_async=True), "failed with CancelledError"),
        (raising(KeyboardInterrupt, is_async=True), "failed with KeyboardInterrupt"),
        (raising(KeyboardInterrupt), "failed with KeyboardInterrupt"),
        (raising(BaseException), "failed with BaseException"),
        (raising(GeneratorExit), "failed with GeneratorExit"),
        (raises, "failed with OSError"),
        (lambda: next(iter(())), "failed with StopIteration"),
        (lambda: exit(1), "failed with SystemExit"),
        (wrong_type, "did not return JSON data"),
        (lambda: object(), "did not return JSON data"),
        (lambda: float("nan"), "did not return JSON data"),
        (lambda: "x" * 200_000, "more than 100,000 characters"),
        (hangs, "longer than its limit"),
    ],
)
async def test_a_failing_tool_is_a_missing_answer_and_never_data(client, stub, function, reason):
    folkmoot.tool(name="broken", timeout=0.05 if function is hangs else 60)(function)
    result = await client.run(panel({"id": "a", "tool": "broken"}))
    assert reason in only(result, "answer.missed").reason
    assert result.outcome["answers"] == {}
    assert "hunter2" not in str(result.events)
    assert stub.requests == []


async def test_a_question_that_a_step_cannot_put_replays(client):
    @folkmoot.step
    async def pick(step):
        return await step.ask("Which?", options="choir")

    result = await client.run(panel({"id": "a", "step": "pick"}))
    assert "choir" in only(result, "answer.missed").reason
    assert (await replayed(client, result.run)).reworded == []


def test_a_plugin_imports_the_file_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "town_halls.py").write_text("def biggest_hall(): return 1")
    (tmp_path / "t.py").write_text(
        "import folkmoot, town_halls as t; folkmoot.tool(t.biggest_hall)"
    )
    registry.load_plugins([str(tmp_path / "t.py")])
    assert registry.find("tool", "biggest_hall").origin == "town_halls:biggest_hall"


async def test_a_move_whose_tool_fails_is_not_spoken(client, caplog):
    folkmoot.tool(raises)
    states = {"a": {"go": {"by": "ann", "to": "b", "chain": "c"}}, "b": {}}
    talk = {
        "agents": [{"name": "Ann"}, {"name": "Bob"}],
        "chains": {"c": [{"id": "x", "tool": "raises"}]},
        "protocol": {"start": "a", "states": states},
    }
    result = await client.run(talk)
    assert (result.status, result.turns) == ("paused", [])
    assert "hunter2" in caplog.text


async def test_a_crash_repeats_no_finished_step(options, stub):
    done, reached, release = [], threading.Event(), threading.Event()

    @folkmoot.tool
    def counted() -> int:
        done.append("tool")
        return 1

    @folkmoot.step
    async def finished(step) -> str:
        done.append("step")
        return await step.ask("Inner one?")

    @folkmoot.step
    def interrupted(step) -> list[str]:
        first = step.ask_blocking("Inner two?")
        reached.set()
        release.wait(60)
        return [first, step.ask_blocking("Inner three?")]

    scenario = panel(
        {"id": "a", "ask": "First?"},
        {"id": "b", "tool": "counted"},
        {"id": "c", "step": "finished"},
        {"id": "d", "step": "interrupted"},
    )
    settings = load_settings(**options)
    async with AsyncClient(**options) as client:
        async with serving(settings, SERVICES):
            run = await client.submit(scenario)
            await eventually(reached.is_set)
        release.set()
        async with serving(settings, SERVICES):
            result = await client.wait(run)
    assert len(only(result, "answer.given").chain["d"]) == 2
    assert done == ["tool", "step"]
    assert len(stub.requests) == result.usage["calls"] == 5


async def test_a_step_cannot_swallow_the_models_failure(client, stub):
    @folkmoot.step
    async def careless(step):
        try:
            return await step.ask("Well?")
        except Exception:
            return "made up"

    stub.script = lambda body: Fault(401, "Wrong key.")
    result = await client.run(panel({"id": "a", "step": "careless"}))
    assert result.reason == "model_error"
    stub.script = lambda body: "Honest."
    await client.resume(result.run)
    assert only(await client.wait(result.run), "answer.given").chain == {"a": "Honest."}


async def test_a_step_sees_the_agent_and_may_ask_several_things_at_once(client, stub):
    @folkmoot.step
    async def many(step):
        asked = (step.ask(f"Pick {{{{ {n} }}}}", options=[f"o{n}"]) for n in range(3))
        return [step.agent["name"], step.memories, step.answers, *await asyncio.gather(*asked)]

    folkmoot.tool(name="one")(lambda: 1)
    result = await client.run(panel({"id": "a", "tool": "one"}, {"id": "b", "step": "many"}))
    expected = ["Ann", ["I keep bees."], {"a": 1}, "o0", "o1", "o2"]
    assert only(result, "answer.given").chain["b"] == expected
    assert "Pick {{ 0 }}" in prompt_of(stub.requests[0])


async def test_a_step_that_never_ends_is_stopped(client):
    @folkmoot.step
    async def endless(step):
        while True:
            await step.ask("Again?")

    @folkmoot.step(timeout=0.05)
    async def silent(step):
        await hangs()

    for name, reason in (("endless", "more than 50 questions"), ("silent", "longer than its")):
        result = await client.run(panel({"id": "a", "step": name}))
        assert reason in only(result, "answer.missed").reason


async def test_a_worker_without_the_plugin_pauses_the_run(client):
    folkmoot.tool(name="later")(lambda: 1)
    folkmoot.tool(name="unload")(lambda: bool(registry._registry["tool"].pop("later")))
    result = await client.run(panel({"id": "a", "tool": "unload"}, {"id": "b", "tool": "later"}))
    assert result.status == "paused"
    assert "--plugin" in result.detail
    assert result.reason == "model_error"
    assert result.detail.startswith("There is no tool 'later'.")
    folkmoot.tool(name="later")(lambda: 1)
    await client.resume(result.run)
    assert only(await client.wait(result.run), "answer.given").chain == {"a": True, "b": 1}


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ({"tool": "serch"}, "There is no tool 'serch'. Did you mean 'search'?"),
        ({"step": "search"}, "There is no step 'search'"),
        ({"tool": "search"}, "needs the argument 'limit'"),
        ({"tool": "search", "args": {"limt": 1}}, "Did you mean 'limit'?"),
        ({"tool": "search", "args": {"limit": "many"}}, "valid integer"),
    ],
)
async def test_a_wrong_call_is_refused_before_the_run(client, stub, step, problem):
    @folkmoot.tool
    def search(limit: int) -> int:
        return limit

    result = await client.run(panel({"id": "a", **step}))
    assert result.reason == "failed"
    assert "chains.c.0" in result.detail
    assert problem in result.detail
    assert stub.requests == []


@pytest.mark.parametrize(
    ("name", "code", "problem"),
    [
        ("gone.py", None, "There is no Python file"),
        ("no_such_module", None, "There is no such module"),
        ("bad.py", "x = 1\nimport no_such_module", r"ModuleNotFoundError.*bad.py, line 2"),
        ("bad.py", "def (", r"SyntaxError.*line 1"),
        ("bad.py", "import folkmoot\n@folkmoot.step\ndef s(): ...", "context as its first"),
    ],
)
def test_a_plugin_that_cannot_load_says_why(tmp_path, name, code, problem):
    if code:
        (tmp_path / name).write_text(code)
    with pytest.raises(InputError, match=problem):
        registry.load_plugins([name])


def test_a_file_loads_once_and_two_plugins_cannot_share_a_name(tmp_path):
    for name in ("json.py", "two.py"):
        (tmp_path / name).write_text("import folkmoot\n@folkmoot.tool\ndef same(): ...")
    registry.load_plugins(["json.py", "./json.py"])
    with pytest.raises(InputError, match=r"Both .*json.py:same and .*two.py:same"):
        registry.load_plugins(["two.py"])


async def test_an_installed_package_is_found_by_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "lab_tools.py").write_text("import folkmoot\n@folkmoot.tool\ndef two(): return 2")
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1")
    (info / "entry_points.txt").write_text("[folkmoot.plugins]\nlab = lab_tools")
    monkeypatch.syspath_prepend(tmp_path)
    registry._load_installed.cache_clear()
    assert await registry.find("tool", "two").call({}) == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, BaseException])
async def test_a_step_that_would_stop_the_process_misses_one_answer(client, error):
    @folkmoot.step
    async def stops(step):
        await step.ask("Ready?")
        raise error

    result = await client.run(panel({"id": "a", "step": "stops"}))
    assert error.__name__ in only(result, "answer.missed").reason
