"""Societies from the command line."""

import asyncio
import json
import re
import threading

from tests.support.societies import LISTEN, VOTE, society
from tests.support.stub_model import prompt_of

STUDY = society(
    {"broadcast": {"text": "[bold]Speech\x1b[31m {{ round }}.", "chain": "listen"}},
    {"talk": {}},
    "reflect",
    VOTE,
    {"rewire": {"drop": "me.vote != other.vote"}},
    rounds=2,
    network="ring",
    chains=LISTEN,
    memory={"top": 3},
)


def story(events):
    kinds = ("memories.formed", "poll.closed", "ties.changed", "phase.started", "phase.closed")
    return [e | {"run": "", "seq": 0, "at": ""} for e in events if e["type"] in kinds]


def test_a_run_killed_in_mid_phase_resumes_to_the_same_result(cli, stub, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(STUDY))
    cli.env |= {"FOLKMOOT_EMBEDDING_MODEL": "stub", "FOLKMOOT_LEASE_SECONDS": "2"}
    cli.env |= {"FOLKMOOT_CONCURRENCY": "1"}
    whole = cli.json("run", "study.json", "--seed", 4)
    expected = sorted(stub.bodies)
    stub.reset()

    spoken, stuck = [], threading.Event()

    async def hang_in_the_second_round(body):
        spoken.extend(re.findall("talking with", prompt_of(body)))
        if len(spoken) == talks_before + 3 and not stuck.is_set():
            stuck.set()
            await asyncio.sleep(60)

    talks_before = 2 * sum(e["type"] == "talk.ended" and e["round"] == 1 for e in whole)
    stub.script = hang_in_the_second_round
    process = cli.start("run", "study.json", "--seed", 4, "--json")
    run = json.loads(process.stdout.readline())["run"]
    assert stuck.wait(90)
    process.kill()
    process.wait()

    resumed = cli.json("resume", run)
    assert resumed[-1]["outcome"] == whole[-1]["outcome"]
    assert story(resumed) == story(whole)
    assert sorted(set(stub.bodies)) == expected
    assert len(stub.bodies) <= len(expected) + 2


def test_the_tables_and_an_agents_path(cli, stub, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(STUDY | {"network": "complete"}))
    cli.env["FOLKMOOT_EMBEDDING_MODEL"] = "stub"

    def vote(body):
        if "response_format" in body:
            return {"answer": "mauve" if "You are a5" in prompt_of(body) else "blue"}
        return None

    stub.script = vote
    shown = cli("run", "study.json", "--set", "limits.attempts=1").stdout
    assert re.search(
        r"round +red +blue +answers +missing\n +1 +0 +5 +5 +1\n +2 +0 +5 +5 +1\n", shown
    )
    run = re.search(r"run (\w+),", shown)[1]

    path = cli("log", run, "--agent", "a0").stdout
    steps = (
        "[bold]Speech",
        "a0 thinks (gist):",
        f"(run {run}.1.talk.0)",
        "a0 now holds:",
        "a0 answers: blue",
    )
    assert [path.index(step) for step in steps] == sorted(path.index(step) for step in steps)
    assert "\x1b" not in path
    assert set(re.findall(r"(a\d) (?:thinks|now holds|answers)", path)) == {"a0"}
    assert "a5 gave no answer" in cli("log", run).stdout
    own = cli.json("log", run, "--agent", "a0")
    assert [e["answers"] for e in own if e["type"] == "poll.answered"] == [{"a0": "blue"}] * 2

    assert re.search(r"  a0: (.{20})", path)[1] in cli("show", f"{run}.1.talk.0").stdout
    assert "Did you mean" in cli("log", run, "--agent", "aa0", status=2).stderr


def test_a_talk_that_cannot_go_on_is_named_and_can_be_left_out(cli, stub, tmp_path):
    stub.script = lambda body: "" if "You are a1" in prompt_of(body) else None
    path = tmp_path / "town.json"
    path.write_text(json.dumps(society({"talk": {}}, agents=4, limits={"attempts": 2})))
    talk = re.search(r"folkmoot cancel ([\w.]+)", cli("run", path, status=1).stderr)[1]
    assert "The reply was empty" in cli("show", talk, "-v").stdout
    cli("cancel", talk)
    run = talk.partition(".")[0]
    ended = cli.json("resume", run)[-1]
    assert (ended["reason"], ended["outcome"]["missing"]) == ("completed", 1)
    cli("replay", run)


def test_a_broadcast_that_nobody_heard_is_not_told_as_heard(cli, tmp_path):
    path = tmp_path / "town.json"
    path.write_text(json.dumps(society({"broadcast": {"text": "Hail.", "when": "round > 1"}})))
    shown = cli("run", path, "-v").stdout
    assert "Heard by nobody: Hail." in shown
    assert "Nobody heard the broadcast" in shown
