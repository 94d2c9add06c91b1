"""A history that has outgrown the model's window costs one turn, and no more."""

import pytest

from sayso import Compaction
from tests.support import shapes
from tests.support.model import Shop
from tests.support.server import eventually

pytestmark = pytest.mark.sdk
LONG_MESSAGE = "word " * 150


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


async def test_the_turn_waits_for_a_summary_that_another_worker_is_making(deploy, support, model):
    model.summary_seconds = 1
    sayso = deploy(support(), compaction=Compaction(trigger=5))
    await sayso.session("s").add_items(history_of(5))
    await sayso.run("support", "Hi", session_id="s")
    await eventually(lambda: model.compactions)
    await sayso.run("support", LONG_MESSAGE, session_id="s")
    assert (await sayso.run("support", LONG_MESSAGE, session_id="s")).status == "completed"


async def test_a_worker_that_stops_gives_back_its_turn_to_summarise(
    service, deploy, support, model
):
    model.summary_seconds = 5
    sayso = deploy(support(), compaction=Compaction(trigger=5))
    await sayso.session("s").add_items(history_of(5))
    await sayso.enqueue("support", "Hi", session_id="s")
    async with shapes.working(sayso, grace_seconds=0.01):
        await eventually(lambda: model.compactions)
    session = await service.worker.get("/v1/sessions/s")
    start = {"version": session["version"], "seconds": 1}
    assert (await service.worker.post("/v1/sessions/s/compaction/start", start))["granted"]
    assert session["compaction"]["last_error"] is None
