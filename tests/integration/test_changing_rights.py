"""A change of somebody's rights, or an edit, reaches all that depends on it."""

import asyncio
from datetime import timedelta

import httpx2
import pytest

from sayso import Client, Pending, Refused
from tests.support import shapes
from tests.support.stand_ins import IdentityProvider, Visitor, serving

FINANCE = {"name": "all", "when": "true", "action": "review", "groups": ["finance"]}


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
