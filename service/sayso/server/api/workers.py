"""Routes that workers use: starting, claiming and ending legs."""

import hashlib
import time

import msgspec
from litestar import Response, Router, post
from litestar.params import FromPath, JSONBody
from msgspec.structs import replace

from sayso.domain.caller import Caller
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.runs.claiming import Routing, fits
from sayso.server.http import ONCE_FOR_A_BODY, Http, JsonResponse
from sayso.server.identity.guards import LOAD_CHECKS_KEY, worker
from sayso.server.jobs.job import report_bad_row
from sayso.server.long_poll import poll
from sayso.server.waker import Interest, ready_for
from sayso.store.commands import claims, journals, legs
from sayso.store.core.load import UnreadableRun
from sayso.store.queries import worker_presence
from sayso.wire.base import Object, encode
from sayso.wire.runs import (
    Claim,
    ClaimRequest,
    Complete,
    Fail,
    Heartbeat,
    Leased,
    Pause,
    Release,
    Run,
    Start,
    Started,
    Submit,
)
from sayso.wire.steps import Recorded, Steps, SubjectTaken, TakeSubject
from sayso.wire.streams import NewText

_NOTE_PRESENCE_EVERY = 30


@post("/interruptions")
async def submit_run(request: Http, data: JSONBody[Submit]) -> Run:
    """Hand over a run that has paused. Its pending calls become approvals."""
    return await request.write(legs.submit, data, await request.compute(Interruption.read, data))


@post("/runs")
async def start_run(request: Http, data: JSONBody[Start]) -> Started:
    """Start a run under a lease, so that its first leg is recovered like any other."""
    return await request.write(legs.start, data)


def _kind_of(claim: ClaimRequest, caller: Caller) -> str:
    """The same for claims that could be given the same runs."""
    asked = [replace(claim, wait=0), caller.agents, caller.tenants]
    return hashlib.sha256(encode(asked)).hexdigest()


async def _note_presence(request: Http, claim: ClaimRequest, kind: str) -> None:
    due = request.service.presence_due
    if claim.run_id is None and due.get(kind, 0) <= time.monotonic():
        if len(due) > 10_000:
            due.clear()
        await request.confirm_key()
        await request.read(worker_presence.note, claim)
        due[kind] = time.monotonic() + _NOTE_PRESENCE_EVERY


@post("/claims", status_code=200, opt={"or_empty": "No run is ready for this worker."})
async def claim_run(request: Http, data: JSONBody[ClaimRequest]) -> Response[Claim]:
    """Lease a ready run, with its snapshot and decisions. Send heartbeats until you end the leg."""
    kind = _kind_of(data, request.caller)
    await _note_presence(request, data, kind)
    key = None
    if request.idempotency_key:
        key = hashlib.sha256(encode([request.caller.name, request.idempotency_key, data])).digest()

    def wants(signal: Object) -> bool:
        run = msgspec.convert(signal, Routing)
        return fits(data, run) and request.caller.has_tenant(run.tenant)

    async def look() -> Claim | None:
        try:
            return await request.read(claims.take, data, key)
        except UnreadableRun as error:
            if data.run_id:
                raise
            report_bad_row("claims", error.run_id)
            await request.read(claims.set_aside, error.run_id)
            return None

    claim = await poll(
        request,
        data.wait,
        look=look,
        enough=bool,
        interest=Interest([ready_for(agent.name) for agent in data.agents], wants, kind),
    )
    return JsonResponse(claim, status_code=200 if claim else 204)


@post("/runs/{run_id:str}/heartbeat", status_code=200)
async def renew_lease(request: Http, run_id: FromPath[str], data: JSONBody[Leased]) -> Heartbeat:
    """Renew the lease. Send one every third of `lease_seconds`."""
    return await request.write(journals.renew, run_id, data)


@post("/runs/{run_id:str}/steps", status_code=200)
async def record_steps(request: Http, run_id: FromPath[str], data: JSONBody[Steps]) -> Recorded:
    """Write to the journal. The result of a step is taken even after its lease ran out."""
    return await request.write(journals.record, run_id, data)


@post("/runs/{run_id:str}/subject", status_code=200)
async def take_subject(
    request: Http, run_id: FromPath[str], data: JSONBody[TakeSubject]
) -> SubjectTaken:
    """Take the subject of a call's facts. Then read the facts again, and report the start."""
    return await request.write(journals.take_subject, run_id, data)


@post("/runs/{run_id:str}/text", status_code=200)
async def add_text(request: Http, run_id: FromPath[str], data: JSONBody[NewText]) -> Heartbeat:
    """Pass the model's text on to the followers of a run that has `stream`."""
    return await request.write(journals.renew, run_id, data)


@post("/runs/{run_id:str}/interruptions", opt=ONCE_FOR_A_BODY)
async def pause_run(request: Http, run_id: FromPath[str], data: JSONBody[Pause]) -> Run:
    """End the leg with another pause."""
    return await request.write(
        legs.pause, run_id, data, await request.compute(Interruption.read, data)
    )


@post("/runs/{run_id:str}/complete", status_code=200, opt=ONCE_FOR_A_BODY)
async def complete_run(request: Http, run_id: FromPath[str], data: JSONBody[Complete]) -> Run:
    """End the run with its output."""
    return await request.write(legs.complete, run_id, data)


@post("/runs/{run_id:str}/fail", status_code=200, opt=ONCE_FOR_A_BODY)
async def fail_run(request: Http, run_id: FromPath[str], data: JSONBody[Fail]) -> Run:
    """End the attempt with an error."""
    return await request.write(legs.fail, run_id, data)


@post("/runs/{run_id:str}/release", status_code=200, opt=ONCE_FOR_A_BODY)
async def release_run(request: Http, run_id: FromPath[str], data: JSONBody[Release]) -> Run:
    """Give the run back for another worker.

    Without a journal, send `nothing_started` if no approved call has. Otherwise they are in doubt.
    """
    return await request.write(legs.release, run_id, data)


router = Router(
    "/",
    tags=["Workers"],
    guards=[worker],
    opt=LOAD_CHECKS_KEY,
    route_handlers=[
        submit_run,
        start_run,
        claim_run,
        renew_lease,
        record_steps,
        take_subject,
        add_text,
        pause_run,
        complete_run,
        fail_run,
        release_run,
    ],
)
