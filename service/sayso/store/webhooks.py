"""Webhook endpoints, and the notifiers that share their queue."""

import base64
import secrets
from collections.abc import Mapping

from sayso.errors import ApiError, not_found
from sayso.store.db import Row, Tx, new_id
from sayso.store.listing import Window, page
from sayso.wire.base import Object, Page
from sayso.wire.events import types_matching
from sayso.wire.webhooks import Enabling, NewWebhook, Rotation, Webhook


def endpoint_of(tx: Tx, row: Row) -> Object:
    endpoint: Object = tx.vault.unpack(row["endpoint"], "webhooks.endpoint", row["id"])
    return endpoint


def _webhook(tx: Tx, row: Row, secret: str | None = None) -> Webhook:
    url = endpoint_of(tx, row)["url"].partition("?")[0]
    enabled = row["disabled_at"] is None
    return Webhook(row["id"], row["kind"], url, row["events"], row["agents"], enabled, row["created_at"], secret)


def _secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


async def find(tx: Tx, id: str, lock: bool = False) -> Row:
    row = await tx.db.fetchrow("SELECT * FROM webhooks WHERE id = $1" + (" FOR NO KEY UPDATE" if lock else ""), id)
    if row is None:
        raise not_found("webhook", id)
    return row


async def _lock_webhook(tx: Tx, id: str) -> Row:
    row = await find(tx, id, lock=True)
    if row["kind"] == "notifier":
        raise ApiError("invalid_request", "This is a notifier. Change it in SAYSO_NOTIFY.")
    return row


async def create(tx: Tx, new: NewWebhook) -> Webhook:
    patterns = [each.lower() for each in new.events or ["*"] if types_matching(each)]
    id, secret = new_id("whk"), _secret()
    row = await tx.one(
        "INSERT INTO webhooks (id, kind, endpoint, events, agents) VALUES ($1, 'webhook', $2, $3, $4) RETURNING *",
        *(id, tx.vault.pack({"url": new.url.strip(), "secret": secret}, "webhooks.endpoint", id), patterns, new.agents),
    )
    tx.emit("webhook.created", webhook_id=id)
    return _webhook(tx, row, secret)


async def get(tx: Tx, id: str) -> Webhook:
    return _webhook(tx, await find(tx, id))


async def search(tx: Tx, window: Window) -> Page[Webhook]:
    rows, cursor = await page(tx, "SELECT * FROM webhooks", {}, window)
    return Page([_webhook(tx, row) for row in rows], cursor)


async def rotate(tx: Tx, id: str, body: Rotation) -> Webhook:
    old, secret = endpoint_of(tx, await _lock_webhook(tx, id)), _secret()
    endpoint = {"url": old["url"], "secret": secret, "old_secret": old["secret"]}
    row = await tx.one(
        """UPDATE webhooks SET endpoint = $2, old_secret_until = now() + make_interval(secs => $3)
           WHERE id = $1 RETURNING *""",
        *(id, tx.vault.pack(endpoint, "webhooks.endpoint", id), body.overlap_seconds),
    )
    tx.emit("webhook.rotated", webhook_id=id)
    return _webhook(tx, row, secret)


async def disable(tx: Tx, id: str) -> None:
    if await tx.db.fetchval(
        "UPDATE webhooks SET disabled_at = now() WHERE id = $1 AND disabled_at IS NULL RETURNING true", id
    ):
        tx.emit("webhook.disabled", webhook_id=id)


async def enable(tx: Tx, id: str, body: Enabling) -> Webhook:
    if (await find(tx, id, lock=True))["disabled_at"]:
        await tx.db.execute("UPDATE webhooks SET disabled_at = NULL WHERE id = $1", id)
        tx.emit("webhook.enabled", webhook_id=id)
    if body.resend_failed:
        await tx.db.execute(
            """UPDATE deliveries SET status = 'pending', failures = 0, due_at = now()
               WHERE webhook_id = $1 AND status = 'failed'""",
            id,
        )
    return await get(tx, id)


async def delete(tx: Tx, id: str) -> Webhook:
    row = await _lock_webhook(tx, id)
    await tx.db.execute("DELETE FROM webhooks WHERE id = $1", id)
    tx.emit("webhook.deleted", webhook_id=id)
    return _webhook(tx, row)


async def set_notifiers(tx: Tx, services: Mapping[str, str]) -> None:
    """Make the notifiers those of this replica's settings: a service's name by id."""
    await tx.db.execute("DELETE FROM webhooks WHERE kind = 'notifier' AND id <> ALL ($1)", list(services))
    for id, service in sorted(services.items()):
        await tx.db.execute(
            """INSERT INTO webhooks (id, kind, endpoint, events)
               VALUES ($1, 'notifier', $2, '{approval.requested,run.stuck}') ON CONFLICT DO NOTHING""",
            *(id, tx.vault.pack({"url": service}, "webhooks.endpoint", id)),
        )
