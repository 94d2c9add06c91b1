"""A history that has outgrown the model's window costs one turn, and no more."""

import asyncio

import pytest
from agents import function_tool

from sayso import Compaction
from sayso.worker.openai_agents import compaction
from tests.support import shapes
from tests.support.model import Shop
from tests.support.server import eventually

pytestmark = pytest.mark.sdk
SESSION = "/v1/sessions/s"


@pytest.fixture
def model(ledger):
    with Shop(ledger) as model:
        model.window = 1000
        yield model


def history_of(turns):
    return [{"role": role, "content": "word " * 60} for role in ("user", "assistant") * turns]


async def test_the_turns_in_the_queue_meet_the_summary(deploy, support, model):
    model.summary_seconds = 0.2
    sayso = deploy(support(), compaction=Compaction())
    await sayso.session("s").add_items(history_of(8))
    runs = [await sayso.enqueue("support", "Hi", session_id="s", on_busy="queue") for _ in "123"]
    async with shapes.working(sayso):
        statuses = [(await sayso.wait(each.id)).status for each in runs]
    assert statuses == ["failed", "completed", "completed"]


async def test_also_where_a_call_has_tipped_the_history_over(deploy, support, model):
    @function_tool
    def refund(order: str, cents: int) -> str:
        return "word " * 100

    model.summary_seconds = 0.2
    sayso = deploy(support(tools=[refund]), compaction=Compaction())
    await sayso.session("s").add_items([{"role": "assistant", "content": "word " * 700}])
    texts = ("Refund A1", "Hi")
    runs = [await sayso.enqueue("support", each, session_id="s", on_busy="queue") for each in texts]
    async with shapes.working(sayso):
        assert [(await sayso.wait(each.id)).status for each in runs] == ["failed", "completed"]


def another_worker_takes_the_turn(service):
    return service.worker.post(f"{SESSION}/compaction/start", {"version": 1, "seconds": 300})


async def test_the_turn_waits_for_a_summary_that_another_worker_is_making(
    service, deploy, support, model
):
    sayso = deploy(support(), compaction=Compaction())
    await sayso.session("s").add_items(history_of(8))
    await another_worker_takes_the_turn(service)
    turn = asyncio.create_task(sayso.run("support", "Hi", session_id="s"))
    await eventually(lambda: model.requests)
    assert not (await asyncio.wait([turn], timeout=0.5))[0]
    summary = {"version": 1, "through": 16, "items": [{"role": "user", "content": "So far."}]}
    await service.worker.post(f"{SESSION}/compaction", summary)
    assert ((await turn).status, model.compactions) == ("failed", [])
    assert (await sayso.run("support", "Hi", session_id="s")).status == "completed"


async def test_a_turn_that_waits_so_can_be_cancelled(own_service, deploy, support, model):
    service = await own_service(lease_seconds=3)
    sayso = deploy(support(), on=service, compaction=Compaction())
    await sayso.session("s").add_items(history_of(8))
    await another_worker_takes_the_turn(service)
    run = await sayso.enqueue("support", "Hi", session_id="s")
    turn = asyncio.create_task(sayso.resume(run.id))
    await eventually(lambda: model.requests)
    await service.worker.post(f"/v1/runs/{run.id}/cancel")
    await asyncio.wait_for(turn, 40)
    await service.reaches(run.id, "cancelled")


async def test_a_turn_whose_own_tool_fills_the_window_costs_only_that_turn(deploy, support):
    @function_tool
    def refund(order: str, cents: int) -> str:
        return "word " * 1000

    sayso = deploy(support(tools=[refund]), compaction=Compaction())
    runs = [await sayso.run("support", text, session_id="s") for text in ("Refund A1", "Hi")]
    assert [run.status for run in runs] == ["failed", "completed"]


async def test_a_worker_that_stops_gives_back_its_turn_to_summarise(
    service, deploy, support, monkeypatch
):
    monkeypatch.setattr(compaction, "_GIVE_BACK_SECONDS", 60)
    has_begun = asyncio.Event()

    async def never(_):
        has_begun.set()
        await asyncio.Future()

    sayso = deploy(support(), compaction=Compaction(trigger=1, function=never))
    await sayso.enqueue("support", "Hi", session_id="s")
    async with shapes.working(sayso, grace_seconds=0.01):
        await asyncio.wait_for(has_begun.wait(), 60)
    session = await service.worker.get(SESSION)
    start = {"version": session["version"], "seconds": 1}
    assert (await service.worker.post(f"{SESSION}/compaction/start", start))["granted"]
    assert session["compaction"]["last_error"] is None
