"""A call that is edited, asked again or handed back keeps what was demanded of it."""

import asyncio
import re
from datetime import timedelta

import httpx2
import pytest

from sayso import Client, Pending, Refused
from tests.integration.test_changing_rights import ALL, FINANCE, apply, path_of_call

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}}


def submit_a_call(service, **fields):
    call = {"tool": "refund", "arguments": {"order": "A1"}, "schema": ORDER}
    return service.submit(snapshot=None, calls=[call], **fields)


async def edit(reviewer, here, **arguments):
    digest = (await reviewer.get(here))["digest"]
    return await reviewer.post(f"{here}/edit", {"arguments": arguments, "digest": digest})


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
