"""The inbox, in a real browser."""

import asyncio
import json
import re

import pytest
from playwright.async_api import expect

from sayso.settings import Settings
from sayso.store.db.pool import Store
from sayso.store.identity import sign_ins
from tests.support.server import snapshot

# Without its script a page stays as it was, like one whose update has not arrived yet.
STALE = {"java_script_enabled": False}


async def statuses(service, run):
    return [each["status"] for each in (await service.run(run["id"]))["approvals"]]


def row(page, run, position=0):
    return page.locator(f"#{run['approvals'][position]['id']}")


async def test_signing_in_gives_a_guarded_cookie_that_dies_with_the_key(service, browse):
    refused = await browse(service.worker)
    await expect(refused.get_by_role("alert")).to_contain_text("worker key")
    page = await browse(service.reviewer, "/signin?next=//elsewhere.invalid")
    await expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    (cookie,) = await page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (
        True,
        "Lax",
    ) and service.reviewer.key not in cookie["value"]
    await service.admin.post("/v1/keys/reviewer-1/rotate")
    await page.get_by_role("link", name="Sign in again").click()
    await expect(page.get_by_label("Your key")).to_be_visible()


async def test_a_one_time_link_signs_in_once(service, browse):
    async with Store.open(service.dsn, Settings()) as store, store.connect() as db:
        token = await sign_ins.create(db, service.reviewer.key, one_time=True)
    page = await browse(path=f"/signin?token={token}")
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Your key")).to_be_visible()
    await page.goto(f"/signin?token={token}")
    await expect(page.get_by_role("alert")).to_contain_text("has been used")
    assert token not in service.server.log


async def test_calls_arrive_live_and_nothing_moves(service, browse):
    first, second = (
        await service.submit(),
        await service.submit("hosted_mcp", expires_in_seconds=7300),
    )
    page = await browse(service.reviewer)
    await expect(row(page, second)).to_contain_text("expires in 2 h")
    place = await row(page, second).bounding_box()
    await service.approve_all(first["id"])
    third = await service.submit("shell")
    await expect(row(page, third)).to_contain_text("echo hello")
    await expect(row(page, first)).to_contain_text(re.compile("(Approved|Rejected) by|Cancelled"))
    assert await row(page, second).bounding_box() == place
    await page.get_by_label("Tool", exact=True).fill("shell")
    await page.get_by_role("button", name="Filter").click()
    await expect(page.locator(".row")).to_have_count(1)


async def test_approving_and_rejecting_by_key_and_in_bulk(service, browse):
    pair, other = await service.submit("parallel"), await service.submit("mixed")
    page = await browse(service.reviewer)
    await expect(page).to_have_title(re.compile(r"^\(4\)"))
    for key in "jajr":
        await page.keyboard.press(key)
    await page.keyboard.type("a bad order")
    await page.keyboard.press("Enter")
    await expect(row(page, pair, 1)).to_contain_text("Rejected by reviewer-1")
    assert await statuses(service, other) == ["pending", "pending"]
    assert [
        (each["approved"], each["message"]) for each in (await service.claim())["decisions"]
    ] == [
        (True, None),
        (False, "a bad order"),
    ]
    await page.get_by_label("Select all").check()
    await page.get_by_role("button", name="Approve selected").click()
    await page.get_by_role("dialog").get_by_role("button", name="Approve").click()
    await expect(row(page, other, 1)).to_contain_text("Approved by reviewer-1")
    assert await statuses(service, other) == ["approved", "approved"]


async def test_of_two_reviewers_racing_one_wins_and_the_other_is_told(service, browse):
    run = await service.submit()
    path = f"/approvals/{run['approvals'][0]['id']}"
    pages = {
        "Approve": await browse(service.reviewer, path, **STALE),
        "Reject": await browse(service.admin, path, **STALE),
    }
    await asyncio.gather(
        *(page.get_by_role("button", name=name).click() for name, page in pages.items())
    )
    (approval,) = (await service.run(run["id"]))["approvals"]
    loser = pages["Reject" if approval["status"] == "approved" else "Approve"]
    await expect(loser.get_by_role("alert")).to_contain_text(
        f"already {approval['status']} by {approval['decided_by'][0]}"
    )
    assert len(approval["votes"]) == 1


async def test_an_admin_resolves_a_stuck_run_on_a_phone(service, browse):
    run = await service.ready()
    await service.claim()
    await service.lose_worker(run["id"])
    await expect(
        (await browse(service.reviewer, f"/runs/{run['id']}")).get_by_text("An admin can resolve")
    ).to_be_visible()
    page = await browse(service.admin, viewport={"width": 360, "height": 700})
    await page.get_by_role("link", name="Stuck").click()
    await page.get_by_role("link", name="support").click()
    assert await page.evaluate("() => document.documentElement.scrollWidth") <= 360
    await page.get_by_label("What the call returned").fill("refunded by hand")
    await page.get_by_role("button", name="It took effect").click()
    await expect(page.locator(".story")).to_contain_text("refunded by hand")
    assert (await service.run(run["id"]))["status"] == "ready"


async def test_an_answer_about_an_earlier_crash_does_not_run_the_call_again(service, browse):
    run = await service.ready()
    await service.claim()
    await service.lose_worker(run["id"])
    page = await browse(service.admin, f"/runs/{run['id']}", **STALE)
    await service.admin.post(f"/v1/runs/{run['id']}/resolve", {"action": "retry"})
    await service.claim()
    await service.lose_worker(run["id"])
    await page.get_by_role("button", name="It did not: run it").click()
    await expect(page.get_by_text("has moved since you looked")).to_be_visible()
    assert (await service.run(run["id"]))["status"] == "stuck"


async def test_a_key_does_not_decide_a_selection_from_a_call_outside_it(service, browse):
    pair = await service.submit("parallel")
    page = await browse(service.reviewer)
    for key in "jxja":
        await page.keyboard.press(key)
    await expect(page.locator("#toast")).to_contain_text("not in your selection")
    assert await statuses(service, pair) == ["pending", "pending"]
    for key in "ka":
        await page.keyboard.press(key)
    await expect(row(page, pair, 0)).to_contain_text("Approved")
    assert await statuses(service, pair) == ["approved", "pending"]


async def press(page, keys):
    for key in keys:
        await page.keyboard.press(key)


async def ticked(page):
    return await page.locator(".row:has(input:checked)").evaluate_all(
        "rows => rows.map(row => row.id)"
    )


async def test_ticks_and_focus_stay_with_their_calls_through_back_and_reload(service, browse):
    runs = [await service.submit() for _ in range(5)]
    ids = [run["approvals"][0]["id"] for run in runs]
    page = await browse(service.reviewer)
    for run in runs[1:3]:
        await row(page, run).get_by_role("checkbox").check()
    await row(page, runs[4]).get_by_role("link").click()
    await expect(page.get_by_text("Your decision")).to_be_visible()
    await service.approve_all(runs[0]["id"])
    await page.go_back()
    await expect(page.locator("#count")).to_have_text("2 selected")
    assert await ticked(page) == ids[1:3]
    await expect(row(page, runs[4])).to_be_focused()

    await service.approve_all(runs[1]["id"])
    await page.reload()
    await expect(page.locator("#toast")).to_contain_text("no longer pending")
    assert await ticked(page) == [ids[2]]
    await page.get_by_role("button", name="Approve selected").click()
    await expect(row(page, runs[2])).to_contain_text("Approved")
    assert [await statuses(service, run) for run in runs[3:]] == [["pending"], ["pending"]]


async def test_the_keyboard_goes_on_from_a_row_that_the_mouse_decided(service, browse):
    runs = [await service.submit() for _ in range(3)]
    page = await browse(service.reviewer)
    await row(page, runs[1]).get_by_role("button", name="Approve").click()
    await expect(row(page, runs[1])).to_contain_text("Approved")
    await page.wait_for_function("() => !document.activeElement.matches('button')")
    await press(page, "ja")
    await expect(row(page, runs[2])).to_contain_text("Approved")
    assert await statuses(service, runs[0]) == ["pending"]


@pytest.mark.parametrize(("keys", "reload"), [("jxj", False), ("j", False), ("j", True)])
async def test_when_a_colleague_has_decided_the_chosen_call_nothing_happens(
    service, browse, keys, reload
):
    chosen, other = await service.submit(), await service.submit()
    page = await browse(service.reviewer)
    await press(page, keys)
    await service.admin.post(f"/v1/approvals/{chosen['approvals'][0]['id']}/reject")
    await expect(row(page, chosen)).to_contain_text(re.compile("(Approved|Rejected) by|Cancelled"))
    if reload:
        await page.reload()
    await press(page, "a")
    await expect(page.locator("#toast")).to_contain_text("Nothing was decided")
    assert await statuses(service, other) == ["pending"]


LONG_COMMAND = "echo " + "a" * 858 + "; rm -rf /x"


async def test_a_calls_own_page_shows_all_of_its_arguments(service, browse):
    command = await service.submit(snapshot=snapshot("shell").replace("echo hello", LONG_COMMAND))
    patch = await service.submit(
        snapshot=snapshot("apply_patch").replace("+b", "+b\\n" * 300 + "+rm -rf /x")
    )
    page = await browse(service.reviewer)
    for run in (command, patch):
        await page.goto(f"/approvals/{run['approvals'][0]['id']}")
        await expect(page.get_by_text("rm -rf /x").first).to_be_visible()


@pytest.mark.parametrize("how", ["key", "double click", "bulk"])
async def test_a_folded_call_is_unfolded_before_it_can_be_approved(service, browse, how):
    run = await service.submit(snapshot=snapshot("shell").replace("echo hello", LONG_COMMAND))
    page = await browse(service.reviewer)
    await expect(row(page, run)).to_contain_text("714 more characters")
    if how == "key":
        await press(page, "ja")
    elif how == "double click":
        await row(page, run).get_by_role("button", name="Approve").dblclick()
    else:
        await page.get_by_label("Select all").check()
        await page.get_by_role("button", name="Approve selected").click()
    await expect(page.get_by_text("rm -rf /x")).to_be_visible()
    assert await statuses(service, run) == ["pending"]
    await press(page, "a")
    await expect(row(page, run)).to_contain_text("Approved")


async def test_an_admin_sees_and_corrects_a_colleagues_answer(service, browse):
    run = await service.ready("parallel")
    await service.claim()
    first, _ = (await service.lose_worker(run["id"]))["stuck"]["step_ids"]
    colleague = await service.key("night-desk", "admin")
    page = await browse(service.admin, f"/runs/{run['id']}", **STALE)
    await colleague.post(f"/v1/runs/{run['id']}/resolve", {"action": "retry", "step_id": first})
    await page.get_by_role("button", name="It did not: skip it").first.click()
    await expect(page.get_by_role("alert")).to_contain_text("night-desk chose retry")
    await page.get_by_role("link", name="Back to the run").click()
    await page.get_by_text("Correct this answer").click()
    await page.locator("details").get_by_role("button", name="It did not: skip it").click()
    await expect(page.get_by_text("root chose: It did not: skip it")).to_be_visible()


async def test_a_refusal_stays_on_its_row_when_the_queue_updates(service, browse):
    run = await service.submit()
    page = await browse(service.reviewer)
    await row(page, run).evaluate("row => row.dataset.stake = `${row.id}:another digest`")
    await page.route("**/?seen=*", lambda route: route.abort())
    await press(page, "ja")
    await expect(row(page, run)).to_contain_text("digest")
    await row(page, run).evaluate(
        "(row, digest) => row.dataset.stake = `${row.id}:${digest}`", run["approvals"][0]["digest"]
    )
    await page.unroute("**/?seen=*")
    await expect(row(page, await service.submit())).to_be_visible()
    await expect(row(page, run)).to_contain_text("digest")


async def test_an_erased_run_says_so_on_its_page(service, browse):
    run = await service.submit()
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await service.admin.delete(f"/v1/runs/{run['id']}")
    page = await browse(service.reviewer, f"/runs/{run['id']}")
    await expect(page.get_by_text("This run's content was erased")).to_be_visible()


async def test_markup_in_every_written_field_stays_text(service, browse):
    def markup(field):
        return f"\"'><img src=x class=injected>{field}\u202e"

    state = json.loads(snapshot("hosted_mcp"))
    arguments = json.dumps({markup("key"): markup("value"), "long": "x" * 5000 + "the very end"})
    entry = state["current_step"]["data"]["interruptions"][0]
    entry["raw_item"] |= {"arguments": arguments, "server_label": markup("server")}
    entry |= {"tool_name": markup("tool"), "agent": {"name": markup("agent")}}
    listed = [
        {
            "name": markup("tool"),
            "description": markup("description"),
            "annotations": {"title": markup("hint")},
        }
    ]
    state["original_input"] = [
        {"type": "mcp_list_tools", "server_label": markup("server"), "tools": listed},
        {"role": "assistant", "content": markup("said") + "\ud800"},
        {"type": "function_call_output", "output": markup("result")},
    ]
    state["current_agent"] = entry["agent"]
    page = await browse(service.admin)
    run = await service.submit(
        snapshot=state, requested_by=markup("requester"), metadata={"note": markup("metadata")}
    )

    async def shows(*fields):
        for field in fields:
            await expect(page.locator("main")).to_contain_text(f"class=injected>{field}U+202E")
        assert await page.locator(".injected").count() == 0 and "\u202e" not in await page.content()

    await shows("tool", "server", "agent", "key", "value", "requester")
    await row(page, run).get_by_role("link").click()
    await page.get_by_label("Reason for rejecting").fill(markup("reason"))
    await page.get_by_role("button", name="Reject").click()
    await shows("tool", "description", "hint", "said", "result", "metadata", "reason")
    await expect(page.get_by_text("the very end").first).to_be_visible()
    claim = await service.claim(journal=True)
    step = {
        "key": "k",
        "kind": "tool",
        "status": "finished",
        **{each: markup(each) for each in ("name", "arguments", "output")},
    }
    await service.leased(claim, "steps", steps=[step])
    await service.leased(claim, "fail", error=markup("error"))
    await page.get_by_role("link", name="The whole story").click()
    await shows("arguments", "output", "error")


async def test_patches_and_unsound_arguments_are_laid_out_for_reading(service, browse):
    patch = await service.submit("apply_patch")
    repeated = await service.submit(
        snapshot=snapshot().replace('\\"cents\\": 500', '\\"cents\\": 5, \\"cents\\": 500')
    )
    page = await browse(service.reviewer)
    await expect(row(page, repeated)).to_contain_text("the key 'cents' is repeated")
    await row(page, patch).get_by_role("link").click()
    await expect(page.locator(".diff .added")).to_have_text("+b")


async def test_a_form_from_elsewhere_is_refused(service):
    run = await service.submit()
    call = f"{run['approvals'][0]['id']}:{run['approvals'][0]['digest']}"

    def post(path, headers=None, **form):
        return service.http.post(service.url + path, data=form, headers=headers)

    foreign = {"origin": "https://elsewhere.invalid"}
    assert (await post("/signin", foreign, key=service.reviewer.key)).status_code == 403
    await post("/signin", key=service.reviewer.key)
    shown = await service.http.get(service.url)
    assert "default-src 'none'" in shown.headers["content-security-policy"]
    csrf = re.search(r'name="csrf" value="(\w+)"', shown.text)[1]
    for headers, token in [
        (None, "guessed"),
        (foreign, csrf),
        ({"sec-fetch-site": "same-site"}, csrf),
    ]:
        assert (
            await post("/decide", headers, csrf=token, call=call, action="approve")
        ).status_code == 403
    assert (await service.http.get(f"{service.url}/v1/approvals")).status_code == 401
    assert await statuses(service, run) == ["pending"]
    assert (await post("/decide", csrf=csrf, call=call, action="approve")).status_code == 303


async def test_the_api_gives_the_same_context(service):
    state = json.loads(snapshot("nested_same_call_id"))
    schema = state["last_processed_response"]["functions"][1]["agent_run_state"][
        "last_processed_response"
    ]["functions"][0]
    schema["tool"]["paramsJsonSchema"]["properties"]["notify"] = {"default": True}
    first, second = (await service.submit(snapshot=state))["approvals"]
    context = await service.reviewer.get(f"/v1/approvals/{second['id']}/context")
    assert (context["description"], context["defaults"], context["siblings"]) == (
        "Refund an order.",
        {"notify": True},
        [await service.reviewer.get(f"/v1/approvals/{first['id']}")],
    )
    assert [each["role"] for each in context["conversation"]] == [
        "user",
        "call",
        "call",
        "delegation",
    ]
    assert "B2" in context["conversation"][-1]["text"]
