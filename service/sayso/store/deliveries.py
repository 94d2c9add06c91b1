"""The delivery queue. `Tx.publish` fills it."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec

from sayso.errors import ApiError, not_found
from sayso.store import events, webhooks
from sayso.store.db import Row, Tx
from sayso.store.listing import Window, page
from sayso.wire.base import Page
from sayso.wire.events import Event
from sayso.wire.webhooks import Delivery, DeliveryAttempt

_SELECT = "SELECT d.*, e.type FROM deliveries d JOIN events e ON e.id = d.event_id"

# Take due deliveries, for each endpoint only as many as it has free slots on this replica.
_TAKE = """
WITH due AS (
    SELECT d.webhook_id, d.event_id FROM webhooks w
    LEFT JOIN unnest($1::text[], $2::int[]) AS busy (id, count) USING (id)
    CROSS JOIN LATERAL (
        SELECT * FROM deliveries WHERE webhook_id = w.id AND status = 'pending' AND due_at <= now()
        ORDER BY due_at LIMIT $3 - coalesce(busy.count, 0) FOR UPDATE SKIP LOCKED) AS d
    WHERE w.kind = 'webhook' OR w.id = ANY ($5)
)
UPDATE deliveries d SET due_at = now() + make_interval(secs => $4) FROM due, webhooks w
WHERE (d.webhook_id, d.event_id) = (due.webhook_id, due.event_id) AND w.id = d.webhook_id
RETURNING w.*, d.event_id, d.failures, d.due_at, w.old_secret_until > now() AS overlapping
"""


@dataclass
class Job:
    webhook_id: str
    url: str
    secrets: list[str]
    enabled: bool
    event: Event
    failures: int
    taken_until: datetime


async def take(tx: Tx, busy: Mapping[str, int], slots: int, notifiers: list[str]) -> list[Job]:
    hold = 2 * tx.settings.webhook_timeout_seconds
    rows = await tx.db.fetch(_TAKE, list(busy), list(busy.values()), slots, hold, notifiers)
    if not rows:
        return []
    found = await tx.db.fetch("SELECT * FROM events WHERE id = ANY ($1)", [row["event_id"] for row in rows])
    by_id = {row["id"]: events.event_of(row) for row in found}
    jobs = []
    for row in rows:
        endpoint = webhooks.endpoint_of(tx, row)
        secrets = [endpoint.get("secret", ""), *([endpoint["old_secret"]] if row["overlapping"] else [])]
        event, enabled = by_id[row["event_id"]], row["disabled_at"] is None
        jobs.append(Job(row["id"], endpoint["url"], secrets, enabled, event, row["failures"], row["due_at"]))
    return jobs


def next_delay(schedule: tuple[float, ...], failures: int, retry_after: float) -> float | None:
    """None once the schedule is used up. Jitter keeps a recovered endpoint from getting everything at once."""
    if failures >= len(schedule):
        return None
    return max(schedule[failures] * random.uniform(0.8, 1.2), min(retry_after, 86400))


async def record(tx: Tx, job: Job, attempt: DeliveryAttempt, retry_after: float = 0) -> None:
    delay, gone = None, attempt.status == 410
    if gone:
        await webhooks.disable(tx, job.webhook_id)
    elif attempt.error and job.enabled:
        delay = next_delay(tx.settings.webhook_schedule, job.failures, retry_after)
    status = "delivered" if not attempt.error else "failed" if delay is None else "pending"
    # A failure counts only if nobody has taken the delivery over, or sent it again, since.
    await tx.db.execute(
        """UPDATE deliveries SET attempts = attempts[greatest(cardinality(attempts) - 48, 1):] || $3::text,
               status = $4, failures = failures + 1, due_at = now() + make_interval(secs => $5)
           WHERE webhook_id = $1 AND event_id = $2 AND (due_at = $6 OR $4 = 'delivered')""",
        *(job.webhook_id, job.event.id, msgspec.json.encode(attempt).decode(), status, delay, job.taken_until),
    )


def _delivery(row: Row) -> Delivery:
    attempts = [msgspec.json.decode(each, type=DeliveryAttempt) for each in row["attempts"]]
    return Delivery(row["event_id"], row["type"], row["status"], attempts, row["due_at"], row["created_at"])


async def search(tx: Tx, webhook_id: str, window: Window, status: str | None) -> Page[Delivery]:
    await webhooks.find(tx, webhook_id)
    filters = {"d.webhook_id = ?": webhook_id, "d.status = ?": status}
    rows, cursor = await page(tx, _SELECT, filters, window, by="d.number", newest_first=True)
    return Page([_delivery(row) for row in rows], cursor)


async def get(tx: Tx, webhook_id: str, event_id: str) -> Delivery:
    row = await tx.db.fetchrow(f"{_SELECT} WHERE d.webhook_id = $1 AND d.event_id = $2", webhook_id, event_id)
    if row is None:
        raise not_found("delivery", event_id)
    return _delivery(row)


async def resend(tx: Tx, webhook_id: str, event_id: str) -> Delivery:
    if (await webhooks.find(tx, webhook_id))["disabled_at"]:
        raise ApiError("webhook_disabled", f"The endpoint is disabled. First run: sayso webhooks enable {webhook_id}")
    await tx.db.execute(
        """UPDATE deliveries SET status = 'pending', failures = 0, due_at = now()
           WHERE webhook_id = $1 AND event_id = $2""",
        *(webhook_id, event_id),
    )
    return await get(tx, webhook_id, event_id)


async def send_test(tx: Tx, webhook_id: str) -> Delivery:
    await webhooks.find(tx, webhook_id, lock=True)
    event_id = tx.emit("webhook.test", webhook_id=webhook_id)
    await tx.publish()
    return await get(tx, webhook_id, event_id)
