"""Counts and ages for the metrics. Each statement gives rows of label values and then a number."""

from sayso.store.db.statement import Statement


def _age(name: str, *, of: str, rows: str) -> Statement:
    oldest = f"(SELECT {of} FROM {rows} LIMIT 1)"
    return Statement(name, f"SELECT greatest(extract(epoch FROM now() - {oldest}), 0)")


OPEN_RUNS = Statement(
    "count open runs",
    """SELECT wanted, (SELECT count(*) FROM runs WHERE status = wanted)
       FROM unnest('{running,paused,ready,stuck}'::text[]) AS wanted""",
)
NEEDING_AN_ADMIN = Statement(
    "count runs that need an admin", "SELECT count(*) FROM runs WHERE needs_admin"
)
PENDING_APPROVALS = Statement(
    "count pending approvals", "SELECT count(*) FROM approvals WHERE status = 'pending'"
)
OLDEST_PENDING_APPROVAL = _age(
    "age of the oldest pending approval",
    of="created_at",
    rows="approvals WHERE status = ANY ('{pending}') ORDER BY status, number",
)
OLDEST_READY_RUN = _age(
    "age of the oldest ready run",
    of="ready_at",
    rows="runs WHERE status = 'ready' AND NOT queued AND waits_for IS NULL ORDER BY ready_at",
)
HOLDS = Statement("count holds", "SELECT count(*) FROM holds WHERE lifted_at IS NULL")
OLDEST_HOLD = _age(
    "age of the oldest hold", of="placed_at", rows="holds WHERE lifted_at IS NULL ORDER BY number"
)
AUTOMATIC_HOLDS = Statement(
    "count Sayso's own holds",
    "SELECT count(covers_until) FROM holds WHERE lifted_at IS NULL",
)
DECISION_SECONDS = Statement(
    "time to a decision",
    """SELECT p::text, coalesce(percentile_cont(p / 100.0) WITHIN GROUP (ORDER BY seconds), 0)
       FROM unnest('{50,90,99}'::int[]) AS p LEFT JOIN (
           SELECT extract(epoch FROM settled_at - created_at) AS seconds FROM approvals
           WHERE decided_by[1] NOT LIKE '%:%' ORDER BY number DESC LIMIT 1000) AS recent ON true
       GROUP BY p""",
)
WEBHOOK_LAG = _age(
    "age of the oldest pending delivery",
    of="created_at",
    rows="deliveries WHERE status = 'pending' ORDER BY created_at",
)
FAILED_DELIVERIES = Statement(
    "count failed deliveries", "SELECT count(*) FROM deliveries WHERE status = 'failed'"
)
IS_READ_ONLY = Statement(
    "whether the database is read-only", "SELECT current_setting('transaction_read_only')::bool"
)
