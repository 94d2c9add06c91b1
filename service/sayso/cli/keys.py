"""Keys are managed on the database itself, so that the first one needs no key and no server."""

from typing import Any, TypeVar

import click
import msgspec
from msgspec import UNSET

from sayso.cli.database import on_database
from sayso.cli.options import Amount, Group, choice, json_option, limit_changes
from sayso.cli.output import say_json, table, when
from sayso.errors import SaysoError
from sayso.wire.keys import Key, KeyChange, NewKey, Role

T = TypeVar("T")


def _store() -> Any:
    from sayso.store.identity import keys

    return keys


@click.group(cls=Group)
def keys() -> None:
    """Manage keys, on the database of SAYSO_DATABASE_URL or SAYSO_HOME."""


def _checked(fields: dict[str, Any], type: type[T]) -> T:
    given = {name: value for name, value in fields.items() if value is not UNSET}
    try:
        return msgspec.convert(given, type)
    except msgspec.ValidationError:
        raise SaysoError(
            "A name, group, agent or tenant has 1 to 200 characters, "
            "none of them a control character."
        ) from None


def _show_list(found: list[Key]) -> None:
    rows = (
        (
            key.name,
            key.role,
            *(", ".join(names or []) for names in (key.groups, key.agents, key.tenants)),
            when(key.revoked_at),
        )
        for key in found
    )
    table(("NAME", "ROLE", "GROUPS", "AGENTS", "TENANTS", "REVOKED"), rows, "No keys.")


_groups = click.option(
    "--group", "groups", multiple=True, help="A group that rules can ask for. Repeatable."
)
_agents = click.option(
    "--agent", "agents", multiple=True, help="Limit the key to this agent. Repeatable."
)
_tenants = click.option(
    "--tenant", "tenants", multiple=True, help="Limit the key to this tenant. Repeatable."
)


@keys.command()
@click.argument("name")
@click.option(
    "--role",
    type=choice(Role),
    required=True,
    help="A worker runs agents, a reviewer decides, an auditor reads, an app is a web tier, "
    "an admin does all.",
)
@_groups
@_agents
@_tenants
def create(name: str, role: str, **lists: tuple[str, ...]) -> None:
    """Print a new key. It cannot be shown again."""
    fields = {field: [each.strip() for each in names] or UNSET for field, names in lists.items()}
    new = _checked({"name": name.strip(), "role": role, **fields}, NewKey)
    click.echo(on_database(lambda db: _store().create(db, new)).key)


@keys.command()
@click.argument("name")
@_groups
@_agents
@_tenants
@click.option("--no-groups", is_flag=True, help="Take it out of all groups.")
@click.option("--all-agents", is_flag=True, help="Take the limit to some agents away.")
@click.option("--all-tenants", is_flag=True, help="Take the limit to some tenants away.")
def update(
    name: str,
    groups: tuple[str, ...],
    agents: tuple[str, ...],
    tenants: tuple[str, ...],
    no_groups: bool,
    all_agents: bool,
    all_tenants: bool,
) -> None:
    """Replace a key's groups, agents or tenants. What you do not name stays."""
    if groups and no_groups:
        raise click.UsageError("Give --group or --no-groups, not both.")
    fields = {
        "groups": [each.strip() for each in groups] if groups or no_groups else UNSET,
        "agents": limit_changes("agent", agents, all_agents),
        "tenants": limit_changes("tenant", tenants, all_tenants),
    }
    change = _checked(fields, KeyChange)
    _show_list([on_database(lambda db: _store().update(db, name, change))])


@keys.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List keys, without their secrets."""
    from sayso.store.queries.listing import Window

    found = on_database(lambda db: _store().search(db, Window(limit=1_000_000))).items
    if as_json:
        say_json(found)
    else:
        _show_list(found)


@keys.command()
@click.argument("name")
@click.option(
    "--overlap",
    type=Amount(0, 30 * 86400),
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
