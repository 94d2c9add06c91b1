"""The route for the audit trail."""

from typing import Annotated

from litestar import Router, get
from litestar.params import FromQuery, QueryParameter

from sayso.server.http import Cursor, Http, Limit, Moment, Wait, moment
from sayso.server.identity.guards import reviewer
from sayso.store import events
from sayso.store.listing import Window
from sayso.wire.base import Page
from sayso.wire.events import Event


@get("/")
async def list_events(
    request: Http,
    run_id: FromQuery[str | None] = None,
    type: Annotated[
        str | None, QueryParameter(description="A type, or a pattern such as `run.*`.")
    ] = None,
    actor: FromQuery[str | None] = None,
    since: Moment = None,
    until: Moment = None,
    cursor: Cursor = None,
    limit: Limit = 50,
    wait: Wait = 0,
) -> Page[Event]:
    """Read or follow the audit trail, oldest first.

    `next_cursor` is null only on an empty page without `wait`.
    """
    window = Window(cursor=cursor, limit=limit)
    times = {"since": moment("since", since), "until": moment("until", until)}

    async def look() -> Page[Event]:
        return await request.read(
            events.search, window, run_id=run_id, type=type, actor=actor, **times
        )

    page = await request.poll(
        wait,
        look=look,
        enough=lambda page: page.items,
        wants=lambda signal: run_id in (None, signal.get("id")),
    )
    return Page(page.items, page.next_cursor or (cursor or "0" if wait else None))


router = Router("/events", tags=["Events"], guards=[reviewer], route_handlers=[list_events])
