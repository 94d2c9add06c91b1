"""A passing fault of a proxy, the model, an MCP server or a neighbour costs no decision."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from agents.mcp import MCPServerSse, MCPServerStreamableHttp

from sayso import ContextCodec, Sayso
from sayso.demo.model import response
from tests.support import crashing, shapes
from tests.support.forking import processes
from tests.support.proxy import losing_first_replies, stray
from tests.support.server import ROOT, eventually, free_port, listens

pytestmark = pytest.mark.sdk


@pytest.mark.parametrize("status", [500, 404, 200])
async def test_a_reply_that_is_not_saysos_is_an_outage(service, support, ledger, status):
    async with (
        losing_first_replies(service.server.port, stray(status)) as (url, _),
        Sayso(url, service.worker.key) as sayso,
    ):
        sayso.register(support())
        run = await sayso.run("support", "Go")
        await service.approve_all(run.id)
        async with shapes.working(sayso):
            done = await service.reaches(run.id, "completed", "failed", "stuck")
    assert (done["status"], done["attempts"], ledger.effects) == ("completed", 0, ["refund A1"])


def failed_response(code):
    error = {"code": code, "message": "Sorry."}
    return lambda request: (200, {**response(request, []), "status": "failed", "error": error})


def error_event(_request):
    event = {"type": "error", "code": "server_error", "message": "Sorry.", "sequence_number": 0}
    return 200, {"content-type": "text/event-stream"}, f"data: {json.dumps(event)}\n\n".encode()


@pytest.mark.parametrize(
    ("streamed", "failure", "status"),
    [
        (False, failed_response("server_error"), "completed"),
        (True, failed_response("server_error"), "completed"),
        (True, error_event, "completed"),
        (False, failed_response("invalid_prompt"), "stuck"),
        (True, failed_response("invalid_prompt"), "stuck"),
    ],
)
async def test_a_failure_inside_a_200_is_judged_by_its_code(
    service, approved, support, model, ledger, streamed, failure, status
):
    run_id, sayso = await approved(support())
    model.failures = [failure]
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert (run.status, ledger.effects) == (status, ["refund A1"])


async def test_the_providers_retry_after_is_honoured(service, approved, support, model):
    run_id, sayso = await approved(support())
    model.failures = [lambda _: (429, {"retry-after": "600"}, b"{}")]
    async with shapes.working(sayso):
        (waits,) = await eventually(
            lambda: service.sql("SELECT ready_at - updated_at FROM runs WHERE attempts = 1")
        )
    assert waits[0].total_seconds() == 600
    assert (await service.run(run_id))["status"] == "ready"


async def test_an_expired_previous_response_stops_the_run_with_the_reason(
    service, deploy, support, model, ledger
):
    sayso = deploy(support())
    run = await sayso.run("support", "Go", auto_previous_response_id=True)
    kept, model.stored = model.stored, {}
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert run.stuck.reason == "incompatible" and "no longer has the response" in run.stuck.detail
    model.stored = kept
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "retry"})
    assert ((await sayso.resume(run.id)).status, ledger.effects) == ("completed", ["refund A1"])


async def test_a_context_loader_may_be_async_and_is_retried_with_its_true_cause(
    service, deploy, support, model
):
    outages = [ConnectionError("the database is away")] * 5

    async def dump(basket):
        return {"seen": basket.seen}

    async def load(data):
        if outages:
            raise outages.pop()
        return shapes.Basket(data["seen"])

    sayso = deploy(support(), context=ContextCodec(dump, load))
    run = await sayso.run("support", "Go", context=shapes.Basket(["B2"]))
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert run.stuck.reason == "attempts_exhausted" and "the database is away" in run.stuck.detail
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "retry"})
    assert (await sayso.resume(run.id)).status == "completed"
    assert model.outputs() == ["refunded A1 after ['B2']"]


class FilesServer:
    """The MCP server on one transport, to be killed during a pause."""

    def __init__(self, ledger, transport):
        self.ledger = ledger
        self.transport = transport
        self.process = None
        self.port = free_port()

    async def start(self):
        if self.transport != "stdio":
            arguments = [self.ledger.path, "plain", self.transport, str(self.port)]
            self.process = subprocess.Popen(
                [sys.executable, ROOT / "tests/support/mcp_files.py", *arguments]
            )
            await eventually(lambda: listens(self.port))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        else:
            os.kill(int(Path(f"{self.ledger.path}.pid").read_text()), signal.SIGKILL)

    def client(self):
        if self.transport == "stdio":
            return shapes.files_server(self.ledger, cache_tools_list=True)
        kind, path = (
            (MCPServerSse, "sse") if self.transport == "sse" else (MCPServerStreamableHttp, "mcp")
        )
        url = f"http://127.0.0.1:{self.port}/{path}"
        return kind({"url": url}, name="files", require_approval="always", cache_tools_list=True)


@pytest.mark.parametrize(
    ("transport", "connected_by_the_application"),
    [("stdio", False), ("stdio", True), ("sse", False), ("streamable-http", False)],
)
async def test_a_worker_reconnects_an_mcp_server_that_went_away_during_a_pause(
    service, deploy, support, ledger, transport, connected_by_the_application
):
    server = FilesServer(ledger, transport)
    await server.start()
    client = server.client()
    sayso = deploy(support([shapes.DELETE], tools=[], mcp_servers=[client]))
    async with client if connected_by_the_application else nullcontext(), shapes.working(sayso):
        await eventually(lambda: client.session)
        run = await sayso.run("support", "Go")
        server.kill()
        await server.start()
        await service.approve_all(run.id)
        run = await sayso.wait(run.id)
    if server.process:
        server.kill()
    assert (run.status, ledger.effects) == ("completed", ["delete_file a.txt"])


async def test_an_mcp_servers_refusal_is_a_definite_failure_as_on_the_bare_sdk(
    service, approved, support, model, ledger
):
    agent = support([shapes.DELETE], tools=[], mcp_servers=[shapes.files_server(ledger, "refuses")])
    async with shapes.connected(agent):
        await shapes.on_bare_sdk(agent)
        expected = model.outputs()
        run_id, sayso = await approved(agent)
        run = await sayso.resume(run_id)
    assert (run.status, run.approvals[0].execution) == ("completed", "failed")
    assert model.outputs() == expected


async def test_a_run_that_kills_its_worker_does_not_use_up_its_neighbours_attempts(
    service, model, ledger
):
    model.scripts["scripted"] = [[shapes.lookup_call("call_1")]]
    ids = []
    for number in range(6):
        body = {"agent": "support", "input": "Go", "context": {"n": number}, "journal": True}
        started = await service.worker.post("/v1/runs", body)
        await service.leased(started, "release")
        ids.append(started["run"]["id"])
    where = (service.url, service.worker.key, model.url, ledger.path)

    async def settled_or_dead():
        return not worker.is_alive() or not await service.sql(
            "SELECT FROM runs WHERE status IN ('ready', 'running')"
        )

    while await service.sql("SELECT FROM runs WHERE status = 'ready'"):
        worker = processes.Process(target=crashing.work_until_run_0, args=where, daemon=True)
        worker.start()
        await eventually(settled_or_dead)
        worker.kill()
        await asyncio.to_thread(worker.join)
        await service.sql("UPDATE runs SET lease_expires_at = now() WHERE lease IS NOT NULL")
        for run_id in ids:
            await service.reaches(run_id, "ready", "stuck", "completed")
    assert [(await service.run(each))["status"] for each in ids] == ["stuck"] + ["completed"] * 5
    assert [ledger.effects.count(f"lookup {n}") for n in range(6)] == [5, 2, 2, 2, 2, 2]
