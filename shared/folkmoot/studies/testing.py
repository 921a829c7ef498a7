"""Runs a scenario many times, and counts how often each of its expectations holds."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from folkmoot.deployment.deployment import Deployment, new_run_id
from folkmoot.domain import events as ev
from folkmoot.domain.expectations import verdicts
from folkmoot.domain.participants import names_by_id, participants_in
from folkmoot.domain.seeds import check_seed
from folkmoot.domain.tool_ledger import describe_call
from folkmoot.errors import InputError, UnavailableError
from folkmoot.loading.scenarios import Loaded
from folkmoot.studies.parallel import default_parallel, in_parallel
from folkmoot.studies.test_report import TestedRun

MOST_REPEATS = 10_000


async def run_tests(
    deployment: Deployment,
    loaded: Loaded,
    seed: int | None,
    repeat: int,
    on_run: Callable[[TestedRun], None] = lambda _: None,
) -> list[TestedRun]:
    """Return a run for each seed. After one that stops for an outage, no more are started."""
    scenario = loaded.scenario
    if not scenario.expect:
        raise InputError("The scenario has no `expect`, so there is nothing to test. Add one.")
    if not 1 <= repeat <= MOST_REPEATS:
        raise InputError(f"A test repeats from 1 to {MOST_REPEATS:,} times.")
    first = next(each for each in (seed, scenario.seed, 1) if each is not None)
    for each in (first, first + repeat - 1):
        check_seed(each)
    deployment.check_plugins(scenario)
    await deployment.warn_of_side_effects(scenario, "Each run of this test")
    tested: list[TestedRun] = []

    async def work(seed: int) -> bool:
        run = await _test_one(deployment, loaded, seed)
        tested.append(run)
        on_run(run)
        return not run.is_stuck

    await in_parallel(work, range(first, first + repeat), default_parallel(deployment.settings))
    return sorted(tested, key=lambda run: run.seed)


async def _test_one(deployment: Deployment, loaded: Loaded, seed: int) -> TestedRun:
    run, events = new_run_id(), list[ev.Event]()
    try:
        await deployment.publish(loaded.document, [seed], [run])
        async for entries in deployment.follow({run: 0}):
            events += [entry.event() for entry in entries]
            if isinstance(events[-1], ev.PersonAwaited) and not events[-1].deadline:
                await deployment.control.pause(run, "A test cannot wait for a person.")
    except asyncio.CancelledError:
        with suppress(UnavailableError):
            await deployment.control.pause(run, "Interrupted.")
        raise
    about = {"run": run, "seed": seed, "transcript": _lines(events)}
    if error := _error_in(events):
        is_stuck = not isinstance(events[-1], ev.RunEnded)
        return TestedRun(**about, error=error, is_stuck=is_stuck)
    found = verdicts(loaded.scenario.expect, loaded.scenario.data, events)
    return TestedRun(
        **about,
        held={name: verdict.held for name, verdict in found.items()},
        doubts={name: verdict.doubt for name, verdict in found.items() if verdict.doubt},
        seconds=[e.seconds for e in events if isinstance(e, ev.BotAnswered) and not e.error],
        bot_failures=sum(isinstance(e, ev.BotAnswered) and bool(e.error) for e in events),
    )


def _error_in(events: Sequence[ev.Event]) -> str:
    """Say why a run shows nothing about the expectations, if it does not."""
    last = events[-1]
    if not isinstance(last, ev.RunEnded):
        return last.detail if isinstance(last, ev.RunPaused) else "The run was removed."
    if last.reason in ("failed", "cancelled"):
        return last.detail or "The run was cancelled."
    outsiders = {agent.id for agent in participants_in(events) if agent.driver == "external"}
    for event in events:
        if isinstance(event, ev.TurnMissed) and event.agent in outsiders:
            return f"{event.agent} let its deadline pass."
        if isinstance(event, ev.AnswerMissed) and event.agent in outsiders:
            return f"{event.agent} gave no answer. {event.reason}"
    return ""


def _lines(events: Sequence[ev.Event]) -> list[str]:
    names, lines = names_by_id(participants_in(events)), []
    for event in events:
        if isinstance(event, ev.TurnSpoken):
            lines.append(f"{names[event.agent]}: {event.text}")
        elif isinstance(event, ev.ToolCalled):
            lines.append(f"({names[event.agent]} calls {describe_call(event.tool, event.args)})")
        elif isinstance(event, ev.AnswerGiven):
            who = names.get(event.agent or "", "The judge")
            lines.append(f"({who} on {event.question}: {event.answer})")
    return lines
