"""Routes for reading, cancelling, resolving and erasing runs."""

from typing import Annotated

from litestar import Router, delete, get, post
from litestar.params import FromPath, FromQuery, JSONBody, QueryParameter

from sayso.server.api import filters
from sayso.server.http import Http
from sayso.server.identity.guards import LOAD_CHECKS_KEY, admin, any_but_auditor, any_role
from sayso.server.long_poll import poll
from sayso.server.parameters import Cursor, Limit, Moment, Tenant, Wait
from sayso.server.waker import Interest, about_run
from sayso.store.commands import erasure, run_control
from sayso.store.db.connection import Db
from sayso.store.queries import lookup, runs, steps
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.runs import ENDED, Cancel, Resolve, Run, RunStatus
from sayso.wire.steps import Step

_AT_REST = (*ENDED, "stuck")
_NO_REASON = Cancel()


@get("/", guards=[any_role])
async def list_runs(
    request: Http,
    status: FromQuery[RunStatus | None] = None,
    agent: FromQuery[str | None] = None,
    open: filters.Open = None,
    needs_admin: Annotated[
        bool, QueryParameter(description="Stuck, or ended with a call in doubt.")
    ] = False,
    session_id: FromQuery[str | None] = None,
    tenant: Tenant = None,
    requested_by: filters.Requester = None,
    since: Moment = None,
    until: Moment = None,
    metadata: filters.Metadata = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[Run]:
    """List runs, newest first."""
    window = Window(cursor=cursor, limit=limit, newest_first=True)
    wanted = filters.wanted(
        requested_by=requested_by,
        session_id=session_id,
        tenant=tenant,
        since=since,
        until=until,
        metadata=metadata,
    )

    async def search(db: Db) -> Page[Run]:
        stored = agent and await lookup.agent_as_registered(db, agent)
        return await runs.search(
            db, window, wanted, status=status, agent=stored, open=open, needs_admin=needs_admin
        )

    return await request.read(search)


@get("/{run_id:str}", guards=[any_role], opt=LOAD_CHECKS_KEY)
async def get_run(request: Http, run_id: FromPath[str], wait: Wait = 0) -> Run:
    """Read a run. With `wait`, the answer comes once it has ended or is stuck, or time is up."""
    return await poll(
        request,
        wait,
        look=lambda: request.read(runs.get, run_id),
        enough=lambda run: run.status in _AT_REST,
        interest=Interest([about_run(run_id)], lambda signal: signal.get("status") in _AT_REST),
    )


@get("/{run_id:str}/steps", guards=[any_role])
async def list_steps(
    request: Http, run_id: FromPath[str], cursor: Cursor = None, limit: Limit = 50
) -> Page[Step]:
    """List the run's model exchanges and tool calls, oldest first."""
    return await request.read(steps.search, run_id, Window(cursor=cursor, limit=limit))


@post("/{run_id:str}/cancel", guards=[any_but_auditor], status_code=200)
async def cancel_run(
    request: Http, run_id: FromPath[str], data: JSONBody[Cancel] = _NO_REASON
) -> Run:
    """Cancel an open run.

    A running one starts nothing new, and ends once the calls in flight report.
    """
    return await request.write(run_control.cancel, run_id, data)


@post("/{run_id:str}/resolve", guards=[admin], status_code=200)
async def resolve_run(request: Http, run_id: FromPath[str], data: JSONBody[Resolve]) -> Run:
    """Settle a stuck run. `step_id` is needed when several calls are in doubt."""
    return await request.write(run_control.resolve, run_id, data)


@delete("/{run_id:str}", guards=[admin], status_code=200)
async def erase_run(request: Http, run_id: FromPath[str]) -> Run:
    """Erase the content of an ended run. Who decided on which tool, and when, stays."""
    return await request.write(erasure.erase_run, run_id)


router = Router(
    "/runs",
    tags=["Runs"],
    route_handlers=[list_runs, get_run, list_steps, cancel_run, resolve_run, erase_run],
)
