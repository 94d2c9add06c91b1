"""A real browser."""

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.server import program

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
async def browse(service):
    """Opens the inbox in a fresh browser profile, signed in with a key."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET)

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
