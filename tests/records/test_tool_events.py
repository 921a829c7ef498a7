"""Tool calls are in a run's rows, its Markdown and its report."""

import asyncio

import pytest

import folkmoot
from folkmoot.plugins import registry
from folkmoot.studies.report import run_report
from tests.studies.test_report import Page
from tests.support.records import exported
from tests.support.tools import calling, logged, one_turn, results_in


async def test_a_result_an_approval_and_a_lost_call_are_all_shown(client, stub, monkeypatch):
    monkeypatch.setitem(registry._registry, "tool", {})
    folkmoot.tool(name="lookup")(lambda: {"note": "<script>*x*"})

    @folkmoot.tool(once=True, timeout=0.02)
    async def refund(amount: int) -> None:
        await asyncio.Event().wait()

    replies = calling(("lookup", {})), calling(("refund", {"amount": 80})), "Sorry."
    stub.script = lambda body: replies[len(results_in(body))]
    manager = {"id": "manager", "name": "Mo", "driver": "human"}
    tools = ["lookup", {"tool": "refund", "approve": "manager"}]
    run = await client.submit(one_turn(manager, tools=tools))
    await logged(client, run, "person.awaited")
    await client.say(run, "manager", "Fair.", move="allow")
    lost = await logged(client, run, "tool.lost")
    await logged(client, run, "run.paused")
    with pytest.raises(folkmoot.InputError, match="The error is empty"):
        await client.settle(run, lost.key, error=" ")
    await client.settle(run, lost.key, error="Declined.")
    await client.wait(run)

    rows = [row for row in await client.rows(run) if row["type"].startswith("tool.")]
    keys = "args.amount", "approver", "allowed", "result", "error"
    assert [(r["type"], r["name"], *(r[k] for k in keys if r[k] is not None)) for r in rows] == [
        ("tool.called", "lookup"),
        ("tool.returned", "lookup", '{"note": "<script>*x*"}'),
        ("tool.called", "refund", 80, "manager"),
        ("tool.decided", "refund", True),
        ("tool.lost", "refund"),
        ("tool.returned", "refund", "Declined."),
    ]
    markdown = await exported(client, run, "md")
    assert r"gives: note: \<script\>\*x\*" in markdown
    report = Page(await run_report((await client._deployment()).runs, run)).text
    for sentence in (
        "billing calls lookup().",
        "billing asks Mo to allow refund(amount=80).",
        "Mo allows the call of refund. Fair.",
        "It is unknown what came of billing's call of refund.",
        "The operator says that billing's call of refund fails: Declined.",
    ):
        assert sentence in report
        assert sentence in markdown.replace("\\", "")
