"""examples/chat, as a customer uses it."""

import asyncio
import re
import subprocess
import sys

from playwright.async_api import expect

from sayso import Client
from tests.support.server import ROOT, environment


async def test_a_customer_confirms_waits_for_staff_writes_meanwhile_and_reloads(browse):
    env = {**environment(), "OPENAI_API_KEY": ""}
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/chat/start.py"],
        env=env,
        stdout=subprocess.PIPE,
        text=True,
    ) as chat:
        try:
            printed = await asyncio.to_thread(
                lambda: "".join(chat.stdout.readline() for _ in range(4))
            )
            staff_url, key, url = re.search(
                r"Staff: +(\S+) with the key (\S+)\nCustomers: (\S+)", printed
            ).groups()
            page = await browse(path=url)
            async with page.expect_popup() as opening:
                await page.evaluate("open(location.href)")
            second_tab = await opening.value
            await page.get_by_role("button", name="Change my address").dblclick()
            await page.get_by_role("button", name="Confirm").click()
            await expect(page.get_by_text("Your orders now go to 12 Garden Row.")).to_be_visible()

            await page.get_by_role("button", name="Refund order A1").click()
            await expect(page.get_by_text("Waiting for our staff")).to_be_visible()
            await page.get_by_label("Your message").fill("<b>Thanks</b>")
            await page.keyboard.press("Enter")
            await expect(page.get_by_text("Queued.")).to_be_visible()
            await page.reload()
            await expect(page.get_by_text("approve a full refund.")).to_have_count(1)
            await expect(page.get_by_role("button", name="Confirm")).to_have_count(0)

            async with Client(staff_url, key) as staff:
                (waiting,) = [each async for each in staff.list_approvals(status="pending")]
                stranger = await browse(path=url)
                assert (
                    await stranger.request.get(f"{url}/turns/{waiting.run_id}/stream")
                ).status == 404
                await staff.approve(waiting.id)
            await expect(page.locator(".bubble")).to_contain_text(
                ["refunded $249.00", "<b>Thanks</b>", "Happy to help."]
            )
            for tab in (page, second_tab):
                await expect(tab.locator(".customer")).to_have_count(3)
                await expect(tab.get_by_text("approve a full refund.")).to_have_count(1)
            await page.route("**/turns", lambda route: route.abort())
            await page.get_by_label("Your message").fill("Lost?")
            await page.keyboard.press("Enter")
            await page.keyboard.type(" No.")
            await expect(page.get_by_role("alert")).to_contain_text("did not go through")
            await expect(page.get_by_label("Your message")).to_have_value("Lost? No.")
        finally:
            chat.terminate()
