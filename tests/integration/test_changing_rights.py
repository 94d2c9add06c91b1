"""A change of somebody's rights, or an edit, reaches all that depends on it."""

import asyncio
import re
from datetime import timedelta

import httpx2
import pytest

from sayso import Client, Pending, Refused
from tests.support import shapes
from tests.support.stand_ins import IdentityProvider, Visitor, serving

ALL = {"name": "all", "when": "true", "action": "review"}
FINANCE = ALL | {"groups": ["finance"]}
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}}


def apply(service, *rules):
    return service.admin.send("PUT", "/v1/policy", {"rules": rules})


def change_key(service, name, **rights):
    return service.admin.send("PATCH", f"/v1/keys/{name}", rights)


def path_of_call(run):
    return f"/v1/approvals/{run['approvals'][0]['id']}"


async def needing(reviewer):
    return [each["id"] for each in (await reviewer.get("/v1/approvals", needs_me=True))["items"]]


@pytest.fixture
async def provider():
    provider = IdentityProvider()
    async with serving(provider.routes) as provider.url:
        yield provider


@pytest.mark.parametrize("limit", [{"tenants": ["globex"]}, {"agents": ["sales"]}], ids=str)
async def test_a_stream_closes_when_its_run_leaves_the_keys_scope(service, limit):
    app = await service.key("web", "app", tenants=["acme"], agents=["support"])
    run = await app.post("/v1/runs/enqueue", {"agent": "support", "input": "Hi", "stream": True})
    claim = await service.claim(journal=True)
    headers = {"authorization": f"Bearer {app.key}"}
    url = f"{service.url}/v1/runs/{run['id']}/stream"
    async with service.http.stream("GET", url, headers=headers) as stream:
        lines = stream.aiter_lines()
        await anext(lines)
        await change_key(service, "web", **limit)
        await app.get(f"/v1/runs/{run['id']}", expect=404)
        await service.leased(claim, "text", key="model-1", text="Only for acme.")
        await asyncio.sleep(1)
        await service.leased(claim, "fail", error="Over.", retryable=False)
        assert [line async for line in lines if "Only for acme." in line] == []


async def test_staff_do_not_approve_an_edited_call_whose_facts_put_it_under_confirm(service):
    await apply(
        service,
        {"name": "own card", "when": "facts.is_own_card", "action": "confirm"},
        {"name": "rest", "when": "true", "action": "review", "editable": ["card"]},
    )
    charged = []
    options = {
        "do": lambda card: charged.append(card),
        "facts": lambda args: {"is_own_card": args["card"] == "own"},
        "schema": {"type": "object", "properties": {"card": {"type": "string"}}},
        "requested_by": "ada",
        "key": "k",
        "timeout": 0,
    }
    async with Client(service.url, service.worker.key) as client:
        with pytest.raises(Pending) as waiting:
            await client.ask("charge", {"card": "company"}, **options)
        (first,) = waiting.value.run.approvals
        edit = {"arguments": {"card": "own"}, "digest": first.digest}
        await service.reviewer.post(f"/v1/approvals/{first.id}/edit", edit)
        with pytest.raises(Refused, match="only the user may confirm"):
            await client.ask("charge", {"card": "company"}, **options | {"timeout": 20})
    assert charged == []


async def test_a_quorum_that_is_whole_again_is_not_left_pending_for_nobody(service):
    await apply(service, FINANCE | {"quorum": 2})
    ada, bob = [await service.key(name, "reviewer", groups=["finance"]) for name in ("ada", "bob")]
    here = path_of_call(await service.submit())
    await ada.post(f"{here}/approve")
    await change_key(service, "ada", groups=[])
    await bob.post(f"{here}/approve")
    await change_key(service, "ada", groups=["finance"])
    call = await bob.get(here)
    assert (call["missing"][0]["votes"], await needing(ada)) == (1, [call["id"]])
    assert (await ada.post(f"{here}/approve"))["status"] == "approved"
    assert await service.claim()


async def test_a_call_needs_a_voter_who_has_gained_the_group_that_it_waits_for(service):
    await apply(
        service,
        {"name": "fails", "when": "args.absent", "action": "review", "groups": ["legal"]},
        FINANCE,
    )
    ada = await service.key("ada", "reviewer", groups=["finance"])
    here = path_of_call(await service.submit())
    await ada.post(f"{here}/approve")
    await change_key(service, "ada", groups=["finance", "legal"])
    call = await ada.get(here)
    assert call["can"]["approve"]
    assert await needing(ada) == [call["id"]]


async def test_every_browser_has_the_groups_of_the_latest_sign_in(own_service, provider):
    service = await own_service(**provider.settings, oidc_reviewers="@example.com")
    await apply(service, FINANCE)
    async with httpx2.AsyncClient() as laptop, httpx2.AsyncClient() as phone:
        await provider.sign_in(laptop, service.url, groups=["finance"])
        await provider.sign_in(phone, service.url, groups=[])
        run = await service.submit()
        await Visitor(laptop, service.url, None).approve(run)
    assert (await service.admin.get(path_of_call(run)))["status"] == "pending"


async def test_the_always_reject_of_a_voter_who_has_left_the_tenant_is_cast_no_more(
    service, deploy, support
):
    ada = await service.key("ada", "reviewer", tenants=["acme"])
    sayso = deploy(support([shapes.refund_call()], [shapes.refund_call("call_2", "A2")]))
    run = await sayso.run("support", "Go", tenant="acme")
    await ada.post(f"/v1/approvals/{run.approvals[0].id}/reject", {"always": True})
    await change_key(service, "ada", tenants=["globex"])
    (call,) = (await sayso.resume(run.id)).approvals
    assert (call.status, call.decided_by) == ("pending", [])


async def test_an_old_secret_in_its_overlap_is_refused_at_the_form(service):
    await service.cli("keys", "rotate", "reviewer-1", "--overlap", 3600)
    async with httpx2.AsyncClient(base_url=service.url) as browser:
        answer = await browser.post("/signin", data={"key": service.reviewer.key})
        assert answer.status_code == 401 and "has been rotated" in answer.text


async def test_an_escalation_that_an_edit_brought_in_is_not_put_off_by_asking_again(service):
    escalate = {"after_seconds": 60, "groups": ["managers"]}
    await apply(
        service,
        FINANCE | {"when": "args.order == 'B2'", "escalate": escalate},
        {"name": "rest", "when": "true", "action": "review", "editable": ["order"]},
    )
    ada = await service.key("ada", "reviewer", groups=["finance"])
    async with Client(service.url, service.worker.key) as client:

        async def pending_call():
            with pytest.raises(Pending) as waiting:
                await client.ask(
                    "refund",
                    {"order": "A1"},
                    do=lambda order: order,
                    facts=dict,
                    key="k",
                    timeout=0,
                )
            return waiting.value.run.approvals[0]

        first = await pending_call()
        await service.sql("UPDATE approvals SET created_at = created_at - interval '1 day'")
        edit = {"arguments": {"order": "B2"}, "digest": first.digest}
        await ada.post(f"/v1/approvals/{first.id}/edit", edit)
        again = await pending_call()
    assert again.asked_again.reason == "facts"
    assert again.escalates_at - again.created_at <= timedelta(seconds=60)


def submit_a_call(service, **fields):
    call = {"tool": "refund", "arguments": {"order": "A1"}, "schema": ORDER}
    return service.submit(snapshot=None, calls=[call], **fields)


async def edit(reviewer, here, **arguments):
    digest = (await reviewer.get(here))["digest"]
    return await reviewer.post(f"{here}/edit", {"arguments": arguments, "digest": digest})


async def test_a_waiting_page_shows_no_rules_to_an_admin_who_has_become_a_reviewer(
    own_service, provider
):
    service = await own_service(**provider.settings, oidc_admins="root", oidc_reviewers="desk")
    async with httpx2.AsyncClient(timeout=40) as laptop, httpx2.AsyncClient() as phone:
        await provider.sign_in(laptop, service.url, groups=["root"])
        rules = f"{service.url}/rules"
        seen = (await laptop.get(rules, params={"seen": ""})).json()["seen"]
        waiting = asyncio.create_task(laptop.get(rules, params={"seen": seen}))
        await asyncio.sleep(1)
        await provider.sign_in(phone, service.url, groups=["desk"])
        assert (await laptop.get(rules)).status_code == 403
        await apply(service, ALL | {"name": "CANARY"})
        assert "CANARY" not in (await waiting).text


async def test_a_correction_that_a_colleague_has_undone_can_be_made_again(service):
    await apply(service, ALL | {"quorum": 2, "editable": ["order"]})
    bob = await service.key("bob", "reviewer")
    here = path_of_call(await submit_a_call(service))
    address = here.removeprefix("/v1")
    async with httpx2.AsyncClient(base_url=service.url) as browser:
        await browser.post("/signin", data={"key": service.reviewer.key})

        async def correct_on_the_page():
            page = (await browser.get(address)).text
            form = dict(re.findall(r'name="(csrf|digest|edits)" value="(\w+)"', page))
            answer = await browser.post(f"{address}/edit", data=form | {"argument:order": "B2"})
            assert answer.status_code == 303

        await correct_on_the_page()
        await edit(bob, here, order="A1")
        await correct_on_the_page()
    assert (await bob.get(here))["arguments"] == {"order": "B2"}


async def is_listed_and_can_approve(browser, service, run):
    call_id = run["approvals"][0]["id"]
    page = (await browser.get(f"{service.url}/approvals/{call_id}")).text
    return call_id in (await browser.get(f"{service.url}/")).text, 'value="approve"' in page


async def test_a_call_needs_someone_whose_key_has_lost_its_vote(own_service, provider):
    service = await own_service(**provider.settings, oidc_reviewers="@example.com")
    await apply(service, ALL | {"quorum": 2, "groups": ["finance"]})
    key = await service.key("first@example.com", "reviewer", groups=["finance"])
    run = await service.submit()
    await key.post(f"{path_of_call(run)}/approve")
    await service.admin.send("PATCH", "/v1/keys/first@example.com", {"groups": []})
    async with httpx2.AsyncClient() as browser:
        await provider.sign_in(browser, service.url, groups=["finance"])
        assert await is_listed_and_can_approve(browser, service, run) == (True, True)


async def test_a_yes_for_the_missing_group_counts_after_one_for_another(own_service, provider):
    service = await own_service(**provider.settings, oidc_reviewers="@example.com")
    failing = {"name": "fails", "when": "args.absent", "groups": ["legal"]}
    await apply(service, ALL | failing, ALL | {"groups": ["finance"]})
    run = await service.submit()
    for name in ("first@example.com", "bob"):
        key = await service.key(name, "reviewer", groups=["finance"])
        await key.post(f"{path_of_call(run)}/approve")
    async with httpx2.AsyncClient() as browser:
        await provider.sign_in(browser, service.url, groups=["legal"])
        shown = await is_listed_and_can_approve(browser, service, run)
        await Visitor(browser, service.url, None).approve(run)
    assert (shown, (await service.run(run["id"]))["status"]) == ((True, True), "ready")


async def test_an_edited_call_that_is_asked_again_keeps_a_deadline(service):
    await apply(
        service,
        ALL | {"name": "other", "when": "args.order == 'B2'"},
        ALL | {"editable": ["order"], "expires_in_seconds": 600},
    )
    options = {"do": dict, "facts": dict, "schema": ORDER, "key": "k", "timeout": 0}
    async with Client(service.url, service.worker.key) as client:

        async def pending_call():
            with pytest.raises(Pending) as waiting:
                await client.ask("refund", {"order": "A1"}, **options)
            return waiting.value.run.approvals[0]

        first = await pending_call()
        assert (await edit(service.reviewer, f"/v1/approvals/{first.id}", order="B2"))["expires_at"]
        again = await pending_call()
    assert again.asked_again and again.expires_at


async def test_a_yes_on_a_call_that_was_asked_again_is_refused(service):
    ada = await service.key("ada", "reviewer")
    run = await service.submit()
    await ada.post(f"{path_of_call(run)}/approve")
    await service.admin.delete("/v1/keys/ada")
    assert await service.claim() is None
    new_id = (await service.run(run["id"]))["approvals"][0]["id"]
    refusal = await service.reviewer.post(f"{path_of_call(run)}/approve", expect=409)
    assert new_id in refusal["detail"]


async def test_a_call_that_an_admin_has_sent_back_to_reviewers_has_its_event(service):
    run = await service.ready()
    call_id = run["approvals"][0]["id"]
    changed = {"approval_ids": [call_id], "current_tools": {call_id: {"fingerprint": "{}"}}}
    await service.leased(await service.claim(), "fail", error="x", stuck="tool_changed", **changed)
    await service.admin.post(f"/v1/runs/{run['id']}/resolve", {"action": "review"})
    assert (await service.admin.get(path_of_call(run)))["replaced_by"]
    assert "approval.replaced" in await service.event_types(run["id"])


async def test_a_start_that_is_taken_back_late_keeps_its_charge(service):
    budget = {"name": "few", "max": 1, "window_seconds": 1}
    await apply(service, ALL | {"action": "approve", "budgets": [budget]})
    await submit_a_call(service)
    claim = await service.claim(formats=["calls"])
    await asyncio.sleep(1.2)
    assert (await service.admin.get("/v1/budgets"))["items"][0]["used"] == 1
    await service.leased(claim, "release", nothing_started=True)
    assert (await submit_a_call(service))["status"] == "paused"
