"""Reading a session."""

from sayso.domain import views
from sayso.domain.sessions import session_rules
from sayso.store.content.large_values import opened
from sayso.store.core import records
from sayso.store.core.load import SESSION, load
from sayso.store.db.connection import Db
from sayso.store.db.statement import Statement
from sayso.wire.sessions import Items, Session

# One statement, so that the version is that of these items.
_NEWEST_ITEMS = Statement(
    "a session's newest items",
    f"""SELECT ({records.SESSION}) AS session,
               ARRAY(SELECT (position, item) FROM items WHERE session_id = s.id
                     ORDER BY position DESC LIMIT :limit) AS items
        FROM sessions s WHERE name = :name""",
)


async def get(db: Db, name: str) -> Session:
    loaded = await load(db, SESSION.of(session_name=name))
    session_rules.require_visible(loaded.session, db.caller)
    return views.session(loaded.session, loaded.found_run)


async def read(db: Db, name: str, limit: int | None) -> Items:
    found = await db.records(_NEWEST_ITEMS, name=name, limit=limit)
    if not found or (session := records.read_session(found[0], db.vault)) is None:
        return Items(items=[], version=0)
    session_rules.require_visible(session, db.caller)
    items = await opened(db, lambda vault: records.read_items(found[0]["items"], session, vault))
    return Items(items=list(reversed(items.values())), version=session.version)
