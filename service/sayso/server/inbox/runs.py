"""The pages about runs."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery, QueryParameter

from sayso.domain.sessions.session import SessionName
from sayso.errors import ApiError
from sayso.server.http import ONCE_FOR_A_BODY, WATCHES, Http
from sayso.server.inbox.access import admin, form_as, reader, redirect, reviewer
from sayso.server.inbox.filters import Filters
from sayso.server.inbox.live import live_page
from sayso.store.commands import erasure, run_control
from sayso.store.db.connection import Db
from sayso.store.queries import lookup, runs, sessions, story
from sayso.store.queries.listing import Window
from sayso.wire.base import Page
from sayso.wire.runs import Cancel, Resolve, Run, RunStatus
from sayso.wire.sessions import Session

PageNumber = Annotated[int, QueryParameter(ge=1, le=100_000)]


async def _read_list(db: Db, status: RunStatus | None, filters: Filters) -> tuple[Page[Run], int]:
    """Stuck also has the runs that have ended with a call in doubt."""
    window = Window(cursor=filters.cursor, newest_first=True)
    wanted = await filters.wanted_of_runs(db)
    only: dict[str, Any] = {"needs_admin": True} if status == "stuck" else {"status": status}
    only["agent"] = (await filters.as_stored(db)).given.get("agent")
    return await runs.search(db, window, wanted, **only), await runs.count(db, wanted, **only)


@get("/runs", guards=[reader], opt=WATCHES)
async def runs_page(
    request: Http, status: FromQuery[RunStatus | Literal[""]] = ""
) -> Response[Any]:
    """An id in the search box leads to its own page."""
    filters = Filters.of(request, "/runs")
    pasted = filters.given.get("q", "").strip("\"'`.,").lower()
    if pasted and (place := await request.read(lookup.place_of, pasted)):
        own_page = (
            f"/approvals/{place.approval_id}" if place.approval_id else f"/runs/{place.run_id}"
        )
        return redirect(own_page)

    async def values(listed: tuple[Page[Run], int]) -> dict[str, Any]:
        found, total = listed
        return {
            "found": found,
            "total": total,
            "filters": filters,
            "names": await request.read(lookup.names),
            "to_resolve": {
                run.id: await request.read(story.calls_to_resolve, run)
                for run in found.items
                if run.steps_in_doubt
            },
        }

    return await live_page(
        request,
        "runs.html",
        look=lambda: request.read_shared(_read_list, status or None, filters),
        values=values,
    )


@dataclass(frozen=True, kw_only=True)
class _Standing:
    run: Run
    revision: int
    neighbours: story.Neighbours | None
    session: Session | None


async def _read_run(db: Db, run_id: str) -> _Standing:
    revision = await story.revision(db, run_id)
    run = await runs.get(db, run_id)
    name = run.session_id and SessionName.meant(run.session_id, run.tenant, db.caller)
    return _Standing(
        run=run,
        revision=revision,
        neighbours=await story.neighbours(db, run),
        session=await sessions.if_visible(db, name) if name else None,
    )


@get("/runs/{run_id:str}", guards=[reader], opt=WATCHES)
async def run_page(
    request: Http, run_id: FromPath[str], page: PageNumber = 1, log: FromQuery[bool] = False
) -> Response[Any]:
    async def values(db: Db, standing: _Standing) -> dict[str, Any]:
        run = standing.run
        return {
            "run": run,
            "neighbours": standing.neighbours,
            "session": standing.session,
            "asked": await story.asked(db, run) if page == 1 and not log else [],
            "chapter": await story.chapter(db, run, page=page, in_detail=log),
            "to_resolve": await story.calls_to_resolve(db, run),
            "page": page,
            "log": log,
        }

    return await live_page(
        request,
        "run.html",
        look=lambda: request.read_shared(_read_run, run_id),
        values=lambda standing: request.read(values, standing),
        run_id=run_id,
    )


@post("/runs/{run_id:str}/resolve", guards=[admin], opt=ONCE_FOR_A_BODY)
async def resolve_from_page(request: Http, run_id: FromPath[str]) -> Response[str]:
    await request.write(run_control.resolve, run_id, await form_as(request, Resolve))
    return redirect(f"/runs/{run_id}")


@post("/runs/{run_id:str}/cancel", guards=[reviewer])
async def cancel_from_page(request: Http, run_id: FromPath[str]) -> Response[str]:
    await request.write(run_control.cancel, run_id, await form_as(request, Cancel))
    return redirect(f"/runs/{run_id}")


@post("/runs/{run_id:str}/erase", guards=[admin])
async def erase_from_page(request: Http, run_id: FromPath[str]) -> Response[str]:
    form = await request.form()
    if not form.get("sure"):
        raise ApiError("invalid_request", "Nothing was erased. Tick the box to confirm.")
    run = await request.read(runs.get, run_id)
    if form.get("what") == "session" and run.session_id:
        session = request.session_named(run.session_id, run.tenant)
        await request.transact(erasure.erase_conversation, session)
    else:
        await request.write(erasure.erase_run, run_id)
    return redirect(f"/runs/{run_id}")


handlers = (runs_page, run_page, resolve_from_page, cancel_from_page, erase_from_page)
