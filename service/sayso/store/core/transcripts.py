"""Reading all of a run, or all of a history, to go with a record that has been loaded."""

from asyncpg import Record

from sayso.domain.change import RunRecord
from sayso.domain.runs.transcript import Transcript
from sayso.domain.sessions.session import Items, Session
from sayso.store.content.large_values import opened
from sayso.store.content.vault import Vault
from sayso.store.core import records
from sayso.store.db.connection import ChangedMeanwhile, Db
from sayso.store.db.statement import Statement
from sayso.wire.runs import PYTHON_SDK

_SELECT = f"""SELECT {records.FOR_A_TRANSCRIPT}, r.revision,
                     EXISTS (SELECT FROM legs WHERE run_id = r.id AND leg = 0) AS began_here
              FROM runs r"""
_OF_RUN = Statement("a run's transcript", f"{_SELECT} WHERE r.id = :run_id")
# A run that never began is no turn of the conversation, nor is one that only asked.
_NEWEST_TURN = f"""SELECT id FROM runs WHERE session_id = ANY (ARRAY[:session_id])
                   AND NOT unstarted AND (history OR format = '{PYTHON_SDK}')
                   ORDER BY session_id DESC, number DESC LIMIT 1"""
_OF_NEWEST_TURN = Statement(
    "the transcript of a session's newest turn",
    f"{_SELECT} WHERE r.id = ({_NEWEST_TURN}) AND coalesce(r.id = :only_run_id, true)",
)
_ITEMS = Statement(
    "a session's items",
    """SELECT coalesce((SELECT revision FROM sessions WHERE id = :session_id), 0),
              ARRAY(SELECT (position, item) FROM items WHERE session_id = :session_id
                    ORDER BY position)""",
)


async def _read(db: Db, found: Record) -> Transcript:
    def read(vault: Vault) -> Transcript:
        record = records.read_run(found, vault)
        return Transcript(
            run=record.run,
            approvals=record.approvals,
            steps=record.steps,
            current_leg=records.read_leg(found, vault),
            began_here=found["began_here"],
        )

    return await opened(db, read)


async def of_run(db: Db, loaded: RunRecord) -> Transcript:
    (found,) = await db.records(_OF_RUN, run_id=loaded.run.id)
    if found["revision"] != loaded.revision:
        raise ChangedMeanwhile
    return await _read(db, found)


async def of_newest_turn(
    db: Db, session: Session, *, only_run_id: str | None = None
) -> Transcript | None:
    found = await db.records(_OF_NEWEST_TURN, session_id=session.id, only_run_id=only_run_id)
    return await _read(db, found[0]) if found else None


async def items_of(db: Db, loaded: Session) -> Items:
    ((revision, rows),) = await db.records(_ITEMS, session_id=loaded.id)
    if revision != loaded.revision:
        raise ChangedMeanwhile
    return await opened(db, lambda vault: records.read_items(rows, loaded, vault))
