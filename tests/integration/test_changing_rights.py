"""A change of somebody's rights reaches all that depends on it."""

import asyncio

import httpx2
import pytest

from tests.support import shapes
from tests.support.server import ROOT, connected, eventually, new_database
from tests.support.stand_ins import IdentityProvider, Visitor, serving

ALL = {"name": "all", "when": "true", "action": "review"}
FINANCE = ALL | {"groups": ["finance"]}
WAITING_FOR_POLICIES = """SELECT FROM pg_locks JOIN pg_database ON oid = database
    WHERE datname = current_database() AND relation = 'policies'::regclass AND NOT granted"""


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


async def test_a_waiting_page_shows_no_rules_to_an_admin_who_has_become_a_reviewer(
    own_service, provider
):
    """The rights change at the worst moment: the page has checked them, and has yet to read."""
    service = await own_service(**provider.settings, oidc_admins="root", oidc_reviewers="desk")
    await apply(service, ALL | {"name": "CANARY"})
    async with httpx2.AsyncClient(timeout=40) as laptop, httpx2.AsyncClient() as phone:
        await provider.sign_in(laptop, service.url, groups=["root"])
        rules = f"{service.url}/rules"
        assert "CANARY" in (await laptop.get(rules, params={"seen": ""})).text
        async with connected(service.dsn) as db, db.transaction():
            await db.execute("LOCK TABLE policies")
            waiting = asyncio.create_task(laptop.get(rules, params={"seen": ""}))
            await eventually(lambda: service.sql(WAITING_FOR_POLICIES))
            await provider.sign_in(phone, service.url, groups=["desk"])
        assert (await waiting).status_code == 403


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


async def test_disabling_an_auditor_stops_their_key(service):
    auditor = await service.key("audit@example.com", "auditor")
    await service.cli("people", "disable", "audit@example.com")
    await auditor.get("/v1/approvals", expect=401)


async def test_a_stored_auditor_key_gets_a_person(cluster):
    *earlier, last = sorted((ROOT / "migrations").glob("*.sql"))[:26]
    async with connected(await new_database(cluster)) as connection:
        for each in earlier:
            await connection.execute(each.read_text())
        await connection.execute(
            "INSERT INTO api_keys (folded, name, role, groups, hash) "
            "VALUES ('audit', 'audit', 'auditor', '{}', 'x')"
        )
        await connection.execute(last.read_text())
        assert await connection.fetchval("SELECT person FROM usable_keys")
