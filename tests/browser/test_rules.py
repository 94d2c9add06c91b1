"""The Rules page, the auditor's inbox and the download."""

from playwright.async_api import expect

SMALL = """rules:
  - name: small <b>refunds</b>
    when: args.cents <= 500
    action: Approve
"""


async def check(page, text):
    await page.get_by_label("The rules, as YAML").fill(text)
    await page.get_by_role("button", name="Check and show the effect").click()


async def test_an_admin_sees_the_effect_and_then_applies(service, browse):
    await service.submit()
    page = await browse(service.admin, "/rules")
    await page.get_by_role("link", name="Edit the rules").click()
    mistaken = SMALL.replace("args.", "\u00a0agrs.")
    await check(page, mistaken)
    await expect(page.locator("#text-help")).to_contain_text("agrs")
    await expect(page.get_by_label("The rules, as YAML")).to_have_value(mistaken)

    await page.get_by_label("Add up").fill("cents")
    await check(page, SMALL)
    await expect(page.locator("#sum-help")).to_contain_text("no variable")
    await page.get_by_label("Add up").fill("args.cents")
    await check(page, SMALL)
    cells = ["Approved without a person", "small <b>refunds</b>", "1", "500"]
    await expect(page.locator(".totals td")).to_have_text(cells)

    await page.get_by_label("The rules, as YAML").fill(SMALL.replace("500", "400"))
    await page.get_by_role("button", name="Apply these rules").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("Nothing was applied yet")
    assert (await service.admin.get("/v1/policy"))["version"] == 0
    await page.get_by_role("button", name="Apply these rules").press("Enter")
    await expect(page.get_by_text("Version 1, in force")).to_be_visible()
    assert (await service.admin.get("/v1/policy"))["rules"][0]["when"] == "args.cents <= 400"


async def test_two_admins_cannot_overwrite_each_other(service, browse):
    page = await browse(service.admin, "/rules/edit")
    await check(page, SMALL)
    colleague = await service.key("colleague", "admin")
    theirs = {"rules": [{"name": "never", "when": "true", "action": "reject"}], "based_on": 0}
    await colleague.send("PUT", "/v1/policy", theirs)
    await page.get_by_role("button", name="Apply these rules").press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("colleague has applied version 1")
    await expect(page.get_by_label("The rules, as YAML")).to_have_value(SMALL)
    assert (await service.admin.get("/v1/policy"))["author"] == "colleague"

    await page.get_by_role("button", name="Apply these rules").press("Enter")
    await expect(page.locator(".removed").first).to_contain_text("never")
    await colleague.send("PUT", "/v1/policy", {**theirs, "based_on": 1}, expect=409)
    await page.get_by_role("link", name="Version 1").click()
    await expect(page.get_by_role("link", name="Go back to this version")).to_be_visible()


async def test_an_auditor_is_offered_no_action_and_downloads_the_filtered_list(service, browse):
    run = await service.submit(tenant="Acme")
    await service.submit(tenant="globex")
    page = await browse(await service.key("audit", "auditor"))
    paths = ("/?status=pending", "/holds", "/rules", f"/runs/{run['id']}")
    for path in (*paths, f"/approvals/{run['approvals'][0]['id']}"):
        await page.goto(path)
        await expect(page.locator("main form[method=post], [data-action]")).to_have_count(0)

    await page.goto("/")
    await page.get_by_label("Tenant").fill("acme")
    await page.get_by_role("button", name="Filter").click()
    await expect(page.locator(".row")).to_have_count(1)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download as CSV").click()
    _, row = (await (await download.value).path()).read_text().splitlines()
    assert run["id"] in row


async def test_a_typo_does_not_hide_a_colleagues_version(service, browse):
    page = await browse(service.admin, "/rules/edit")
    theirs = {"name": "no refunds", "when": "true", "action": "reject"}
    await service.admin.send("PUT", "/v1/policy", {"rules": [theirs]})
    for variable in ("tol", "tool"):
        text = f"rules:\n- name: mine\n  when: {variable} == 'refund'\n  action: review\n"
        await page.get_by_label("The rules, as YAML").fill(text)
        async with page.expect_navigation():
            await page.get_by_role("button", name="Check and show the effect").click()
    await expect(page.get_by_text("has applied version 1 meanwhile")).to_be_visible()
