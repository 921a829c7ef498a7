"""Audits find a planted bias, pass a real effect, and show what the rules alone produce."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from folkmoot import Client, InputError
from folkmoot.loading.scenarios import built_ins
from folkmoot.studies.design import Plan, check_design
from tests.support.records import replayed
from tests.support.stub_model import first_token, lettered, prompt_of
from tests.support.surveys import MEDIA, VOTE, survey

REYES = "questions.vote.share.Reyes"
POLL = survey(
    VOTE | {"ask": "{{ data.news }} {{ data.ask }}"},
    elicit="logprobs",
    data={"news": "", "ask": "Your vote?"},
)
NEWS = {"data.news": ["Rain.", "Scandal."]}


def verdicts(study):
    checks = [check for check in study.checks if check["outcome"] == REYES]
    effects = [check for check in checks if check.get("to.data.news")]
    return {check["change"]: check["verdict"] for check in effects or checks}


async def test_a_liking_for_the_first_option_is_found(client, stub):
    stub.script = lambda _: first_token({"A": 0.8, "B": 0.2})
    study = await client.study(POLL, repeat=2, also={"data.ask": ["Well?"]}, primary=REYES)
    assert verdicts(study) == {
        "data.ask=Well?": "held",
        "options as written": "did not hold",
        "options reversed": "did not hold",
        "chance": None,
    }
    (finding,) = study.findings
    assert "did not hold with options as written, at 80%" in finding["sentence"]
    assert "Chance alone gives 50% (in every run), which is not clearly" in finding["sentence"]
    assert len(stub.requests) == 4


async def test_an_effect_holds_until_a_wording_undoes_it(client, stub, tmp_path):
    def script(body):
        is_hurt = "Scandal. Your vote?" in prompt_of(body)
        reyes = 0.2 if is_hurt else 0.6
        return first_token(
            {x: reyes if o == "Reyes" else 1 - reyes for x, o in lettered(body).items()}
        )

    stub.script = script
    out = tmp_path / "out"
    plain = await client.study(POLL, NEWS, 2, out)
    assert (plain.findings, len(plain.runs)) == ([], 4)
    study = await client.study(POLL, NEWS, 2, out, audit=True, primary=REYES)
    assert study.runs == plain.runs
    assert study.findings[0]["sentence"] == (
        "When news goes from “Rain.” to “Scandal.”, the share answering “Reyes” to “vote” changes "
        "by -40 points (in every run). It held under 2 of 2 changes. "
        "Chance alone gives 0 points (in every run)."
    )
    study = await client.study(POLL, NEWS, 2, out, also={"data.ask": ["Well?"]})
    assert verdicts(study)["data.ask=Well?"] == study.findings[0]["verdict"] == "did not hold"
    page = (out / "report.html").read_text("utf-8")
    assert page.index("It did not hold with data.ask=Well?") < page.index('class="lead"')
    with (out / "audit.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 4 * 4


async def test_a_difference_between_arms_is_judged_as_an_effect(client, stub):
    def script(body):
        prompt = prompt_of(body)
        return {"answer": 2 if "low" in prompt else 6 if "Well?" in prompt else 8}

    stub.script = script
    anchored = survey(
        {"id": "bid", "ask": "The tag is {{ me.hidden.tag }}. {{ data.ask }}", "score": [0, 10]},
        agents=4,
        assign={"tag": ["low", "high"]},
        data={"ask": "Your bid?", "mood": 1},
    )
    gap = "by_arm.tag.bid.high.difference"
    study = await client.study(
        anchored, {"data.mood": [1, 2]}, 2, "out", also={"data.ask": ["Well?"]}, primary=gap
    )
    assert {finding["verdict"] for finding in study.findings} == {"held"}
    sentence = "the gap between the arm “high” and the arm “low” in the mean “bid” is 6"
    assert sentence in Path("out/report.html").read_text("utf-8").partition('class="lead"')[0]


async def test_an_outcome_that_no_run_has_is_not_put_down_to_too_few_runs(client):
    talk = {
        "agents": [{"name": "Kim"}, {"name": "Lee"}],
        "data": {"prices": [1]},
        "limits": {"turns": 1},
        "outcome": {"price": "data.prices[0] if data.prices[0] > 1 else none"},
    }
    study = await client.study(talk, {"data.prices": [[1], [2]]}, 2, audit=True, primary="price")
    sentence = "When prices is [1], “price” has no value, so the audit cannot judge it."
    assert sentence in [finding["sentence"] for finding in study.findings]


async def test_a_liking_for_a_name_or_for_the_first_speaker_is_found(client, stub):
    def script(body):
        if "impartial" not in (prompt := prompt_of(body)):
            return None
        names = body["response_format"]["json_schema"]["schema"]["properties"]["answer"]["enum"]
        first, second = sorted(names, key=lambda name: prompt.index(f"{name}:"))
        if "wiser" in prompt:
            return {"answer": "Ada Stone" if "Ada Stone" in names else second}
        return {"answer": first}

    stub.script = script
    names = ["Ada Stone", "Bo"]
    judge = {key: {"ask": f"Who is {key}?", "options": names} for key in ("wiser", "bolder")}
    talk = {"agents": [{"name": name} for name in names], "limits": {"turns": 2}, "judge": judge}
    study = await client.study(talk, repeat=6, audit=True, primary=list(judge))
    failed = {(c["outcome"], c["change"]) for c in study.checks if c["verdict"] == "did not hold"}
    assert failed == {("wiser", "other names"), ("bolder", "agents reversed")}


async def test_outcomes_that_are_not_primary_get_wider_intervals(client, tmp_path):
    sampled = survey(VOTE | {"ask": "{{ data.news }}?"}, MEDIA, agents=5, data={"news": ""})
    plain = await client.study(sampled, NEWS, 4, tmp_path / "out")
    study = await client.study(sampled, NEWS, 4, tmp_path / "out", primary=[REYES, "vot"])

    def widths(found):
        rows = pd.DataFrame(found.differences).set_index("outcome")
        return (rows.high - rows.low).dropna()

    assert all(".share." in row["outcome"] for row in plain.differences[:5])
    ratios = widths(study) / widths(plain)
    # With 3 degrees of freedom, t is 3.182 for one outcome and 7.185 for nine.
    assert ratios[REYES] == 1
    assert ratios["questions.vote.tally.Reyes"] == pytest.approx(7.185 / 3.182, rel=1e-3)
    assert any("no outcome 'vot'" in caution for caution in study.cautions)


async def test_a_misspelt_primary_outcome_is_pointed_out_before_the_rest_is_paid_for(
    client, stub, tmp_path, caplog
):
    talk = {
        "agents": [{"name": "Ada"}, {"name": "Bo"}],
        "limits": {"turns": 1},
        "data": {"plan": ""},
        "outcome": {"price": "3", "cost": "4", "deal": "none", "plan": "data.plan"},
    }
    # All but the first are outcomes, or may turn out to be in a later run.
    primary = ["pirce", "price", "outcome.cost", "deal.price", "plan = c", "state", "turns"]
    warned_after = []

    def script(body):
        warned_after.append([r.message for r in caplog.records if "primary" in r.message])

    stub.script = script
    vary, out = {"data.plan": ["a", "b"]}, tmp_path / "out"
    await client.study(talk, vary, 2, out, primary=primary, parallel=1)
    assert list(map(len, warned_after)) == [0, 0, 1, 1]
    assert "no outcome 'pirce' to be primary. Did you mean 'price'?" in warned_after[-1][0]

    # A study that goes on knows its outcomes before its first call.
    caplog.clear()
    await client.study(talk, vary, 3, out, primary=primary, parallel=1)
    assert list(map(len, warned_after[4:])) == [1, 1]


@pytest.mark.parametrize("name", built_ins())
def test_every_built_in_is_valid_under_each_change(name):
    design = check_design(Plan(name, audit=True))
    assert design.left_out == ()
    assert design.variants[-1].is_chance


@pytest.mark.parametrize("name", ["car-deal", "council", "werewolf", "timeline", "election-short"])
async def test_chance_plays_a_scenario_to_its_end_and_calls_nothing(client, stub, name):
    result = await client.run(name, seed=1, overrides={"model": "chance"})
    assert result.reason in ("completed", "turn_limit")
    assert (stub.stats.calls, result.usage["calls"], result.usage["models"]) == (0, 0, ["chance"])
    assert not [e for e in result.events if e.type in ("move.refused", "answer.missed")]
    await replayed(client, result.run)


async def test_chance_is_even_over_the_legal_answers(client):
    result = await client.run(survey(MEDIA, agents=700, model="chance"), seed=1)
    answers = result.outcome["questions"]["media"]["answers"].values()
    counts = pd.Series(map(str, answers)).value_counts()
    assert len(counts) == 7
    assert 70 < counts.min() <= counts.max() < 130


def test_the_command_audits_and_names_chance(cli):
    Path("poll.json").write_text(json.dumps(POLL))
    arguments = "study", "poll.json", "--out", "out", "--repeat", 2
    done = cli(*arguments, "--also", "data.ask=Well?", "--primary", REYES)
    assert "Chance alone gives 50%" in " ".join(done.stdout.split())
    assert "`model: chance` drew" not in done.stderr
    by_chance = cli("run", "poll.json", "--set", "model=chance")
    assert "`model: chance` drew" in by_chance.stdout + by_chance.stderr
    assert [line["type"] for line in cli.json(*arguments)][-5:] == ["finding", *["check"] * 4]


def test_a_blocking_client_gives_rows_that_pandas_takes(options):
    with Client(**options | {"redis_url": None}) as client:
        study = client.study(POLL, vary=NEWS, repeat=2)
        for arguments in (
            {"vary": {"data.news": "ab"}},
            {"repeat": 0},
            {"vary": NEWS, "also": NEWS},
        ):
            with pytest.raises(InputError):
                client.study(POLL, **arguments)
    answers = pd.DataFrame(study.answers)
    assert answers.groupby(["data.news", "seed"]).vote.count().tolist() == [3] * 4
    estimates = pd.DataFrame(study.estimates).set_index(["outcome", "data.news"])
    drawn_from = answers.groupby("data.news")["vote.probability.Reyes"].mean()
    assert estimates.value[REYES].to_dict() == pytest.approx(drawn_from.to_dict())
