"""What happens with the passing of time. Every replica sweeps; revisions keep them apart."""

import asyncio
import math
import time

import structlog

from sayso.store import erasure, events, idempotency, runs, sign_ins, uploads, worker_presence
from sayso.store.connection import OUTAGE, Db
from sayso.store.pool import Store

log = structlog.get_logger()

_TICK = 0.5
_TIDY_EVERY = 10
# After a start or an outage, workers get this long to renew the leases that ran out meanwhile.
_GRACE = 3


async def _tidy(db: Db) -> None:
    await events.place(db)
    await idempotency.forget_old(db)
    await worker_presence.forget_old(db)
    await sign_ins.forget_old(db)
    await uploads.forget_old(db)
    await erasure.forget_old_deliveries(db)
    for run_id in await erasure.past_retention(db):
        await erasure.erase_run(db, run_id)


async def sweep(store: Store) -> None:
    up_since = time.monotonic()
    tidied = -math.inf
    while True:
        began = time.monotonic()
        structlog.contextvars.clear_contextvars()
        try:
            async with store.connect() as db:
                for run_id in await runs.with_overdue_call(db):
                    await runs.pass_deadlines(db, run_id)
                if time.monotonic() - began > _GRACE:
                    # The database stalled, and the heartbeats too.
                    up_since = time.monotonic()
                if time.monotonic() - up_since > _GRACE:
                    for run_id in await runs.with_lapsed_lease(db):
                        await runs.expire_lease(db, run_id)
                if began - tidied > _TIDY_EVERY:
                    tidied = began
                    await _tidy(db)
        except OUTAGE as error:
            up_since = time.monotonic()
            log.warning("database_unavailable", error=repr(error))
        except Exception:
            log.exception("sweep_failed")
        await asyncio.sleep(_TICK)
