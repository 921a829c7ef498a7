"""An agent learns nothing of a move or a poll that it does not hear."""

import pytest

from folkmoot.domain import events as ev
from folkmoot.domain import messages as msg
from folkmoot.domain.design_warnings import design_warnings
from folkmoot.errors import ScenarioError
from folkmoot.loading.scenarios import load
from tests.support.societies import society
from tests.support.table import Table, looping
from tests.support.talks import of_type
from tests.support.views import log_as

WOLVES = [{"id": name, "name": name.title(), "role": "wolf"} for name in ("ana", "ben")]
VILLAGERS = [{"id": name, "name": name.title(), "role": "villager"} for name in ("cal", "dee")]
KILL = {"ask": "Whom?", "options": ["Cal", "Dee"]}


def village(plots, cal=None, **keys):
    """Return a day, a night of `plots` whispers and a secret poll, and another day."""
    secret = {"by": "wolf", "heard_by": "wolf"}
    states = {
        "morning": {"greet": {"by": "dee", "to": "night"}},
        "night": {
            "plot": secret | {"to": "night", "max": plots, "fields": {"risk": "integer"}},
            "kill": secret | {"to": "day", "when": f"count.plot == {plots}", "poll": KILL},
        },
        "day": {
            "talk": {"to": "day", "max": 30},
            "rest": {"to": "done", "when": "count.talk == 30", "text": "Enough."},
        },
        "done": {},
    }
    agents = [*WOLVES, VILLAGERS[0] | (cal or {}), VILLAGERS[1]]
    return {"agents": agents, "protocol": {"start": "morning", "states": states}, **keys}


def play(table, whisper):
    while not table.ended:
        request = table.open[0]
        words = f"In public, for the {table.machine.state.count['talk']}th time. " * 3
        match request:
            case msg.Speak() if "plot" in request.moves:
                table.speak(text=whisper, risk=4242)
            case msg.Speak():
                table.speak(text=words)
            case msg.Delegate():
                table.reply(msg.ExternalReply, value=words)
            case msg.Choose():
                table.reply(msg.Chosen, agent=request.candidates[-1], recap="So far.", mood="calm")
            case msg.Recap():
                table.reply(msg.Recapped, recap="So far.")
            case _:
                table.answer("Dee", request.agent and request.agent.id)
    return table


def shown_to_outsiders(table):
    """Return what villagers and the oracle were sent, less what only Folkmoot's workers read."""
    return [
        request.model_dump(exclude={"key", "seed", "recall"} if hasattr(request, "seed") else None)
        for request in table.requests
        if not isinstance(request, msg.AgentRequest)
        or (request.agent and request.agent.role == "villager")
    ]


@pytest.mark.parametrize("routing", ["round_robin", "random", "oracle"])
def test_whatever_happens_at_night_the_others_are_sent_and_shown_the_same(routing):
    keys = {"routing": routing, "limits": {"prompt_tokens": 600}}
    quiet, busy = (
        play(Table(village(plots, {"driver": "external"}, **keys)), whisper)
        for plots, whisper in ((1, "Hush."), (6, "Take the miller. " * 40 + "Ana, do you agree?"))
    )
    assert shown_to_outsiders(quiet) == shown_to_outsiders(busy)
    assert {type(request) for request in busy.requests} >= {msg.Delegate, msg.Speak}
    assert busy.machine.state.transcript.recap
    for villager in ("cal", "dee"):
        assert log_as(quiet.log, villager) == log_as(busy.log, villager)
    assert log_as(quiet.log, "ben") != log_as(busy.log, "ben")


def test_those_who_hear_get_a_whisper_in_its_place_and_a_judge_hears_all():
    table = play(Table(village(2, judge={"fair": {"ask": "Fair?"}})), "Hush.")
    heard = [
        "Dee: " + ("In public, for the 0th time. " * 3).strip(),
        "Ana (in private): Hush. [risk: 4242]",
        "Ben (in private): Hush. [risk: 4242]",
        "(ballot: kill) (in private): Cal: 0; Dee: 2",
    ]
    by_day = next(r for r in table.requests if "talk" in getattr(r, "moves", ()))
    assert (by_day.agent.id, list(map(str, by_day.history))) == ("ana", heard)
    assert list(map(str, table.requests[-1].history[:4])) == heard
    assert {turn.heard_by for turn in table.turns} == {None, ("ana", "ben")}
    seen = [event for event in log_as(table.log, "ben") if event.type == "poll.closed"]
    assert [(poll.tally, poll.answers) for poll in seen] == [({"Cal": 0, "Dee": 2}, {"ben": "Dee"})]


def test_old_whispers_give_way_to_new_ones_and_the_cut_is_counted():
    table = play(Table(village(12, limits={"prompt_tokens": 600})), "Take the miller. " * 20)
    last = [request for request in table.requests if "plot" in getattr(request, "moves", ())][-1]
    assert 2 < len(last.history) < 8
    assert last.left_out == ("transcript",)


def test_a_voter_who_does_not_hear_the_tally_still_knows_its_own_answer():
    moves = {
        "kill": {"poll": KILL, "max": 1, "heard_by": "dee"},
        "talk": {"by": ["ana", "dee"]},
    }
    table = Table(looping(moves, WOLVES + VILLAGERS))
    for agent in ("ana", "ben", "cal", "dee"):
        table.answer("Cal", agent)
    assert table.asked.history == ()
    assert table.asked.memories == ("Your own answer in the ballot kill: Cal",)
    table.speak()
    assert table.asked.history[0].text == "Cal: 4; Dee: 0"


def test_a_speaker_can_choose_who_hears_and_an_address_counts_only_for_them():
    note = {"fields": {"to": {"options": ["Cal", "Dee"]}}, "heard_by": {"when": "me.name == to"}}
    table = Table(looping({"note": note, "talk": {}}, WOLVES + VILLAGERS))
    assert table.speak("note", "Dee, are you there?", to="Cal").heard_by == ("ana", "cal")
    assert table.asked.agent.id == "ben"
    table.speak("note", "Dee, are you there?", to="Dee")
    assert table.asked.agent.id == "dee"


def test_a_refusal_or_a_pause_gives_nothing_away():
    table = Table(village(1, {"driver": "human"}, limits={"attempts": 1}))
    table.speak()
    table.speak(text="")
    assert table.pauses[0].detail.startswith("An agent made no legal move")
    during_plot = table.say("cal", "Hello?").events
    table.speak(risk=1)
    assert table.say("cal", "Hello?").events == during_plot

    # Naming an amount that was only whispered is refused like naming any other.
    offer = {"fields": {"price": "integer"}}
    moves = {"tip": offer | {"by": "ana", "heard_by": "ben", "max": 1}, "bid": offer}
    table = Table(looping(moves, WOLVES + VILLAGERS))
    table.speak("tip", price=7000)
    assert isinstance(table.speak("bid", "Not 7000, but 6000.", price=6000), ev.TurnSpoken)
    assert isinstance(table.speak("bid", "Not 7000, but 6000.", price=6000), ev.MoveRefused)


async def test_only_those_who_heard_a_whisper_can_recall_it(client, stub):
    def script(body):
        prompt = body["messages"][-1]["content"]
        if "risk" in prompt.rpartition("\n\n")[2]:
            return {"risk": 1, "text": "The quince tree, at midnight."}
        return {"answer": "Dee"} if "Whom?" in prompt else "What of the quince tree? " * 8

    stub.script = script
    scenario = village(1, limits={"prompt_tokens": 600, "turns": 17}, memory={"top": 50})
    result = await client.run(scenario)
    assert of_type(result, "talk.recapped")
    recalled = {
        body["messages"][0]["content"][:11]
        for body in stub.requests
        if "at midnight" in body["messages"][-1]["content"].partition("You remember:")[2]
    }
    assert recalled == {"You are Ana", "You are Ben"}


@pytest.mark.parametrize(
    ("heard_by", "problem"),
    [
        ("wolves", "Nobody here has the id or role 'wolves'. Did you mean 'wolf'"),
        ({"when": "me.rol == 'wolf'"}, "`me.rol` is not known here"),
        ({"who": "wolf"}, "heard_by"),
        ("me.role == 'wolf'", "For a condition, write `heard_by: {when: "),
    ],
)
def test_a_faulty_audience_is_refused_on_load(heard_by, problem):
    with pytest.raises(ScenarioError, match=problem):
        load(looping({"plot": {"heard_by": heard_by}}, WOLVES))


def warnings(moves, **keys):
    plot = {"plot": {"by": "wolf", "heard_by": "wolf"}}
    return list(design_warnings(load(looping(plot | moves, WOLVES + VILLAGERS, **keys)).scenario))


@pytest.mark.parametrize(
    ("moves", "keys", "warning"),
    [
        ({"talk": {"goal": "{{ last.plot.text }}"}}, {}, "quotes the move 'plot' to Cal"),
        ({}, {"setting": "Plots: {{ count.plot }}"}, "`setting` quotes the move 'plot'"),
        ({"vote": {"poll": {"ask": "Turn {{ turn }}?"}}}, {}, "open.vote quotes `turn`"),
        ({"bid": {"poll": {"ask": "Bid?"}, "heard_by": "cal"}}, {}, "open.bid has no tally"),
        ({}, {"routing": "oracle"}, "The oracle does not hear"),
    ],
)
def test_check_warns_where_secrecy_is_not_what_it_seems(moves, keys, warning):
    (found,) = warnings(moves, **keys)
    assert warning in found


def test_check_is_silent_about_quoting_a_whisper_to_those_who_heard_it():
    assert warnings({"talk": {"by": "ben", "goal": "{{ last.plot.text }}"}}) == []


def test_check_warns_of_a_note_that_quotes_a_secret_move_of_a_talk():
    protocol = looping({"plot": {"by": "wolf", "heard_by": "wolf"}})["protocol"]
    talk = {"size": 4, "protocol": protocol, "remember": {"text": "{{ last.plot.text }}"}}
    (found,) = design_warnings(load(society({"talk": talk}, agents=WOLVES + VILLAGERS)).scenario)
    assert found.startswith("In the phase talk: `remember` quotes the move 'plot' to Cal")
