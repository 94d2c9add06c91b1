"""The pages about runs."""

from litestar import Response, get, post
from litestar.params import FromPath, FromQuery

from sayso.server.http import Http
from sayso.server.inbox.access import admin, form_as, page, redirect, reviewer
from sayso.store import events, runs, steps
from sayso.store.listing import Window
from sayso.wire.base import MAX_PAGE
from sayso.wire.events import Event
from sayso.wire.runs import Cancel, Resolve, Run, RunStatus
from sayso.wire.steps import Step


@get("/runs", guards=[reviewer])
async def runs_page(
    request: Http, status: FromQuery[RunStatus | None] = None, cursor: FromQuery[str] = ""
) -> Response[str]:
    found = await request.read(runs.search, Window(cursor=cursor, newest_first=True), status=status)
    return page(request, "runs.html", found=found, wanted=status)


def _answered(run: Run, steps: list[Step], events: list[Event]) -> list[tuple[Step, Event]]:
    """The calls of a stuck run that an admin has answered for, each with the latest answer."""
    answers = {event.data["step_id"]: event for event in events if event.type == "run.resolved"}
    return [
        (step, answers[step.id])
        for step in steps
        if run.stuck and step.leg == run.leg and step.id in answers.keys() - run.stuck.step_ids
        if step.resolution or step.status == "started"
    ]


@get("/runs/{run_id:str}", guards=[reviewer])
async def run_page(request: Http, run_id: FromPath[str]) -> Response[str]:
    run = await request.read(runs.get, run_id)
    window = Window(limit=MAX_PAGE)
    facts = (await request.read(events.search, window, run_id=run_id)).items
    journal = (await request.read(steps.search, run_id, window)).items
    timeline = (
        [(each.timestamp, "event", each) for each in facts],
        [(each.started_at, "step", each) for each in journal],
    )
    merged = sorted((entry for part in timeline for entry in part), key=lambda entry: entry[0])
    return page(
        request,
        "run.html",
        run=run,
        timeline=merged,
        answered=_answered(run, journal, facts),
        cut=MAX_PAGE in (len(facts), len(journal)),
    )


@post("/runs/{run_id:str}/resolve", guards=[admin])
async def resolve_from_page(request: Http, run_id: FromPath[str]) -> Response[str]:
    await request.write(runs.resolve, run_id, await form_as(request, Resolve))
    return redirect(f"/runs/{run_id}")


@post("/runs/{run_id:str}/cancel", guards=[reviewer])
async def cancel_from_page(request: Http, run_id: FromPath[str]) -> Response[str]:
    await request.write(runs.cancel, run_id, await form_as(request, Cancel))
    return redirect(f"/runs/{run_id}")


handlers = (runs_page, run_page, resolve_from_page, cancel_from_page)
