"""The delivery queue. `save` fills it."""

import random
from collections.abc import Mapping
from datetime import datetime

import msgspec
from asyncpg import Record
from msgspec import Struct

from sayso.errors import ApiError, not_found
from sayso.store.core.perform import transact
from sayso.store.core.save import publish
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.store.delivery import webhooks
from sayso.store.queries import events
from sayso.store.queries.listing import Equals, Listing, Window
from sayso.wire.base import Page
from sayso.wire.events import Event, WebhookData
from sayso.wire.webhooks import Delivery, DeliveryAttempt

# For each endpoint, only as many as it has free slots on this replica.
_TAKE = Statement(
    "take due deliveries",
    """WITH due AS (
           SELECT d.ctid AS place FROM webhooks w
           LEFT JOIN unnest(:busy_ids::text[], :busy_counts::int[]) AS busy (id, count) USING (id)
           CROSS JOIN LATERAL (
               SELECT ctid, due_at FROM deliveries
               WHERE webhook_id = w.id AND status = 'pending' AND due_at <= now() ORDER BY due_at
               LIMIT :slots - coalesce(busy.count, 0) FOR UPDATE SKIP LOCKED) AS d
           WHERE (w.kind = 'webhook' OR w.id = ANY (:notifiers)) AND w.id <> ALL (:but)
             AND coalesce(w.waits_until <= now(), true)
           ORDER BY d.due_at LIMIT 100)
       UPDATE deliveries d SET due_at = now() + make_interval(secs => :hold_seconds),
           can_hurry = false
       FROM webhooks w WHERE d.ctid = ANY (ARRAY(SELECT place FROM due)) AND w.id = d.webhook_id
       RETURNING d.event_id, d.webhook_id, w.endpoint, (w.old_secret_until > now()) IS TRUE,
           w.disabled_at IS NULL, d.failures, d.due_at""",
)
# A failure counts only if nobody has taken the delivery over, or sent it again, since.
_RECORD = Statement(
    "record a delivery attempt",
    """UPDATE deliveries SET status = :status, failures = failures + 1,
           attempts = attempts[greatest(cardinality(attempts) - 48, 1):] || :attempt::text,
           due_at = now() + make_interval(secs => :delay_seconds),
           can_hurry = :status = 'pending' AND hurries < 3
       WHERE webhook_id = :webhook_id AND event_id = :event_id
         AND (due_at = :taken_until OR :status = 'delivered')""",
)
_POSTPONE = Statement(
    "postpone a delivery",
    """UPDATE deliveries SET due_at = now() + make_interval(secs => :seconds)
       WHERE webhook_id = :webhook_id AND event_id = :event_id AND due_at = :taken_until""",
)
_RESEND = Statement(
    "resend a delivery",
    """UPDATE deliveries SET status = 'pending', failures = 0, due_at = now(),
           can_hurry = false
       WHERE webhook_id = :webhook_id AND event_id = :event_id""",
)
_LIST = Listing(
    name="list deliveries",
    columns="""event_id, status, attempts, due_at, created_at,
               (SELECT type FROM events WHERE id = event_id) AS type""",
    source="deliveries",
    filters={
        "event_id": Equals("event_id", ":event_id"),
        "webhook_id": Equals("webhook_id", ":webhook_id"),
        "status": Equals("status", ":status"),
    },
)


class Due(Struct):
    """After the event, the columns that `_TAKE` returns."""

    event: Event
    webhook_id: str
    endpoint: bytes
    has_old_secret: bool
    enabled: bool
    failures: int
    taken_until: datetime


async def take(
    db: Db, *, busy: Mapping[str, int], slots: int, notifiers: list[str], but: list[str]
) -> list[Due]:
    taken = await db.records(
        _TAKE,
        busy_ids=list(busy),
        busy_counts=list(busy.values()),
        slots=slots,
        notifiers=notifiers,
        but=but,
        hold_seconds=2 * db.settings.webhook_timeout_seconds + 1,
    )
    if not taken:
        return []
    by_id = await events.by_id(db, [row["event_id"] for row in taken])
    return [Due(by_id[event_id], *columns) for event_id, *columns in taken]


def next_delay(schedule: tuple[float, ...], failures: int, retry_after: float) -> float | None:
    """None once the schedule is used up. Jitter spares a recovered endpoint a flood."""
    if failures >= len(schedule):
        return None
    return max(schedule[failures] * random.uniform(0.8, 1.2), retry_after)


async def record(db: Db, due: Due, attempt: DeliveryAttempt, retry_after: float = 0) -> None:
    delay = None
    if attempt.status == 410:
        await transact(db, lambda db: webhooks.disable(db, due.webhook_id))
    elif attempt.error and due.enabled:
        delay = next_delay(db.settings.webhook_schedule, due.failures, retry_after)
    status = "delivered"
    if attempt.error:
        status = "failed" if delay is None else "pending"
    await db.execute(
        _RECORD,
        webhook_id=due.webhook_id,
        event_id=due.event.id,
        attempt=msgspec.json.encode(attempt).decode(),
        status=status,
        delay_seconds=delay,
        taken_until=due.taken_until,
    )
    if status == "delivered":
        await webhooks.hurry(db, due.webhook_id)
    elif retry_after and attempt.error:
        await webhooks.wait(db, due.webhook_id, seconds=retry_after)


async def postpone(db: Db, due: Due, *, seconds: float) -> None:
    """With all else for its endpoint. No attempt is counted."""
    await webhooks.wait(db, due.webhook_id, seconds=seconds)
    await db.execute(
        _POSTPONE,
        webhook_id=due.webhook_id,
        event_id=due.event.id,
        seconds=seconds,
        taken_until=due.taken_until,
    )


def _delivery(record: Record) -> Delivery:
    return Delivery(
        event_id=record["event_id"],
        type=record["type"],
        status=record["status"],
        attempts=[msgspec.json.decode(each, type=DeliveryAttempt) for each in record["attempts"]],
        due_at=record["due_at"],
        created_at=record["created_at"],
    )


async def search(db: Db, webhook_id: str, window: Window, *, status: str | None) -> Page[Delivery]:
    await webhooks.find(db, webhook_id)
    found = await _LIST.page(db, window, webhook_id=webhook_id, status=status)
    return Page([_delivery(record) for record in found.records], found.next_cursor)


async def get(db: Db, webhook_id: str, event_id: str) -> Delivery:
    found = await _LIST.page(db, Window(), webhook_id=webhook_id, event_id=event_id)
    if not found.records:
        raise not_found("delivery", event_id)
    return _delivery(found.records[0])


async def resend(db: Db, webhook_id: str, event_id: str) -> Delivery:
    if (await webhooks.find(db, webhook_id)).disabled_at:
        raise ApiError(
            "webhook_disabled",
            f"The endpoint is disabled. First run: sayso webhooks enable {webhook_id}",
        )
    await webhooks.wait(db, webhook_id, seconds=0)
    await db.execute(_RESEND, webhook_id=webhook_id, event_id=event_id)
    return await get(db, webhook_id, event_id)


async def send_test(db: Db, webhook_id: str) -> Delivery:
    await webhooks.find(db, webhook_id, lock=True)
    await webhooks.wait(db, webhook_id, seconds=0)
    await webhooks.allow_more_hurries(db, webhook_id)
    event = db.announce("webhook.test", WebhookData(webhook_id), only_for=webhook_id)
    await publish(db)
    return await get(db, webhook_id, event.id)
