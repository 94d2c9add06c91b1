"""Prometheus metrics.

The figures are read from the database at each scrape, so every replica reports the same.
"""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from sayso.store.db.connection import Db
from sayso.store.queries import figures

_registry = CollectorRegistry()
ProcessCollector(registry=_registry)

request_seconds = Histogram(
    "sayso_request_seconds",
    "Time to answer a request on this replica. A long poll that waited is labelled as such.",
    ["method", "route", "status", "waited"],
    buckets=(0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 60),
    registry=_registry,
)


compaction_failures = Counter(
    "sayso_compaction_failures",
    "Summaries that workers have reported to this replica as failed. The session says why.",
    registry=_registry,
)
failed_rows = Counter(
    "sayso_failed_rows",
    "Rows that a job or a claim on this replica could not handle, and set aside. "
    "The log names them.",
    ["task"],
    registry=_registry,
)
slack_disconnected = Gauge(
    "sayso_slack_disconnected",
    "1 while Slack is set up and this replica has no socket to it.",
    registry=_registry,
)


def _gauge(name: str, help: str, *labels: str) -> Gauge:
    return Gauge(f"sayso_{name}", help, labels, registry=_registry)


_GAUGES = {
    figures.OPEN_RUNS: _gauge("open_runs", "Runs that have not ended.", "status"),
    figures.NEEDING_AN_ADMIN: _gauge(
        "runs_needing_an_admin", "Runs that are stuck, or have ended with a call in doubt."
    ),
    figures.PENDING_APPROVALS: _gauge("pending_approvals", "Calls that wait for a person."),
    figures.OLDEST_PENDING_APPROVAL: _gauge(
        "oldest_pending_approval_seconds", "How long the oldest has waited."
    ),
    figures.OLDEST_READY_RUN: _gauge(
        "oldest_ready_run_seconds", "How long a run has waited for a worker."
    ),
    figures.HOLDS: _gauge("holds", "Holds in force."),
    figures.AUTOMATIC_HOLDS: _gauge(
        "automatic_holds", "1 while everything is held after a restore or a failover."
    ),
    figures.OLDEST_HOLD: _gauge("oldest_hold_seconds", "How long the oldest has been in force."),
    figures.DECISION_SECONDS: _gauge(
        "decision_seconds",
        "Time to a decision, over the last 1000 calls that staff decided.",
        "percentile",
    ),
    figures.WEBHOOK_LAG: _gauge(
        "webhook_lag_seconds", "The age of the oldest event that is still to be delivered."
    ),
    figures.FAILED_DELIVERIES: _gauge("failed_deliveries", "Deliveries that were given up."),
}


async def scrape(db: Db) -> bytes:
    for statement, gauge in _GAUGES.items():
        for *labels, value in await db.records(statement):
            (gauge.labels(*labels) if labels else gauge).set(float(value))
    return generate_latest(_registry)
