"""Lists, searches and decisions on a large database, against the same on a small one."""

from collections import defaultdict
from datetime import UTC, datetime

from tests.bench.rig import SNAPSHOT, p50, timed
from tests.support.server import sql

# Rows as a real run leaves them, less their content. One event each stands for the audit trail,
# and one search term each for a requester of its own.
_FILL = """
INSERT INTO runs (id, agent, status, leg, ended_at)
SELECT 'filler_' || n, 'support', CASE WHEN n > {ended} THEN 'paused' ELSE 'completed' END, 1,
       CASE WHEN n <= {ended} THEN now() END FROM generate_series(1, {ended} + {paused}) AS n;
INSERT INTO approvals (id, run_id, leg, position, kind, agent, run_agent, tool, digest, status,
                       decided_by, settled_at)
SELECT id, id, 1, 0, 'function', agent, agent, 'refund', '',
       CASE WHEN status = 'paused' THEN 'pending' ELSE 'approved' END,
       '{{filler}}', ended_at FROM runs WHERE agent = 'support';
INSERT INTO events (id, type, actor, run_id, sequence, data, run_revision)
SELECT id, 'run.paused', 'filler', id, 1, '{{}}', 1 FROM runs WHERE agent = 'support';
INSERT INTO search_terms (term, number, run_id, is_content)
SELECT decode(md5(id), 'hex'), number, id, false FROM runs WHERE agent = 'support' ORDER BY 1;
ANALYZE;
"""


async def _fill(load, *, ended, paused):
    """Gives the paths to time. Each search finds a page of real runs, older than all the others."""
    for _ in range(50):
        run = await load.send(
            "POST",
            "/v1/interruptions",
            {
                "agent": "rare",
                "snapshot": SNAPSHOT,
                "requested_by": "customer",
                "session_id": "chat",
                "metadata": {"plan": "pro"},
            },
        )
        await load.send("POST", f"/v1/runs/{run['id']}/cancel")
    until = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    await sql(load.server.dsn, _FILL.format(ended=ended, paused=paused))
    filters = {
        "status": "status=cancelled",
        "requester": "requested_by=customer",
        "session": "session_id=chat",
        "time": f"until={until}",
        "metadata": "metadata=plan=pro",
    }
    return {
        "runs by agent": "/v1/runs?agent=rare",
        "calls by agent": "/v1/approvals?run_agent=rare",
        **{f"runs by {name}": f"/v1/runs?{query}" for name, query in filters.items()},
        **{f"calls by {name}": f"/v1/approvals?{query}" for name, query in filters.items()},
        "pending calls": "/v1/approvals?status=pending",
        "paused runs": "/v1/runs?status=paused",
    }


async def scale(rig):
    """List, search, decide and claim, on 1,000 runs and on 1,100,000."""
    samples = defaultdict(lambda: defaultdict(list))
    async with rig.sayso() as (small,), rig.sayso() as (large,):
        paths = {
            small: await _fill(small, ended=900, paused=100),
            large: await _fill(large, ended=1_000_000, paused=100_000),
        }
        for statement in ("VACUUM", "CHECKPOINT"):
            await sql(large.server.dsn, statement)
        for _ in range(60):
            for load in (small, large):
                for name, path in paths[load].items():
                    elapsed, page = await timed(load.send("GET", path))
                    assert len(page["items"]) == 50, name
                    samples[name][load].append(elapsed)
                run = await load.submit()
                samples["decide"][load].append((await timed(load.approve(run)))[0])
                elapsed, claim = await timed(load.claim())
                samples["claim"][load].append(elapsed)
                await load.complete(claim)
    for name, by_load in samples.items():
        few, many = p50(by_load[small]), p50(by_load[large])
        print(f"{name}: p50 {few:.1f} ms and {many:.1f} ms, ratio {many / few:.2f}")
