"""A background job that goes on whatever happens to one of its rows, or to another job."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable

import asyncpg
import structlog

from sayso.server import metrics
from sayso.store.db.connection import OUTAGE, Db
from sayso.store.db.pool import Store

log = structlog.get_logger()
_SET_ASIDE_SECONDS = 300
_DEAD_AFTER_SECONDS = 120
_DEAD_AFTER_FAILURES = 3


def report_bad_row(task: str, row_id: str) -> None:
    """Call this while handling the exception, and keep the row aside for a while."""
    log.exception("row_set_aside", job=task, row=row_id)
    metrics.failed_rows.labels(task).inc()


class Job:
    """Subclasses give `name`, `pause_seconds` and `work`."""

    name: str
    pause_seconds = 0.5

    def __init__(self, store: Store) -> None:
        self.store = store
        self._worked_at = time.monotonic()
        self._failures = 0
        self._set_aside_until: dict[str, float] = {}
        metrics.failed_rows.labels(self.name)

    async def work(self) -> None:
        raise NotImplementedError

    async def pause(self) -> None:
        await asyncio.sleep(self.pause_seconds)

    @property
    def is_dead(self) -> bool:
        is_hung = time.monotonic() - self._worked_at > _DEAD_AFTER_SECONDS
        return is_hung or self._failures >= _DEAD_AFTER_FAILURES

    @property
    def set_aside(self) -> list[str]:
        """The rows that failed lately. They are tried again after five minutes."""
        now = time.monotonic()
        self._set_aside_until = {row: at for row, at in self._set_aside_until.items() if at > now}
        return list(self._set_aside_until)

    def row_failed(self, row_id: str) -> None:
        """Call this while handling the exception."""
        report_bad_row(self.name, row_id)
        self._set_aside_until[row_id] = time.monotonic() + _SET_ASIDE_SECONDS

    async def for_each(
        self, db: Db, row_ids: Iterable[str], act: Callable[[Db, str], Awaitable[object]]
    ) -> None:
        for row_id in row_ids:
            try:
                await act(db, row_id)
            except asyncpg.LockNotAvailableError:
                log.warning("row_locked", job=self.name, row=row_id)
            except OUTAGE:
                raise
            except Exception:
                self.row_failed(row_id)
            self._worked_at = time.monotonic()

    async def run(self) -> None:
        while True:
            structlog.contextvars.clear_contextvars()
            try:
                await self.work()
                self._failures = 0
            except OUTAGE as error:
                self.store.watchdog.disturbed_at = time.monotonic()
                log.warning("database_unavailable", job=self.name, error=repr(error))
            except Exception:
                self._failures += 1
                log.exception("job_failed", job=self.name)
            self._worked_at = time.monotonic()
            await self.pause()
