"""Opening the database, and lending connections."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import asyncpg

from sayso.domain.caller import SYSTEM, Caller
from sayso.errors import SaysoError
from sayso.settings import Settings
from sayso.store.connection import OUTAGE, Db
from sayso.store.encryption import admit_keys, connection_name
from sayso.store.migrate import migrate
from sayso.store.vault import Vault

# Every statement finds its rows through an index, so one plan serves every call, and stays good
# when a table has grown since it was last analysed. Planning each call costs more than running it.
_PLANNER = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"


@contextmanager
def connecting(variable: str) -> Iterator[None]:
    """Explain a first connection that fails. `variable` holds its URL."""
    try:
        yield
    except ValueError:  # its text may quote the password
        raise SaysoError(
            f"{variable} must look like postgresql://user:password@host/name."
        ) from None
    except (*OUTAGE, asyncpg.PostgresError) as error:
        raise SaysoError(f"Cannot connect to PostgreSQL: {error}. Check {variable}.") from None


async def _set_planner(connection: Any) -> None:
    await connection.execute(_PLANNER)


async def _no_reset(_connection: object) -> None:
    """No request leaves state on a connection, so it needs no reset on release."""


@dataclass(kw_only=True)
class Store:
    pool: "asyncpg.Pool[asyncpg.Record]"
    dsn: str
    settings: Settings
    vault: Vault

    @classmethod
    @asynccontextmanager
    async def open(cls, dsn: str, settings: Settings) -> AsyncIterator[Self]:
        """Connect and migrate."""
        vault = Vault(settings.encryption_keys)
        behind_a_pooler = settings.listen_url is not None
        with connecting("SAYSO_DATABASE_URL"):
            pool = await asyncpg.create_pool(
                dsn,
                min_size=1,
                max_size=settings.pool_size,
                # A pooler would pass a setting on to its other clients.
                init=None if behind_a_pooler else _set_planner,
                reset=_no_reset,
                timeout=5,
                command_timeout=60,
                statement_cache_size=500,
                server_settings={"application_name": connection_name(vault)},
            )
        try:
            store = cls(pool=pool, dsn=dsn, settings=settings, vault=vault)
            async with store.connect() as db:
                await migrate(db)
                await admit_keys(db)
            yield store
        finally:
            pool.terminate()

    @asynccontextmanager
    async def connect(self, caller: Caller = SYSTEM) -> AsyncIterator[Db]:
        async with self.pool.acquire(timeout=10) as connection:
            yield Db(connection=connection, caller=caller, settings=self.settings, vault=self.vault)
