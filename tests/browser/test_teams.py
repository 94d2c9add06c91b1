"""The inbox with colleagues, a backlog and a bad connection."""

import asyncio
import re

from playwright.async_api import expect

from tests.browser.test_inbox import row, statuses

REVIEW = {"name": "all", "when": "true", "action": "review"}


def address(run):
    return f"/approvals/{run['approvals'][0]['id']}"


async def test_a_reviewer_is_told_why_they_cannot_approve_before_they_try(service, browse):
    own = await service.submit(requested_by="Reviewer-1")
    rule = {**REVIEW, "quorum": 2, "groups": ["finance"]}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    others = await service.submit()
    await (await service.key("desk", "reviewer", groups=["finance"])).post(
        f"/v1{address(others)}/approve"
    )
    page = await browse(service.reviewer)
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    await page.get_by_role("link", name="All pending 2").click()
    await expect(row(page, own)).to_contain_text("somebody else must approve")
    await expect(row(page, others)).to_contain_text("Needs 1 more approval from finance")
    await expect(page.get_by_role("button", name="Approve refund")).to_have_count(0)
    await page.goto(address(others))
    await expect(page.locator("form .notice")).to_contain_text("finance")
    await expect(page.get_by_role("button", name="Approve")).to_have_count(0)


async def test_a_calls_page_follows_an_expiry_and_a_colleague_and_keeps_what_was_typed(
    service, browse
):
    expiring, decided = await service.submit(expires_in_seconds=600), await service.submit()
    page = await browse(service.reviewer, address(expiring))
    await service.sql("UPDATE approvals SET expires_at = now() WHERE expires_at IS NOT NULL")
    await expect(page.locator(".heading")).to_contain_text("Expired")
    await expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    await page.goto(address(decided))
    await page.get_by_label("Comment for the record").fill("I rang the customer.")
    await service.admin.post(f"/v1{address(decided)}/reject")
    await expect(page.locator(".heading")).to_contain_text("Rejected by root")
    await expect(page.locator("#unsent")).to_contain_text("I rang the customer.")


async def test_several_rows_that_leave_the_list_together_say_what_became_of_them(service, browse):
    runs = [await service.submit() for _ in range(2)]
    page = await browse(service.reviewer)
    await page.context.set_offline(True)
    for run in runs:
        await service.admin.post(f"/v1{address(run)}/reject")
    await page.context.set_offline(False)
    for run in runs:
        await expect(row(page, run)).to_contain_text("Rejected by root")


async def test_an_edit_under_the_pointer_holds_the_buttons_until_it_is_read(service, browse):
    rule = {**REVIEW, "quorum": 2, "editable": ["cents"]}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    run = await service.submit()
    page = await browse(service.reviewer, address(run))
    await page.get_by_label("Comment for the record").fill("Fine.")
    edit = {"arguments": {"cents": 9000}, "digest": run["approvals"][0]["digest"]}
    await service.admin.post(f"/v1{address(run)}/edit", edit)
    approve = page.get_by_role("button", name="Approve")
    await expect(approve).to_be_disabled()
    await page.get_by_role("button", name="I have read it").click()
    await approve.click()
    await expect(page.locator(".votes")).to_contain_text("Fine.")
    await expect(page.locator("#unsent")).to_be_hidden()
    assert await statuses(service, run) == ["approved"]


async def test_a_page_says_when_it_is_cut_off_or_signed_out_and_recovers(service, browse):
    run = await service.submit()
    page = await browse(service.reviewer, address(run))
    await page.get_by_label("Reason for rejecting").fill("Not returned.")
    await page.context.set_offline(True)
    await expect(page.locator("#offline")).to_be_visible()
    await page.context.set_offline(False)
    await expect(page.locator("#offline")).to_be_hidden()

    key = (await service.admin.post("/v1/keys/reviewer-1/rotate"))["key"]
    await page.get_by_role("link", name="Sign in again").click()
    await page.get_by_label("Your key").fill(key)
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_label("Reason for rejecting")).to_have_value("Not returned.")
    await page.get_by_role("button", name="Reject").click()
    await expect(page.locator(".heading")).to_contain_text("Rejected")
    assert (await service.claim())["decisions"][0]["message"] == "Not returned."


async def test_counts_are_true_and_a_bulk_action_says_what_it_will_do_and_did(service, browse):
    await service.submit(requested_by="reviewer-1")
    rule = {**REVIEW, "when": 'kind == "shell"', "quorum": 2}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    await service.submit("shell")
    await asyncio.gather(*(service.submit() for _ in range(55)))
    page = await browse(service.reviewer, "/?status=pending")
    await expect(page).to_have_title(re.compile(r"^\(56\)"))
    await expect(page.get_by_text("50 of 57 waiting")).to_be_visible()
    await page.get_by_label("Select all 50 shown").check()
    await page.get_by_role("button", name="Approve selected").click()
    await expect(page.locator("#plan li")).to_contain_text(
        ["48 calls will run", "1 call will get your vote", "1 call will be left out"]
    )
    await page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    await expect(page.locator("#toast")).to_contain_text(
        "48 approved, 1 still waiting for others, 1 left out"
    )
    await expect(page.get_by_role("link", name="All pending 9")).to_be_visible()


async def test_filters_suggest_names_and_live_in_the_address(service, browse):
    await service.submit()
    wanted = await service.submit("shell", metadata={"customer": "c-42"})
    page = await browse(service.reviewer, timezone_id="Asia/Tokyo")
    await expect(page.locator("#tool-names option")).to_have_count(2)
    await page.get_by_text("By requester").click()
    await page.get_by_label("Metadata").fill(" Customer = C-42 ")
    await page.get_by_label("From", exact=True).fill("2020-01-01T09:00")
    await page.get_by_role("button", name="Filter").click()
    await expect(page).to_have_url(re.compile("since=2020-01-01T00%3A00Z"))
    await page.reload()
    await expect(page.get_by_label("From", exact=True)).to_have_value("2020-01-01T09:00")
    await expect(page.locator(".row")).to_have_id(wanted["approvals"][0]["id"])
