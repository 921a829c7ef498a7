"""What the terminal shows of scenarios, runs and prompts."""

import pytest

from folkmoot.domain.agent_view import AgentView
from folkmoot.domain.validation import parse_scenario
from folkmoot.loading.scenarios import load
from folkmoot.records.prompts import ModelCall
from folkmoot.settings import load_settings
from folkmoot.studies.estimate import estimate
from folkmoot_services.cli.views.outline import print_outline
from folkmoot_services.cli.views.panel import PanelView
from folkmoot_services.cli.views.player import PlayerView
from folkmoot_services.cli.views.prompts import print_call
from folkmoot_services.cli.views.society import SocietyView
from tests.support import panels
from tests.support.societies import Town, society
from tests.support.table import Table, looping


@pytest.fixture
def printed(capsys):
    """Return what has been printed, with single spaces between its words."""
    return lambda: " ".join(capsys.readouterr().out.split())


def test_a_players_view_is_a_scenario_whose_setting_is_as_they_are_told_it(printed):
    people = [{"id": name, "driver": "human"} for name in ("ann", "bob")]
    keys = {"setting": "You are {{ me.id }} {{ data.sign }}", "data": {"sign": "{{"}}
    started = Table(looping({"say": {}}, people, **keys)).log[0]
    assert parse_scenario(AgentView(["ann"]).see(started).scenario).setting == "You are ann {{"
    PlayerView(started, ["ann", "bob"], verbose=False, live=True).show(started)
    assert "(You are ann {{ You are bob {{) ann, bob" in printed()


def test_a_player_who_is_not_at_the_table_until_a_fork_is_shown_nobody(printed):
    started = Table(looping({"say": {}})).log[0]
    PlayerView(started, ["late"], verbose=False, live=True).show(started)
    assert "Ann" not in printed()


@pytest.mark.parametrize(
    ("shape", "answer", "heading", "result"),
    [
        ({"score": [0, 1000]}, 500, "round mean answers", "Result: mean: 500.00 "),
        ({"score": [0, 100]}, None, "round answers missing", "gave no answer."),
        ({"score": [1, 3]}, 3, "round 1 2 3 mean answers", "Result: 1: 0"),
        ({"scale": ["1", "some", "3"]}, 3, "round 1 some 3 mean answers", "Result: 1: 0"),
    ],
)
def test_only_a_wide_score_is_shown_without_its_points(printed, shape, answer, heading, result):
    town = Town(society({"poll": {"ask": "How much?"} | shape}), lambda *_: answer).finish()
    view = SocietyView(town.log[0], verbose=True, live=False)
    for event in town.log:
        view.show(event)
    shown = printed()
    assert heading in shown
    assert result in shown
    assert "99: 0" not in shown


@pytest.mark.parametrize(("top", "shows_zeros"), [(10, True), (100, False)])
def test_a_vote_on_a_wide_score_shows_only_the_points_that_were_given(printed, top, shows_zeros):
    table = panels.Table(panels.panel(1, question={"ask": "How much?", "score": [0, top]}))
    table.reply("ask:m0", 7)
    view = PanelView(table.log[0], verbose=False, live=False)
    for event in table.log:
        view.show(event)
    shown = printed()
    assert "7 1 100%" in shown
    assert ("8 0 0%" in shown) == shows_zeros


def test_an_outline_lists_the_tools_that_agents_may_use(printed):
    agents = [
        {"id": "boss", "driver": "human"},
        {"name": "Ada", "tools": ["look_up", {"tool": "refund", "approve": "boss"}]},
        {"name": "Bo", "tools": ["kb.search"]},
        {"generate": {"count": 3}, "tools": ["kb.search"]},
    ]
    scenario = load({"agents": agents}).scenario
    print_outline(scenario, (), estimate(scenario, load_settings(model="m", base_url="http://m")))
    shown = printed()
    assert "Tools for Ada: look_up, refund (if boss allows it)" in shown
    assert "Tools for Bo, 3 generated: kb.search" in shown
    assert shown.count("Tools for") == 2


def test_a_prompt_and_its_reply_are_shown_with_their_tool_calls(printed):
    def calling(order):
        return [{"function": {"name": "get_order", "arguments": f'{{"id": "{order}"}}'}}]

    messages = [{"role": "assistant", "content": "Wait.", "tool_calls": calling("A1")}]
    about = {"run": "r", "step": "s", "agent": "ada", "purpose": "speak"}
    print_call(ModelCall(**about, messages=messages, reply="", tool_calls=calling("B2")))
    assert 'Wait. get_order({"id": "A1"}) --- reply get_order({"id": "B2"})' in printed()
