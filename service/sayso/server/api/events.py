"""Routes for the audit trail."""

from typing import Annotated, Any

from litestar import Router, get
from litestar.params import FromQuery, QueryParameter

from sayso.server.http import WATCHES, Http
from sayso.server.identity.guards import reader
from sayso.server.long_poll import poll
from sayso.server.parameters import Cursor, Limit, Moment, Tenant, Wait, moment
from sayso.server.waker import ANY_EVENT, Interest, about_run
from sayso.store.core import chain
from sayso.store.queries import events
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.events import Checkpoint, Event


@get("/", opt=WATCHES)
async def list_events(
    request: Http,
    run_id: FromQuery[str | None] = None,
    type: Annotated[
        str | None, QueryParameter(description="A type, or a pattern such as `run.*`.")
    ] = None,
    actor: FromQuery[str | None] = None,
    tenant: Tenant = None,
    since: Moment = None,
    until: Moment = None,
    cursor: Cursor = None,
    limit: Limit = 50,
    wait: Wait = 0,
) -> Page[Event]:
    """Read or follow the audit trail, oldest first.

    `next_cursor` is null only on an empty page without `wait`.
    """
    run_id = run_id and run_id.strip()
    filters: dict[str, Any] = {
        "run_id": run_id,
        "type": type,
        "actor": actor,
        "tenant": tenant,
        "since": moment("since", since),
        "until": moment("until", until),
    }

    read = request.read_shared if wait else request.read

    async def look() -> Page[Event]:
        nonlocal cursor
        page = await read(events.search, Window(cursor=cursor, limit=limit), **filters)
        if not page.items:  # a page with items may be read anew, under other rights
            cursor = page.next_cursor
        return page

    page = await poll(
        request,
        wait,
        look=look,
        enough=lambda page: page.items,
        interest=Interest([ANY_EVENT if run_id is None else about_run(run_id)]),
    )
    return page if wait or page.items else Page([])


@get("/checkpoint")
async def get_checkpoint(request: Http) -> Checkpoint:
    """Read the end of the audit trail, to hold it against later.

    It needs a key that sees all agents and tenants.
    """
    return await request.read(chain.checkpoint)


router = Router(
    "/events", tags=["Events"], guards=[reader], route_handlers=[list_events, get_checkpoint]
)
