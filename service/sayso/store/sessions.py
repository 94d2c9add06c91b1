"""Sessions: reading them, and writes from outside a run."""

from sayso.domain import sessions, views
from sayso.domain.change import Change
from sayso.store import records
from sayso.store.connection import Db
from sayso.store.large_values import opened
from sayso.store.load import Loaded, Target, latest_run, load
from sayso.store.perform import Decided, perform
from sayso.store.records import Depth
from sayso.store.statement import Statement
from sayso.wire.sessions import Items, NewItems, Replacement, Session

# One statement, so that the version is that of these items.
_NEWEST_ITEMS = Statement(
    "a session's newest items",
    f"""SELECT {records.session_columns(":session_id", with_items=False)},
               ARRAY(SELECT (position, item) FROM items WHERE session_id = :session_id
                     ORDER BY position DESC LIMIT :limit) AS items""",
)


def _showing_session(change: Change) -> Decided[Session]:
    return Decided(changes=[change], reply=views.session_after(change))


async def get(db: Db, session_id: str) -> Session:
    loaded = await load(db, Target.session(session_id))
    sessions.require_visible(loaded.session, db.caller)
    return views.session(loaded.session, loaded.found_run)


async def read(db: Db, session_id: str, limit: int | None) -> Items:
    (record,) = await db.records(_NEWEST_ITEMS, session_id=session_id, limit=limit)
    session = await opened(db, lambda vault: records.read_session(record, vault))
    if session is None:
        return Items(items=[], version=0)
    sessions.require_visible(session, db.caller)
    return Items(items=list(reversed((session.items or {}).values())), version=session.version)


async def append(db: Db, session_id: str, body: NewItems) -> Session:
    def decide(loaded: Loaded) -> Decided[Session]:
        change = sessions.append(loaded.session, loaded.found_run, loaded.occasion, body)
        return _showing_session(change)

    return await perform(db, Target.session(session_id), decide)


async def pop(db: Db, session_id: str) -> Items:
    def decide(loaded: Loaded) -> Decided[Items]:
        change, popped = sessions.pop(loaded.session, loaded.found_run, loaded.occasion)
        version = views.session_after(change).version
        return Decided(changes=[change], reply=Items(items=popped, version=version))

    return await perform(db, Target.session(session_id, depth=Depth.WHOLE), decide)


async def clear(db: Db, session_id: str) -> Session:
    def decide(loaded: Loaded) -> Decided[Session]:
        return _showing_session(sessions.clear(loaded.session, loaded.found_run, loaded.occasion))

    return await perform(db, Target.session(session_id), decide)


async def compact(db: Db, session_id: str, body: Replacement) -> Session:
    def decide(loaded: Loaded) -> Decided[Session]:
        change = sessions.compact(loaded.session, loaded.found_run, loaded.occasion, body)
        return _showing_session(change)

    return await perform(db, Target.session(session_id), decide)


async def repair(db: Db, session_id: str) -> Session:
    last_run = await latest_run(db, session_id)

    def decide(loaded: Loaded) -> Decided[Session]:
        change = sessions.repair(loaded.session, loaded.found_run, loaded.occasion, last_run)
        return _showing_session(change)

    return await perform(db, Target.session(session_id), decide)
