"""The pool, and the transaction that every store function is handed."""

import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import asyncpg
import structlog

from sayso.errors import ApiError, SaysoError
from sayso.settings import Settings
from sayso.store.encryption import admit_keys, connection_name
from sayso.store.migrate import migrate
from sayso.store.vault import Vault
from sayso.wire.base import Object, encode
from sayso.wire.keys import Role

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
Row: TypeAlias = asyncpg.Record

CHANNEL = "sayso"
# What a database that is down, restarting or overloaded looks like from here.
OUTAGE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.ObjectNotInPrerequisiteStateError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.IdleInTransactionSessionTimeoutError,
)

# The timeout frees the rows of a replica that froze in mid-transaction. Writes find their rows by key, so one plan
# serves every call; left to itself, PostgreSQL spends more time planning _PUBLISH than running it.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL plan_cache_mode = force_generic_plan"""

# Write a transaction's events, numbered within their (locked) run, queue their deliveries, and wake the replicas.
_PUBLISH = f"""
WITH new AS (
    SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[])
    WITH ORDINALITY AS new (id, type, actor, run_id, data, agent, only_for, n)
), written AS (
    INSERT INTO events (id, type, actor, run_id, data, sequence)
    SELECT id, type, actor, run_id, data, CASE WHEN run_id IS NOT NULL THEN
        row_number() OVER (PARTITION BY run_id ORDER BY n)
        + (SELECT coalesce(max(sequence), 0) FROM events WHERE run_id = new.run_id) END
    FROM new ORDER BY n
), queued AS (
    INSERT INTO deliveries (webhook_id, event_id)
    SELECT w.id, new.id FROM new JOIN webhooks w ON coalesce(w.id = only_for,
        w.events && ARRAY[type, split_part(type, '.', 1) || '.*', '*'] AND (w.agents IS NULL OR agent = ANY (w.agents)))
    ORDER BY n FOR KEY SHARE OF w
    RETURNING 1
)
SELECT pg_notify('{CHANNEL}', signal) FROM unnest($8::text[]) AS signal
UNION ALL SELECT pg_notify('{CHANNEL}', '{{"deliveries": true}}') WHERE EXISTS (SELECT FROM queued)
"""


def new_id(prefix: str) -> str:
    """Time first, so that new rows share index pages."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role = "admin"
    groups: list[str] = field(default_factory=list)
    agents: list[str] | None = None

    def may_run(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    def require_agent(self, agent: str) -> None:
        if not self.may_run(agent):
            raise ApiError("forbidden", f"This key is limited to other agents than {agent!r}.")


# No key's name has a colon, so nobody can pose as the service or as a rule.
SYSTEM = Caller("sayso:system")


@dataclass
class Tx:
    db: "Connection"
    caller: Caller
    settings: Settings
    vault: Vault
    _events: list[tuple[str | None, ...]] = field(default_factory=list)
    _signals: dict[str | None, Object] = field(default_factory=dict)

    async def one(self, sql: str, *args: Any) -> Row:
        """The row of a statement that always gives one."""
        return (await self.db.fetch(sql, *args))[0]

    def emit(self, type: str, run: Row | None = None, actor: str | None = None, /, **data: Any) -> str:
        """Add an event to this transaction and give its id. `run` must be locked, and as it is after the change."""
        run_id, signal = None, {}
        if run is not None:
            run_id = run["id"]
            structlog.contextvars.bind_contextvars(run_id=run_id)
            data = {"run_id": run_id, "agent": run["agent"], "session_id": run["session_id"], **data}
            signal = {key: run[key] for key in ("id", "status", "agent", "agent_version", "schema_version")}
        id, only_for = new_id("evt"), data["webhook_id"] if type == "webhook.test" else None
        self._events.append(
            (id, type, actor or self.caller.name, run_id, encode(data).decode(), data.get("agent"), only_for)
        )
        self._signals[run_id] = signal
        return id

    async def publish(self) -> None:
        if self._events:
            signals = [encode(signal).decode() for signal in self._signals.values()]
            await self.db.execute(_PUBLISH, *zip(*self._events, strict=True), signals)
            self._events.clear()


@contextmanager
def connecting(variable: str) -> Iterator[None]:
    """Explain a first connection that fails. `variable` holds its URL."""
    try:
        yield
    except ValueError:  # its text may quote the password
        raise SaysoError(f"{variable} must look like postgresql://user:password@host/name.") from None
    except (*OUTAGE, asyncpg.PostgresError) as error:
        raise SaysoError(f"Cannot connect to PostgreSQL: {error}. Check {variable}.") from None


async def _no_reset(_connection: object) -> None:
    """Nothing here sets session state, so a connection needs no reset query on release."""


class Store:
    def __init__(self, pool: "asyncpg.Pool[Row]", dsn: str, settings: Settings, vault: Vault) -> None:
        self.pool = pool
        self.dsn = dsn
        self.settings = settings
        self.vault = vault

    @classmethod
    @asynccontextmanager
    async def open(cls, dsn: str, settings: Settings) -> AsyncIterator[Self]:
        """Connect and migrate."""
        vault = Vault(settings.encryption_keys)
        with connecting("SAYSO_DATABASE_URL"):
            pool = await asyncpg.create_pool(
                dsn,
                min_size=1,
                max_size=settings.pool_size,
                reset=_no_reset,
                timeout=5,
                command_timeout=60,
                server_settings={"application_name": connection_name(vault)},
            )
        try:
            store = cls(pool, dsn, settings, vault)
            async with store.read() as tx:
                await migrate(tx.db)
                await admit_keys(tx)
            yield store
        finally:
            pool.terminate()

    @asynccontextmanager
    async def read(self, caller: Caller = SYSTEM) -> AsyncIterator[Tx]:
        """A connection without a transaction: each statement stands alone."""
        async with self.pool.acquire(timeout=10) as db:
            yield Tx(db, caller, self.settings, self.vault)

    @asynccontextmanager
    async def write(self, caller: Caller = SYSTEM) -> AsyncIterator[Tx]:
        """One state change, committed together with its events."""
        async with self.read(caller) as tx:
            await tx.db.execute(_BEGIN)
            try:
                yield tx
                await tx.publish()
            except Exception:
                with suppress(*OUTAGE):
                    await tx.db.execute("ROLLBACK")
                raise
            await tx.db.execute("COMMIT")
