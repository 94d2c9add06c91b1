"""Reading and listing sessions."""

from asyncpg import Record

from sayso.domain import views
from sayso.domain.sessions import session_rules
from sayso.store.content.large_values import opened
from sayso.store.content.vault import Vault
from sayso.store.core import records
from sayso.store.core.load import SESSION, load
from sayso.store.core.rows import SessionRow
from sayso.store.db.connection import Db
from sayso.store.db.scope import is_visible
from sayso.store.db.statement import Statement
from sayso.store.queries.listing import Listing, Window
from sayso.wire.base import Page
from sayso.wire.sessions import Items, Session

# One statement, so that the version is that of these items.
_NEWEST_ITEMS = Statement(
    "a session's newest items",
    f"""SELECT ({records.SESSION}) AS session,
               ARRAY(SELECT (position, item) FROM items WHERE session_id = s.id
                     ORDER BY position DESC LIMIT :limit) AS items
        FROM sessions s WHERE name = :name""",
)
_LIST = Listing(
    name="list sessions",
    columns=f"({records.SESSION}) AS session, {records.FOR_A_LIST}",
    source="""sessions s LEFT JOIN runs r ON r.id = (
        SELECT id FROM runs WHERE session_id = s.id AND ended_at IS NULL AND NOT queued)""",
    order="s.number",
    condition=f"""(:visible_agents::text[] IS NULL OR EXISTS (
        SELECT FROM unnest(s.agents) AS used (agent) WHERE {is_visible("used.agent")}))""",
)


async def if_visible(db: Db, name: str) -> Session | None:
    """An emptied session can have passed to agents that the caller does not see."""
    loaded = await load(db, SESSION.of(session_name=name))
    return (
        views.session(loaded.session, loaded.found_run)
        if loaded.session.is_visible_to(db.caller)
        else None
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


async def search(db: Db, window: Window) -> Page[Session]:
    def view(record: Record, vault: Vault) -> Session:
        session = SessionRow(*record["session"]).value(vault)
        return views.session(session, records.read_run(record, vault) if record["run"] else None)

    return await (await _LIST.page(db, window)).read(db, view)
