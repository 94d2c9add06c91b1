"""Routes that read a run whole, for traces and the upgrade check."""

from typing import Literal

from litestar import Router, get, post
from litestar.params import FromPath, FromQuery

from sayso.server.http import Http
from sayso.server.identity.guards import admin
from sayso.server.parameters import Cursor, Limit, Moment, moment
from sayso.store.commands import exports
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.exports import Export, Outline
from sayso.wire.runs import Claim


@get("/traces")
async def list_traces(
    request: Http,
    status: FromQuery[Literal["completed", "failed"]] = "completed",
    agent: FromQuery[str | None] = None,
    since: Moment = None,
    until: Moment = None,
    other_formats: FromQuery[bool] = False,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Outline]:
    """List the ended runs that the Python library recorded, newest first.

    With `other_formats`, it lists those of other workers instead, which cannot be replayed.
    """
    return await request.read(
        exports.outlines,
        Window(cursor=cursor, limit=limit, newest_first=True),
        status=status,
        agent=agent,
        other_formats=other_formats,
        since=moment("since", since),
        until=moment("until", until),
    )


@post("/runs/{run_id:str}/export", status_code=200)
async def export_run(request: Http, run_id: FromPath[str]) -> Export:
    """Read all that is recorded of a run. The read is audited."""
    return await request.write(exports.export, run_id)


@post("/runs/{run_id:str}/inspect", status_code=200)
async def inspect_run(request: Http, run_id: FromPath[str]) -> Claim:
    """Read what a claim of an open run would give, without taking a lease. The read is audited."""
    return await request.write(exports.inspect, run_id)


router = Router(
    "/", tags=["Upgrades"], guards=[admin], route_handlers=[list_traces, export_run, inspect_run]
)
