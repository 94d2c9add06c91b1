"""Webhook endpoints, and the notifiers that share their queue."""

import base64
import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from sayso.errors import ApiError, not_found
from sayso.store.content.vault import Vault
from sayso.store.db.connection import Db, new_id
from sayso.store.db.statement import Statement, columns
from sayso.store.queries import lookup
from sayso.store.queries.listing import Listing, Window, without_cursor
from sayso.text import folded
from sayso.wire.base import Page
from sayso.wire.events import WebhookData, types_matching
from sayso.wire.webhooks import Enabling, NewWebhook, Rotation, Webhook, WebhookChange

SLACK = "ntf_slack"
_FOR_PEOPLE = ["approval.requested", "approval.escalated", "run.stuck"]


class Endpoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    url: str
    secret: str = ""
    old_secret: str = ""

    def sealed(self, vault: Vault, webhook_id: str) -> bytes | None:
        return vault.pack(self, "webhooks.endpoint", webhook_id)


def open_endpoint(vault: Vault, webhook_id: str, stored: bytes) -> Endpoint:
    return msgspec.convert(vault.unpack(stored, "webhooks.endpoint", webhook_id), Endpoint)


class WebhookRow(Struct):
    id: str
    kind: Literal["webhook", "notifier"]
    endpoint: bytes
    events: list[str]
    agents: list[str] | None
    tenants: list[str] | None
    disabled_at: datetime | None
    created_at: datetime

    def view(self, vault: Vault, *, secret: str | None = None) -> Webhook:
        return Webhook(
            id=self.id,
            kind=self.kind,
            url=open_endpoint(vault, self.id, self.endpoint).url.partition("?")[0],
            events=self.events,
            agents=self.agents,
            tenants=self.tenants,
            enabled=self.disabled_at is None,
            created_at=self.created_at,
            secret=secret,
        )


_COLUMNS = columns(WebhookRow, "webhooks")
_FIND = Statement("find a webhook", f"SELECT {_COLUMNS} FROM webhooks WHERE id = :id")
_LOCK = Statement("lock a webhook", "SELECT FROM webhooks WHERE id = :id FOR NO KEY UPDATE")
_LIST = Listing(name="list webhooks", columns=_COLUMNS, source="webhooks")
_CREATE = Statement(
    "create a webhook",
    """INSERT INTO webhooks (id, kind, endpoint, events, agents, tenants)
       VALUES (:id, :kind, :endpoint, :events, :agents, :tenants)
       ON CONFLICT (id) DO UPDATE SET events = excluded.events""",
)
_ROTATE = Statement(
    "rotate a webhook's secret",
    """UPDATE webhooks SET endpoint = :endpoint,
           old_secret_until = now() + make_interval(secs => :overlap_seconds) WHERE id = :id""",
)
_DISABLE = Statement(
    "disable a webhook",
    "UPDATE webhooks SET disabled_at = now() WHERE id = :id AND disabled_at IS NULL RETURNING true",
)
_ENABLE = Statement("enable a webhook", "UPDATE webhooks SET disabled_at = NULL WHERE id = :id")
_RESEND_FAILED = Statement(
    "resend failed deliveries",
    """UPDATE deliveries SET status = 'pending', failures = 0, due_at = now()
       WHERE webhook_id = :id AND status = 'failed'""",
)
_UPDATE = Statement(
    "change a webhook",
    """UPDATE webhooks SET endpoint = :endpoint, events = :events, agents = :agents,
           tenants = :tenants, waits_until = NULL WHERE id = :id""",
)
_DROP_OF_OTHER_TENANTS = Statement(
    "drop an endpoint's undelivered events of other tenants",
    """DELETE FROM deliveries WHERE webhook_id = :id AND status <> 'delivered' AND NOT EXISTS (
           SELECT FROM events, unnest(:tenants::text[]) AS tenant WHERE events.id = event_id
           AND ('tenant:' || tenant IN (SELECT sayso_tags(events))
                OR tenant = data::json ->> 'tenant'))""",
)
_WAIT = Statement(
    "let an endpoint wait",
    "UPDATE webhooks SET waits_until = now() + make_interval(secs => :seconds) WHERE id = :id",
)
# The early attempt does not count in the schedule. An event that the endpoint always refuses is
# hurried only a few times.
_HURRY = Statement(
    "bring an endpoint's retries forward",
    """UPDATE deliveries SET due_at = now(), can_hurry = false, hurries = hurries + 1,
           failures = failures - 1
       WHERE ctid = ANY (ARRAY(
           SELECT ctid FROM deliveries WHERE webhook_id = :id AND can_hurry AND due_at > now()
           LIMIT 1000 FOR UPDATE SKIP LOCKED))""",
)
_ALLOW_MORE_HURRIES = Statement(
    "let an endpoint's retries be brought forward again",
    """UPDATE deliveries SET can_hurry = true, hurries = 0
       WHERE webhook_id = :id AND status = 'pending' AND hurries > 0 AND failures > 0""",
)
_DELETE = Statement("delete a webhook", "DELETE FROM webhooks WHERE id = :id")
_NOTIFIERS = Statement("list the notifiers", "SELECT id FROM webhooks WHERE kind = 'notifier'")
_TAKE_OVER = Statement(
    "take over pending notifications",
    """INSERT INTO deliveries (webhook_id, event_id)
       SELECT :id, event_id FROM deliveries
       WHERE webhook_id = ANY (:from_ids) AND status = 'pending' ON CONFLICT DO NOTHING""",
)
_DELETE_OTHER_NOTIFIERS = Statement(
    "delete other notifiers", "DELETE FROM webhooks WHERE kind = 'notifier' AND id <> ALL (:ids)"
)


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


async def find(db: Db, webhook_id: str, *, lock: bool = False) -> WebhookRow:
    if lock:
        await db.execute(_LOCK, id=webhook_id)
    if (row := await db.row(WebhookRow, _FIND, id=webhook_id)) is None:
        raise not_found("webhook", webhook_id)
    return row


async def _lock_for_change(db: Db, webhook_id: str) -> WebhookRow:
    row = await find(db, webhook_id, lock=True)
    if row.kind == "notifier":
        raise ApiError("invalid_request", "This is a notifier. Change it in the server's settings.")
    return row


def _checked(patterns: list[str]) -> list[str]:
    return [pattern.lower() for pattern in patterns if types_matching(pattern)]


async def create(db: Db, new: NewWebhook) -> Webhook:
    await lookup.refuse_misspelt_agents(db, new.agents or [])
    webhook_id = new_id("whk")
    endpoint = Endpoint(url=new.url.strip(), secret=_new_secret())
    await db.execute(
        _CREATE,
        id=webhook_id,
        kind="webhook",
        endpoint=endpoint.sealed(db.vault, webhook_id),
        events=_checked(new.events or ["*"]),
        agents=new.agents,
        tenants=folded(new.tenants),
    )
    db.announce("webhook.created", WebhookData(webhook_id))
    return (await find(db, webhook_id)).view(db.vault, secret=endpoint.secret)


async def get(db: Db, webhook_id: str) -> Webhook:
    return (await find(db, webhook_id)).view(db.vault)


async def search(db: Db, window: Window) -> Page[Webhook]:
    found = await _LIST.page(db, window)
    rows = [WebhookRow(**without_cursor(record)) for record in found.records]
    return Page([row.view(db.vault) for row in rows], found.next_cursor)


async def update(db: Db, webhook_id: str, body: WebhookChange) -> Webhook:
    row = await _lock_for_change(db, webhook_id)
    endpoint = open_endpoint(db.vault, webhook_id, row.endpoint)
    if body.url is not UNSET:
        endpoint = replace(endpoint, url=body.url.strip())
        await allow_more_hurries(db, webhook_id)
        await hurry(db, webhook_id)
    if body.agents:
        await lookup.refuse_misspelt_agents(db, body.agents)
    if body.tenants:
        await db.execute(_DROP_OF_OTHER_TENANTS, id=webhook_id, tenants=folded(body.tenants))
    await db.execute(
        _UPDATE,
        id=webhook_id,
        endpoint=endpoint.sealed(db.vault, webhook_id),
        events=row.events if body.events is UNSET else _checked(body.events),
        agents=row.agents if body.agents is UNSET else body.agents,
        tenants=row.tenants if body.tenants is UNSET else folded(body.tenants),
    )
    db.announce("webhook.updated", WebhookData(webhook_id))
    return await get(db, webhook_id)


async def hurry(db: Db, webhook_id: str) -> None:
    await db.execute(_HURRY, id=webhook_id)


async def allow_more_hurries(db: Db, webhook_id: str) -> None:
    """For when an admin has seen to the endpoint."""
    await db.execute(_ALLOW_MORE_HURRIES, id=webhook_id)


async def wait(db: Db, webhook_id: str, *, seconds: float) -> None:
    """Send it nothing for this long."""
    await db.execute(_WAIT, id=webhook_id, seconds=seconds)


async def rotate(db: Db, webhook_id: str, body: Rotation) -> Webhook:
    row = await _lock_for_change(db, webhook_id)
    old = open_endpoint(db.vault, webhook_id, row.endpoint)
    new = Endpoint(url=old.url, secret=_new_secret(), old_secret=old.secret)
    await db.execute(
        _ROTATE,
        id=webhook_id,
        endpoint=new.sealed(db.vault, webhook_id),
        overlap_seconds=body.overlap_seconds,
    )
    db.announce("webhook.rotated", WebhookData(webhook_id))
    return row.view(db.vault, secret=new.secret)


async def disable(db: Db, webhook_id: str) -> None:
    if await db.value(_DISABLE, id=webhook_id):
        db.announce("webhook.disabled", WebhookData(webhook_id))


async def enable(db: Db, webhook_id: str, body: Enabling) -> Webhook:
    if (await find(db, webhook_id, lock=True)).disabled_at:
        await db.execute(_ENABLE, id=webhook_id)
        db.announce("webhook.enabled", WebhookData(webhook_id))
    if body.resend_failed:
        await db.execute(_RESEND_FAILED, id=webhook_id)
    return await get(db, webhook_id)


async def delete(db: Db, webhook_id: str) -> Webhook:
    row = await _lock_for_change(db, webhook_id)
    await db.execute(_DELETE, id=webhook_id)
    db.announce("webhook.deleted", WebhookData(webhook_id))
    return row.view(db.vault)


async def set_notifiers(db: Db, services: Mapping[str, str]) -> None:
    """Make the notifiers those of this replica's settings: a service's name by id."""
    earlier = set(await db.values(_NOTIFIERS))
    removed = list(earlier - {*services, SLACK})
    for notifier_id, service in sorted(services.items()):
        await db.execute(
            _CREATE,
            id=notifier_id,
            kind="notifier",
            endpoint=Endpoint(url=service).sealed(db.vault, notifier_id),
            events=["approval.*"] if notifier_id == SLACK else _FOR_PEOPLE,
            agents=None,
            tenants=None,
        )
        if notifier_id not in {*earlier, SLACK}:  # a corrected URL gets what the broken one missed
            await db.execute(_TAKE_OVER, id=notifier_id, from_ids=removed)
    await db.execute(_DELETE_OTHER_NOTIFIERS, ids=list(services))
