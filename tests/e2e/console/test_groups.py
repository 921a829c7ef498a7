"""Panels and societies in a browser."""

import json

import pytest
from playwright.async_api import expect

from tests.support.gateway import log_of, submit, until
from tests.support.replies import is_second_asking
from tests.support.stub_model import prompt_of
from tests.support.surveys import MEDIA, TRUST, survey

CENTRE_OF_COLOUR = """(canvas, variable) => {
    const hex = getComputedStyle(canvas).getPropertyValue(variable).trim();
    const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    let [x, y, pixels] = [0, 0, 0];
    for (let i = 0; i < width * height; i++) {
        if (data[4 * i + 3] < 255 || wanted.some((value, k) => data[4 * i + k] !== value)) continue;
        [x, y, pixels] = [x + (i % width), y + Math.floor(i / width), pixels + 1];
    }
    return pixels && { x: x / pixels, y: y / pixels };
}"""
INK_BESIDE_TIE = """(canvas, [from, to]) => {
    const angle = Math.atan2(to.y - from.y, to.x - from.x);
    const [cos, sin, back, aside] = [Math.cos(angle), Math.sin(angle), 21.5, 2.5];
    const [x, y] = [to.x - back * cos + aside * sin, to.y - back * sin - aside * cos];
    return canvas.getContext("2d").getImageData(Math.round(x), Math.round(y), 1, 1).data[3] > 0;
}"""


async def test_a_panel_shows_answers_the_missing_and_the_result(page, visit, http, stub):
    stub.script = lambda body: {"answer": "yes" if "You are Ada" in prompt_of(body) else "maybe"}
    agents = [
        {"name": "Ada"},
        {"name": "Bo", "persona": "mumbles"},
        {"id": "me", "driver": "human"},
    ]
    question = {"ask": "Build {{ data.what }}?", "options": ["yes", "no"]}
    panel = {"kind": "panel", "agents": agents, "question": question, "combine": "vote"}
    await visit(f"runs/{await submit(http, panel | {'data': {'what': 'a library'}})}")
    missing, result = (page.get_by_role("region", name=name) for name in ("Missing", "Result"))
    await page.get_by_role("link", name="Observe").click()
    await expect(page.get_by_role("region", name="Question")).to_contain_text("Build a library?")
    await expect(page.locator(".turn .speaker")).to_have_text(["Ada"])
    await expect(missing).to_contain_text("meStill to answer.")
    await page.get_by_role("link", name="Play as me").click()
    await page.get_by_label("Your answer").select_option("yes")
    await expect(page.locator("main")).not_to_contain_text("Ada")
    await expect(page.locator(".tally")).to_have_count(0)
    await page.get_by_role("button", name="Answer").click()
    await page.get_by_role("link", name="See the outcome").click()
    await expect(result).to_contain_text("winneryes")
    await expect(result.locator(".tally li")).to_have_text(["yes2", "no0"])
    await expect(missing.locator("bdi")).to_have_text(["Bo"])


async def test_a_society_is_explored_by_round_and_by_agent(page, visit, http, stub):
    def script(body):
        prompt, schema = prompt_of(body), json.dumps(body.get("response_format"))
        if is_second_asking(body):
            return {"answer": "unclear"}
        if "Why so?" in prompt:
            return {"answer": "I like books."} if "answer" in schema else "I like books."
        if '"yes"' in schema and "round 2?" in prompt and "A hermit." in prompt:
            return {"answer": "pass"}
        if '"yes"' in schema:
            return {"answer": "no" if "round 2?" in prompt and "A baker." not in prompt else "yes"}
        return None

    stub.script = script
    society = {
        "kind": "society",
        "agents": [
            {"name": "Ada", "persona": "A baker."},
            {"name": "Bo", "persona": "A hermit."},
            {"name": "Cy"},
            {"name": "Di"},
        ],
        "network": {"type": "ring", "k": 2},
        "rounds": 2,
        "phases": [
            {"broadcast": {"text": "The library leaks."}},
            {"talk": {}},
            {"reflect": {}},
            {"poll": {"id": "vote", "ask": "Vote in round {{ round }}?", "options": ["yes", "no"]}},
        ],
    }
    await visit(f"runs/{(run := await submit(http, society))}")
    legend, canvas = page.locator(".legend li"), page.locator(".network canvas")
    await expect(legend).to_have_text(["yes 1", "no 2", "no answer 1"])
    chart = page.get_by_role("region", name="vote by round").get_by_role("img")
    await expect(chart).to_have_attribute("aria-label", "yes: 4, 1; no: 0, 2")

    await expect(canvas).to_have_attribute("aria-busy", "false")
    await page.wait_for_function(
        f"() => ({CENTRE_OF_COLOUR})(document.querySelector('.network canvas'), '--tone-1')"
    )
    await canvas.click(position=await canvas.evaluate(CENTRE_OF_COLOUR, "--tone-0"))
    ada = page.get_by_role("region", name="Ada")
    opinions = [e for e in await log_of(http, run) if e["type"] == "opinion.formed"]
    last = [event["after"] for event in opinions if event["agent"] == "ada"][-1]
    for text in ("A baker.", "The library leaks.", last):
        await expect(ada).to_contain_text(text)
    await ada.get_by_label("Your question").fill("Why so?")
    await page.keyboard.press("Enter")
    await expect(ada.locator(".interview .speech")).to_have_text("I like books.")

    await page.get_by_role("slider").press("ArrowLeft")
    await expect(legend).to_have_text(["yes 4", "no 0"])
    await expect(ada).not_to_contain_text("Round 2")
    await page.get_by_role("button", name="Fork from here").click()
    await expect(page.get_by_role("dialog")).to_contain_text("The fork keeps round 1,")
    await page.get_by_label("rounds").fill("3")
    await page.get_by_role("button", name="Start the fork").click()
    await expect(page.locator("output")).to_have_text("Round 3 of 3")


@pytest.mark.parametrize("lost", ["**/vendor/*.js", "**/layout-worker.js"])
async def test_a_society_is_drawn_after_an_outage_while_it_opened(page, visit, http, lost):
    poll = {"id": "vote", "ask": "Vote?", "options": ["yes", "no"]}
    agents = [{"name": name} for name in ("Ada", "Bo", "Cy")]
    society = {"kind": "society", "agents": agents, "rounds": 2, "phases": [{"poll": poll}]}
    await until(http, run := await submit(http, society), "ended")
    await visit("")
    await page.route(lost, lambda route: route.abort())
    async with page.expect_event("requestfailed", lambda request: request.url.endswith(".js")):
        await visit(f"runs/{run}")
    await page.unroute(lost)
    await expect(page.locator(".network canvas")).to_have_attribute("aria-busy", "false")
    await page.wait_for_function("() => Chart.getChart(document.querySelector('.chart canvas'))")


async def test_one_of_two_thousand_agents_is_found_by_keyboard_on_a_phone(page, visit, http):
    society = {
        "kind": "society",
        "agents": {"generate": {"count": 2000, "traits": {"age": {"min": 18, "max": 90}}}},
        "network": {"type": "small_world", "k": 4, "p": 0.1},
        "phases": [{"broadcast": {"text": "The bridge is shut."}}],
    }
    await until(http, run := await submit(http, society), "ended")
    last = (await http.get(f"/api/runs/{run}/agents")).json()["agents"][-1]
    await page.set_viewport_size({"width": 360, "height": 740})
    await visit(f"runs/{run}")
    await expect(page.get_by_role("img", name="2000 agents and 4000 ties")).to_have_attribute(
        "aria-busy", "false"
    )
    await page.get_by_label("Find an agent").fill(last["id"])
    await expect(page.locator(".members bdi")).to_have_text([last["name"]])
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator(".agent")).to_contain_text(f"age{last['persona']['age']}")
    await expect(page.locator(".agent")).to_contain_text("The bridge is shut.")
    assert await page.evaluate("() => document.documentElement.scrollWidth") == 360


async def test_scores_are_in_order_and_a_round_without_answers_has_no_mean(page, visit, http, stub):
    stub.script = lambda body: {"answer": "pass" if "Round 2" in prompt_of(body) else -1}
    poll = {"id": "mood", "ask": "Round {{ round }}?", "score": [-1, 1], "remember": False}
    society = {"kind": "society", "agents": [{"name": "Ada"}, {"name": "Bo"}, {"name": "Cy"}]}
    society |= {"rounds": 3, "phases": [{"poll": poll | {"let": {"pay": "2024"}}}]}
    await until(http, run := await submit(http, society), "ended")
    await visit(f"runs/{run}")
    await expect(page.locator(".legend li")).to_have_text(["-1 3", "0 0", "1 0"])
    charts = page.get_by_role("region", name="mood by round").get_by_role("img")
    assert [await chart.get_attribute("aria-label") for chart in await charts.all()] == [
        "-1: 3, 0, 3; 0: 0, 0, 0; 1: 0, 0, 0",
        "mean: -1, none, -1",
        "pay: 2024, none, 2024",
    ]


async def test_the_network_of_a_fork_starts_with_its_round(page, visit, http):
    society = {"kind": "society", "agents": {"generate": {"count": 6}}, "rounds": 2}
    society |= {"network": {"type": "ring", "k": 2}, "phases": [{"broadcast": {"text": "Hi."}}]}
    await until(http, run := await submit(http, society), "ended")
    await visit(f"runs/{run}")
    await page.get_by_role("button", name="Fork from here").click()
    await expect(page.get_by_label("rounds")).to_have_value("3")
    await page.get_by_label("Other changes").fill("network.k=4")
    await page.get_by_role("button", name="Start the fork").click()
    await expect(page.locator("output")).to_have_text("Round 3 of 3")
    await expect(page.get_by_label("Fork", exact=True)).to_contain_text(
        f"{run}, which keeps rounds 1 to 2"
    )
    await expect(page.get_by_text("12 ties")).to_be_visible()
    await page.get_by_role("slider").press("ArrowLeft")
    await expect(page.get_by_text("6 ties")).to_be_visible()


async def test_a_questionnaire_is_answered_and_read_question_by_question(page, visit, http):
    people = [{"id": "me", "driver": "human"}, {"id": "bot", "answers": {"trust": 1, "media": []}}]
    await visit(f"runs/{await submit(http, survey(TRUST, MEDIA, agents=people))}")
    result = page.get_by_role("region", name="Result")
    await page.get_by_label("Your answer").select_option("Agree")
    await page.get_by_role("button", name="Answer").click()
    await expect(page.locator(".task")).to_contain_text("Your news?")
    await page.get_by_label("web").check()
    await page.get_by_label("tv").check()
    await page.get_by_role("button", name="Answer").click()
    await expect(page.locator(".aside").first).to_have_text(
        "The council is honest. You answered: Agree"
    )
    await page.get_by_role("link", name="See the outcome").click()
    await expect(result).to_contain_text("mean2")
    await expect(result.locator(".tally li")).to_have_text(["Disagree1", "Neither0", "Agree1"])
    await page.get_by_role("combobox", name="Question").select_option("media")
    await expect(result.locator(".tally li")).to_have_text(["tv1", "radio0", "web1"])


async def test_the_points_of_a_very_wide_score_are_counted_in_bands(page, visit, http):
    people = [{"id": f"p{n}", "answers": {"answer": n * n}} for n in range(30)]
    question = {"ask": "How much?", "score": [0, 1000]}
    panel = {"kind": "panel", "agents": people, "question": question, "combine": "mean"}
    await visit(f"runs/{await submit(http, panel)}")
    bars = page.locator(".tally li")
    await expect(bars.locator("b")).to_have_text(["15", "5", "5", "4", "1"])
    await expect(bars.locator("span").last).to_have_text("800 to 1000")


async def test_a_directed_tie_has_an_arrow_at_the_agent_who_is_followed(page, visit, http):
    people = [{"id": "fan", "answers": {"vote": "yes"}}, {"id": "star", "answers": {"vote": "no"}}]
    poll = {"id": "vote", "ask": "Vote?", "options": ["yes", "no"]}
    society = {"kind": "society", "agents": people, "phases": [{"poll": poll}]}
    society["network"] = {"edges": [["fan", "star"]], "directed": True}
    await until(http, run := await submit(http, society), "ended")
    await visit(f"runs/{run}")
    await page.wait_for_function(
        f"""() => {{
            const canvas = document.querySelector('.network canvas');
            return canvas && ({CENTRE_OF_COLOUR})(canvas, '--tone-1');
        }}"""
    )
    canvas = page.locator(".network canvas")
    fan, star = [await canvas.evaluate(CENTRE_OF_COLOUR, f"--tone-{n}") for n in (0, 1)]
    assert await canvas.evaluate(INK_BESIDE_TIE, [fan, star])
    assert not await canvas.evaluate(INK_BESIDE_TIE, [star, fan])
