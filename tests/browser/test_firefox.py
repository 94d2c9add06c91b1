"""Back and reload in Firefox, which puts remembered values into a form by their position."""

import pytest
from marionette_driver.marionette import Marionette

from tests.support.server import eventually, free_port, program

TICKED = "return [...document.querySelectorAll('.row:has(input:checked)')].map((row) => row.id)"


@pytest.fixture
def firefox(service, tmp_path):
    browser = Marionette(
        bin=program("firefox-esr", "firefox"),
        port=free_port(),
        headless=True,
        gecko_log=str(tmp_path / "firefox.log"),
        workspace=str(tmp_path),
    )
    browser.start_session()
    browser.timeout.implicit = 10
    browser.navigate(service.url)
    browser.find_element("css selector", "[name=key]").send_keys(service.reviewer.key)
    browser.find_element("css selector", "main form button").click()
    yield browser
    browser.quit()
    browser.cleanup()


async def test_ticks_drafts_and_filters_stay_true_through_back_and_reload(service, firefox):
    def find(selector):
        return firefox.find_element("css selector", selector)

    runs = [await service.submit() for _ in range(4)]
    ids = [run["approvals"][0]["id"] for run in runs]
    find(f"#{ids[2]} input").click()
    await service.approve_all(runs[0]["id"])
    firefox.refresh()
    assert firefox.execute_script(TICKED) == [ids[2]]

    find(f"#{ids[3]} a").click()
    find("[name=comment]").send_keys("Half a thought")
    find("[name=always]").click()
    firefox.refresh()
    assert find("[name=comment]").get_property("value") == "Half a thought"
    assert not find("[name=always]").is_selected()
    await service.approve_all(runs[1]["id"])
    firefox.go_back()
    await eventually(lambda: find("#count").text == "1 selected")
    assert firefox.execute_script(TICKED) == [ids[2]]
    find(".bulk .primary").click()
    await service.reaches(runs[2]["id"], "ready")
    assert (await service.run(runs[3]["id"]))["status"] == "paused"

    find("[name=tool]").send_keys("shell")
    find(".filters button").click()
    find("#empty")
    firefox.go_back()
    await eventually(lambda: find("[name=tool]").get_property("value") == "")
