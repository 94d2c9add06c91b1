"""`sayso webhooks`."""

import asyncio
from typing import Any

import click
from msgspec import UNSET

from sayso.cli.options import Group, choice, limit_changes, limit_option
from sayso.cli.output import facts, table, when
from sayso.cli.running import api, first
from sayso.client import Client
from sayso.errors import SaysoError
from sayso.wire.webhooks import Delivery, DeliveryStatus, Webhook

_id = click.argument("webhook_id")


def _types(events: tuple[str, ...]) -> list[str]:
    return [each.strip() for listed in events for each in listed.split(",")]


def _show(hook: Webhook) -> None:
    facts(
        id=hook.id, url=hook.url, events=", ".join(hook.events), agents=", ".join(hook.agents or [])
    )
    facts(tenants=", ".join(hook.tenants or []))
    facts(enabled="yes" if hook.enabled else "no", secret=hook.secret)


def _show_list(found: list[Webhook]) -> None:
    rows = (
        (
            each.id,
            "yes" if each.enabled else "no",
            ", ".join(each.events),
            ", ".join(each.agents or "*"),
            ", ".join(each.tenants or "*"),
            each.url,
        )
        for each in found
    )
    table(("ID", "ENABLED", "EVENTS", "AGENTS", "TENANTS", "URL"), rows, "No webhooks.")


def _show_deliveries(found: list[Delivery]) -> None:
    rows = (
        (
            d.event_id,
            d.type,
            d.status,
            len(d.attempts),
            when(d.due_at),
            d.attempts[-1].error if d.attempts else None,
        )
        for d in found
    )
    table(("EVENT", "TYPE", "STATUS", "ATTEMPTS", "NEXT", "LAST ERROR"), rows, "No deliveries.")


def _show_delivery(delivery: Delivery) -> None:
    _show_deliveries([delivery])


@click.group(cls=Group)
def webhooks() -> None:
    """Manage webhook endpoints. Needs an admin key."""


@webhooks.command()
@click.argument("url")
@click.option(
    "--event",
    "events",
    multiple=True,
    help="A type or pattern such as 'run.*'. Repeatable; by default all.",
)
@click.option("--agent", "agents", multiple=True, help="Only this agent's runs. Repeatable.")
@click.option("--tenant", "tenants", multiple=True, help="Only this tenant's runs. Repeatable.")
@api(_show)
async def create(
    client: Client,
    url: str,
    events: tuple[str, ...],
    agents: tuple[str, ...],
    tenants: tuple[str, ...],
) -> Webhook:
    """Subscribe an endpoint, and print its secret."""
    return await client.create_webhook(
        url,
        events=_types(events) or None,
        agents=[each.strip() for each in agents] or None,
        tenants=[each.strip() for each in tenants] or None,
    )


@webhooks.command("list")
@api(_show_list)
async def list_webhooks(client: Client) -> list[Webhook]:
    """List endpoints."""
    return [each async for each in client.list_webhooks()]


@webhooks.command()
@_id
@click.option("--url", help="Where it has moved to. Pending deliveries go there.")
@click.option("--event", "events", multiple=True, help="The types that it is to get. Repeatable.")
@click.option("--agent", "agents", multiple=True, help="Only this agent's runs. Repeatable.")
@click.option("--tenant", "tenants", multiple=True, help="Only this tenant's runs. Repeatable.")
@click.option("--all-agents", is_flag=True, help="Take the limit to some agents away.")
@click.option("--all-tenants", is_flag=True, help="Take the limit to some tenants away.")
@api(_show)
async def update(
    client: Client,
    webhook_id: str,
    url: str | None,
    events: tuple[str, ...],
    agents: tuple[str, ...],
    tenants: tuple[str, ...],
    all_agents: bool,
    all_tenants: bool,
) -> Webhook:
    """Change an endpoint's URL or filters."""
    return await client.update_webhook(
        webhook_id,
        url=UNSET if url is None else url,
        events=_types(events) or UNSET,
        agents=limit_changes("agent", agents, all_agents),
        tenants=limit_changes("tenant", tenants, all_tenants),
    )


@webhooks.command()
@_id
@click.option("--yes", is_flag=True, help="Do not ask, even if deliveries are pending.")
@api(lambda hook: click.echo(f"Deleted {hook.id}."))
async def delete(client: Client, webhook_id: str, yes: bool) -> Webhook:
    """Remove an endpoint and its deliveries."""
    pending = [] if yes else await first(client.list_deliveries(webhook_id, status="pending"), 1000)
    if pending:
        count = "1,000 or more" if len(pending) == 1000 else len(pending)
        question = f"This drops {count} pending deliveries. `update --url` keeps them. Delete it?"
        click.confirm(question, abort=True)
    return await client.delete_webhook(webhook_id)


@webhooks.command()
@_id
@click.option(
    "--overlap", default=86400.0, show_default=True, help="Seconds that the old secret still signs."
)
@api(_show)
async def rotate(client: Client, webhook_id: str, overlap: float) -> Webhook:
    """Print a new signing secret."""
    return await client.rotate_webhook(webhook_id, overlap_seconds=overlap)


@webhooks.command()
@_id
@click.option("--resend-failed", is_flag=True, help="Also send every failed delivery again.")
@api(_show)
async def enable(client: Client, webhook_id: str, resend_failed: bool) -> Webhook:
    """Enable an endpoint again that was disabled for answering 410 Gone."""
    return await client.enable_webhook(webhook_id, resend_failed=resend_failed)


@webhooks.command()
@_id
@api(_show_delivery)
async def test(client: Client, webhook_id: str) -> Delivery:
    """Send a test event and report how its first attempt went."""
    delivery = await client.test_webhook(webhook_id)
    for _ in range(600):
        if delivery.attempts:
            break
        await asyncio.sleep(0.1)
        delivery = await client.get_delivery(webhook_id, delivery.event_id)
    if delivery.status != "delivered":
        raise SaysoError(
            delivery.attempts[-1].error if delivery.attempts else "The test event is still queued."
        )
    return delivery


@webhooks.command()
@_id
@click.option("--status", type=choice(DeliveryStatus), help="Only these.")
@limit_option
@api(_show_deliveries)
async def deliveries(client: Client, webhook_id: str, status: Any, limit: int) -> list[Delivery]:
    """List deliveries, newest first. --json has every attempt."""
    return await first(client.list_deliveries(webhook_id, status=status), limit)


@webhooks.command()
@_id
@click.argument("event_id")
@api(_show_delivery)
async def resend(client: Client, webhook_id: str, event_id: str) -> Delivery:
    """Send a delivery again."""
    return await client.resend_delivery(webhook_id, event_id)
