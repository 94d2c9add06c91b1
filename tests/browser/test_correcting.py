"""Editing and answering a call in the inbox."""

import re

from playwright.async_api import expect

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
