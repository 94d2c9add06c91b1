"""Commands that work on the database itself, with no key and no server."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import click

from sayso.cli.options import Group
from sayso.errors import SaysoError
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

    settings = Settings.from_env()
    where = "SAYSO_DATABASE_URL" if settings.database_url else str(settings.home_path)
    # An empty one would be made, and the old key then dropped while the real one needs it.
    if not (settings.database_url or (settings.home_path / "postgres" / "data").exists()):
        raise SaysoError(f"There is no database in {where}. Set SAYSO_DATABASE_URL or SAYSO_HOME.")
    click.echo(
        f"Encrypted {on_database(rotate, transaction=False)} values in the database of {where}. "
        "Only the first key is needed there from now on."
    )
