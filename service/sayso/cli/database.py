"""Commands that work on the database itself, with no key and no server."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import click

from sayso.cli.common import Group
from sayso.settings import Settings

if TYPE_CHECKING:
    from sayso.store.db import Tx

T = TypeVar("T")


def on_database(work: Callable[["Tx"], Awaitable[T]], *, transaction: bool = True) -> T:
    from sayso.server.cluster import database
    from sayso.store.db import Caller, Store

    async def main(dsn: str) -> T:
        async with (
            Store.open(dsn, settings) as store,
            (store.write if transaction else store.read)(Caller("sayso:cli")) as tx,
        ):
            return await work(tx)

    settings = Settings.from_env()
    with database(settings) as dsn:
        return asyncio.run(main(dsn))


@click.group(cls=Group)
def encryption() -> None:
    """Encryption at rest, on the database of SAYSO_DATABASE_URL or SAYSO_HOME."""


@encryption.command()
def rotate() -> None:
    """Encrypt all content with the first key in SAYSO_ENCRYPTION_KEY. Servers can keep running."""
    from sayso.store.encryption import rotate

    click.echo(f"Encrypted {on_database(rotate, transaction=False)} values. Only the first key is needed from now on.")
