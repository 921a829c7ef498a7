"""A page in the system's Chromium. An error in it, or a request to another host, fails the test."""

import os
import re
import shutil
import subprocess
import time
from urllib.parse import urlsplit

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.gateway import gateway

FLAGS = [
    "--headless",
    "--no-sandbox",
    "--remote-debugging-port=0",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--password-store=basic",
    "--disable-extensions",
    "--disable-default-apps",
    "--disable-features=Translate,OptimizationHints,MediaRouter",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAMES = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of one browser for all tests. Each gets a context of its own in it."""
    if not (program := next(filter(None, map(shutil.which, NAMES)), None)):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Chromium is not on PATH; `make test-setup` installs it")
    profile = tmp_path_factory.mktemp("chromium")
    command = [program, *FLAGS, f"--user-data-dir={profile}", "about:blank"]
    with (
        (log := profile / "stderr").open("w") as stderr,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr) as process,
    ):
        try:
            while not (listening := re.search(r"listening on (ws:\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            yield listening[1]
        finally:
            process.terminate()


@pytest.fixture
async def page(chromium):
    expect.set_options(timeout=60_000)
    faults, hosts = [], set()

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)
        opened = await browser.new_page(reduced_motion="reduce", locale="en-US")
        opened.set_default_timeout(60_000)
        opened.on("pageerror", lambda error: faults.append(error.stack))
        opened.on("console", logged)
        opened.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield opened
        await browser.close()
    assert faults == []
    assert hosts == {"127.0.0.1"}


@pytest.fixture
async def http(host, options):
    async with gateway(options, trace_url="http://127.0.0.1/traces/{trace_id}") as opened:
        yield opened


@pytest.fixture
async def visit(http, page):
    yield lambda place: page.goto(f"{http.base_url}#/{place}")
    # Otherwise the gateway would stop under a page that is still loading something.
    await page.goto("about:blank")
