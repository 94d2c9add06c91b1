"""Holds, budgets and facts in the inbox."""

from playwright.async_api import expect

from tests.support.server import eventually


async def test_a_reviewer_stops_a_tool_and_an_admin_lifts_the_hold_from_any_page(service, browse):
    run = await service.submit()
    admin = await browse(service.admin, "/runs")
    page = await browse(service.reviewer, f"/approvals/{run['approvals'][0]['id']}")
    await page.get_by_text("Stop this tool").click()
    await page.get_by_label("Why, for your colleagues").fill("<b>Fraud</b>")
    await page.get_by_role("button", name="Place the hold").click()
    await expect(page.get_by_role("heading", name="Hold on calls to refund")).to_be_visible()
    await service.approve_all(run["id"])
    assert await service.claim() is None

    for path in ("/", "/overview", f"/runs/{run['id']}"):
        await page.goto(path)
        await expect(page.locator(".held")).to_contain_text("calls to refund. <b>Fraud</b>")
    await expect(page.get_by_text("Lift the hold")).to_have_count(0)

    await admin.get_by_text("Lift the hold on calls to refund").click()
    await admin.get_by_role("button", name="Lift the hold").click()
    await expect(page.locator(".held")).to_have_count(0)
    assert (await eventually(service.claim))["run"]["id"] == run["id"]


async def test_facts_stand_apart_from_the_models_words_with_what_changed(
    service, browse, deploy, support
):
    budget = {"name": "daily", "sum": "args.cents", "max": 700, "window_seconds": 86_400}
    rule = {"name": "small", "when": "true", "action": "approve", "budgets": [budget]}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    facts = {"subject": "order A1", "refunded_cents": 0}
    sayso = deploy(support(), facts={"refund": lambda *_: facts})
    await sayso.run("support", "Go")
    run = await sayso.run("support", "Go")
    await service.approve_all(run.id)
    facts["refunded_cents"] = 900
    await sayso.resume(run.id)

    page = await browse(service.reviewer)
    await expect(page.locator(".row")).to_contain_text("500 of 700 was used")
    await expect(page.locator(".row")).to_contain_text("have changed: refunded_cents")
    (again,) = (await service.admin.get("/v1/approvals", status="pending"))["items"]
    await page.goto(f"/approvals/{again['id']}")
    await expect(page.locator(".known .added")).to_have_text("900")
    await expect(page.locator(".known .was")).to_have_text("was 0")
    await expect(page.get_by_role("heading", name="Other calls on this subject")).to_be_visible()
    await page.goto("/overview")
    await expect(page.locator(".budgets")).to_contain_text("500 of 700")
