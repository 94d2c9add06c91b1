"""A real browser."""

import asyncio
import subprocess

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.server import eventually, program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-extensions",
    "--disable-gpu",
    "--disable-back-forward-cache",
    "--disable-renderer-backgrounding",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of one browser, which every test of this process shares."""
    executable = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    profile = tmp_path_factory.mktemp("chromium")
    options = ["--headless", "--no-sandbox", "--remote-debugging-port=0", "--no-startup-window"]
    with subprocess.Popen(
        [executable, *options, f"--user-data-dir={profile}", *QUIET], stderr=subprocess.DEVNULL
    ) as browser:
        told = profile / "DevToolsActivePort"
        lines = asyncio.run(eventually(lambda: told.exists() and told.read_text().split()))
        yield f"http://127.0.0.1:{lines[0]}"
        browser.terminate()


@pytest.fixture
async def browse(service, chromium):
    """Opens the inbox in a fresh browser profile, signed in with a key."""
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)

        async def browse(api=None, path="/", on=service, **options):
            page = await browser.new_page(base_url=on.url, **options)
            page.on("pageerror", faults.append)
            page.on(
                "console",
                lambda said: "Content Security Policy" in said.text and faults.append(said.text),
            )
            await page.goto(path)
            if api:
                await page.get_by_label("Your key").fill(f" {api.key} ")
                await page.get_by_role("button", name="Sign in").click()
                await page.wait_for_load_state()
            return page

        yield browse
        await browser.close()
    assert faults == []


expect.set_options(timeout=10_000)
