"""Reading and listing sessions."""

from asyncpg import Record

from sayso.domain import views
from sayso.domain.sessions import session_rules
from sayso.domain.sessions.session import SessionName
from sayso.store.content.large_values import opened
from sayso.store.content.vault import Vault
from sayso.store.core import records
from sayso.store.core.load import SESSION, load
from sayso.store.core.rows import SessionRow
from sayso.store.db.connection import Db
from sayso.store.db.scope import has_agent, has_tenant
from sayso.store.db.statement import Statement
from sayso.store.queries.listing import Listing, Window, by_tenant, tenants_wanted
from sayso.wire.base import Page
from sayso.wire.sessions import Items, Session

# One statement, so that the version is that of these items.
_NEWEST_ITEMS = Statement(
    "a session's newest items",
    f"""SELECT ({records.SESSION}) AS session,
               ARRAY(SELECT (position, item) FROM items WHERE session_id = s.id
                     ORDER BY position DESC LIMIT :limit) AS items
        FROM sessions s WHERE name = :name AND tenant = :tenant""",
)
_LIST = Listing(
    name="list sessions",
    columns=f"({records.SESSION}) AS session, {records.FOR_A_LIST}",
    source="""sessions s LEFT JOIN runs r ON r.id = (
        SELECT id FROM runs WHERE session_id = s.id AND ended_at IS NULL AND NOT queued)""",
    order="s.number",
    condition=f"""{has_tenant("s.tenant")} AND (:visible_agents::text[] IS NULL OR EXISTS (
        SELECT FROM unnest(s.agents) AS used (agent) WHERE {has_agent("used.agent")}))""",
    # The second condition is that of the index.
    filters={**by_tenant("s.tenant"), "has_tenant": "s.tenant <> '' AND :has_tenant"},
)


async def if_visible(db: Db, name: SessionName) -> Session | None:
    """An emptied session can have passed to agents that the caller does not see."""
    loaded = await load(db, SESSION.named(name))
    return (
        views.session(loaded.session, loaded.found_run)
        if loaded.session.is_visible_to(db.caller)
        else None
    )


async def get(db: Db, name: SessionName) -> Session:
    loaded = await load(db, SESSION.named(name))
    session_rules.require_visible(loaded.session, db.caller)
    return views.session(loaded.session, loaded.found_run)


async def read(db: Db, name: SessionName, limit: int | None) -> Items:
    found = await db.records(_NEWEST_ITEMS, name=name.name, tenant=name.tenant or "", limit=limit)
    if not found or (session := records.read_session(found[0], db.vault)) is None:
        return Items(items=[], version=0)
    session_rules.require_visible(session, db.caller)
    items = await opened(db, lambda vault: records.read_items(found[0]["items"], session, vault))
    return Items(
        items=list(reversed(items.values())),
        version=session.version,
        history_id=session.id,
        is_partly_undone=bool(session.state.popped),
    )


async def search(db: Db, window: Window, *, tenant: str | None = None) -> Page[Session]:
    def view(record: Record, vault: Vault) -> Session:
        session = SessionRow(*record["session"]).value(vault)
        return views.session(session, records.read_run(record, vault) if record["run"] else None)

    tenants = tenants_wanted(db, tenant)
    found = await _LIST.page(db, window, **tenants, has_tenant=any(tenants.values()) or None)
    return await found.read(db, view)
