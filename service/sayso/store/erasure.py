"""Erasing content. Who asked, who decided, on which tool and digest, and when, all stay."""

from collections.abc import Sequence

from sayso.errors import ApiError
from sayso.store import runs, sessions
from sayso.store.db import Row, Tx
from sayso.store.history import History
from sayso.wire.runs import Run
from sayso.wire.sessions import Session

_ERASE = """
WITH calls AS (UPDATE approvals SET call = NULL WHERE run_id = ANY ($1) RETURNING id),
     notes AS (UPDATE votes SET note = NULL WHERE approval_id IN (SELECT id FROM calls)),
     bodies AS (UPDATE steps SET body = NULL WHERE run_id = ANY ($1)),
     snapshots AS (DELETE FROM legs WHERE run_id = ANY ($1)),
     kept AS (UPDATE replies SET reply = NULL WHERE subject = ANY ($1 || ARRAY(SELECT id FROM calls)))
UPDATE runs SET details = NULL, outcome = NULL, erased_at = now() WHERE id = ANY ($1)
"""
_UNERASED = "SELECT * FROM runs WHERE ended_at IS NOT NULL AND erased_at IS NULL"


async def _erase(tx: Tx, ended: Sequence[Row]) -> None:
    if ended:
        await tx.db.execute(_ERASE, [run["id"] for run in ended])
    for run in ended:
        tx.emit("run.erased", run)


async def erase_run(tx: Tx, id: str) -> Run:
    run = await runs.find(tx, id, lock=True)
    if run["ended_at"] is None:
        raise ApiError("run_open", f"Run {id} is {run['status']}. Cancel it before you erase it.")
    await _erase(tx, [] if run["erased_at"] else [run])
    return await runs.get(tx, id)


async def erase_session(tx: Tx, id: str) -> Session:
    """Its runs go too: their snapshots and steps hold the same conversation."""
    ended = await tx.db.fetch(f"{_UNERASED} AND session_id = $1 ORDER BY number FOR UPDATE", id)
    history = await History.lock(tx, id, create=False)
    await sessions.require_idle(history)
    if len(await tx.db.fetch(f"{_UNERASED} AND session_id = $1", id)) != len(ended):
        raise ApiError("unavailable", "A run of this session has just ended. Send the request again.")
    await _erase(tx, ended)
    await history.clear()
    await tx.db.execute("UPDATE replies SET reply = NULL WHERE subject = $1", id)
    tx.emit("session.erased", session_id=id)
    return await sessions.get(tx, id)


async def apply_retention(tx: Tx) -> bool:
    """Erase a batch of runs that ended longer ago than the retention. Returns whether there may be more."""
    if (days := tx.settings.retention_days) is None:
        return False
    cutoff = "now() - make_interval(secs => $1)"
    ended = await tx.db.fetch(
        f"{_UNERASED} AND ended_at < {cutoff} ORDER BY ended_at LIMIT 100 FOR UPDATE SKIP LOCKED", days * 86400
    )
    await _erase(tx, ended)
    await tx.db.execute(
        f"""DELETE FROM deliveries WHERE ctid = ANY (ARRAY (
                SELECT ctid FROM deliveries WHERE status = 'delivered' AND created_at < {cutoff}
                LIMIT 5000 FOR UPDATE SKIP LOCKED))""",
        days * 86400,
    )
    return bool(ended)
