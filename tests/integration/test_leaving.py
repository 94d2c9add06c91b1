"""A caller that is cancelled, cut off or gone leaves no run behind, and wastes no yes."""

import asyncio
import gc
import os
import subprocess
import sys
import threading

import anyio
import pytest
from agents import RunHooks, function_tool

from sayso import Client, Pending, SaysoError
from sayso.worker import asking, attempt
from tests.integration.test_ask import APPROVE, apply, pending
from tests.support.proxy import losing_first_replies
from tests.support.server import environment, eventually


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """So that a slow machine does not pass for a server that is away."""
    monkeypatch.setattr(asking, "_LEAVING_SECONDS", 60)
    monkeypatch.setattr(attempt, "_HAND_BACK_SECONDS", 60)


@pytest.fixture
async def client(service):
    async with Client(service.url, service.worker.key) as client:
        yield client


async def only_run(service):
    (run,) = (await service.admin.get("/v1/runs"))["items"]
    return run


async def test_an_ask_that_anyio_cancels_is_withdrawn(service, client):
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: client.ask("deploy", {}, do=list))
        await pending(service)
        group.cancel_scope.cancel()
    assert (await only_run(service))["status"] == "cancelled"


async def test_an_ask_that_is_cancelled_before_its_first_reply_is_withdrawn(service):
    async with (
        losing_first_replies(service.server.port) as (url, seen),
        Client(url, service.worker.key) as client,
    ):
        waiting = asyncio.create_task(client.ask("deploy", {}, do=list))
        await eventually(lambda: seen)
        waiting.cancel()
        await asyncio.wait([waiting])
    assert (await only_run(service))["status"] == "cancelled"


async def test_an_ask_that_is_cancelled_inside_do_runs_once_and_ends(service, client, ledger):
    await apply(service, APPROVE)

    async def do():
        ledger.add("deploy")
        waiting.cancel()
        await asyncio.sleep(0.05)
        return "Deployed."

    waiting = asyncio.create_task(client.ask("deploy", {}, do=do))
    await asyncio.wait([waiting])
    run = await only_run(service)
    assert waiting.cancelled()
    assert (run["status"], run["output"], ledger.effects) == ("completed", "Deployed.", ["deploy"])


async def test_an_ask_waits_through_an_outage_that_outlasts_its_retries(own_service):
    service = await own_service()
    async with Client(service.url, service.worker.key, retry_for=0) as client:
        waiting = asyncio.create_task(client.ask("deploy", {}, do=lambda: "ran", timeout=600))
        call = await pending(service)
        await asyncio.to_thread(service.server.stop)
        await asyncio.to_thread(service.server.start)
        await service.approve_all(call["run_id"])
        assert await waiting == "ran"


async def test_an_ask_with_no_key_that_cannot_start_is_withdrawn(service, client, ledger):
    await apply(service, APPROVE)
    readings = [{"total": 1}]
    with pytest.raises(Pending, match=r"facts of 'deploy' could not be read.*withdrawn"):
        await client.ask("deploy", {}, do=lambda: ledger.add("ran"), facts=lambda _: readings.pop())
    assert ((await only_run(service))["status"], ledger.effects) == ("cancelled", [])


@pytest.mark.parametrize("is_blocking", [False, True])
async def test_a_do_that_raises_stop_iteration_fails(service, client, is_blocking):
    await apply(service, APPROVE)
    options = {"do": lambda: next(iter([]))}
    with pytest.raises(RuntimeError, match="StopIteration"):
        if is_blocking:
            await asyncio.to_thread(client.sync.ask, "deploy", {}, **options)
        else:
            await client.ask("deploy", {}, **options)


async def test_no_plain_do_waits_for_a_thread_once_it_counts_as_started(service, client):
    await apply(service, APPROVE)
    count = min(32, os.cpu_count() + 4) + 1  # more than asyncio's own pool has
    together = threading.Barrier(count, timeout=100)
    asked = (client.ask("deploy", {}, do=together.wait) for _ in range(count))
    assert sorted(await asyncio.gather(*asked)) == list(range(count))


@pytest.mark.sdk
@pytest.mark.parametrize("way", ["resume", "stream", "work"])
async def test_a_cancel_from_anyio_waits_for_the_tool(service, approved, support, ledger, way):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        group.cancel_scope.cancel()
        await asyncio.sleep(0.1)
        ledger.add("refund")
        return "Done."

    async def stream():
        async for _ in sayso.resume_streamed(run_id):
            pass

    run_id, sayso = await approved(support(tools=[refund]))
    ways = {"resume": lambda: sayso.resume(run_id), "stream": stream, "work": sayso.work}
    async with anyio.create_task_group() as group:
        group.start_soon(ways[way])
    assert ledger.effects == ["refund"]
    assert (await service.run(run_id))["status"] == ("completed" if way == "work" else "ready")


@pytest.mark.sdk
async def test_a_cancel_with_no_call_in_flight_does_not_wait_for_a_server_that_is_away(
    own_service, deploy, support, monkeypatch
):
    monkeypatch.setattr(attempt, "_HAND_BACK_SECONDS", 0.1)
    service = await own_service()

    class Leaving(RunHooks):
        async def on_llm_start(self, *_):
            service.server.kill()
            running.cancel()
            await asyncio.Future()

    sayso = deploy(support(), on=service, hooks=Leaving())
    running = asyncio.create_task(sayso.run("support", "Go"))
    await asyncio.wait([running], timeout=30)
    assert running.cancelled()


@pytest.mark.sdk
async def test_a_stream_that_was_left_has_no_run(deploy, support):
    stream = deploy(support()).run_streamed("support", "Go")
    events = aiter(stream)
    await anext(events)
    await events.aclose()
    with pytest.raises(SaysoError, match="Read the stream to its end"):
        _ = stream.run


async def test_a_script_that_has_read_half_a_list_exits(service):
    await service.submit()
    script = "from sayso import Client; calls = Client().sync.list_approvals(); next(calls)"
    env = environment(url=service.url, key=service.reviewer.key)
    ended = await asyncio.to_thread(
        subprocess.run, [sys.executable, "-c", script], env=env, timeout=60
    )
    assert ended.returncode == 0


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
async def test_an_event_loop_for_each_request_leaks_no_sockets(service):
    client = Client(service.url, service.admin.key)
    before = len(os.listdir("/dev/fd"))
    for _ in range(20):
        await asyncio.to_thread(asyncio.run, client.get_policy())
    gc.collect()
    assert len(os.listdir("/dev/fd")) < before + 10
