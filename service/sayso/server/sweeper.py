"""What happens with the passing of time. Every replica sweeps; row locks keep them apart."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

import structlog

from sayso.store import erasure, events, offers, recovery, replies, sign_ins, votes
from sayso.store.db import OUTAGE, Store, Tx

log = structlog.get_logger()

_TICK = 0.5
_TIDY_EVERY = 10
# After a start or an outage, workers get this long to renew the leases that ran out meanwhile.
_GRACE = 3


async def _drain(store: Store, job: Callable[[Tx], Awaitable[bool]], most: int = 200) -> None:
    for _ in range(most):
        async with store.write() as tx:
            if not await job(tx):
                return


async def sweep(store: Store) -> None:
    up_since, tidied = time.monotonic(), -math.inf
    while True:
        began = time.monotonic()
        structlog.contextvars.clear_contextvars()
        try:
            await _drain(store, votes.expire_overdue)
            if time.monotonic() - began > _GRACE:  # the database stalled, and with it the heartbeats
                up_since = time.monotonic()
            if time.monotonic() - up_since > _GRACE:
                await _drain(store, recovery.expire_lease)
            if began - tidied > _TIDY_EVERY:
                tidied = began
                async with store.read() as tx:
                    await events.place(tx)
                    await replies.forget_old(tx)
                    await offers.forget_old(tx)
                    await sign_ins.forget_old(tx)
                await _drain(store, erasure.apply_retention, most=20)
        except OUTAGE as error:
            up_since = time.monotonic()
            log.warning("database_unavailable", error=repr(error))
        except Exception:
            log.exception("sweep_failed")
        await asyncio.sleep(_TICK)
