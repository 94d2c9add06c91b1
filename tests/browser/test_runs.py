"""Finding a run, and understanding it."""

import re

from playwright.async_api import expect

from tests.support.shapes import lookup_call, refund_call


async def test_a_customers_run_is_found_and_reads_as_a_story(service, browse, deploy, support):
    await service.submit()
    sayso = deploy(support([lookup_call("l1")], [refund_call()], "It is refunded."))
    run = await sayso.run("support", "Refund A1, please", session_id="s", metadata={"id": "c-42"})
    await service.reviewer.post(
        f"/v1/approvals/{run.approvals[0].id}/approve", {"comment": "It came back."}
    )
    await sayso.resume(run.id)
    later = await sayso.enqueue("support", "Thanks", session_id="s")
    page = await browse(service.reviewer, timezone_id="Pacific/Kiritimati", locale="en-GB")

    async def find(text):
        await page.get_by_label("Find a customer").fill(text)
        await page.keyboard.press("Enter")

    await find(" C-42 ")
    await page.locator(".run a").click()
    await expect(page.locator(".story > li")).to_contain_text(
        [
            "Refund A1, please",
            "lookup",
            re.compile("reviewer-1 approved.*It came back.*refunded A1", re.DOTALL),
            "It is refunded.",
        ]
    )
    hour = (run.created_at.hour + 14) % 24
    await expect(page.locator(".when").first).to_contain_text(re.compile(rf"\d{{4}}, {hour:02}:"))
    await page.get_by_role("link", name="Every step and event").click()
    await expect(page.locator(".story")).to_contain_text("run.resumed")
    await page.get_by_role("link", name="The next turn").click()
    await expect(page).to_have_url(re.compile(later.id))
    await expect(page.locator(".story")).to_contain_text("Thanks")

    await find(run.approvals[0].id.upper())
    await expect(page).to_have_url(re.compile(f"/approvals/{run.approvals[0].id}"))
    await find((await service.events(run.id))[-1]["id"])
    await expect(page).to_have_url(re.compile(f"/runs/{run.id}"))


async def test_a_call_that_was_started_twice_shows_both_and_who_allowed_it(service, browse):
    run = await service.ready()
    call = run["approvals"][0]["id"]
    step = {"key": call, "kind": "tool", "name": "refund", "approval_id": call}
    await service.leased(
        await service.claim(journal=True), "steps", steps=[{**step, "status": "started"}]
    )
    await service.lose_worker(run["id"])
    page = await browse(service.admin, f"/runs/{run['id']}")
    await page.get_by_role("button", name="It did not: run it").click()
    await expect(page.locator(".heading").first).to_contain_text("Ready")
    claim = await service.claim(journal=True)
    for more in ({"status": "started"}, {"status": "finished", "output": "paid"}):
        await service.leased(claim, "steps", steps=[step | more])
    await expect(page.locator(".starts li")).to_contain_text(["no result", "allowed by root"])
    await expect(page.locator(".story")).to_contain_text("paid")


async def test_a_long_run_is_paged_to_its_end(service, browse):
    run = await service.ready()
    claim = await service.claim(journal=True)
    steps = [
        {"key": f"k{n}", "kind": "tool", "name": f"tool_{n}", "status": "finished", "output": "ok"}
        for n in range(120)
    ]
    await service.leased(claim, "steps", steps=steps)
    await service.leased(claim, "complete", output="The last word.")
    page = await browse(service.reviewer, f"/runs/{run['id']}")
    names = []
    for number in (1, 2, 3):
        await expect(page.get_by_text(f"Page {number} of 3")).to_be_visible()
        names += re.findall(r"tool_\d+", await page.locator(".story").inner_text())
        if number < 3:
            await page.get_by_role("link", name="Later").click()
    assert names == [step["name"] for step in steps]
    await expect(page.get_by_text("The last word.")).to_be_visible()


async def test_a_run_without_a_worker_says_so_then_its_failure_and_can_be_erased(service, browse):
    run = await service.ready(agent="unserved", metadata={"note": "private"})
    await service.sql("UPDATE runs SET updated_at = now() - interval '1 hour'")
    page = await browse(service.admin, f"/runs/{run['id']}")
    await expect(page.locator(".alarm")).to_contain_text("sayso worker")
    claim = await service.claim(agents=[{"name": "unserved"}], journal=True)
    await service.leased(claim, "fail", error="The guardrail tripped.")
    await expect(page.locator(".alarm")).to_contain_text("The guardrail tripped.")
    await page.get_by_text("Erase the content").click()
    await page.get_by_label("cannot be undone").check()
    await page.get_by_role("button", name="Erase this run").click()
    await expect(page.get_by_text("This run's content was erased")).to_be_visible()
    assert "private" not in await page.content()


async def test_a_wrong_address_is_a_page(service, browse):
    page = await browse(service.reviewer)
    for path in ("/nowhere", "/runs/run_0", "/approvals/apr_0"):
        assert (await page.goto(path)).status == 404
        await expect(page.get_by_role("link", name="Back to the approvals")).to_be_visible()
    await service.admin.get("/v1/nowhere", headers={"accept": "text/html"}, expect=404)


async def test_the_overview_shows_the_gate_that_is_always_approved_and_the_slow_one(
    service, browse
):
    for _ in range(10):
        await service.ready()
    slow = (await service.submit("shell"))["approvals"][0]
    await service.sql(
        "UPDATE approvals SET created_at = now() - interval '3 hours' WHERE id = $1", slow["id"]
    )
    await service.reviewer.post(f"/v1/approvals/{slow['id']}/reject")
    await service.submit()
    page = await browse(service.reviewer, "/overview?period=day")
    await expect(page.locator(".outcomes").first.locator("tbody tr")).to_contain_text(
        [
            re.compile(r"refund\s+Always approved\s+10 approved, 1 pending"),
            re.compile(r"shell\s+Slowest\s+1 rejected.*3 h", re.DOTALL),
        ]
    )
    backlog = await page.locator("figure").first.locator("tbody td").all_text_contents()
    assert backlog == ["0"] * 20 + ["1"] * 4
