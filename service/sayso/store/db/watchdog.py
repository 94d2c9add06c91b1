"""Finding connections that have gone silent, and a server that is read-only or has a newer schema.

Connections are closed, and no statement is cancelled from here: PostgreSQL would report a cancelled
commit as a success before its synchronous standby has it. Its own `statement_timeout` is safe, as
that does not run during a commit.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import asyncpg
import structlog

from sayso.store.db import migrate
from sayso.store.db.connection import OUTAGE, Db

log = structlog.get_logger()
STATEMENT_SECONDS = 10
# By now the server would have ended the statement and said so.
_SILENT_SECONDS = STATEMENT_SECONDS + 2
_TICK = 1
_PROBE_SECONDS = 4
_PROBE = f"SELECT current_setting('transaction_read_only')::bool, ({migrate.NEWEST_APPLIED})"
# A replica that vanishes between the messages of one statement keeps its locks: no timeout of
# PostgreSQL's ends that wait. A session that waits for its client is never inside a commit.
_END_ABANDONED = f"""
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = session_user AND application_name LIKE 'sayso %'
  AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
  AND query_start < now() - interval '{_SILENT_SECONDS} s'
"""
_SECONDS_BETWEEN_SWEEPS = 4


class Watchdog:
    def __init__(self, connect: Callable[[], Awaitable[Any]]) -> None:
        self._connect = connect
        self.connections: WeakSet[Any] = WeakSet()
        self.borrowers: set[Db] = set()
        self.disturbed_at = time.monotonic()
        self.schema_version: str | None = None

    def replace_all(self, cause: str) -> None:
        """What has happened to one connection has usually happened to its neighbours."""
        log.warning("database_connections_replaced", cause=cause)
        self.disturbed_at = time.monotonic()
        for connection in list(self.connections):
            connection.terminate()
        self.connections.clear()

    async def run(self) -> None:
        await asyncio.gather(self._watch_statements(), self._watch_server())

    async def _watch_statements(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            overdue = time.monotonic() - _SILENT_SECONDS
            if any(db.waiting_since and db.waiting_since < overdue for db in self.borrowers):
                self.replace_all(f"a statement got no answer in {_SILENT_SECONDS} s")

    async def _watch_server(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            with suppress(*OUTAGE, asyncpg.PostgresError):
                sentinel = await self._connect()
                try:
                    self.replace_all(await self._until_trouble(sentinel))
                finally:
                    sentinel.terminate()

    async def _until_trouble(self, sentinel: Any) -> str:
        # Noticed a tick late, a short outage would cost the connections that were made after it.
        closed = asyncio.Event()
        sentinel.add_termination_listener(lambda _: closed.set())
        swept_at = time.monotonic()
        try:
            while True:
                probe = await sentinel.fetchrow(_PROBE, timeout=_PROBE_SECONDS)
                is_read_only, self.schema_version = probe
                if is_read_only:
                    return "the server is read-only"
                if time.monotonic() - swept_at >= _SECONDS_BETWEEN_SWEEPS:
                    swept_at = time.monotonic()
                    with suppress(asyncpg.InsufficientPrivilegeError):
                        await sentinel.execute(_END_ABANDONED, timeout=_PROBE_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(closed.wait(), _TICK)
        except OUTAGE as error:
            return type(error).__name__
