"""`sayso events`."""

import asyncio
from typing import Any

import click

from sayso.cli.options import Command, since_option, tenant_option, until_option
from sayso.cli.output import say, when
from sayso.client import Client
from sayso.wire.base import encode
from sayso.wire.events import Event


def _line(event: Event) -> str:
    shown = {
        name: value
        for name, value in event.data.items()
        if (value or name == "approve") and name not in ("digest", "decisions")
    }
    details = " ".join(f"{name}={value}" for name, value in shown.items())
    return f"{when(event.timestamp)}  {event.type:<20} {event.actor:<16} {details}"


@click.command(cls=Command)
@click.option("--run", "run_id", help="Only this run's events.")
@click.option("--type", help="One type, or a pattern such as 'run.*'.")
@click.option("--actor", help="Only what this person, key or rule did.")
@tenant_option
@since_option
@until_option
@click.option("--follow", "-f", is_flag=True, help="Keep printing events as they happen.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
def events(as_json: bool, **options: Any) -> None:
    """Print the audit trail, oldest first."""

    async def main() -> None:
        async with Client(retry_for=300 if options["follow"] else 2) as client:
            event = None
            async for event in client.list_events(**options):
                say(encode(event).decode() if as_json else _line(event))
            if event is None:
                click.echo("No event matches.", err=True)

    asyncio.run(main())
