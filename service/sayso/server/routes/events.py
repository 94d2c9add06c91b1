from litestar import Router, get
from litestar.params import FromQuery

from sayso.server.guards import reviewer
from sayso.server.http import Cursor, Http, Limit
from sayso.store import events
from sayso.store.listing import Window
from sayso.wire.base import Page
from sayso.wire.events import Event


@get("/")
async def list_events(
    request: Http, run_id: FromQuery[str | None] = None, cursor: Cursor = None, limit: Limit = 50
) -> Page[Event]:
    """Read the audit trail, oldest first."""
    return await request.read(events.search, Window(cursor, limit), run_id)


router = Router("/events", tags=["Events"], guards=[reviewer], route_handlers=[list_events])
