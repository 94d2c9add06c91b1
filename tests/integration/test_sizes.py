"""Screenshots, photos and long outputs are ordinary, and are stored once."""

import base64
import json
from typing import Any

import msgspec
import pytest
from agents import ToolOutputImage, function_tool

from sayso.client import transport
from sayso.demo.model import function_call
from sayso.replay import offline, trace
from sayso.wire.exports import Export
from tests.support import shapes
from tests.support.media import photo_message, picture
from tests.support.server import everything_stored, stored_bytes

pytestmark = pytest.mark.sdk


def giving(ledger, make):
    @function_tool
    def fetch(number: int) -> Any:
        ledger.add(f"fetch {number}")
        return make(number)

    return [fetch, shapes.refund_tool(ledger)]


def fetches(count):
    return [function_call(f"fetch_{n}", "fetch", {"number": n}) for n in range(count)]


def screenshot(megabytes):
    return lambda number: ToolOutputImage(image_url=picture(number, megabytes))


@pytest.mark.parametrize(
    ("count", "make"),
    [
        (12, screenshot(0.7)),
        (1, lambda n: picture(n, 35)),
        (1, lambda _: {f"row {n}": "x" * 1000 for n in range(20_000)}),
    ],
    ids=["screenshots", "text", "dict"],
)
async def test_large_outputs_pause_resume_and_complete(
    service, deploy, support, model, ledger, count, make
):
    sayso = deploy(support(fetches(count), [shapes.refund_call()], tools=giving(ledger, make)))
    run = await sayso.run("support", "Go", session_id="s")
    shown = model.outputs()
    run = await shapes.finish(sayso, service.approve_all, run.id)
    assert run.status == "completed" and len(ledger.effects) == count + 1
    assert model.outputs()[:-1] == shown
    assert await stored_bytes(service.dsn) < 1.2 * len(json.dumps(shown))
    assert await service.sql("SELECT FROM uploads") == []


async def test_past_the_limit_the_run_stops_and_repeats_no_tool(
    service, deploy, support, model, ledger, monkeypatch
):
    monkeypatch.setattr(transport, "MAX_CONTENT_BYTES", 9 * 2**20)
    sayso = deploy(support(fetches(1), tools=giving(ledger, lambda _: "x" * 10 * 2**20)))
    run = await sayso.run("support", "Go")
    assert run.stuck.reason == "incompatible" and "the limit is 9 MB" in run.stuck.detail
    await service.admin.post(f"/v1/runs/{run.id}/resolve", {"action": "retry"})
    assert (await sayso.resume(run.id)).status == "completed"
    assert ledger.effects == ["fetch 0"] and "too large to keep" in model.outputs()[0]


async def test_a_chat_is_stored_in_linear_space(service, deploy, support):
    sayso = deploy(support("Noted."))
    sizes = [await stored_bytes(service.dsn)]
    for turn in range(1, 41):
        await sayso.run("support", picture(turn, 0.002), session_id="s")
        if turn in (10, 40):
            sizes.append(await stored_bytes(service.dsn) - sizes[0])
    assert sizes[2] < 5 * sizes[1]


async def test_large_values_are_encrypted_traced_handed_over_whole_and_erased(
    own_service, deploy, support, model
):
    service = await own_service(encryption_key=base64.b64encode(bytes(32)).decode())
    sayso = deploy(support(), on=service)
    runs = []
    for turn in range(3):
        run = await sayso.run("support", photo_message(turn, 0.1), session_id="s")
        await service.approve_all(run.id)
        claim = await service.claim(journal=True)
        assert claim["packed_snapshot"] is None and picture(0, 0.1) in claim["snapshot"]
        await service.leased(claim, "release")
        runs.append(await sayso.resume(run.id))
    assert picture(0, 0.1)[100:200] not in await everything_stored(service.dsn)
    export = msgspec.convert(await service.admin.post(f"/v1/runs/{run.id}/export"), Export)
    assert (await offline.replay(sayso, trace.from_export(export))).differences == []

    async def photos():
        return len(await service.sql("SELECT FROM large_values WHERE length(content) > 50000"))

    await service.admin.delete(f"/v1/runs/{runs[2].id}")
    assert await photos() == 3 and picture(2, 0.1) in json.dumps(await service.history())
    await sayso.session("s").clear_session()
    assert await photos() == 2
    await service.admin.delete("/v1/sessions/s")
    assert (
        await service.sql("SELECT FROM large_values UNION ALL SELECT FROM large_value_uses") == []
    )


async def test_text_cannot_pose_as_a_reference_and_an_upload_is_its_senders_alone(service):
    await service.worker.post("/v1/sessions/theirs/items", {"items": photo_message(0, 0.1)})
    ((value_id,),) = await service.sql("SELECT id FROM large_values")
    items = [{"role": "user", "content": f"\0t{value_id}"}]
    await service.worker.post("/v1/sessions/s/items", {"items": items})
    assert await service.history() == items

    other = await service.key("other", "worker", agents=["faq"])
    envelope = json.dumps({"packed": {"items": items}, "values": {}})
    await service.worker.send("PUT", "/v1/uploads/u/0", content=envelope)
    headers = {"sayso-upload": "u; parts=1"}
    assert (await other.post("/v1/sessions/t/items", headers=headers, expect=409))[
        "code"
    ] == "upload_missing"
    await service.worker.post("/v1/sessions/t/items", headers=headers, expect=400)
