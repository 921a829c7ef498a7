"""A faulty society is refused on load, with the place in its own file."""

import pytest

from folkmoot.domain.conversation.scenario import Conversation
from folkmoot.domain.society.phases.talk import Talk
from folkmoot.errors import ScenarioError
from folkmoot.loading.scenarios import load
from tests.support.societies import LISTEN, VOTE, society


def talk(**move):
    states = {"met": {"greet": {"to": "done"} | move}, "done": {}}
    return {"talk": {"protocol": {"start": "met", "states": states}}}


GREET = "phases.0.talk.protocol.states.met.greet"
FIVE = {"ask": "How much?", "options": [0, 5]}
GIVE = {"poll": {"id": "give"} | FIVE}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (society(), "phases"),
        (society({"tlak": {}}), "phases.0.tlak: Unknown key 'tlak'. Did you mean 'talk'?"),
        (society({"talk": {"probabilty": 1}}), "Did you mean 'probability'?"),
        (society({"talk": {}, "reflect": {}}), "phases.0: Each item of `phases` has exactly one"),
        (society({"talk": {"rounds": 1}, "rounds": 1}), "in the phase and beside it"),
        (society({"talk": {"probability": 2}}), "phases.0.talk.probability"),
        (society({"talk": {"limits": {"calls": 5}}}), "Move it to the top `limits`"),
        (society({"talk": {"cast": {"solo": {}}}}), "needs two roles"),
        (society({"talk": {"chain": "lisen"}}, chains=LISTEN), "talk.chain: There is no chain"),
        (society({"talk": {"remember": {"text": "{{ me.pik }}"}}}), "remember.text: `me.pik`"),
        (society(talk(goal="{{ other.vot }}"), VOTE), f"{GREET}.goal: `other.vot`"),
        (society(talk(goal="{{ other.private }}")), f"{GREET}.goal: `other.private`"),
        (society(talk(by="a9")), f"{GREET}.by: Nobody here"),
        (society(talk(to="gone")), GREET),
        (society(talk(chain="c"), chains={"c": [{"id": "x", "ask": "{{ y }}"}]}), "^chains.c.0"),
        (society({"broadcast": {}}), "exactly one of `text`"),
        (society({"broadcast": {"text": " "}}), "text is empty"),
        (society({"broadcast": {"texts": ["a"]}}, rounds=2), "held in 2 rounds"),
        (society(VOTE, {"reflect": {"when": "me.vote == 'Red'"}}), "no option 'Red'.*red"),
        (society({"poll": VOTE["poll"] | {"let": {"red": "1"}}}), "'red' is taken"),
        (society(GIVE, VOTE | {"when": "me.give == 5"}), "`me.give` is text"),
        (society(GIVE, VOTE | {"when": "me.give in [5]"}), "`me.give` is text"),
        (society(GIVE, VOTE | {"when": "not me.give"}), "even '0' counts as true"),
        (society({"poll": {"ask": "Kim is?", "scale": ["mean", "kind"]}}), "Word that label"),
        (society(VOTE, until="polls.vote.mean > 1"), "`polls.vote.mean` is not known"),
        (society(GIVE, VOTE | {"when": "polls.give.five"}), "`polls.give.five` is not known"),
        (society(talk(poll=FIVE, let={"x": "me.greet > 1"})), "`me.greet` is text"),
        (society(talk(fields={"n": {"options": [5]}}, let={"x": "n == 5"})), "`n` is text"),
        (
            society(VOTE | {"when": "me.persona.car"}, agents=[{"persona": {"car": "No"}}]),
            "word no counts as true",
        ),
        (society(GIVE, talk(let={"give": "me.give ~ 1"})), "Only a poll's `let` is kept"),
        (society({"talk": {"outcome": {"x": "agents.a0.name"}}}), "outcome.x: Anyone may meet"),
        (society({"talk": {"outcome": {"x": "agents.0.name"}}}), "outcome.x: Anyone may meet"),
        (society(VOTE, VOTE), "phases.1.poll.id: The id 'vote' is taken"),
        (society({"poll": {"id": "series", "ask": "?"}}), "'series' is taken"),
        (society({"poll": {"id": "name", "ask": "?"}}), "kept on `me`"),
        (society(VOTE | {"agents": ["a9"]}), "phases.0.agents: Nobody here"),
        (society(VOTE | {"when": "other.vote"}), "phases.0.when: `other`"),
        (society(VOTE | {"when": "me.persona.aeg"}), "`me.persona.aeg` is not known"),
        (society(VOTE | {"rounds": [2]}), "No phase is held"),
        (society(VOTE, {"rewire": {"drop": "me.voet"}}), "rewire.drop: .*Did you mean 'vote'"),
        (society(GIVE, {"rewire": {"drop": "me.give"}}), "rewire.drop: .*counts as true"),
        (society(GIVE, {"rewire": {"add": "other.give"}}), "rewire.add: .*counts as true"),
        (society(GIVE, talk(when="me.give")), "greet.when: .*counts as true"),
        (society(VOTE, network={"edges": [["a0", "zed"]]}), "network: The node 'zed'"),
        (society(VOTE, network={"type": "ring", "p": 0.1}), "`p` has no meaning"),
        (society(VOTE, network={"k": 4}), "exactly one of `type`"),
        (society(VOTE, agents=[{"id": "me", "driver": "human"}]), "seats no people"),
        (
            society(
                VOTE, agents={"generate": {"count": 10**5}}, network={"type": "random", "p": 0.5}
            ),
            "over 1,000,000 ties",
        ),
    ],
)
def test_a_fault_is_named_and_placed(document, expected):
    with pytest.raises(ScenarioError, match=expected):
        load(document)


def test_a_value_that_is_named_like_a_guard_is_not_checked_as_one():
    move = talk(fields={"reply": {"options": ["yes", "no"]}}, let={"add": "reply"})
    (phase,) = load(society(move)).scenario.round_phases
    assert phase.protocol.states["met"]["greet"].let == {"add": "reply"}


def test_a_fault_in_a_talk_has_its_line_in_the_societys_file(tmp_path):
    lines = [
        "kind: society",
        "agents: [{id: a}]",
        "phases:",
        "- talk:",
        "    outcome:",
        "      x: y",
    ]
    (tmp_path / "town.yaml").write_text("\n".join(lines))
    with pytest.raises(ScenarioError, match=r"town.yaml, line 6: phases.0.talk.outcome.x"):
        load("town.yaml")


def test_a_talk_takes_every_key_of_a_conversation_that_is_not_the_societys_alone():
    assert Conversation.model_fields.keys() - Talk.model_fields.keys() == {
        "kind",
        "seed",
        "assign",
        "world",
        "background",
        "expect",
    }


def test_a_talk_adds_to_the_societys_settings():
    own = {"setting": "A bar.", "data": {"b": 2}, "sampling": {"top_p": 0.5}, "turns": 3}
    limits = {"calls": 9, "attempts": 2}
    shared = {"setting": "A town.", "data": {"a": 1}, "sampling": {"temperature": 0}}
    scenario = load(society({"talk": own}, limits=limits, **shared)).scenario
    document = scenario.round_phases[0].conversation_document(scenario)
    assert {key: document[key] for key in (*shared, "limits")} == {
        "setting": "A town.\nA bar.",
        "data": {"a": 1, "b": 2},
        "sampling": {"temperature": 0, "top_p": 0.5},
        "limits": {"attempts": 2, "turns": 3},
    }
