"""Editing and answering a call in the inbox."""

import re
from datetime import date
from decimal import Decimal

from playwright.async_api import expect

from tests.support.bookings import BOOKING, booking_tool

RULE = {"name": "open", "when": "true", "action": "review"}


async def test_an_edit_shows_errors_beside_the_field_and_its_change_to_the_next_voter(
    service, browse
):
    await service.admin.send(
        "PUT", "/v1/policy", {"rules": [{**RULE, "quorum": 2, "editable": ["cents"]}]}
    )
    run = await service.submit()
    second = await browse(service.admin)
    await second.get_by_label("Select all").check()
    page = await browse(service.reviewer, f"/approvals/{run['approvals'][0]['id']}")
    await page.get_by_text("Correct the arguments").click()
    await expect(page.get_by_label("order", exact=True)).to_have_count(0)
    cents = page.get_by_label("cents", exact=True)
    for typed, error in (("fifty", "whole number"), ("1.000", "no point")):
        await cents.fill(typed)
        async with page.expect_navigation():
            await page.get_by_role("button", name="Save the correction").click()
        await expect(cents).to_have_accessible_description(re.compile(error))
        await expect(cents).to_have_value(typed)
    await cents.fill(" 50 ")
    await page.get_by_role("button", name="Save the correction").click()

    await expect(second.locator(".edit .removed")).to_have_text("500")
    await expect(second.locator(".edit .added")).to_have_text("50")
    await expect(second.get_by_role("button", name="Approve selected")).to_be_disabled()
    await second.get_by_role("button", name="Approve refund").click()
    await expect(second.locator(".row")).to_contain_text("Approved by reviewer-1, root")
    assert (await service.claim(features=["edit"]))["decisions"][0]["arguments"] == {
        "order": "A1",
        "cents": 50,
    }


async def test_a_call_is_answered(service, browse):
    await service.admin.send("PUT", "/v1/policy", {"rules": [{**RULE, "answerable": True}]})
    run = await service.submit()
    page = await browse(service.reviewer, f"/approvals/{run['approvals'][0]['id']}")
    await page.get_by_label("Your answer").fill("Paid in cash.")
    await page.get_by_role("button", name="Send the answer").click()
    await expect(page.get_by_text("Answered by reviewer-1")).to_be_visible()
    assert (await service.claim())["decisions"][0]["answer"] == "Paid in cash."


async def test_a_refused_form_does_not_undo_a_colleagues_edit(service, browse):
    await service.admin.send(
        "PUT", "/v1/policy", {"rules": [{**RULE, "quorum": 2, "editable": ["*"]}]}
    )
    (approval,) = (await service.submit())["approvals"]
    page = await browse(service.reviewer, f"/approvals/{approval['id']}", java_script_enabled=False)
    await page.get_by_text("Correct the arguments").click()
    await page.get_by_label("cents", exact=True).fill("50")
    edit = {"arguments": {"order": "B2"}, "digest": approval["digest"]}
    await service.admin.post(f"/v1/approvals/{approval['id']}/edit", edit)
    await page.get_by_role("button", name="Save the correction").click()
    await expect(page.get_by_label("order", exact=True)).to_have_value("B2")


async def test_each_type_has_a_fitting_input_and_the_rest_stays_as_it_was(
    service, browse, deploy, support
):
    await service.admin.send("PUT", "/v1/policy", {"rules": [{**RULE, "editable": ["*"]}]})
    received = []
    sayso = deploy(support([BOOKING], tools=[booking_tool(received)]))
    run = await sayso.run("support", "Go")
    page = await browse(service.reviewer, f"/approvals/{run.approvals[0].id}")
    await page.get_by_text("Correct the arguments").click()
    day, floor = page.get_by_label("day", exact=True), page.get_by_label("floor", exact=True)
    await expect(day).to_have_attribute("type", "date")
    await expect(day).to_have_accessible_description("When it is to arrive.")
    await day.fill("2027-02-28")
    await page.get_by_label("price", exact=True).fill("19,95")
    await page.get_by_label("by", exact=True).select_option("None")
    await page.get_by_label("is_gift").select_option("Yes")
    await page.get_by_label("Remove entry 1").check()
    await page.get_by_text("Add entry 3").click()
    await page.get_by_label("Entry 3", exact=True).fill("P3")
    await floor.fill("third")
    await page.get_by_role("button", name="Save the correction").click()

    await expect(floor).to_have_accessible_description(re.compile("Enter a whole number"))
    await expect(page.locator("[aria-invalid]")).to_have_count(2)
    await floor.fill("3")
    await page.get_by_label("price", exact=True).fill("19.95")
    await page.get_by_role("button", name="Save the correction").click()
    await expect(page.get_by_text("Approved by reviewer-1")).to_be_visible()
    await sayso.resume(run.id)
    note = "Ring\xa0twice.\r\nThen wait. "
    assert received == [
        (date(2027, 2, 28), Decimal("19.95"), None, True, note, ["P2", "P3"], "Garden Row", 3)
    ]


async def test_a_tick_to_remove_an_entry_outlasts_a_reload(service, browse, deploy, support):
    await service.admin.send("PUT", "/v1/policy", {"rules": [{**RULE, "editable": ["*"]}]})
    run = await deploy(support([BOOKING], tools=[booking_tool([])])).run("support", "Go")
    page = await browse(service.reviewer, f"/approvals/{run.approvals[0].id}")
    await page.get_by_text("Correct the arguments").click()
    await page.get_by_label("Remove entry 1").check()
    await page.reload()
    await expect(page.get_by_label("Remove entry 1")).to_be_checked()
    await page.get_by_role("button", name="Approve", exact=True).click()
    await expect(page.get_by_text("Nothing was approved: you typed a correction")).to_be_visible()
