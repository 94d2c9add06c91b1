"""`sayso people`."""

import click

from sayso.cli.options import Group
from sayso.cli.output import say, table, when
from sayso.cli.running import api
from sayso.client import Client
from sayso.wire.keys import Person


def _show_list(found: list[Person]) -> None:
    rows = (
        (
            each.name,
            "disabled" if each.disabled else "enabled",
            "yes" if each.has_key else "no",
            when(each.last_sign_in_at),
            each.role,
            ", ".join(each.groups),
            each.id,
        )
        for each in found
    )
    table(("NAME", "STATE", "KEY", "LAST SIGN-IN", "ROLE", "GROUPS", "ID"), rows, "Nobody yet.")


def _show(person: Person) -> None:
    say(f"{person.name} is {'disabled' if person.disabled else 'enabled'}.")


@click.group(cls=Group)
def people() -> None:
    """Manage who decides calls. Needs an admin key."""


@people.command("list")
@api(_show_list)
async def list_people(client: Client) -> list[Person]:
    """List those who have signed in, or hold a reviewer or admin key."""
    return [person async for person in client.list_people()]


@people.command()
@click.argument("name")
@api(_show)
async def disable(client: Client, name: str) -> Person:
    """End a person's sign-ins, stop their key, and void their votes on pending calls.

    NAME may be their id.
    """
    return await client.disable_person(name.strip())


@people.command()
@click.argument("name")
@api(_show)
async def enable(client: Client, name: str) -> Person:
    """Let a person in again. Their earlier votes stay void."""
    return await client.enable_person(name.strip())
