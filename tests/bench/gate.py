"""What holds, budgets and tenants cost."""

import json
from functools import partial

from tests.bench.growth import _compare
from tests.bench.rig import SNAPSHOT
from tests.support.server import sql


async def budget(rig):
    """A call that a rule approves, with 1,000 and with 100,000 calls in its budget's window."""

    async def fill(load, count):
        daily = {"name": "daily", "max": 10**6, "window_seconds": 86_400}
        rule = {"name": "all", "when": "true", "action": "approve", "budgets": [daily]}
        await load.send("PUT", "/v1/policy", {"rules": [rule]})
        await load.submit()
        await sql(
            load.server.dsn,
            f"""INSERT INTO charges SELECT n, key, 1, 86400, now() + interval '1 day'
                FROM budget_totals, generate_series(1, {count}) AS n;
                UPDATE budget_totals SET used = used + {count}; ANALYZE""",
        )

    async with rig.sayso() as (small,), rig.sayso() as (large,):
        await fill(small, 1000)
        await fill(large, 100_000)
        await _compare("asking", small.submit, large.submit, times=100)


async def held(rig):
    """A cycle beside no and 10,000 runs of the same agent that wait for a hold."""

    async def cycle(load):
        await load.approve(await load.submit())
        body = {"agents": [{"name": "support"}], "journal": True}
        claim = await load.send("POST", "/v1/claims", body)
        await load.send("POST", f"/v1/runs/{claim['run']['id']}/cancel", {})
        await load.complete(claim)

    async with rig.sayso() as (small,), rig.sayso() as (large,):
        hold = await large.send("POST", "/v1/holds", {"reason": "Bench", "tool": "other"})
        await sql(
            large.server.dsn,
            f"""INSERT INTO runs (id, agent, status, ready_at, waits_for)
                SELECT n, 'support', 'ready', now(), '{hold["id"]}'
                FROM generate_series(1, 10000) AS n; ANALYZE""",
        )
        await _compare("cycle", lambda: cycle(small), lambda: cycle(large), times=100)


async def tenants(rig):
    """One tenant's lists and claims, beside no and 100,000 runs of another."""

    async def as_tenant(load, role):
        new = await load.send("POST", "/v1/keys", {"name": role, "role": role, "tenants": ["own"]})
        return {"authorization": f"Bearer {new['key']}"}

    async def send(load, headers, method, path, body=None):
        async with load.http.request(
            method, load.server.url + path, json=body, headers=headers
        ) as answer:
            assert answer.ok
            await answer.read()

    async with rig.sayso() as (small,), rig.sayso() as (large,):
        body = json.dumps({"agent": "support", "snapshot": SNAPSHOT, "tenant": "own"}).encode()
        keys = {}
        for load in (small, large):
            for _ in range(5):
                await load.submit(body)
            keys[load] = {role: await as_tenant(load, role) for role in ("reviewer", "worker")}
        await sql(
            large.server.dsn,
            """INSERT INTO runs (id, agent, status, ready_at, tenant, tenant_name)
               SELECT n, 'support', 'ready', now(), 'other', 'other'
               FROM generate_series(1, 100000) n;
               INSERT INTO approvals (id, run_id, leg, position, kind, agent, run_agent, tool,
                                      digest, tenant)
               SELECT n, n, 1, 0, 'function', 'support', 'support', 'refund', '', 'other'
               FROM generate_series(1, 100000) n; ANALYZE""",
        )
        for role, *request in [
            ("reviewer", "GET", "/v1/runs"),
            ("reviewer", "GET", "/v1/runs?status=ready"),
            ("reviewer", "GET", "/v1/approvals?status=pending&tool=refund"),
            ("reviewer", "GET", "/v1/approvals?needs_me=true&since=2020-01-01"),
            ("worker", "POST", "/v1/claims", {"agents": [{"name": "support"}]}),
        ]:
            asking = (partial(send, load, keys[load][role], *request) for load in (small, large))
            await _compare(request[1], *asking)


ALL = (budget, held, tenants)
