"""Commands that work on the database itself, with no key and no server."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import click

from sayso.cli.options import Group
from sayso.settings import Settings

if TYPE_CHECKING:
    from sayso.store.db.connection import Db

T = TypeVar("T")


def on_database(work: Callable[["Db"], Awaitable[T]], *, transaction: bool = True) -> T:
    from sayso.domain.caller import Caller
    from sayso.server.embedded.cluster import database
    from sayso.store.core.perform import transact
    from sayso.store.db.pool import Store

    async def main(dsn: str) -> T:
        async with Store.open(dsn, settings) as store, store.connect(Caller("sayso:cli")) as db:
            return await (transact(db, work) if transaction else work(db))

    settings = Settings.from_env()
    with database(settings) as dsn:
        return asyncio.run(main(dsn))


@click.group(cls=Group)
def encryption() -> None:
    """Encryption at rest, on the database of SAYSO_DATABASE_URL or SAYSO_HOME."""


@encryption.command()
def rotate() -> None:
    """Encrypt all content with the first key in SAYSO_ENCRYPTION_KEY. Servers can keep running."""
    from sayso.store.content.encryption import rotate

    click.echo(
        f"Encrypted {on_database(rotate, transaction=False)} values. "
        "Only the first key is needed from now on."
    )
