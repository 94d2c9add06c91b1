"""Opening the database, and lending connections."""

import asyncio
import re
import ssl
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Self

import asyncpg

from sayso.domain.caller import SYSTEM, Caller
from sayso.errors import SaysoError
from sayso.settings import Settings
from sayso.store.content.encryption import admit_keys, connection_name
from sayso.store.content.vault import Vault
from sayso.store.core import continuity
from sayso.store.core.perform import leave_mark
from sayso.store.db import poolers
from sayso.store.db.connection import LOCK_SECONDS, OUTAGE, Db, answer_on
from sayso.store.db.database_url import for_asyncpg
from sayso.store.db.marks import Marks
from sayso.store.db.migrate import migrate, require_known
from sayso.store.db.watchdog import STATEMENT_SECONDS, Watchdog

# Every statement finds its rows through an index, so one plan serves every call, and stays good
# when a table has grown since it was last analysed. Planning each call costs more than running it.
# Such a plan does not know its LIMIT, and would start parallel workers to read one page.
_SESSION = f"""
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
SET max_parallel_workers_per_gather = 0;
SET default_transaction_isolation = 'read committed';
SET statement_timeout = '{STATEMENT_SECONDS}s'; SET lock_timeout = '{LOCK_SECONDS}s'
"""
# asyncpg looks each of these up when it first meets it, and cannot do so inside a row. It switches
# JIT off for that, which behind a pooler works only in a transaction. With JIT it takes seconds.
_ARRAY_TYPES = "SELECT '{}'::timestamptz[], '{}'::bytea[], '{}'::bigint[], '{}'::int[]"
_CONNECT_SECONDS = 5
_POOL_SECONDS = 10
_SIGN_OFF_SECONDS = 2
_STATEMENTS_KEPT = 500
_DISK_FULL_SECONDS = 30
# Background work has connections of its own, so that it takes none from requests.
_BACKGROUND_POOL_SIZE = 3


@contextmanager
def connecting(variable: str) -> Iterator[None]:
    """Explain a first connection that fails. `variable` holds its URL."""
    try:
        yield
    except asyncpg.TargetServerAttributeNotMatched:
        raise SaysoError(f"{variable} leads to a read-only server. Name the primary.") from None
    except ssl.SSLCertVerificationError as error:
        raise SaysoError(
            f"PostgreSQL's certificate was refused: {error.verify_message}. "
            f"Name the provider's certificate file as sslrootcert in {variable}."
        ) from None
    except ValueError as error:
        if re.match("`?(ssl|target_session_attrs|root certificate)", str(error)):
            raise SaysoError(f"{variable} is not valid: {error}") from None
        raise SaysoError(  # any other text may quote the password
            f"{variable} must look like postgresql://user:password@host/name, "
            "with any of @ : / ? # in the password percent-encoded."
        ) from None
    except (*OUTAGE, asyncpg.PostgresError) as error:
        if "unsupported startup parameter" in str(error):
            raise SaysoError(f"{variable} has an {error}. {poolers.SET_IT_ON_THE_ROLE}") from None
        cause = str(error) or f"no answer in {_CONNECT_SECONDS} s"
        raise SaysoError(f"Cannot connect to PostgreSQL: {cause}. Check {variable}.") from None


async def _connect_alone(dsn: str) -> Any:
    return await asyncpg.connect(dsn, timeout=_CONNECT_SECONDS, statement_cache_size=0)


async def _no_reset(_connection: object) -> None:
    """No request leaves state on a connection, so it needs no reset on release."""


class Store:
    """Use `Store.open`."""

    def __init__(self, dsn: str, settings: Settings, *, statements_kept: int) -> None:
        self.dsn = dsn
        self._statements_kept = statements_kept
        self.settings = settings
        self.vault = Vault(settings.encryption_keys)
        self.watchdog = Watchdog(lambda: _connect_alone(dsn))
        self._marks = Marks(connections=settings.pool_size + _BACKGROUND_POOL_SIZE)
        self._disk_counts_as_full_until = 0.0
        self._pool = self._new_pool(settings.pool_size)
        self._background_pool = self._new_pool(_BACKGROUND_POOL_SIZE)

    def _new_pool(self, size: int) -> "asyncpg.Pool[asyncpg.Record]":
        return asyncpg.create_pool(
            self.dsn,
            min_size=0,
            max_size=size,
            init=self._prepare,
            reset=_no_reset,
            timeout=_CONNECT_SECONDS,
            statement_cache_size=self._statements_kept,
            server_settings={"application_name": connection_name(self.vault)},
        )

    async def _prepare(self, connection: Any) -> None:
        self.watchdog.connections.add(connection)
        await connection.execute("BEGIN", timeout=_CONNECT_SECONDS)
        await answer_on(connection, connection.fetchval(_ARRAY_TYPES, timeout=_CONNECT_SECONDS))
        await connection.execute("COMMIT", timeout=_CONNECT_SECONDS)
        # A transaction pooler would pass a setting on to its other clients.
        if self.settings.listen_url is None:
            await connection.execute(_SESSION, timeout=_CONNECT_SECONDS)

    @classmethod
    @asynccontextmanager
    async def open(cls, dsn: str, settings: Settings) -> AsyncIterator[Self]:
        """Connect and migrate."""
        dsn = for_asyncpg(dsn, "SAYSO_DATABASE_URL")
        with connecting("SAYSO_DATABASE_URL"):
            first = await _connect_alone(dsn)
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    await poolers.require_search_path(first, dsn)
                    can_prepare = await poolers.keeps_prepared_statements(
                        first, lambda: _connect_alone(dsn)
                    )
            finally:
                first.terminate()
        store = cls(dsn, settings, statements_kept=_STATEMENTS_KEPT if can_prepare else 0)
        pools = [await store._pool, await store._background_pool]
        watching = None
        try:
            async with store.connect() as db:
                await migrate(db)  # this may take any time, so nothing watches it
                await admit_keys(db)
            watching = asyncio.create_task(store.watchdog.run())
            yield store
        finally:
            await store._sign_off()
            if watching:
                watching.cancel()
                await asyncio.wait([watching])
            for pool in pools:
                pool.terminate()

    async def _sign_off(self) -> None:
        if self._marks.server is None:
            return
        with suppress(*OUTAGE, asyncpg.PostgresError, SaysoError):
            async with asyncio.timeout(_SIGN_OFF_SECONDS), self.connect() as db:
                await leave_mark(db)
                await continuity.leave(db)

    @property
    def is_disk_full(self) -> bool:
        """Whether a write has lately failed for lack of room."""
        return time.monotonic() < self._disk_counts_as_full_until

    @asynccontextmanager
    async def connect(
        self, caller: Caller = SYSTEM, *, background: bool = False
    ) -> AsyncIterator[Db]:
        require_known(self.watchdog.schema_version)
        pool = self._background_pool if background else self._pool
        # The pool's own timeout would cost a task each time.
        async with asyncio.timeout(_POOL_SECONDS):
            connection = await pool.acquire()
        try:
            with self._marks.slot() as slot, self._watched(connection):
                db = Db(
                    connection=connection,
                    caller=caller,
                    settings=self.settings,
                    vault=self.vault,
                    marks=self._marks,
                    slot=slot,
                )
                self.watchdog.borrowers.add(db)
                try:
                    yield db
                finally:
                    self.watchdog.borrowers.discard(db)
        finally:
            await pool.release(connection, timeout=_POOL_SECONDS)

    @contextmanager
    def _watched(self, connection: Any) -> Iterator[None]:
        try:
            yield
        except asyncpg.ReadOnlySQLTransactionError:
            self.watchdog.replace_all("the server is read-only")
            raise
        except asyncpg.DiskFullError:
            self._disk_counts_as_full_until = time.monotonic() + _DISK_FULL_SECONDS
            raise
        except asyncio.CancelledError:
            # Releasing it would wait for the statement, on a connection that may be silent.
            with suppress(asyncpg.InterfaceError):
                connection.terminate()
            raise
