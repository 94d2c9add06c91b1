"""Erasing content: on request, and once the retention has passed."""

from sayso.domain import views
from sayso.domain.runs import endings
from sayso.domain.sessions import session_rules
from sayso.store.core import idempotency
from sayso.store.core.load import RUN, SESSION, Loaded, load, lock
from sayso.store.core.perform import Decided, once, perform, save, save_change, showing_run
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.runs import Run
from sayso.wire.sessions import Session

_UNERASED = "SELECT id FROM runs WHERE ended_at IS NOT NULL AND erased_at IS NULL"
_CUTOFF = "now() - make_interval(secs => :seconds)"

_OF_SESSION = Statement(
    "a session's unerased runs",
    f"{_UNERASED} AND session_id = :session_id ORDER BY number FOR NO KEY UPDATE",
)
_PAST_RETENTION = Statement(
    "runs past the retention",
    f"{_UNERASED} AND ended_at < {_CUTOFF} AND id <> ALL (:but) ORDER BY ended_at LIMIT 2000",
)
_FORGET_DELIVERIES = Statement(
    "forget old deliveries",
    f"""DELETE FROM deliveries WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM deliveries WHERE status = 'delivered' AND created_at < {_CUTOFF}
            LIMIT 50000 FOR UPDATE SKIP LOCKED))""",
)


async def erase_run(db: Db, run_id: str) -> Run:
    def decide(loaded: Loaded) -> Decided[Run]:
        return showing_run(endings.erase(loaded.run, loaded.context))

    return await perform(db, RUN.of(run_id=run_id), decide)


async def erase_session(db: Db, name: str) -> Session:
    """Its runs go too: their snapshots and steps hold the same conversation."""
    target = SESSION.of(session_name=name)

    async def try_once() -> Session:
        async with db.transaction():
            await lock(db, target)
            loaded = await load(db, target)
            change = session_rules.erase(loaded.session, loaded.found_run, loaded.context)
            for run_id in await db.values(_OF_SESSION, session_id=loaded.session.id):
                record = (await load(db, RUN.of(run_id=run_id))).run
                await save_change(db, endings.erase(record, loaded.context))
            await idempotency.erase_about(db, name)
            return await save(db, Decided(change=change, reply=views.session_after(change)))

    return await once(db, try_once)


async def past_retention(db: Db, *, but: list[str]) -> list[str]:
    """Some of the runs that ended longer ago than the retention."""
    days = db.settings.retention_days
    return await db.values(_PAST_RETENTION, seconds=days * 86400, but=but) if days else []


async def forget_old_deliveries(db: Db) -> None:
    if days := db.settings.retention_days:
        await db.execute(_FORGET_DELIVERIES, seconds=days * 86400)
