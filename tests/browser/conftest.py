"""A real browser."""

import pytest
from playwright.async_api import Locator, async_playwright, expect

from tests.support.server import program


@pytest.fixture(scope="session")
async def chromium():
    """One browser, which every test of this process shares. The headless shell costs least."""
    executable = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=executable, args=["--disable-quic", "--disable-gpu"]
        )
        yield browser
        await browser.close()


@pytest.fixture(autouse=True)
def no_quicker_than_a_person(monkeypatch):
    """Playwright would act on a new page before its scripts have run, and it has set the focus."""

    def once_loaded(act):
        async def wait_and_act(locator, *arguments, **options):
            await locator.page.wait_for_load_state()
            return await act(locator, *arguments, **options)

        return wait_and_act

    for name in ("check", "click", "fill", "press", "select_option"):
        monkeypatch.setattr(Locator, name, once_loaded(getattr(Locator, name)))


@pytest.fixture
async def browse(service, chromium):
    """Opens the inbox in a fresh browser profile, signed in with a key."""
    faults = []

    async def browse(api=None, path="/", on=service, **options):
        page = await chromium.new_page(base_url=on.url, **options)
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
    for profile in chromium.contexts:
        await profile.close()
    assert faults == []


expect.set_options(timeout=10_000)
