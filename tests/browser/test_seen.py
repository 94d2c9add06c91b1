"""A click, key or tick acts only on what the person saw, and typed text belongs to one call."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.browser.test_inbox import row, statuses
from tests.browser.test_teams import REVIEW, address
from tests.support.server import snapshot


def set_rule(service, **fields):
    return service.admin.send("PUT", "/v1/policy", {"rules": [{**REVIEW, **fields}]})


async def centre_of(locator):
    await locator.scroll_into_view_if_needed()
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("first_answer_by", ["a colleague", "an earlier click"])
async def test_a_call_in_doubt_never_slides_under_the_pointer(service, browse, first_answer_by):
    run = await service.ready("parallel")
    await service.claim()
    first, second = (await service.lose_worker(run["id"]))["stuck"]["step_ids"]
    page = await browse(service.admin, f"/runs/{run['id']}")
    retry = page.locator("fieldset").get_by_role("button", name="It did not: run it")
    place = await centre_of(retry.first)
    other_place = await retry.last.bounding_box()
    await page.mouse.move(*place)
    if first_answer_by == "a colleague":
        colleague = await service.key("colleague", "admin")
        answer = {"action": "done", "output": "paid", "step_id": first}
        await colleague.post(f"/v1/runs/{run['id']}/resolve", answer)
    else:
        await page.mouse.click(*place)
    await expect(page.locator(".in-doubt").first).to_contain_text("chose:")
    await page.mouse.click(*place)
    await page.wait_for_load_state()
    await asyncio.sleep(0.3)  # for a request that must not come
    assert (await service.run(run["id"]))["stuck"]["step_ids"] == [second]
    assert await retry.last.bounding_box() == other_place


async def test_a_row_that_is_edited_under_the_pointer_is_not_approved_by_the_next_click(
    service, browse
):
    await set_rule(service, quorum=2, editable=["cents"])
    run = await service.submit()
    page = await browse(service.reviewer)
    await page.clock.set_fixed_time(1_800_000_000)  # however slow the machine, it is "just now"
    place = await centre_of(page.get_by_role("button", name="Approve refund"))
    await page.mouse.move(*place)
    edit = {"arguments": {"cents": 99000}, "digest": run["approvals"][0]["digest"]}
    await service.admin.post(f"/v1{address(run)}/edit", edit)
    await expect(row(page, run)).to_contain_text("99000")
    await page.mouse.click(*place)
    await expect(page.locator("#toast")).to_contain_text("came under your pointer")
    assert await statuses(service, run) == ["pending"]
    await page.clock.set_fixed_time(1_800_000_005)
    await page.mouse.click(*place)
    await expect(row(page, run)).to_contain_text("Approved by")


@pytest.mark.parametrize(
    ("field", "named"), [("cents", "a correction"), ("Your answer", "an answer")]
)
async def test_approve_does_not_pass_over_what_was_typed(service, browse, field, named):
    await set_rule(service, editable=["cents"], answerable=True)
    run = await service.submit()
    page = await browse(service.reviewer, address(run))
    await page.get_by_text("Correct the arguments").click()
    await page.get_by_label(field).fill("50")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator("#unsaved")).to_contain_text(named)
    await page.goto("/")
    await page.get_by_role("button", name="Approve refund").click()
    await expect(page.locator("#toast")).to_contain_text(named)
    assert await statuses(service, run) == ["pending"]

    await page.goto(address(run))
    await page.get_by_role("button", name="Approve").click()
    await page.locator("#unsaved button").click()
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator(".heading")).to_contain_text("Approved")


async def test_without_scripts_approve_is_gone_while_a_correction_is_open(service, browse):
    await set_rule(service, editable=["cents"])
    page = await browse(
        service.reviewer, address(await service.submit()), java_script_enabled=False
    )
    await expect(page.get_by_role("button", name="Approve")).to_be_visible()
    await page.get_by_text("Correct the arguments").click()
    await expect(page.get_by_role("button", name="Approve")).to_be_hidden()


async def test_a_tick_does_not_outlive_an_edit_made_while_the_reviewer_was_away(service, browse):
    await set_rule(service, quorum=2, editable=["cents"])
    run = await service.submit()
    page = await browse(service.reviewer)
    await row(page, run).get_by_role("checkbox").check()
    await page.get_by_role("link", name="Runs", exact=True).click()
    edit = {"arguments": {"cents": 99000}, "digest": run["approvals"][0]["digest"]}
    await service.admin.post(f"/v1{address(run)}/edit", edit)
    await page.go_back()
    await expect(row(page, run)).to_contain_text("99000")
    await expect(row(page, run).get_by_role("checkbox")).not_to_be_checked()
    await expect(page.get_by_role("button", name="Approve selected")).to_be_disabled()


@pytest.mark.parametrize("page_knows", [True, False], ids=["live", "update on its way"])
async def test_the_bulk_dialog_asks_again_when_a_colleagues_vote_changes_its_effect(
    service, browse, page_knows
):
    await set_rule(service, quorum=2)
    first, second = await service.submit(), await service.submit()
    page = await browse(service.reviewer)
    if not page_knows:
        await page.route("**/*seen=*", lambda route: route.abort())
        await page.reload()
    await page.get_by_label("Select all").check()
    await page.get_by_role("button", name="Approve selected").click()
    await expect(page.locator("#plan")).to_contain_text("2 calls will get your vote")
    await service.admin.post(f"/v1{address(first)}/approve")
    if page_knows:
        await expect(row(page, first)).to_contain_text("Needs 1 more")
    await page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    await expect(page.locator("#asked-again")).to_be_visible()
    await expect(page.locator("#plan")).to_contain_text("1 call will run")
    assert await statuses(service, first) == await statuses(service, second) == ["pending"]


async def test_a_key_shows_a_call_that_is_out_of_sight_before_it_approves_it(service, browse):
    first = await service.submit()
    await asyncio.gather(*(service.submit() for _ in range(12)))
    page = await browse(service.reviewer, viewport={"width": 1000, "height": 500})
    await page.keyboard.press("j")
    await page.evaluate("() => scrollTo(0, document.body.scrollHeight)")
    await page.keyboard.press("a")
    await expect(page.locator("#toast")).to_contain_text("out of sight")
    await expect(row(page, first)).to_be_in_viewport()
    assert await statuses(service, first) == ["pending"]
    await page.keyboard.press("a")
    await expect(row(page, first)).to_contain_text("Approved by")


async def test_a_reason_belongs_to_its_call_and_its_person(service, browse):
    first, second = await service.submit(), await service.submit()
    page = await browse(service.reviewer)
    reason = page.get_by_label("Reason, which the model reads")

    async def start_rejecting(run):
        await row(page, run).get_by_role("button", name="Reject").click()

    await start_rejecting(first)
    await reason.fill("Only about the first.")
    await page.keyboard.press("Escape")
    await start_rejecting(second)
    await page.keyboard.press("Enter")
    await expect(row(page, second)).to_contain_text("Rejected by")
    assert (await service.claim())["decisions"][0]["message"] is None
    await start_rejecting(first)
    await expect(reason).to_have_value("Only about the first.")

    await page.context.clear_cookies()
    await page.goto("/signin")
    await page.get_by_label("Your key").fill(service.admin.key)
    await page.get_by_role("button", name="Sign in").click()
    await start_rejecting(first)
    await expect(reason).to_have_value("")


async def test_correcting_one_digit_changes_only_that_digit(service, browse):
    await set_rule(service, editable=["order"])
    config = r"  replicas: 3\\n  image: web:1\\n"
    run = await service.submit(snapshot=snapshot().replace(r"\"A1\"", rf"\"{config}\""))
    page = await browse(service.reviewer, address(run))
    await page.get_by_text("Correct the arguments").click()
    field = page.get_by_label("order", exact=True)
    await field.fill((await field.input_value()).replace("3", "5"))
    await page.get_by_role("button", name="Save the correction").click()
    await expect(page.locator(".heading")).to_contain_text("Approved")
    (approval,) = (await service.run(run["id"]))["approvals"]
    assert approval["arguments"]["order"] == "  replicas: 5\n  image: web:1\n"
