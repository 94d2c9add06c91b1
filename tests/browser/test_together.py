"""What the inbox says when colleagues act on the same call, and when a run is cancelled."""

import re

from agents import function_tool
from playwright.async_api import expect

from tests.support.shapes import refund_call

TWO = {"name": "two", "when": "true", "action": "review", "quorum": 2, "editable": ["*"]}


def address(run, position=0):
    return f"/approvals/{run['approvals'][position]['id']}"


async def start_its_call(service, run):
    call = run["approvals"][0]["id"]
    step = {"key": call, "kind": "tool", "name": "refund", "approval_id": call, "status": "started"}
    claim = await service.claim(journal=True)
    await service.leased(claim, "steps", steps=[step])
    return claim, step


async def test_a_row_that_waited_for_a_second_vote_shows_the_outcome(service, browse):
    await service.admin.send("PUT", "/v1/policy", {"rules": [TWO]})
    run = await service.submit()
    page = await browse(service.reviewer)
    await page.get_by_role("button", name="Approve refund").click()
    await expect(page.locator(".state")).to_contain_text("Needs 1 more")
    await service.admin.post(f"/v1{address(run)}/reject")
    await expect(page.locator(".state")).to_have_text("Rejected by root")


async def test_a_reason_that_came_just_after_a_colleagues_rejection_is_shown_again(service, browse):
    run = await service.submit()
    page = await browse(service.reviewer, address(run), java_script_enabled=False)
    await page.get_by_label("Reason for rejecting").fill("A second order")
    await service.admin.post(f"/v1{address(run)}/reject")
    await page.get_by_role("button", name="Reject").click()
    await expect(page.get_by_role("alert")).to_contain_text(
        "Rejected by root just before. Not recorded: “A second order”"
    )


async def test_a_tick_outlasts_a_colleagues_vote(service, browse):
    await service.admin.send("PUT", "/v1/policy", {"rules": [TWO]})
    run = await service.submit()
    page = await browse(service.reviewer, address(run))
    await page.get_by_label("every other call").check()
    await service.admin.post(f"/v1{address(run)}/approve")
    await expect(page.locator(".votes")).to_contain_text("root approved")
    await expect(page.get_by_label("every other call")).to_be_checked()


async def test_a_double_click_on_save_is_one_success(service, browse):
    await service.admin.send("PUT", "/v1/policy", {"rules": [TWO]})
    run = await service.submit()
    page = await browse(service.reviewer, address(run))
    await page.get_by_text("Correct the arguments").click()
    await page.get_by_label("cents", exact=True).fill("50")
    await page.get_by_role("button", name="Save the correction").dblclick()
    await expect(page.locator(".edit .added")).to_have_text("50")
    await expect(page.locator("#unsent")).to_be_hidden()
    await expect(page.get_by_role("alert")).to_have_count(0)
    await page.go_back()
    await expect(page).not_to_have_url(re.compile(address(run)))
    await page.goto(f"{address(run)}/edit")
    await expect(page).to_have_url(re.compile(f"{address(run)}$"))


async def test_an_approved_call_says_why_it_has_not_started(service, browse):
    run = await service.submit("parallel")
    await service.reviewer.post(f"/v1{address(run)}/approve")
    page = await browse(service.reviewer, address(run))
    await expect(page.get_by_text("once the run's other calls are decided")).to_be_visible()
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await expect(page.get_by_text("It will not run, as its run was cancelled.")).to_be_visible()


async def test_a_cancelled_runs_call_in_doubt_stays_listed_until_it_is_answered(service, browse):
    run = await service.ready()
    await start_its_call(service, run)
    page = await browse(service.admin, f"/runs/{run['id']}")
    await service.reviewer.post(f"/v1/runs/{run['id']}/cancel")
    await expect(page.locator(".heading").first).to_contain_text("Stopping")
    await service.lose_worker(run["id"])
    await expect(page.locator(".heading").first).to_contain_text("with a call in doubt")
    cancelled = [each for each in await service.events() if each["type"] == "run.cancelled"]
    assert [each["actor"] for each in cancelled] == ["reviewer-1"]

    stuck = await browse(service.admin, "/runs?status=stuck")
    await expect(stuck.locator(".run")).to_contain_text("cents500")
    assert run["id"] in await service.cli("runs", "list", "--needs-admin")
    await page.locator("#changed button").click()
    await page.get_by_label("What the call returned").fill("paid")
    await page.get_by_role("button", name="It took effect").dblclick()
    await expect(page.locator(".story")).to_contain_text("root said that it took effect")
    await expect(page.locator("#unsent")).to_be_hidden()
    await expect(stuck.locator(".run")).to_have_count(0)


async def test_cancelling_a_run_with_a_call_in_doubt_warns_first(service, browse):
    run = await service.ready()
    await start_its_call(service, run)
    await service.lose_worker(run["id"])
    page = await browse(service.admin, f"/runs/{run['id']}")
    await page.locator("summary", has_text="Cancel").click()
    await expect(page.locator("details[open]")).to_contain_text("may have taken effect")


async def test_a_run_whose_only_worker_died_says_so_within_a_lease(service, browse):
    await service.claim(agents=[{"name": "lone"}])
    run = await service.ready(agent="lone")
    await service.sql("UPDATE runs SET ready_at = now() - interval '6 seconds'")
    page = await browse(service.reviewer, f"/runs/{run['id']}")
    await expect(page.locator(".alarm")).to_contain_text("No worker has taken it yet")


async def test_one_search_serves_the_header_and_the_lists(service, browse):
    await service.submit()
    run = await service.submit(metadata={"order": "B207", "crm:id": "A:77"})
    page = await browse(service.reviewer, "/?tool=Refund")
    await expect(page.locator(".row")).to_have_count(2)
    for text in ("order=B207", "crm:id=A:77", "b207"):
        await page.goto(f"/runs?q={text}")
        await expect(page.locator(".run a")).to_have_attribute("href", f"/runs/{run['id']}")
    await page.goto(f"/runs?q={run['id']}")
    await expect(page).to_have_url(re.compile(f"/runs/{run['id']}$"))
    await page.goto("/runs?metadata=B207")
    await expect(page.get_by_label("Metadata")).to_have_value("B207")
    await expect(page.get_by_label("Metadata")).to_have_accessible_description(
        re.compile("a name, = and a value")
    )


async def test_a_stuck_card_shows_a_call_that_needed_no_approval(service, browse):
    run = await service.ready()
    claim = await service.claim(journal=True)
    step = {"key": "k", "kind": "tool", "name": "send_mail", "status": "started"}
    await service.leased(claim, "steps", steps=[{**step, "arguments": '{"to": "A1"}'}])
    await service.lose_worker(run["id"])
    page = await browse(service.admin, "/runs?status=stuck")
    await expect(page.locator(".run")).to_contain_text('send_mail{"to": "A1"}')


async def test_only_an_admin_reads_what_a_tool_raised(service, browse, approved, support):
    @function_tool(needs_approval=True)
    def refund(order: str, cents: int) -> str:
        raise RuntimeError("gateway said 502")

    run_id, sayso = await approved(support(tools=[refund]))
    await sayso.resume(run_id)
    for reader, may_read in [(service.admin, True), (service.reviewer, False)]:
        page = await browse(reader, f"/runs/{run_id}")
        await expect(page.locator(".story")).to_contain_text("It raised RuntimeError")
        shown = await service.cli("runs", "show", run_id, key=reader.key)
        assert ("gateway said 502" in shown) == may_read
        assert ("gateway said 502" in await page.content()) == may_read


async def test_a_limited_reviewer_learns_nothing_of_the_run_that_theirs_waits_behind(
    service, browse
):
    first = await service.submit(session_id="s", items=[refund_call()])
    body = {"agent": "billing", "input": "Hi", "session_id": "s", "on_busy": "queue"}
    queued = await service.worker.post("/v1/runs/enqueue", body)
    limited = await service.key("clerk", "reviewer", agents=["billing"])
    page = await browse(limited, f"/runs/{queued['id']}")
    await expect(page.get_by_text("when the run before it")).to_be_visible()
    seen = [await page.content(), await limited.get(f"/v1/runs/{queued['id']}")]
    assert first["id"] not in str([*seen, await limited.get("/v1/events")])


async def test_a_row_that_an_older_call_pushes_off_a_full_page_is_still_pending(service, browse):
    rule = {"name": "a", "when": 'requested_by == "early"', "action": "review", "groups": ["desk"]}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    await service.submit(requested_by="early")
    runs = [await service.submit() for _ in range(50)]
    clerk = await service.key("clerk", "reviewer")
    page = await browse(clerk)
    await expect(page.locator(".row.pending")).to_have_count(50)
    await service.cli("keys", "update", "clerk", "--group", "desk")
    await service.submit()
    await expect(page.locator(".row")).to_have_count(51)
    last = page.locator(f"#{runs[-1]['approvals'][0]['id']}")
    await expect(last.locator(".state")).to_have_text("Pending")


async def test_a_later_page_that_has_emptied_says_so(service, browse):
    runs = [await service.submit() for _ in range(51)]
    page = await browse(service.reviewer)
    await page.locator("a[href*=cursor]").click()
    await expect(page.locator(".row")).to_have_count(1)
    await service.approve_all(runs[-1]["id"])
    await page.reload()
    await expect(page.get_by_text("This page is empty now")).to_be_visible()


async def test_the_offline_notice_moves_no_row(service, browse):
    await service.submit()
    page = await browse(service.reviewer)
    place = await page.locator(".row").bounding_box()
    await page.context.set_offline(True)
    await expect(page.locator("#offline")).to_be_visible()
    assert await page.locator(".row").bounding_box() == place
