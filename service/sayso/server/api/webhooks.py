"""Routes for webhook endpoints and their deliveries."""

from litestar import Router, delete, get, patch, post
from litestar.params import FromPath, FromQuery, JSONBody

from sayso.server.delivery import destinations
from sayso.server.http import Http
from sayso.server.identity.guards import admin
from sayso.server.parameters import Cursor, Limit
from sayso.store.delivery import deliveries, webhooks
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.webhooks import (
    Delivery,
    DeliveryStatus,
    Enabling,
    NewWebhook,
    Rotation,
    Webhook,
    WebhookChange,
)

_ONE_DAY = Rotation()
_AS_IT_IS = Enabling()


@post("/")
async def create_webhook(request: Http, data: JSONBody[NewWebhook]) -> Webhook:
    """Subscribe an endpoint.

    Private and loopback addresses must be listed in SAYSO_WEBHOOK_ALLOW.
    """
    await destinations.check(data.url, request.service.store.settings.webhook_networks)
    return await request.transact(webhooks.create, data)


@get("/")
async def list_webhooks(request: Http, cursor: Cursor = None, limit: Limit = 50) -> Page[Webhook]:
    """List endpoints, the notifiers of SAYSO_NOTIFY included."""
    return await request.read(webhooks.search, Window(cursor=cursor, limit=limit))


@get("/{webhook_id:str}")
async def get_webhook(request: Http, webhook_id: FromPath[str]) -> Webhook:
    """Read an endpoint."""
    return await request.read(webhooks.get, webhook_id)


@patch("/{webhook_id:str}")
async def update_webhook(
    request: Http, webhook_id: FromPath[str], data: JSONBody[WebhookChange]
) -> Webhook:
    """Change an endpoint's URL or filters. Its secret and its pending deliveries stay.

    Only those of tenants that it may no longer get are dropped.
    """
    if isinstance(data.url, str):
        await destinations.check(data.url, request.service.store.settings.webhook_networks)
    return await request.transact(webhooks.update, webhook_id, data)


@delete("/{webhook_id:str}", status_code=200)
async def delete_webhook(request: Http, webhook_id: FromPath[str]) -> Webhook:
    """Remove an endpoint and its deliveries."""
    return await request.transact(webhooks.delete, webhook_id)


@post("/{webhook_id:str}/rotate", status_code=200)
async def rotate_webhook(
    request: Http, webhook_id: FromPath[str], data: JSONBody[Rotation] = _ONE_DAY
) -> Webhook:
    """Replace the signing secret."""
    return await request.transact(webhooks.rotate, webhook_id, data)


@post("/{webhook_id:str}/enable", status_code=200)
async def enable_webhook(
    request: Http, webhook_id: FromPath[str], data: JSONBody[Enabling] = _AS_IT_IS
) -> Webhook:
    """Enable an endpoint that a 410 disabled.

    Events from meanwhile are among its failed deliveries.
    """
    return await request.transact(webhooks.enable, webhook_id, data)


@post("/{webhook_id:str}/test", status_code=200)
async def test_webhook(request: Http, webhook_id: FromPath[str]) -> Delivery:
    """Queue a `webhook.test` event for this endpoint alone."""
    return await request.transact(deliveries.send_test, webhook_id)


@get("/{webhook_id:str}/deliveries")
async def list_deliveries(
    request: Http,
    webhook_id: FromPath[str],
    status: FromQuery[DeliveryStatus | None] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Delivery]:
    """List deliveries with their attempts, newest first."""
    window = Window(cursor=cursor, limit=limit, newest_first=True)
    return await request.read(deliveries.search, webhook_id, window, status=status)


@get("/{webhook_id:str}/deliveries/{event_id:str}")
async def get_delivery(
    request: Http, webhook_id: FromPath[str], event_id: FromPath[str]
) -> Delivery:
    """Read a delivery."""
    return await request.read(deliveries.get, webhook_id, event_id)


@post("/{webhook_id:str}/deliveries/{event_id:str}/resend", status_code=200)
async def resend_delivery(
    request: Http, webhook_id: FromPath[str], event_id: FromPath[str]
) -> Delivery:
    """Send a delivery again, under the same id and with a fresh retry schedule."""
    return await request.transact(deliveries.resend, webhook_id, event_id)


router = Router(
    "/webhooks",
    tags=["Webhooks"],
    guards=[admin],
    route_handlers=[
        create_webhook,
        list_webhooks,
        get_webhook,
        update_webhook,
        delete_webhook,
        rotate_webhook,
        enable_webhook,
        test_webhook,
        list_deliveries,
        get_delivery,
        resend_delivery,
    ],
)
