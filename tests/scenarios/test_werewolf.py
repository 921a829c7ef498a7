"""The built-in `werewolf` keeps the rules of its page, whatever the players do."""

import random
import re
from collections import Counter

import pytest

from folkmoot.domain import messages as msg
from folkmoot.domain.design_warnings import design_warnings
from folkmoot.loading.scenarios import load
from folkmoot.settings import load_settings
from folkmoot.studies.estimate import estimate
from tests.support.table import RUN, Table
from tests.support.views import log_as

GAME = load("werewolf").document
PUBLIC_MOVES = ("deal", "nightfall", "daybreak", "accuse", "banish", "verdict")


def play(seed, silence=0.0):
    """Play at random. A share of `silence` of all answers never comes."""
    table, rng = Table(GAME, seed), random.Random(seed)
    while not table.ended:
        request = table.open[0]
        if isinstance(request, msg.Speak):
            table.speak(text=f"{request.agent.name} has a hunch.")
        else:
            options = request.steps[-1].render(request.scope, seed=0).fields["answer"].options
            table.answer(None if rng.random() < silence else rng.choice(options), request.agent.id)
    return table


def sides_in(table):
    return {agent.id: agent.hidden["side"] for agent in table.machine.state.agents.values()}


def referee_by_hand(table):
    """Follow a log with the rules of the page, and return the winner."""
    sides = sides_in(table)
    alive = sides.keys() - {"Narrator"}
    wolves = {name for name in alive if sides[name] == "werewolf"}
    seer = {name for name in alive if sides[name] == "seer"}
    assert (len(wolves), len(seer), len(alive)) == (2, 1, 7)
    winner, doomed, spoken = None, set(), []
    for event in table.log:
        if event.type == "poll.opened":
            assert winner is None
            assert set(event.voters) == alive & {"kill": wolves, "look": seer}.get(
                event.poll, alive
            )
            if event.poll == "vote":
                assert sorted(spoken) == sorted(alive)
                spoken.clear()
        elif event.type == "poll.closed" and event.poll != "look":
            votes = Counter(event.answers.values())
            doomed = {name for name in votes if votes[name] == max(votes.values())}
            assert doomed <= (alive - wolves if event.poll == "kill" else alive)
        elif event.type == "poll.closed":
            seen = next(iter(event.answers.values()), None)
        elif event.type == "turn.spoken" and event.move == "accuse":
            spoken.append(event.agent)
        elif event.type == "turn.spoken" and event.move == "reveal" and seen:
            assert event.text == f"{seen} is{'' if seen in wolves else ' not'} a werewolf."
        elif event.type == "turn.spoken" and event.move in ("daybreak", "banish"):
            dead = set(re.findall(r"\w+", event.text)) & alive
            assert dead <= doomed
            assert len(dead) == bool(doomed)
            alive -= dead
            if not alive & wolves:
                winner = "villagers"
            elif 2 * len(alive & wolves) >= len(alive):
                winner = "werewolves"
    assert set(table.ended.outcome["survivors"]) == alive
    return winner or "nobody"


@pytest.mark.parametrize(
    ("silence", "games", "winners"),
    [(0, 25, {"villagers", "werewolves"}), (0.5, 8, {"werewolves"}), (1, 1, {"nobody"})],
)
def test_every_game_keeps_the_rules_and_ends(silence, games, winners):
    tables = [play(seed, silence) for seed in range(games)]
    for table in tables:
        assert (table.ended.reason, table.ended.state) == ("completed", "over")
        assert table.ended.outcome["winner"] == referee_by_hand(table)
        assert silence or len(table.requests) <= 28
        assert "by_arm" not in table.ended.outcome
    assert {table.ended.outcome["winner"] for table in tables} >= winners
    assert len({tuple(sides_in(table).values()) for table in tables}) > games // 2


@pytest.mark.parametrize("absent", ["villager", "werewolf"])
def test_the_game_goes_on_without_people_who_let_their_deadlines_pass(absent):
    people = [name for name, side in sides_in(Table(GAME, 1)).items() if side == absent][:2]
    away = {"driver": "human", "deadline": 30}
    agents = [agent | away if agent["id"] in people else agent for agent in GAME["agents"]]
    table = Table(GAME | {"agents": agents}, 1)
    while not table.ended:
        if not table.open:
            table.send(msg.Deadline(run=RUN, key=table.machine.waiting.deadline[0]))
        elif isinstance(request := table.open[0], msg.Speak):
            table.speak()
        else:
            options = request.steps[-1].render(request.scope, seed=0).fields["answer"].options
            table.answer(min(options, key=people.__contains__), request.agent.id)
    assert {event.agent for event in table.events("turn.missed")} == set(people)
    assert (table.ended.reason, table.ended.state) == ("completed", "over")


def test_the_estimate_counts_a_poll_only_as_often_as_it_can_be_held():
    found = estimate(load("werewolf").scenario, load_settings(model="stub", base_url="http://stub"))
    polls, recaps = 4 * 4, found.turns // 10 + 1
    assert found.calls == 7 * polls + (found.turns - polls) + recaps


def test_a_villager_is_told_nothing_of_the_night_or_of_the_others_sides():
    assert not list(design_warnings(load("werewolf").scenario))
    table = play(1)
    villagers = [name for name, side in sides_in(table).items() if side == "villager"]
    for villager in villagers:
        heard = {event.move for event in log_as(table.log, villager) if event.type == "turn.spoken"}
        assert heard == {"villager_card", *PUBLIC_MOVES}
    for request in table.requests:
        if request.agent.id in villagers:
            assert "You are a villager. Find the werewolves.\nAlive: " in request.setting
            private = [said.text for said in request.history if "private" in said.speaker]
            assert private == ["You are a villager."]


def test_a_person_sees_their_own_side_and_the_day_but_not_the_night(cli, stub):
    seed = next(n for n in range(9) if sides_in(Table(GAME, n))["Ada"] == "villager")
    # Each name is refused as a vote unless that player lives, and is good enough as a speech.
    typed = "Bram\nCleo\nDov\nEdda\nFinn\nGreta\n" * 4
    done = cli(
        "run", "werewolf", "--seed", seed, "--set", "agents.Ada.driver=human", "-v", stdin=typed
    )
    screen = done.stdout + done.stderr
    assert "Narrator (villager_card) (in private)\nYou are a villager." in screen
    assert "Ballot vote" in screen
    assert "The werewolves were" in screen
    whole = cli("show", re.search(r"folkmoot show (\w+)", screen)[1], "-v").stdout
    for secret in ("seed", "(plot)", "Ballot kill", "Ballot look", "The pack", "world:", "is next"):
        assert secret in whole
        assert secret not in screen.replace("Ada is next", "")
