"""The world, the `set` phase, `until` and a society's `outcome`."""

import pytest

from folkmoot.admin.agent_inspection import interview
from folkmoot.domain.design_warnings import design_warnings
from folkmoot.domain.expressions import ExpressionError, expression
from folkmoot.domain.expressions.cost import Meter
from folkmoot.errors import ScenarioError
from folkmoot.loading.scenarios import load
from tests.support.societies import Town, society
from tests.support.stub_model import prompt_of

GIVE = {"poll": {"id": "gift", "ask": "The pot holds {{ world.pot }}. Your gift?", "score": [0, 9]}}
POOL = {
    "set": {
        "world": {"pot": "world.pot + (agents | sum(attribute='gift'))", "half": "world.pot / 2"},
        "me": {"given": "(me.given or 0) + me.gift", "share": "me.given / world.pot"},
    }
}
WORLD = {"pot": 0, "half": None}


def gives_its_number(request, step):
    return int(request.agent.id[1:]) + 1


def kept(town):
    return {a: own for event in town.events("values.kept") for a, own in event.kept.items()}


def failure(town):
    assert town.log[-1].reason == "failed"
    return town.log[-1].detail


def test_the_world_changes_by_round_until_the_run_is_over():
    outcome = {"rounds": "round", "best": "(agents | max(attribute='given')).id"}
    keys = {"world": WORLD, "until": "world.pot > 10", "outcome": outcome, "rounds": 9}
    town = Town(society(GIVE, POOL, agents=3, **keys), gives_its_number).finish()
    changes = [(event.round, event.values) for event in town.events("world.changed")]
    assert changes == [(1, {"pot": 6, "half": 3}), (2, {"pot": 12, "half": 6})]
    assert [request.scope["world"]["pot"] for request in town.asked] == [0, 0, 0, 6, 6, 6]
    assert kept(town)["a2"] == {"given": 6, "share": 0.5}
    assert (town.outcome["rounds"], town.outcome["best"]) == (2, "a2")
    assert [row["results"]["given.mean"] for row in town.outcome["series"]["set"]] == [2, 4]
    assert "`until`" in town.log[-1].detail


def test_expressions_read_the_mean_of_a_scale_beside_its_tally():
    mood = {"poll": {"id": "mood", "ask": "How is it?", "scale": ["bad", "fair", "good"]}}
    outcome = {"average": "polls.mood.mean", "content": "polls.mood.good"}
    town = Town(society(mood, agents=3, outcome=outcome), gives_its_number).finish()
    assert (town.outcome["average"], town.outcome["content"]) == (2, 1)


def test_a_set_in_which_nobody_takes_part_leaves_the_world_alone():
    grow = {"set": {"world": {"pot": "world.pot + 1"}, "when": "round is even"}}
    town = Town(society(grow, world=WORLD, rounds=3, outcome={"pot": "world.pot"})).finish()
    assert town.outcome["pot"] == 1


def test_a_sum_over_a_missing_answer_fails_with_its_cause_unless_it_has_a_default():
    def run(pot):
        document = society(GIVE, {"set": {"world": {"pot": pot}}}, agents=3, world=WORLD)
        return Town(document, lambda r, _: None if r.agent.id == "a1" else 4).finish()

    detail = failure(run("agents | map(attribute='gift') | sum"))
    assert "set.world.pot" in detail
    assert "a1 gave no answer to 'gift'" in detail
    assert run("agents | map(attribute='gift', default=1) | sum").outcome["set"] == {"pot": 9}
    assert run("agents | sum(attribute='gift') | default(-1)").outcome["set"] == {"pot": -1}


def test_random_is_fresh_for_each_agent_expression_and_round_and_follows_the_seed():
    def draws(seed):
        draw = {"set": {"me": {"one": "random", "two": "random"}}}
        events = Town(society(draw, rounds=2), seed=seed).finish().events("values.kept")
        return [x for event in events for own in event.kept.values() for x in own.values()]

    assert len(set(draws(1))) == 24
    assert all(0 <= number < 1 for number in draws(1))
    assert draws(1) == draws(1) != draws(2)


def test_every_batch_sees_the_agents_as_the_phase_found_them_also_after_a_crash():
    step = {"set": {"me": {"n": "(agents | map(attribute='n', default=1) | sum) + random"}}}
    document = society(step, agents={"generate": {"count": 1100}})
    town = Town(document).finish()
    assert {int(own["n"]) for own in kept(town).values()} == {1100}
    first, *later = town.events("values.kept")
    assert later
    assert Town(document, log=town.log[: town.log.index(first) + 1]).finish().log == town.log


def test_a_total_over_all_agents_costs_each_the_same_in_a_larger_society(monkeypatch):
    def work_each(count, source):
        spent = []
        document = society({"set": {"me": {"x": source}}}, agents={"generate": {"count": count}})
        monkeypatch.setattr(Meter, "spend", lambda _, steps: spent.append(steps))
        Town(document).finish()
        return sum(spent) / count

    def warnings(source):
        document = society({"set": {"me": {"x": source}}}, agents={"generate": {"count": 2000}})
        return list(design_warnings(load(document).scenario))

    shared = "(me.id | length) / (agents | map(attribute='x', default=1) | sum)"
    own = "agents | selectattr('id', '<', me.id) | length"
    assert work_each(200, shared) < 1.2 * work_each(50, shared)
    assert work_each(200, own) > 2 * work_each(50, own)
    assert not warnings(shared)
    assert "4,000,000 steps" in warnings(own)[0]


@pytest.mark.parametrize("part", ["world", "me"])
def test_a_value_that_keeps_growing_fails_at_a_stated_limit(part):
    double = {"set": {part: {"text": f"({part}.text or 'x') ~ {part}.text"}}}
    town = Town(society(double, world={"text": ""}, rounds=30)).finish()
    assert f"grew beyond {'50,000' if part == 'world' else '5,000'} characters" in failure(town)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"phases": [{"set": {"world": {"pots": "1"}}}]}, "Did you mean 'pot'"),
        ({"phases": [{"set": {"world": {"pot": "me.gift"}}}]}, "`me` is not known"),
        ({"phases": [{"set": {"me": {"name": "1"}}}]}, "'name' is taken"),
        ({"phases": ["set"]}, "`set` needs `world` or `me`"),
        ({"until": "agents | map(attribute='gfit', default=0) | sum"}, "Did you mean 'gift'"),
        ({"outcome": {"n": "agents | selectattr('gift') | ration(9, 'gfit', 0)"}}, "'gift'"),
        (
            {
                "assign": {"arm": ["told"]},
                "until": "agents | selectattr('hidden.arm', '==', 'tod')",
            },
            "There is no arm 'tod'",
        ),
        ({"until": "world.pott > 3"}, "Did you mean 'pot'"),
        ({"outcome": {"gift": "1"}}, "for the phases' results"),
        ({"world": {"pot": "x" * 50_000}}, "the limit is 50,000"),
    ],
)
def test_a_mistake_is_refused_on_load(keys, problem):
    with pytest.raises(ScenarioError, match=problem):
        load(society(GIVE, world=WORLD) | keys)


def test_a_ration_meets_all_claims_or_deals_out_exactly_the_supply():
    def ration(claims, supply, luck=0.5):
        agents = [{"id": str(n), "ask": claim} for n, claim in enumerate(claims)]
        scope = {"agents": agents, "supply": supply, "luck": luck}
        return list(expression("agents | ration(supply, 'ask', luck)").evaluate(scope).values())

    assert ration([3, 0, 5], 8) == [3, 0, 5]
    deals = [ration([2, 0, 100, 50], 42, luck / 100) for luck in range(100)]
    assert all(deal[:2] == [2, 0] and sum(deal) == 42 for deal in deals)
    assert len({deal[2] for deal in deals}) > 5
    assert sum(deal[2] for deal in deals) / 100 == pytest.approx(20, abs=1)
    with pytest.raises(ExpressionError, match="steps"):
        ration([10**20, 10**20], 10**19)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("[5, 5] | gini", 0),
        ("[0, 0] | gini", 0),
        ("[0, 8, 0, 0] | gini", 0.75),
        ("[1, 2] | mean", 1.5),
    ],
)
def test_summaries(source, value):
    assert expression(source).evaluate({}) == value


async def test_an_interview_has_an_agents_answers_but_not_what_a_set_keeps_on_it(client, stub):
    agents = [{"id": "ada", "hidden": {"fate": "DOOMED"}}]
    fate = {"set": {"me": {"fate": "me.hidden.fate"}}}
    result = await client.run(society(GIVE, fate, agents=agents, world=WORLD))
    await interview(await client._deployment(), result.run, "ada", "How are you?")
    assert "last answered: gift" in prompt_of(stub.requests[-1])
    assert "DOOMED" not in prompt_of(stub.requests[-1])
