"""What happens with the passing of time. Every replica does it; revisions keep them apart."""

import time

from sayso.server.jobs.job import Job
from sayso.store.commands import budgets, erasure, run_control, stops
from sayso.store.content import search_index, uploads
from sayso.store.core import chain, continuity, idempotency
from sayso.store.core.perform import leave_mark
from sayso.store.db.connection import Db
from sayso.store.db.pool import Store
from sayso.store.delivery import slack
from sayso.store.identity import sign_ins
from sayso.store.queries import worker_presence

# After a start, an outage or a stall, workers get this long to renew the leases that ran out.
_GRACE_SECONDS = 3


class Deadlines(Job):
    name = "deadlines"

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            due = await run_control.with_overdue_call(db, but=self.set_aside)
            await self.for_each(db, due, run_control.pass_deadlines)


class Leases(Job):
    name = "leases"
    _looked_at = 0.0

    def _is_steady(self) -> bool:
        """If this job was held up, so were the heartbeats."""
        watchdog = self.store.watchdog
        now = time.monotonic()
        if now - self._looked_at > _GRACE_SECONDS:
            watchdog.disturbed_at = now
        self._looked_at = now
        return now - watchdog.disturbed_at > _GRACE_SECONDS

    async def _expire(self, db: Db, run_id: str) -> None:
        await run_control.expire_lease(db, run_id, only_if=self._is_steady)

    async def work(self) -> None:
        # Not in the background pool: a wait for that would pass for a stall of the database.
        async with self.store.connect() as db:
            lapsed = await run_control.with_lapsed_lease(db, but=self.set_aside)
            if self._is_steady():
                await self.for_each(db, lapsed, self._expire)


class Marking(Job):
    """Shows that this replica is running. After a failover, the others then wait for its word."""

    name = "marks"
    pause_seconds = 1

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            await leave_mark(db)


class Waits(Job):
    name = "waiting runs"

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            while await stops.let_runs_go_on(db):
                pass


class Doubts(Job):
    name = "runs after a restore"

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            due = await stops.runs_to_doubt(db, but=self.set_aside)
            await self.for_each(db, due, stops.put_in_doubt)
        self.pause_seconds = 0.01 if due else 5


class Charges(Job):
    name = "budgets"

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            self.pause_seconds = 0.01 if await budgets.sweep(db) else 2


class Chaining(Job):
    name = "audit trail"
    pause_seconds = 1

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            await chain.catch_up(db)


class Indexing(Job):
    name = "search index"

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            self.pause_seconds = 0.01 if await search_index.index_earlier_runs(db) else 10


class Retention(Job):
    name = "retention"
    pause_seconds = 10

    async def work(self) -> None:
        async with self.store.connect(background=True) as db:
            await self.for_each(
                db, await erasure.past_retention(db, but=self.set_aside), erasure.erase_run
            )


class Tidying(Job):
    name = "tidying"
    pause_seconds = 10

    async def work(self) -> None:
        chores = {
            "Slack clicks": slack.forget_old_clicks,
            "replies": idempotency.forget_old,
            "workers": worker_presence.forget_old,
            "marks": continuity.forget_old,
            "sign-ins": sign_ins.forget_old,
            "uploads": uploads.forget_old,
            "deliveries": erasure.forget_old_deliveries,
        }
        due = [name for name in chores if name not in self.set_aside]
        async with self.store.connect(background=True) as db:
            await self.for_each(db, due, lambda db, name: chores[name](db))


def jobs(store: Store) -> list[Job]:
    of_the_gate = (Marking, Waits, Doubts, Charges)
    others = (Deadlines, Leases, Chaining, Indexing, Retention, Tidying)
    return [job(store) for job in (*of_the_gate, *others)]
