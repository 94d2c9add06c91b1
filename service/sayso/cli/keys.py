"""Keys are managed on the database itself, so that the first one needs no key and no server."""

import json
from typing import Any

import click
import msgspec

from sayso.cli.database import on_database
from sayso.cli.options import Group, choice, json_option
from sayso.cli.output import table, when
from sayso.errors import SaysoError
from sayso.wire.keys import NewKey, Role


def _store() -> Any:
    from sayso.store.identity import keys

    return keys


@click.group(cls=Group)
def keys() -> None:
    """Manage keys, on the database of SAYSO_DATABASE_URL or SAYSO_HOME."""


@keys.command()
@click.argument("name")
@click.option(
    "--role",
    type=choice(Role),
    required=True,
    help="A worker runs agents, a reviewer decides, an app is a web tier, an admin does all.",
)
@click.option(
    "--group", "groups", multiple=True, help="A group that rules can ask for. Repeatable."
)
@click.option("--agent", "agents", multiple=True, help="Limit the key to this agent. Repeatable.")
def create(name: str, role: str, groups: tuple[str, ...], agents: tuple[str, ...]) -> None:
    """Print a new key. It cannot be shown again."""
    fields = {
        "groups": [each.strip() for each in groups],
        "agents": [each.strip() for each in agents] or None,
    }
    try:
        new = msgspec.convert({"name": name.strip(), "role": role, **fields}, NewKey)
    except msgspec.ValidationError:
        raise SaysoError(
            "A name, group or agent has 1 to 200 characters, none of them a control character."
        ) from None
    click.echo(on_database(lambda db: _store().create(db, new)).key)


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List keys, without their secrets."""
    from sayso.store.queries.listing import Window

    found = on_database(lambda db: _store().search(db, Window(limit=1_000_000))).items
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(found), indent=2))
    else:
        rows = (
            (k.name, k.role, ", ".join(k.groups), ", ".join(k.agents or []), when(k.revoked_at))
            for k in found
        )
        table(("NAME", "ROLE", "GROUPS", "AGENTS", "REVOKED"), rows, "No keys.")


@keys.command()
@click.argument("name")
@click.option(
    "--overlap",
    type=click.FloatRange(0, 30 * 86400),
    default=0,
    help="Seconds that the old secret still works.",
)
def rotate(name: str, overlap: float) -> None:
    """Print a new secret for a key. The old one stops working, at once or after --overlap."""
    click.echo(on_database(lambda db: _store().rotate(db, name, overlap)).key)


@keys.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Revoke a key for good."""
    click.echo(f"Revoked {on_database(lambda db: _store().revoke(db, name)).name}.")
