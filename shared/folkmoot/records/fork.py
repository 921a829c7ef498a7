"""Branches a run: its past is copied, not paid for again, and the copy goes on with changes."""

import asyncio
import json
import logging
import secrets
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import takewhile
from typing import Any

from folkmoot.bus.names import timestamp
from folkmoot.bus.run_store import LogEntry, RunStore, parse_entries
from folkmoot.bus.stored_runs import RunStatus, StoredRun, read_many, read_run, write_tree
from folkmoot.deployment.deployment import Deployment, new_run_id
from folkmoot.domain import events as ev
from folkmoot.domain.base import Json
from folkmoot.domain.scenario import Budget, Scenario
from folkmoot.domain.seeds import check_seed
from folkmoot.domain.validation import parse_scenario
from folkmoot.domain.world import world_after
from folkmoot.errors import InputError
from folkmoot.loading.overrides import changed_paths
from folkmoot.loading.scenarios import change
from folkmoot.memory.copying import copy_memories
from folkmoot.prompting.journal_entries import possible_keys
from folkmoot.records.fork_checks import check_fit, late_changes, protocol_state
from folkmoot.slicing import in_slices, paced

log = logging.getLogger(__name__)


async def fork(
    deployment: Deployment,
    run: str,
    at: int | None = None,
    assignments: Sequence[str] = (),
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> str:
    """Start a run that shares the first `at` events; with None, as many as can be shared."""
    await deployment.control.top_level(run)
    source = await read_run(deployment.runs, run)
    past = _shared_past(await parse_entries(source.entries), at)
    if at is not None:
        _check_outside_tool_use(past, source.entries)
    setup = ev.latest_setup(past)
    if not setup.scenario:
        raise InputError(f"The scenario of {run} was refused, so there is nothing to fork.")
    check_seed(seed)
    document, scenario, _ = await asyncio.to_thread(change, setup.scenario, assignments, overrides)
    seed = _seed(seed, scenario, setup)
    original = await in_slices(parse_scenario, setup.scenario)
    await in_slices(check_fit, original, scenario, past)
    world = _world_set(past, document.get("world", {}), assignments, overrides)
    document = await copy_memories(deployment.runs, document)
    deployment.check_plugins(scenario)
    await deployment.warn_of_side_effects(scenario, "This fork")
    for warning in late_changes(original, scenario, past):
        log.warning("%s", warning)
    await deployment.ensure_served()

    root = await in_slices(_copy, source, source.entries[: len(past)], run, new_run_id())
    limits = scenario.limits.model_dump(include=set(Budget.model_fields))
    root.standing = RunStatus(budget=Budget(**limits), state=protocol_state(scenario, past) or "")
    forked = ev.RunForked(
        source=run, scenario=document, seed=seed, trace_id=secrets.token_hex(16), world=world
    )
    root.append(forked.to_dict() | {"at": timestamp()})
    children = await _copy_children(deployment.runs, past, run, root.run)
    await write_tree(deployment.bus, root, children)
    return root.run


def start_of(events: Sequence[ev.Event], unit: str, number: int) -> int:
    """Return the `at` from which a `turn` or a `round` is played anew."""
    starts = [1] if unit == "turn" else []
    for event in events:
        if unit == "turn" and isinstance(event, ev.TurnSpoken | ev.PollClosed):
            starts.append(event.seq)
        elif unit == "turn" and isinstance(event, ev.WorldChanged | ev.ValuesKept):
            starts[-1] = event.seq
        elif unit == "round" and isinstance(event, ev.PhaseStarted):
            # A round in which no phase was held starts where the next one does.
            while len(starts) < event.round:
                starts.append(event.seq - 1)
    kind = "conversation" if unit == "turn" else "society"
    if not isinstance(events[0], ev.RunStarted) or events[0].scenario.get("kind") != kind:
        raise InputError(f"Only a {kind} is forked by {unit}. Use --at with an event's number.")
    if not 1 <= number <= len(starts):
        raise InputError(f"There is no {unit} {number} to fork from. Use 1 to {len(starts)}.")
    return starts[number - 1]


def _seed(given: int | None, scenario: Scenario, setup: ev.Setup) -> int:
    """Return the seed that is given, or else one that the changes set, or else the source's."""
    if given is not None:
        return given
    if scenario.seed is not None and scenario.seed != setup.scenario.get("seed"):
        return scenario.seed
    return setup.seed


def _shared_past(events: list[ev.Event], at: int | None) -> list[ev.Event]:
    """Return the events that a fork at `at` copies. It may not cut a society's phase in two."""
    if at is not None and not 1 <= at <= len(events):
        raise InputError(f"There is no event {at}. This run has events 1 to {len(events)}.")
    # A society's poll is the last thing in its phase, so its result is a place to fork from.
    if at and [e.type for e in events[at - 1 : at + 1]] == ["poll.closed", "phase.closed"]:
        at += 1
    past = list(takewhile(_can_be_shared, events[:at]))
    marks = [e for e in past if isinstance(e, ev.PhaseStarted | ev.PhaseClosed)]
    if not marks or isinstance(marks[-1], ev.PhaseClosed):
        return past
    before = marks[-1].seq - 1
    if at is not None:
        after = next((e.seq for e in events[at:] if isinstance(e, ev.PhaseClosed)), None)
        raise InputError(
            f"Event {at} is inside the phase {marks[-1].phase!r} of round {marks[-1].round}, and "
            f"a society forks between phases. Use {before}" + (f" or {after}." if after else ".")
        )
    return past[:before]


def _can_be_shared(event: ev.Event) -> bool:
    """An ending, and what a judge or a synthesis made of it, belong to the original alone."""
    is_verdict = isinstance(event, ev.AnswerGiven | ev.AnswerMissed) and event.agent is None
    return not is_verdict and not isinstance(event, ev.RunEnded)


def _check_outside_tool_use(past: list[ev.Event], entries: Sequence[LogEntry]) -> None:
    """Refuse to part a call from the rest of its turn, whose replies the fork would inherit."""
    later = {entry.cause.decode(): seq for seq, entry in enumerate(entries, 1) if seq > len(past)}
    for event in past:
        if isinstance(event, ev.ToolCalled) and event.request in later:
            raise InputError(
                f"Event {len(past)} is inside a turn in which {event.agent} calls {event.tool}. "
                f"Use {event.seq - 1} to play it anew, or {later[event.request]} to keep it."
            )


def _world_set(
    past: list[ev.Event],
    declared: Json,
    assignments: Sequence[str],
    overrides: Mapping[str, Any] | None,
) -> Json:
    """Return the shared values that the changes name, even where they repeat a first value."""
    now: Json = reduce(world_after, past, {})
    if lost := now.keys() - declared.keys():
        raise InputError(f"A fork keeps {min(lost)!r} in its world. Set `world.NAME` one by one.")
    paths = [path.split(".") for path in changed_paths(assignments, overrides)]
    named = [path[1:] for path in paths if path[0] == "world"]
    if part := next((path for path in named if len(path) > 1), None):
        raise InputError(f"A fork sets a value of the world as a whole. Set world.{part[0]}.")
    return {name: value for name, value in declared.items() if [name] in named or [] in named}


async def _copy_children(
    runs: RunStore, past: list[ev.Event], source: str, branch: str
) -> list[StoredRun]:
    """Copy the child runs that the shared past names, as far as they are stored."""
    named = [e.child_run for e in past if isinstance(e, ev.PhaseEvent) and e.child_run]
    stored = {info.run for info in await runs.infos(named)}
    children = read_many(runs, [child for child in named if child in stored])
    return [_copy(child, child.entries, source, branch) async for child in children]


def _copy(stored: StoredRun, entries: Sequence[LogEntry], source: str, branch: str) -> StoredRun:
    """Copy `entries` of the run `source`, or of a child of it, to the same place in `branch`."""
    standing = RunStatus(stage=stored.standing.stage, state=stored.standing.state)
    copy = StoredRun(branch + stored.run.removeprefix(source), standing)
    for entry in paced(entries):
        event = json.loads(entry.raw)
        if "child" in event:
            event["child"] = branch + event["child"].removeprefix(source)
        if "within" in event:
            event["within"]["parent"] = branch
        copy.append(event, entry.cause)
    # Replay needs the replies behind the copied events. They cost this run nothing.
    keys = {entry.cause.decode() for entry in entries}
    for step, reply in paced(stored.journal.items()):
        if not keys.isdisjoint(possible_keys(step)):
            copy.journal[step] = reply | {"inherited": True}
    return copy
