"""One request's use of the database."""

import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import asyncpg
from msgspec import Struct

from sayso.domain.caller import Caller
from sayso.domain.change import NewEvent
from sayso.settings import Settings
from sayso.store.content.vault import Vault
from sayso.store.db import scope
from sayso.store.db.marks import Marks, Slot
from sayso.store.db.statement import Statement

T = TypeVar("T")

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

# A request for a row that stays locked gives its connection back after this long.
LOCK_SECONDS = 2
# The last timeout frees the rows of a replica that froze in mid-transaction.
_BEGIN = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '{LOCK_SECONDS}s';
SET LOCAL idle_in_transaction_session_timeout = '8s'
"""


class ChangedMeanwhile(Exception):
    """Another request has changed what this one loaded. It is loaded again."""


class Compute(Protocol):
    """`in_place`, or `asyncio.to_thread` for work that other requests should not wait for."""

    def __call__(self, work: Callable[[], T], /) -> Awaitable[T]: ...


async def in_place(work: Callable[[], T]) -> T:
    return work()


async def answer_on(connection: Any, asking: Awaitable[T]) -> T:
    """asyncpg trips over a connection that was closed between preparing and executing."""
    try:
        return await asking
    except AttributeError:
        if connection.is_closed():
            raise asyncpg.ConnectionDoesNotExistError("the connection was closed") from None
        raise


def new_id(prefix: str) -> str:
    """Time first, so that new rows share index pages."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(8)}"


@dataclass(frozen=True, kw_only=True)
class Repeatable:
    """A request that may come again, and is then to get its first result."""

    # The caller's key, and the Idempotency-Key or what stands for one.
    secret: str
    key: str
    digest: bytes
    # The run or session that it is about, if the URL names one.
    subject: str | None = None


@dataclass(kw_only=True, eq=False)
class Db:
    """A connection, on behalf of a caller. Outside `transaction`, each statement stands alone."""

    connection: "asyncpg.pool.PoolConnectionProxy[asyncpg.Record]"
    caller: Caller
    settings: Settings
    vault: Vault
    marks: Marks
    slot: Slot
    # The hash of the caller's key, if it is only known to have worked earlier. `load` checks it.
    unconfirmed_key: bytes | None = None
    repeatable: Repeatable | None = None
    # Does work whose cost grows with the request's body.
    compute: Compute = in_place
    # Events about keys, rules and webhooks. `perform.transact` saves them.
    announced: list[NewEvent] = field(default_factory=list)

    # When the statement that is under way was sent.
    waiting_since: float | None = None
    _uncommitted_mark: int | None = None

    def note_mark(self, mark: int) -> None:
        """Call this once a statement has written it."""
        if self.connection.is_in_transaction():
            self._uncommitted_mark = mark
        else:
            self.slot.acknowledged = mark

    def announce(
        self,
        type: str,
        data: Struct,
        *,
        only_for: str | None = None,
        agent: str | None = None,
        tenant: str | None = None,
    ) -> NewEvent:
        event = NewEvent(
            id=new_id("evt"),
            type=type,
            actor=self.caller.name,
            data=data,
            only_for=only_for,
            agents=[agent] if agent else [],
            tenant=tenant,
        )
        self.announced.append(event)
        return event

    async def records(self, statement: Statement, /, **arguments: Any) -> list[asyncpg.Record]:
        in_order = statement.in_order(arguments | scope.arguments_for(self.caller))
        return await self._answer(self.connection.fetch(statement.sql, *in_order))

    async def script(self, sql: str) -> None:
        """One or more statements that take no arguments."""
        await self._answer(self.connection.execute(sql))

    async def _answer(self, asking: Awaitable[T]) -> T:
        self.waiting_since = time.monotonic()
        try:
            return await answer_on(self.connection, asking)
        finally:
            self.waiting_since = None

    async def execute(self, statement: Statement, /, **arguments: Any) -> None:
        await self.records(statement, **arguments)

    async def values(self, statement: Statement, /, **arguments: Any) -> list[Any]:
        """The first column."""
        return [record[0] for record in await self.records(statement, **arguments)]

    async def value(self, statement: Statement, /, **arguments: Any) -> Any:
        return next(iter(await self.values(statement, **arguments)), None)

    async def rows(self, row_type: type[T], statement: Statement, /, **arguments: Any) -> list[T]:
        return [row_type(**record) for record in await self.records(statement, **arguments)]

    async def row(self, row_type: type[T], statement: Statement, /, **arguments: Any) -> T | None:
        return next(iter(await self.rows(row_type, statement, **arguments)), None)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Inside another, it is part of that one."""
        if self.connection.is_in_transaction():
            yield
            return
        self._uncommitted_mark = None
        await self.script(_BEGIN)
        try:
            yield
        except Exception:
            with suppress(*OUTAGE):
                await self.script("ROLLBACK")
            raise
        await self.script("COMMIT")
        if self._uncommitted_mark is not None:
            self.note_mark(self._uncommitted_mark)
