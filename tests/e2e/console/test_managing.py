"""Forks, studies and long lists of runs, in a browser."""

from playwright.async_api import expect

from tests.e2e.console.locators import button, card, link
from tests.support.gateway import TALK, WAITING, submit, until

BUDGET = TALK | {
    "agents": [{"id": "ada", "name": "Ada", "private": {"budget": 24000}}, {"id": "bo"}]
}


async def test_a_fork_shows_present_values_explains_itself_and_is_compared(page, visit, http, stub):
    await until(http, run := await submit(http, BUDGET), "ended")
    await visit(f"runs/{run}")
    await button(page, "Prompt").nth(2).click()
    sent = [message["content"] for message in stub.requests[2]["messages"]]
    await expect(page.locator(".call > div:not(.reply) pre")).to_have_text(sent)
    await expect(page.locator(".reply pre")).to_contain_text(
        await page.locator(".speech").last.inner_text()
    )
    await page.keyboard.press("Escape")

    await button(page, "Fork from here").nth(1).click()
    await expect(page.get_by_role("dialog")).to_contain_text("The fork keeps turns 1 to 2")
    await expect(budget := page.get_by_label("Ada: budget")).to_have_value("24000")
    await budget.fill("18,00")
    await button(page, "Start the fork").click()
    await expect(page.get_by_role("alert")).to_contain_text("“18,00” is not")
    await budget.fill("18,000")
    await button(page, "Start the fork").click()
    await expect(card(page, "Fork")).to_contain_text(f"A fork of {run}, which keeps turns 1 to 2")
    await expect(card(page, "Fork")).to_contain_text("budget 24,000 to 18,000")

    await link(page, "Compare the two").click()
    await expect(card(page, "Values").get_by_role("listitem")).to_have_text(
        ["Ada: budget24,00018,000"]
    )
    await expect(card(page, "What happened").locator("li small")).to_have_text(["turn 3"])
    await link(page, "Runs").click()
    await expect(page.locator("tbody tr").first).to_contain_text("budget 24,000 to 18,000")


async def test_a_study_is_one_row_that_leads_to_its_runs_and_its_report(page, visit, http, client):
    await until(http, paused := await submit(http, WAITING), "waiting")
    await http.post(f"/api/runs/{paused}/pause")
    await client.study(TALK | {"data": {"topic": "tea"}}, {"data.topic": ["tea", "jam"]}, repeat=2)
    await visit("runs")
    names = page.locator("td .name")
    await expect(names).to_have_text(["talk study", "waiting"])
    await expect(page.locator("tbody tr").first).to_contain_text("4 runs in 2 conditions")
    async with page.expect_popup() as opened:
        await page.get_by_role("link", name="Report").click()
    report = await opened.value
    await expect(report.locator(".lead")).to_contain_text("A study of 4 runs")
    await expect(report.locator("h1")).to_have_css("margin-top", "0px")
    await report.close()

    await names.first.click()
    await page.get_by_label("Search").fill("jam")
    await expect(page.locator("td small b")).to_have_text(["topic=jam"] * 2)
    await names.last.click()
    await expect(page.locator(".heading")).to_contain_text("topic=jam")
    await page.go_back()
    await expect(page.get_by_label("Search")).to_have_value("jam")
    await page.get_by_label("Select all").check()
    await button(page, "Delete").click()
    await button(page, "Delete for good").click()
    await expect(page.get_by_text("No run matches")).to_be_visible()

    await link(page, "All runs").click()
    await page.get_by_label("Select all").check()
    await button(page, "Delete").click()
    await expect(page.get_by_role("dialog", name="Delete 3 runs?")).to_contain_text("1 of them has")
    await button(page, "Delete for good").click()
    await expect(page.get_by_text("No runs yet")).to_be_visible()


async def test_a_run_is_not_compared_with_itself(page, visit):
    for place in ("compare/one", "compare/one?with=one"):
        await visit("runs")
        await visit(place)
        await expect(page.locator("main h2")).to_have_text("A comparison needs two runs")
