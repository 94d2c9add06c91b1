"""`sayso erase`."""

import asyncio

import click

from sayso.cli.options import Command
from sayso.cli.output import say
from sayso.cli.running import connect
from sayso.text import counted
from sayso.wire.erasures import Erasure


def _show(verb: str, erasure: Erasure) -> None:
    say(f"{verb} {counted(erasure.runs, 'run')} and {counted(erasure.sessions, 'session')}.")
    if erasure.others_runs:
        say(f"That includes {counted(erasure.others_runs, 'run')} of others in the same sessions.")
    if erasure.events_not_cleared:
        events = counted(erasure.events_not_cleared, "event")
        say(f"{events} from before an upgrade cannot be cleared of names and digests.")
    if erasure.open_run_ids:
        say("These runs are left alone, with their sessions: each is open or has a call in doubt.")
        say("Erase again once they have ended and been resolved:")
        say("\n".join(erasure.open_run_ids))


@click.command(cls=Command)
@click.option("--requested-by", metavar="NAME", help="The runs for this requester.")
@click.option("--metadata", metavar="KEY=VALUE", help="The runs with this in their metadata.")
@click.option("--tenant", metavar="NAME", help="Only in this tenant. By itself: the whole tenant.")
@click.option("--dry-run", is_flag=True, help="Only count.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def erase(dry_run: bool, yes: bool, **given: str | None) -> None:
    """Erase a customer's content, name and session ids, for good. Needs an admin key."""
    customer = {name: text.strip() for name, text in given.items() if text is not None}
    if not customer:
        raise click.UsageError("Name the customer with --requested-by, --metadata or --tenant.")

    async def send(*, dry_run: bool) -> Erasure:
        async with connect() as client:
            return await client.erase_customer(**customer, dry_run=dry_run)

    if dry_run or not yes:
        found = asyncio.run(send(dry_run=True))
        _show("This would erase", found)
        if dry_run or not (found.runs or found.sessions):
            return
        click.confirm("Erase them for good?", abort=True)
    _show("Erased", asyncio.run(send(dry_run=False)))
