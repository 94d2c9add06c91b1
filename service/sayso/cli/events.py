import asyncio
from typing import Any

import click

from sayso.cli.common import say, when
from sayso.client import Client
from sayso.wire.base import encode
from sayso.wire.events import Event


def _line(event: Event) -> str:
    shown = {name: value for name, value in event.data.items() if value and name not in ("digest", "decisions")}
    details = " ".join(f"{name}={value}" for name, value in shown.items())
    return f"{when(event.timestamp)}  {event.type:<20} {event.actor:<16} {details}"


@click.command()
@click.option("--run", "run_id")
@click.option("--type", "types", multiple=True, help="One type, or a pattern such as 'run.*'.")
@click.option("--actor")
@click.option("--since", help="A date (UTC), or a time with its offset: 2026-01-15T09:30Z.")
@click.option("--until")
@click.option("--follow", "-f", is_flag=True, help="Keep printing events as they happen.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
def events(as_json: bool, types: tuple[str, ...], **options: Any) -> None:
    """Print the audit trail, oldest first."""
    if len(types) > 1:
        raise click.UsageError("Give --type once. A pattern such as 'run.*' covers several types.")

    async def main() -> None:
        async with Client(retry_for=300 if options["follow"] else 2) as client:
            event = None
            async for event in client.list_events(type=next(iter(types), None), **options):
                say(encode(event).decode() if as_json else _line(event))
            if event is None:
                click.echo("No event matches.", err=True)

    asyncio.run(main())
