"""Prometheus metrics. The gauges are read from the database at each scrape, so every replica reports the same."""

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

from sayso.store.db import Tx

_registry = CollectorRegistry()
ProcessCollector(registry=_registry)

request_seconds = Histogram(
    "sayso_request_seconds",
    "Time to answer a request on this replica. A long poll that waited is labelled as such.",
    ["method", "route", "status", "waited"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 60),
    registry=_registry,
)


def _gauge(name: str, help: str, *labels: str) -> Gauge:
    return Gauge(f"sayso_{name}", help, labels, registry=_registry)


def _age(moment: str, rows: str) -> str:
    return f"SELECT greatest(extract(epoch FROM now() - (SELECT {moment} FROM {rows} LIMIT 1)), 0)"


# Each query gives rows of label values and then a number.
_GAUGES = {
    _gauge("open_runs", "Runs that have not ended.", "status"): """
        SELECT wanted, (SELECT count(*) FROM runs WHERE status = wanted)
        FROM unnest('{running,paused,ready,stuck}'::text[]) AS wanted""",
    _gauge(
        "pending_approvals", "Calls that wait for a person."
    ): "SELECT count(*) FROM approvals WHERE status = 'pending'",
    _gauge("oldest_pending_approval_seconds", "How long the oldest has waited."): _age(
        "created_at", "approvals WHERE status = ANY ('{pending}') ORDER BY status, number"
    ),
    _gauge("oldest_ready_run_seconds", "How long a run has waited for a worker."): _age(
        "ready_at", "runs WHERE status = 'ready' ORDER BY ready_at"
    ),
    _gauge("decision_seconds", "Time to a decision, over the last 1000 calls that people decided.", "percentile"): """
        SELECT p::text, coalesce(percentile_cont(p / 100.0) WITHIN GROUP (ORDER BY seconds), 0)
        FROM unnest('{50,90,99}'::int[]) AS p LEFT JOIN (
            SELECT extract(epoch FROM settled_at - created_at) AS seconds FROM approvals
            WHERE decided_by[1] NOT LIKE '%:%' ORDER BY number DESC LIMIT 1000) AS recent ON true
        GROUP BY p""",
    _gauge("webhook_lag_seconds", "The age of the oldest event that is still to be delivered."): _age(
        "created_at", "deliveries WHERE status = 'pending' ORDER BY created_at"
    ),
    _gauge(
        "failed_deliveries", "Deliveries that were given up."
    ): "SELECT count(*) FROM deliveries WHERE status = 'failed'",
}


async def scrape(tx: Tx) -> bytes:
    for gauge, query in _GAUGES.items():
        for *labels, value in await tx.db.fetch(query):
            (gauge.labels(*labels) if labels else gauge).set(float(value))
    return generate_latest(_registry)
