"""A report's figures carry their units, and it says what it leaves out and what happened."""

import re

import pytest

from folkmoot.domain.excerpts import tell_apart
from folkmoot.errors import UnknownRunError
from folkmoot.records.backup import backup, restore
from folkmoot.records.fork import start_of
from folkmoot.studies import summary
from folkmoot.studies.audit import Audit
from folkmoot.studies.outcome_names import meaning_of
from folkmoot.studies.report import run_report, study_page, study_report
from tests.studies.test_report import Page
from tests.support.stub_model import prompt_of

PLAN = "The council has published its plan for the old mill, and after much talk it will be "
VOTE = {"id": "vote", "ask": "{{ data.plan }} Agreed?", "options": ["yes", "no"]}
TOWN = {
    "kind": "society",
    "agents": {"generate": {"count": 4}},
    "data": {"plan": "", "news": "The mill is for sale."},
    "phases": [{"poll": {"id": "mood", "ask": "Mood?", "score": [0, 100]}}, {"poll": VOTE}],
}


@pytest.fixture
def options(options):
    return options | {"embedding_model": "none"}


def one_fewer_agrees_to_a_sale(body):
    prompt = prompt_of(body)
    if "Agreed?" not in prompt:
        return None
    return {"answer": "no" if "Agent 0" in prompt and "sold." in prompt else "yes"}


async def test_a_score_then_a_vote_under_two_long_texts(study, deployment, stub, tmp_path):
    stub.script = one_fewer_agrees_to_a_sale
    analysis = await study(TOWN, f'data.plan="{PLAN}kept.","{PLAN}sold."', repeat=2)
    assert summary.labels(analysis) == ["…kept.", "…sold."]
    assert "mood.share.37" in analysis.rows()[0]
    html = await study_page(deployment.runs, study.manifest, Audit(analysis, (), ()))
    page = Page(html)
    assert list(page.plots)[:3] == [
        "mood.mean",
        "vote.share.yes",
        "mood: the scores when last asked",
    ]
    assert "mood.37" not in html
    row = "<td>{}</td><td>…kept.</td><td>…sold.</td><td>2</td><td>{}</td>"
    assert row.format("vote.share.yes", "-25 points") in html
    assert row.format("vote.yes", "-1") in html
    assert "<td>…sold.</td><td>2</td><td>0</td><td>75%</td>" in html

    # The same figures come from Redis alone, also after a restore, and never from another study.
    runs, study_id = deployment.runs, study.manifest.id
    before = await runs.newest()
    assert {(info.study, info.condition) for info in before} == {
        (study_id, f"plan={label}") for label in ("…kept.", "…sold.")
    }
    await backup(deployment.bus, tmp_path / "backup")
    await deployment.storage.remove([info.run for info in before])
    with pytest.raises(UnknownRunError, match="No run of a study"):
        await study_report(runs, study_id)
    await restore(deployment, tmp_path / "backup")
    assert [(i.study, i.condition) for i in await runs.newest()] == [
        (info.study, info.condition) for info in before
    ]
    tables = re.compile("<table>.*?</table>", re.S)
    assert tables.findall(await study_report(runs, study_id)) == tables.findall(html)


PRICE = {"ask": "Your price?", "score": [0, 100_000]}
MOOD = {"id": "mood", "ask": "Mood?", "score": [1, 3]}


@pytest.mark.parametrize(
    ("design", "kept"),
    [
        ({"kind": "panel", "question": PRICE}, {"mean"}),
        ({"kind": "panel", "question": PRICE, "combine": "vote"}, {"mean", "winner"}),
        (
            {"kind": "panel", "questions": [PRICE | {"id": "price"}, MOOD]},
            {"questions.price.mean", "questions.mood.tally.1"},
        ),
        (
            {"kind": "society", "phases": [{"poll": PRICE | {"id": "price"}}, {"poll": MOOD}]},
            {"price.mean", "mood.1", "mood.share.1"},
        ),
    ],
)
async def test_a_very_wide_score_has_no_column_for_each_value(study, stub, design, kept):
    stub.script = lambda body: {"answer": 4321} if "Your price?" in prompt_of(body) else None
    analysis = await study({"agents": {"generate": {"count": 2}}} | design, repeat=1)
    (row,) = analysis.rows()
    assert kept <= row.keys()
    assert [name for name in row if "4321" in name] == []


async def test_an_audit_is_reported_from_redis_as_from_its_folder(client, stub, tmp_path):
    names = ["Ada Stone", "Bo"]
    judge = {"wiser": {"ask": "Who is wiser?", "options": names}}
    talk = {"agents": [{"name": name} for name in names], "limits": {"turns": 1}, "judge": judge}
    study = await client.study(talk, repeat=2, out=tmp_path / "out", audit=True, primary="wiser")
    infos = await client.runs()
    assert {None, "audit: other names", "audit: chance"} < {info.condition for info in infos}
    html = await study_report((await client._deployment()).runs, infos[0].study)
    audit = re.compile("<h2>Audit</h2>.*?</table>", re.S)
    assert audit.search(html)[0] == audit.search((tmp_path / "out/report.html").read_text())[0]
    assert study.findings[0]["sentence"].startswith("The share of runs in which “wiser” is “")


async def test_a_forked_society_tells_of_its_news_its_source_and_its_excerpt(client):
    phases = [{"broadcast": {"text": "{{ data.news }}", "rounds": 2}}, {"poll": VOTE}]
    town = TOWN | {"rounds": 4, "phases": phases}
    run = await client.submit(town, overrides={"limits.calls": 5})
    await client.wait(run)
    await client.inject(run, "A flood is coming.", source="Radio")
    await client.resume(run, max_calls=100)
    source = await client.wait(run)
    at = start_of(source.events, "round", 4)
    fork = await client.wait(await client.fork(run, at, overrides={"data.plan": "Sell."}))

    runs = (await client._deployment()).runs
    text = " ".join(Page(await run_report(runs, fork.run)).text.split())
    for part in (
        f"This run is a fork of {run}. The fork starts after the phase vote of round 3. "
        "Changed: plan “” to “Sell.”.",
        "Radio (from outside)A flood is coming.",
        "in round 2the phase broadcastThe mill is for sale.",
        "This is an excerpt: up to 3 talks, posts or answers of each phase in round 1 and round 4.",
        "Left out here: phases of round",
        "outcomesourcefork",
    ):
        assert part in text
    early = await client.wait(await client.fork(run, start_of(source.events, "round", 1)))
    assert "since the fork</td><td>1</td><td>0</td>" in await run_report(runs, early.run)
    await client.remove(run)
    await client.run(town | {"rounds": 2}, run_id=run)
    assert "cannot be compared" in await run_report(runs, fork.run)


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["Rain", "Rain, at night"], ["Rain", "Rain, at night"]),
        ([f"{PLAN}kept. {PLAN}", f"{PLAN}sold. {PLAN}"], ["…kept.…", "…sold.…"]),
        (["No news", f"{PLAN}kept", f"{PLAN}sold"], ["No news", "…kept", "…sold"]),
        (["x" * 50 + "1", "x" * 50 + "2"], ["…xxxxx1", "…xxxxx2"]),
        ([f"{PLAN}sold", f"{PLAN}sold soon"], ["…sold", "…sold soon"]),
    ],
)
def test_long_texts_are_cut_down_to_where_they_differ(texts, labels):
    assert tell_apart(texts, 20) == labels


@pytest.mark.parametrize(
    ("name", "words", "unit"),
    [
        ("questions.vote.share.Bob Dole", "the share answering “Bob Dole” to “vote”", "share"),
        ("vote.Dr. No", "the number answering “Dr. No” to “vote”", "number"),
        ("share.yes", "the share answering “yes”", "share"),
        ("questions.trust.mean", "the mean answer to “trust”", "number"),
        (
            "questions.vote.by.me.persona.party.Green.share.a",
            "the share answering “a” to “vote” among those whose party is “Green”",
            "share",
        ),
        ("by_arm.arm.change.treated.mean", "the mean “change” in the arm “treated”", "number"),
        (
            "by_arm.arm.answer.treated.difference.b",
            "the gap between the arm “treated” and the first arm in the share answering “b”",
            "points",
        ),
        (
            "questions.vote.against.corrected.a.value",
            "the corrected estimate of the share answering “a” to “vote”",
            "share",
        ),
        (
            "questions.trust.against.human.mean",
            "the mean answer to “trust” in the real answers",
            "number",
        ),
        ("fish_left", "“fish left”", "number"),
        ("share", "“share”", "number"),
    ],
)
def test_an_outcome_has_a_name_in_words_and_a_unit(name, words, unit):
    meaning = meaning_of(name, [name, "vote.share.Dr. No", "questions.vote.share.a"])
    assert (meaning.words, meaning.unit) == (words, unit)
