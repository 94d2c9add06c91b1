import asyncio
import socket

import pytest

from sayso import ApiError, Client, Sayso, Unreachable
from tests.support.proxy import losing_first_replies


async def test_the_client_pages_types_and_raises_one_family(service):
    for _ in range(51):
        await service.submit("parallel")
    async with Client(service.url + "/", f" {service.admin.key}\r\n") as client:
        approvals = [each async for each in client.list_approvals(status="pending")]
        assert len({each.id for each in approvals}) == 102
        assert (await client.approve(approvals[0].id, comment="fine")).votes[0].comment == "fine"
        assert [event.type async for event in client.list_events(run_id=approvals[0].run_id)][
            -1
        ] == "approval.approved"
        with pytest.raises(ApiError) as refused:
            await client.reject(approvals[0].id)
        assert (refused.value.status, refused.value.code) == (409, "already_decided")


async def test_a_write_whose_reply_is_lost_is_done_once(service):
    async with (
        losing_first_replies(service.server.port) as (url, seen),
        Client(url, service.admin.key) as client,
    ):
        key = await client.create_key("desk", "reviewer")
        rotated = await client.rotate_key("desk")
    assert len(seen) == 4 and rotated.key != key.key
    async with Client(service.url, rotated.key) as desk:
        assert [event.type async for event in desk.list_events()].count("key.rotated") == 1


async def test_a_server_that_never_answers_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with Client(
            f"http://127.0.0.1:{silent.getsockname()[1]}", "k", timeout=0.05, retry_for=0.2
        ) as client:
            with pytest.raises(Unreachable, match="sayso serve"):
                await client.get_run("run_1")


@pytest.mark.sdk
async def test_a_blocking_stream_gives_its_run(service, support):
    def read():
        sayso = Sayso(service.url, service.worker.key)
        sayso.register(support())
        stream = sayso.sync.run_streamed("support", "Go")
        events = list(stream)
        sayso.sync.close()
        return events, stream.run

    events, run = await asyncio.to_thread(read)
    assert events and run.status == "paused"
