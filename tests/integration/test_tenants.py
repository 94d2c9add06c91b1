"""A credential that is limited to some tenants learns and changes nothing of the others."""

import asyncio
import json
import re

import httpx2
import msgspec
import pytest
from agents import Runner

from sayso import Compaction, SaysoError
from sayso.server import openapi
from sayso.server.app import create_app
from sayso.server.examples import EXAMPLES
from tests.support import shapes
from tests.support.consumer import Consumer
from tests.support.server import eventually, snapshot

BUDGET = {"name": "calls", "max": 1, "window_seconds": 600}
CANARY = snapshot().replace("A1", "CANARY")
# The routes that name nothing of a tenant in their path. A new one must be looked at, and listed.
NAMES_NOTHING = {
    *("/", "/approvals.csv", "/decide", "/standings", "/holds", "/overview", "/runs", "/rules"),
    *("/rules/edit", "/docs", "/healthz", "/readyz", "/metrics", "/openapi.yaml", "/signout"),
    *("/signin", "/signin/sso", "/signin/callback", "/static/{file_path}"),
    *("/v1/approvals", "/v1/budgets", "/v1/claims", "/v1/erasures", "/v1/events", "/v1/holds"),
    *("/v1/events/checkpoint", "/v1/interruptions", "/v1/keys", "/v1/people", "/v1/policy"),
    *("/v1/policy/test", "/v1/runs", "/v1/runs/enqueue", "/v1/sessions", "/v1/traces"),
    *("/v1/webhooks", "/v1/uploads/{upload_id}/{part}"),
}
THEIR_ROWS = """SELECT
    (SELECT array_agg(r::text ORDER BY id) FROM runs r WHERE tenant IS DISTINCT FROM 'acme'),
    (SELECT array_agg(a::text ORDER BY id) FROM approvals a WHERE tenant IS DISTINCT FROM 'acme'),
    (SELECT array_agg(s::text ORDER BY id) FROM sessions s WHERE tenant <> 'acme'),
    (SELECT array_agg(h::text ORDER BY id) FROM holds h WHERE tenant IS DISTINCT FROM 'acme')"""


def apply(service, *rules):
    return service.admin.send("PUT", "/v1/policy", {"rules": rules})


async def things_of(service, tenant):
    """Runs in every open state, and a hold. Gives the values for a route's parameters."""
    fields = {"tenant": tenant, "snapshot": CANARY, "requested_by": "CANARY", "stream": True}
    fields |= {"metadata": {"customer": "CANARY"}, "agent_version": "CANARY"}
    await service.ready(**fields, agent="CANARY-agent")
    await service.ready(**fields)
    claim = await service.claim(agents=[{"name": "support", "version": "CANARY"}], journal=True)
    await service.ready(**fields | {"agent_version": None})
    paused = await service.submit(**fields, session_id="s")
    hold = {"reason": "CANARY", "tool": "CANARY", "tenant": tenant}
    return {
        "run_id": claim["run"]["id"],
        "lease": claim["lease"],
        "approval_id": paused["approvals"][0]["id"],
        "digest": paused["approvals"][0]["digest"],
        "session_id": "s",
        "hold_id": (await service.admin.post("/v1/holds", hold))["id"] if tenant else "none",
        **dict.fromkeys(("name", "webhook_id", "event_id", "upload_id", "file_path"), "x"),
        "part": "0",
    }


def requests_to(method, path, handler, theirs, tenant):
    """With and without naming the other tenant."""
    parameters = handler.parsed_fn_signature.parameters
    is_page = not path.startswith("/v1/")
    for named in ({}, {"tenant": tenant} if tenant else {"session_id": "s"}):
        query = {name: value for name, value in named.items() if is_page or name in parameters}
        query |= {"status": "all"} if path in ("/", "/approvals.csv") else {}
        query |= {"q": theirs["approval_id"].upper()} if path == "/runs" and named else {}
        query |= {"id": theirs["approval_id"]} if path == "/standings" else {}
        request = {"params": {k: v for k, v in query.items() if f"{{{k}}}" not in path}}
        if "data" in parameters:
            body_type = parameters["data"].annotation
            body = msgspec.to_builtins(EXAMPLES[body_type])
            given = {
                "lease": theirs["lease"],
                "digest": theirs["digest"],
                "tenant": named.get("tenant"),
            }
            given["run_id"] = named and theirs["run_id"]
            request["json"] = body | {
                k: v for k, v in given.items() if v and k in body_type.__struct_fields__
            }
        elif is_page and method == "post":
            call = f"{theirs['approval_id']}:{theirs['digest']}"
            request["data"] = {
                "call": call,
                "action": "approve",
                "reason": "Why",
                "tool": "x",
                **named,
            }
        yield request


@pytest.mark.parametrize("tenant", ["canary-corp", None], ids=["another's", "of no tenant"])
@pytest.mark.parametrize("role", ["worker", "reviewer", "app", "auditor"])
async def test_no_route_and_no_page_shows_or_changes_what_is_not_theirs(service, role, tenant):
    budget = {**BUDGET, "name": "CANARY budget"}
    only_theirs = {"name": "CANARY rule", "when": 'tenant == "canary-corp" && false'}
    await apply(service, {**only_theirs, "action": "approve", "budgets": [budget]})
    theirs = await things_of(service, tenant)
    secrets = [
        each["id"]
        for each in await service.sql("SELECT id FROM runs UNION SELECT id FROM approvals")
    ]
    before = await service.sql(THEIR_ROWS)
    own = await service.key("theirs", role, tenants=["Acme"])

    async with httpx2.AsyncClient(
        base_url=service.url, headers={"authorization": f"Bearer {own.key}"}
    ) as http:
        await http.post("/signin", data={"key": own.key})
        csrf = re.search(r'name="csrf" value="(\w+)"', (await http.get("/")).text)
        for method, path, handler in openapi.operations(create_app()):
            names_theirs = path not in NAMES_NOTHING
            assert not names_theirs or "{" in path, f"{path} is new: what could it reveal?"
            if path.startswith("/sign"):
                continue
            for request in requests_to(method, path, handler, theirs, tenant):
                if "data" in request:
                    request["data"]["csrf"] = csrf and csrf[1]
                answer = await http.request(method.upper(), path.format(**theirs), **request)
                sent = f"{answer.request.url} {answer.request.content}".lower()
                told = answer.text + answer.headers.get("location", "")
                if "canary-corp" in sent:
                    told = told.replace("canary-corp", "")
                assert "canary" not in told.lower(), (method, path, told[-600:])
                assert not [each for each in secrets if each in told and each not in sent], path
                # Their own session may have the same name.
                is_own_session = "/sessions/" in path and "tenant" not in request["params"]
                assert answer.status_code < 500, (method, path)
                if names_theirs and not is_own_session:
                    assert answer.status_code in (303, 403, 404), (method, path, answer.text)
                    assert method == "get" or answer.headers.get("location", "/signin").startswith(
                        "/signin"
                    )
    assert await service.sql(THEIR_ROWS) == before


async def test_two_tenants_use_the_same_names_and_never_meet(service):
    await apply(service, {"name": "one", "when": "true", "action": "approve", "budgets": [BUDGET]})
    acme = await service.key("acme", "worker", tenants=["acme"])
    body = {"agent": "support", "snapshot": snapshot(), "session_id": "s"}
    runs = [
        await acme.post("/v1/interruptions", body),
        await service.submit(session_id="s", tenant="Globex"),
        await service.submit(session_id="s"),
    ]
    assert [(each["tenant"], each["status"]) for each in runs] == [
        ("acme", "ready"),
        ("Globex", "ready"),
        (None, "ready"),
    ]
    await service.worker.post("/v1/interruptions", {**body, "tenant": "ACME"}, expect=409)
    assert len((await service.admin.get("/v1/runs", session_id="s"))["items"]) == 3
    for path in ("runs", "approvals", "sessions"):
        (found,) = (await service.admin.get(f"/v1/{path}", tenant=" GLOBEX"))["items"]
        assert found["tenant"].lower() == "globex"
    events = (await service.admin.get("/v1/events", tenant="globex"))["items"]
    assert {each["data"]["run_id"] for each in events} == {runs[1]["id"]}

    claims = [await service.claim(journal=True) for _ in runs]
    for claim in claims:
        assert (await service.leased(claim, "subject", key="k", subject="order 1"))["granted"]


async def test_a_shared_budget_counts_all_tenants_and_shows_none_its_use(service):
    budgets = [{**BUDGET, "max": 5}, {**BUDGET, "name": "all", "shared": True}]
    await apply(service, {"name": "one", "when": "true", "action": "approve", "budgets": budgets})
    acme = await service.key("acme", "reviewer", tenants=["acme"])
    await service.submit(tenant="globex")
    (over,) = (await service.submit(tenant="acme"))["approvals"]
    assert over["over_budget"]["used"] == 1
    assert (await acme.get(f"/v1/approvals/{over['id']}"))["over_budget"]["used"] is None
    assert [each["used"] for each in (await acme.get("/v1/budgets"))["items"]] == [0, None]


async def test_a_caller_with_several_tenants_names_one_and_lists_all(service):
    both = await service.key("both", "worker", tenants=["acme", "globex"])
    body = {"agent": "support", "input": "Go"}
    assert "acme, globex" in (await both.post("/v1/runs/enqueue", body, expect=400))["detail"]
    await service.worker.post("/v1/runs/enqueue", {**body, "tenant": "other"})
    made = [
        (await both.post("/v1/runs/enqueue", {**body, "tenant": name}))["id"]
        for name in ("acme", "globex") * 2
    ]
    first = await both.get("/v1/runs", limit=3, status="ready")
    rest = await both.get("/v1/runs", cursor=first["next_cursor"])
    assert [each["id"] for each in first["items"] + rest["items"]] == made[::-1]
    claims = [await both.post("/v1/claims", {"agents": [{"name": "support"}]}) for _ in range(5)]
    assert [each and each["run"]["id"] for each in claims] == [*made, None]


async def test_rules_holds_and_webhooks_tell_tenants_apart(service):
    rule = {"name": "acme", "when": 'tenant == "Acme"', "action": "approve"}
    refusal = await service.admin.send("PUT", "/v1/policy", {"rules": [rule]}, expect=422)
    assert "write 'acme'" in refusal["detail"]
    await apply(service, {**rule, "when": 'tenant == "acme"'})
    acme = await service.key("acme", "reviewer", tenants=["acme"])
    with Consumer() as hook:
        await hook.subscribe(service, events=["run.started", "hold.*"], tenants=["ACME"])
        assert (await acme.post("/v1/holds", {"reason": "Ours."}))["tenant"] == "acme"
        theirs, ours = await service.ready(tenant="globex"), await service.submit(tenant="ACME")
        assert (ours["status"], ours["waits_for"]) == ("ready", "hold")
        assert (await service.claim())["run"]["id"] == theirs["id"]
        await eventually(lambda: len(hook.bodies()) == 2)
        assert len(await service.sql("SELECT FROM deliveries")) == 2
        assert {each["data"]["tenant"].lower() for each in hook.bodies()} == {"acme"}


async def test_a_changed_key_has_its_new_rights_at_once_and_its_approvals_are_asked_again(service):
    key = await service.key("desk", "reviewer", tenants=["acme"], groups=["finance"])
    acme, globex = await service.submit(tenant="acme"), await service.submit(tenant="globex")
    await key.post(f"/v1/approvals/{acme['approvals'][0]['id']}/approve")
    await key.get(f"/v1/runs/{globex['id']}", expect=404)

    assert "globex" in await service.cli("keys", "update", "Desk", "--tenant", " Globex")
    await key.get(f"/v1/runs/{globex['id']}")
    await service.admin.send("PATCH", "/v1/keys/desk", {"tenants": ["third"]})
    await key.get(f"/v1/runs/{globex['id']}", expect=404)
    assert await service.claim() is None
    assert (await service.run(acme["id"]))["approvals"][0]["asked_again"]["reason"] == "standing"

    changed = await service.admin.send("PATCH", "/v1/keys/desk", {"tenants": None})
    assert (changed["tenants"], changed["groups"]) == (None, ["finance"])
    await service.admin.send("PATCH", "/v1/keys/root", {"tenants": ["acme"]}, expect=400)
    assert len((await service.admin.get("/v1/events", type="key.updated"))["items"]) == 3


async def test_a_waiting_claim_is_woken_for_its_own_tenant_only(service):
    workers = [await service.key(name, "worker", tenants=[name]) for name in ("globex", "acme")]
    body = {"agents": [{"name": "support"}], "wait": 20}
    waiting = [asyncio.create_task(each.post("/v1/claims", body)) for each in workers]
    run = await service.ready(tenant="Acme")
    assert (await waiting[1])["run"]["id"] == run["id"] and not waiting[0].done()
    waiting[0].cancel()
    assert (
        "No worker" in (await service.run((await service.ready(tenant="third"))["id"]))["waiting"]
    )


async def test_an_auditor_reads_and_verifies_but_a_limited_one_gets_no_rules_keys_or_chain(service):
    await service.ready(tenant="acme")
    auditor = await service.key("audit", "auditor")
    limited = await service.key("their-audit", "auditor", tenants=["acme"])
    assert "whole" in await service.cli("audit", "verify", key=auditor.key)
    for path in ("/v1/policy", "/v1/keys", "/v1/events/checkpoint"):
        await auditor.get(path)
        await limited.get(path, expect=403)
    events = (await limited.get("/v1/events"))["items"]
    assert events and not any(each["hash"] or each["salts"] for each in events)


@pytest.mark.sdk
async def test_the_library_keeps_each_tenants_conversation(service, deploy, support, model):
    seen = []

    def build(run):
        seen.append(run.tenant)
        return support()

    sayso = deploy(build, name="support", compaction=Compaction(model="scripted", trigger=1000))
    for tenant in ("Acme", "globex"):
        run = await sayso.run("support", f"I am {tenant}", session_id="s", tenant=tenant)
        await shapes.finish(sayso, service.approve_all, run.id)
    assert seen == ["Acme", "Acme", "globex", "globex"]
    assert "Acme" not in json.dumps(model.requests[-1])
    assert (await sayso.session("s", tenant="acme").get_items())[0]["content"] == "I am Acme"
    assert await sayso.session("s").get_items() == []
    assert (await sayso.compact("support", "s", tenant="acme")).length == 2

    result = await Runner.run(support(), "Go", session=sayso.session("own", tenant="acme"))
    with pytest.raises(SaysoError, match="tenant"):
        await sayso.submit(result, tenant="globex")
    assert (await sayso.submit(result)).tenant == "acme"


async def test_a_run_of_another_agent_is_not_named_in_the_queue(service):
    body = {"input": "Go", "session_id": "s", "on_busy": "queue"}
    first = await service.worker.post("/v1/runs/enqueue", {**body, "agent": "billing"})
    second = await service.worker.post("/v1/runs/enqueue", {**body, "agent": "support"})
    limited = await service.key("limited", "reviewer", agents=["support"])
    shown = await limited.get(f"/v1/runs/{second['id']}")
    assert shown["queued_behind"] and first["id"] not in json.dumps(shown)


async def test_a_tenants_events_include_those_of_its_sessions(service):
    items = {"items": [{"role": "user", "content": "Hi"}]}
    await service.worker.post("/v1/sessions/s/items", items, tenant="acme")
    await service.cli("sessions", "erase", "s", "--tenant", "acme", "--yes")
    assert "tenant=acme" in await service.cli("events", "--type", "session.erased")
    assert "session.erased" in await service.cli("events", "--tenant", "acme")
    assert "session.erased" not in await service.cli("events", "--tenant", "globex")
