"""Markers planted in secrets reach no request, and no view, of anyone who may not know them.

Set MARKER_SEEDS to try more scenarios of each kind.
"""

import asyncio
import os
from collections import Counter

import pytest

import folkmoot
from folkmoot.domain import agent_view
from folkmoot.domain.agent_view import AgentView
from folkmoot.domain.agents import Agent
from folkmoot.memory.projection import RunMemories
from folkmoot_services.dialogue.transcript import Transcript
from folkmoot_services.society.phases import talk as talk_phase
from tests.support.planted import MARKER, Planted
from tests.support.views import log_as

SEEDS = range(int(os.environ.get("MARKER_SEEDS", "6")))


@pytest.fixture
async def play(client, stub, options):
    """Run a planted scenario. Return the markers that leaked, and those that were rightly shown."""
    current = []
    member = folkmoot.member("p", concurrency=8)(lambda request: current[-1].serve(request))
    program = asyncio.create_task(folkmoot.serve_async(member, **options))

    async def played(kind, seed):
        current.append(planted := Planted(kind, seed))
        stub.script = planted.reply
        result = await client.run(planted.document, seed=seed)
        assert result.reason == "completed", (seed, result.detail)
        talks = [event for event in result.events if event.type == "talk.ended"]
        assert {talk.reason for talk in talks} <= {"completed"}, (seed, talks)
        logs = [result.events, *[(await client.result(talk.child)).events for talk in talks]]
        for talk, log in zip(talks, logs[1:], strict=True):
            # Even what is said aloud in a talk is heard only by those who sit in it.
            for marker in MARKER.findall(" ".join(getattr(event, "text", "") for event in log)):
                planted.may_know[marker] -= planted.roles.keys() - set(talk.agents)
        texts = [("request", reader, text) for reader, text in planted.shown] + [
            ("view", agent, "".join(event.body() for event in log_as(log, agent)))
            for agent in planted.roles
            for log in logs
        ]
        leaked, shown = [], Counter()
        for where, reader, text in texts:
            for marker in MARKER.findall(text):
                if reader in planted.may_know[marker]:
                    shown[where, planted.sort[marker]] += 1
                else:
                    leaked.append((where, planted.sort[marker], seed, reader, marker, text))
        return leaked, shown

    yield played
    program.cancel()
    await asyncio.gather(program, return_exceptions=True)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("conversation", {"private", "whisper", "speech", "tally", "thought"}),
        ("panel", {"private", "answer", "thought"}),
        ("society", {"private", "whisper", "speech", "tally", "broadcast", "post", "opinion"}),
    ],
)
async def test_no_marker_reaches_anyone_who_may_not_know_it(play, kind, expected):
    shown = Counter()
    for seed in SEEDS:
        leaked, rightly = await play(kind, seed)
        assert leaked[:1] == []
        shown += rightly
    for where in ("request", "view"):
        assert {sort for place, sort in shown if place == where} >= expected


def without_audience(method, position):
    """Return a method that is told that everyone heard."""
    return lambda *args: method(*args[:position], None, *args[position + 1 :])


@pytest.mark.parametrize(
    ("kind", "owner", "name", "fault", "found"),
    [
        ("conversation", Transcript, "add", without_audience(Transcript.add, 3), "whisper"),
        ("conversation", AgentView, "_hears", lambda *_: True, "whisper"),
        ("conversation", agent_view, "_OWN_KEYS", set(Agent.model_fields), "hidden"),
        ("society", RunMemories, "add", without_audience(RunMemories.add, 1), "whisper"),
        ("society", talk_phase, "_hearers", lambda _, talk: talk.agents, "whisper"),
    ],
)
async def test_a_leak_would_be_found(play, monkeypatch, kind, owner, name, fault, found):
    monkeypatch.setattr(owner, name, fault)
    for seed in SEEDS:
        leaked, _ = await play(kind, seed)
        if any(sort == found for _, sort, *_ in leaked):
            return
    pytest.fail(f"No {found} marker was found where it does not belong.")
