"""Every page with long and awkward content: on a phone and a desktop, light and dark.

With `--screenshots FOLDER`, it also takes their pictures.
"""

from pathlib import Path

from playwright.async_api import expect

from tests.support.bookings import BOOKING, booking_tool
from tests.support.server import ROOT, snapshot
from tests.support.shapes import lookup_call, refund_call

LONG = "Unbroken" * 24
SCREENS = {"phone": {"width": 320, "height": 740}, "desktop": {"width": 1180, "height": 800}}
RULES = [
    {
        "name": "refunds",
        "when": 'tool == "refund"',
        "action": "review",
        "editable": ["cents"],
        "answerable": True,
    },
    {"name": "bookings", "when": 'tool == "book"', "action": "review", "editable": ["*"]},
    {"name": LONG, "when": 'kind == "shell"', "action": "review", "quorum": 2, "groups": ["ops"]},
    {
        "name": "reports",
        "when": 'kind == "custom"',
        "action": "approve",
        "budgets": [{"name": "reports a day", "max": 8, "window_seconds": 86_400}],
    },
]
SERIOUS = """async () => (await axe.run()).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => `${each.id}: ${each.nodes[0].html}`)"""


async def crowd(service, sayso):
    """Fill the service. Gives the pages' addresses by name."""
    await service.admin.send("PUT", "/v1/policy", {"rules": RULES})
    told = await sayso.run(
        "support",
        "My order A1 arrived broken. هل يمكنكم إعادة المبلغ؟",
        session_id="c-42",
        requested_by="customer@example.com",
        metadata={"plan": "pro", LONG: LONG},
    )
    (call,) = told.approvals
    edit = {"arguments": {"cents": 50}, "digest": call.digest, "comment": "It cost 50."}
    await service.reviewer.post(f"/v1/approvals/{call.id}/edit", edit)
    await sayso.resume(told.id)
    stuck = await service.ready("parallel")
    await service.claim()
    await service.lose_worker(stuck["id"])
    for _ in range(12):
        await service.ready("custom", agent="reports")
    await service.sql(
        """UPDATE approvals SET created_at = created_at - number % 12 * interval '13 hours',
               settled_at = settled_at - number % 12 * interval '11 hours' WHERE kind = 'custom'"""
    )
    pending = await service.submit(
        expires_in_seconds=7300, requested_by="customer@example.com", tenant="Acme"
    )
    await service.submit("hosted_mcp", requested_by=LONG, session_id=LONG)
    await service.submit("apply_patch")
    await service.submit(snapshot=snapshot("shell").replace("echo hello", f"echo {LONG * 3}"))
    facts = {"subject": "order A1", "total_cents": 900, "refunded_cents": 0, "info": {LONG: LONG}}
    changed = await service.ready(agent="shop", tools=[{"facts": facts}])
    claim = await service.claim(agents=[{"name": "shop"}], journal=True, features=["facts"])
    start = {"key": "k", "kind": "tool", "name": "refund", "status": "started"}
    start |= {
        "approval_id": changed["approvals"][0]["id"],
        "facts": facts | {"refunded_cents": 900},
    }
    await service.leased(claim, "subject", key="k", subject="order A1")
    await service.leased(claim, "steps", 409, steps=[start])
    again = (await service.leased(claim, "release"))["approvals"][-1]
    hold = await service.admin.post("/v1/holds", {"reason": f"Wrong totals {LONG}", "tool": "sql"})
    return {
        "facts": f"/approvals/{again['id']}",
        "holds": "/holds",
        "rules": "/rules",
        "editor": "/rules/edit",
        "hold": f"/holds/{hold['id']}",
        "queue": "/?status=pending&since=2020-01-01",
        "history": "/?status=all",
        "call": f"/approvals/{pending['approvals'][0]['id']}",
        "settled": f"/approvals/{call.id}",
        "runs": "/runs",
        "story": f"/runs/{told.id}",
        "log": f"/runs/{told.id}?log=true",
        "stuck-list": "/runs?status=stuck",
        "stuck": f"/runs/{stuck['id']}",
        "overview": "/overview",
        "missing": "/nowhere",
        "docs": "/docs",
        "signin": "/signin",
    }


async def test_no_page_overflows_or_has_a_serious_fault_for_axe(
    service, browse, deploy, support, request
):
    agent = support([lookup_call("l1")], [refund_call()], "I have refunded 50 cents.")
    addresses = await crowd(service, deploy(agent))
    booked = await deploy(support([BOOKING], tools=[booking_tool([])])).run("support", "Go")
    addresses["form"] = f"/approvals/{booked.approvals[0].id}"
    axe = (ROOT / "tests/node/node_modules/axe-core/axe.min.js").read_text()
    folder = request.config.getoption("--screenshots")
    page = await browse(service.admin)
    looks = [("phone", "dark"), ("desktop", "light")]
    if folder:
        looks += [("phone", "light"), ("desktop", "dark")]
    faults = []
    for name, address in addresses.items():
        await page.goto(address)
        await page.evaluate(axe)
        if name == "form":
            await page.get_by_text("Correct the arguments").click()
        for screen, scheme in looks:
            await page.set_viewport_size(SCREENS[screen])
            await page.emulate_media(color_scheme=scheme)
            faults += [(name, screen, each) for each in await page.evaluate(SERIOUS)]
            if await page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.append((name, screen, "scrolls sideways"))
            if folder:
                await page.screenshot(
                    path=Path(folder, f"{name}-{screen}-{scheme}.png"), full_page=True
                )
    assert faults == []


async def test_the_inbox_as_the_readme_shows_it(service, browse, request):
    rule = {**RULES[2], "name": "commands"}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    await service.submit(expires_in_seconds=7300, requested_by="customer@example.com")
    for shape in ("hosted_mcp", "apply_patch", "shell"):
        await service.submit(shape)
    page = await browse(service.reviewer, "/?status=pending", viewport=SCREENS["desktop"])
    await expect(page.locator(".row")).to_have_count(4)
    await expect(page.locator(".row").get_by_role("button", name="Approve")).to_have_count(3)
    if folder := request.config.getoption("--screenshots"):
        await page.screenshot(path=Path(folder, "readme.png"), full_page=True)
