import hashlib
import time

import asyncpg
from litestar import Response, Router, post
from litestar.params import FromPath, JSONBody

from sayso.server.guards import worker
from sayso.server.http import Http, JsonResponse
from sayso.store import claims, journal, legs, offers, recovery
from sayso.store.legs import Interruption
from sayso.wire.base import encode
from sayso.wire.runs import (
    Claim,
    ClaimRequest,
    Complete,
    Ending,
    Fail,
    Heartbeat,
    Leased,
    Pause,
    Run,
    Start,
    Started,
    Submit,
)
from sayso.wire.steps import Recorded, Steps

_NOTE_OFFER_EVERY = 30


@post("/interruptions")
async def submit_run(request: Http, data: JSONBody[Submit]) -> Run:
    """Hand over a run that has paused. Its pending calls become approvals."""
    return await request.write(legs.submit, data, await request.compute(Interruption.read, data))


@post("/runs")
async def start_run(request: Http, data: JSONBody[Start]) -> Started:
    """Start a run under a lease, so that its first leg is recovered like any other."""
    return await request.write(legs.start, data)


async def _note_offer(request: Http, data: ClaimRequest) -> None:
    noted, now = request.service.offers_noted, time.monotonic()
    offer = hashlib.sha256(encode([data.agents, data.schema_versions])).digest()
    if data.run_id is None and noted.get(offer, 0) <= now:
        if len(noted) > 10_000:
            noted.clear()
        noted[offer] = now + _NOTE_OFFER_EVERY
        await request.read(offers.note, data)


@post("/claims", status_code=200, opt={"or_empty": "No run is ready for this worker."})
async def claim_run(request: Http, data: JSONBody[ClaimRequest]) -> Response[Claim]:
    """Lease a ready run, with its snapshot and decisions. Send heartbeats until you end the leg."""
    for agent in data.agents:
        request.caller.require_agent(agent.name)
    await _note_offer(request, data)
    key = None
    if request.idempotency_key:
        key = hashlib.sha256(encode([request.caller.name, request.idempotency_key, data])).digest()

    async def take() -> Claim | None:
        try:
            async with request.service.store.write(request.caller) as tx:
                return await claims.take(tx, data, key)
        except asyncpg.UniqueViolationError as error:
            if getattr(error, "constraint_name", None) != "runs_one_per_claim":
                raise
            return await take()  # a twin of this request has just been given a run

    claim = await request.poll(
        data.wait, take, bool, lambda run: run.get("status") == "ready" and offers.fits(data, run), exclusive=True
    )
    return JsonResponse(claim, status_code=200 if claim else 204)


@post("/runs/{run_id:str}/heartbeat", status_code=200)
async def renew_lease(request: Http, run_id: FromPath[str], data: JSONBody[Leased]) -> Heartbeat:
    """Renew the lease. Send one every third of `lease_seconds`."""
    return await request.write(claims.renew, run_id, data)


@post("/runs/{run_id:str}/steps", status_code=200)
async def record_steps(request: Http, run_id: FromPath[str], data: JSONBody[Steps]) -> Recorded:
    """Write to the journal. The result of a step is taken even after its lease ran out."""
    return await request.write(journal.record, run_id, data)


@post("/runs/{run_id:str}/interruptions", opt={"ends_leg": True})
async def pause_run(request: Http, run_id: FromPath[str], data: JSONBody[Pause]) -> Run:
    """End the leg with another pause."""
    return await request.write(legs.pause, run_id, data, await request.compute(Interruption.read, data))


@post("/runs/{run_id:str}/complete", status_code=200, opt={"ends_leg": True})
async def complete_run(request: Http, run_id: FromPath[str], data: JSONBody[Complete]) -> Run:
    """End the run with its output."""
    return await request.write(legs.complete, run_id, data)


@post("/runs/{run_id:str}/fail", status_code=200, opt={"ends_leg": True})
async def fail_run(request: Http, run_id: FromPath[str], data: JSONBody[Fail]) -> Run:
    """End the attempt with an error."""
    return await request.write(recovery.fail, run_id, data)


@post("/runs/{run_id:str}/release", status_code=200, opt={"ends_leg": True})
async def release_run(request: Http, run_id: FromPath[str], data: JSONBody[Ending]) -> Run:
    """Give the run back for another worker. Without a journal, this vouches that no approved call started."""
    return await request.write(recovery.release, run_id, data)


router = Router(
    "/",
    tags=["Workers"],
    guards=[worker],
    route_handlers=[
        *(submit_run, start_run, claim_run, renew_lease, record_steps),
        *(pause_run, complete_run, fail_run, release_run),
    ],
)
