"""Workers that send their own calls, beside a snapshot that the server does not read."""

import json

import pytest

from tests.integration.test_docs import block
from tests.support.server import snapshot

CALLS = [{"tool": "refund", "arguments": {"cents": 5}}, {"tool": "mail", "arguments": {}}]


@pytest.mark.parametrize(
    "text", [None, "", "\0 not JSON \ud800", snapshot(), "x" * 100_000], ids=range(5)
)
async def test_any_snapshot_comes_back_as_it_was_to_a_claim_of_its_format(service, text):
    run = await service.submit(snapshot=text, calls=CALLS, format="mine")
    first, second = run["approvals"]
    assert (await service.reviewer.get(f"/v1/approvals/{first['id']}/context"))[
        "conversation"
    ] == []
    await service.reviewer.post(f"/v1/approvals/{first['id']}/approve")
    await service.reviewer.post(f"/v1/approvals/{second['id']}/reject", {"message": "No."})
    assert await service.claim() is None
    assert "format 'mine'" in (await service.run(run["id"]))["waiting"]

    claim = await service.claim(formats=["mine"])
    decided = [(each["position"], each["approved"], each["message"]) for each in claim["decisions"]]
    assert (claim["snapshot"], decided) == (text, [(0, True, None), (1, False, "No.")])
    await service.leased(claim, "interruptions", 400, snapshot=snapshot())
    assert (await service.leased(claim, "interruptions", calls=CALLS[:1]))["leg"] == 2
    await service.cli("audit", "verify")


async def test_a_claim_of_another_format_does_not_get_the_python_sdks_run(service):
    await service.ready()
    assert await service.claim(formats=["mine"]) is None


@pytest.mark.parametrize(
    "fields",
    [
        {"snapshot": json.dumps({"$schemaVersion": "1.9", "currentStep": {}})},
        {"snapshot": "not JSON"},
        {"snapshot": None},
        {"format": "mine"},
    ],
)
async def test_a_snapshot_that_cannot_be_read_gets_told_to_send_calls(service, fields):
    body = {"agent": "support", "snapshot": snapshot(), **fields}
    with pytest.raises(AssertionError, match="`calls`"):
        await service.worker.post("/v1/interruptions", body)


@pytest.mark.sdk
async def test_check_and_export_say_what_they_passed_over(
    service, sayso_command, record, support, tmp_path
):
    await service.ready(snapshot=None, calls=CALLS)
    await service.leased(await service.claim(formats=["calls"]), "complete", notes={})
    await service.submit(snapshot=None, calls=CALLS, format="mine")
    await record(support())
    assert "Not checked: 1 open run of the format 'mine'" in await sayso_command(support(), "check")
    assert "Passed over 1 run" in await service.cli("traces", "export", tmp_path / "more")


async def test_the_pydantic_ai_how_to(service, ledger, monkeypatch):
    from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def script(messages, info):
        turns = [["A1", "B2"], ["C3"], []]
        calls = [ToolCallPart("refund", {"order": order}) for order in turns[len(messages) // 2]]
        return ModelResponse(calls or [TextPart(str(messages))])

    agent = Agent(FunctionModel(script), name="support", output_type=[str, DeferredToolRequests])

    @agent.tool_plain(requires_approval=True)
    def refund(order: str) -> str:
        ledger.add(order)
        return "refunded"

    monkeypatch.setenv("SAYSO_URL", service.url)
    monkeypatch.setenv("SAYSO_KEY", service.worker.key)
    how_to = {}
    exec(block("docs/how-to/other-frameworks.md", "python"), how_to)

    run = await how_to["start"](agent, "Go")
    rejected = f"/v1/approvals/{run['approvals'][0]['id']}/reject"
    await service.reviewer.post(rejected, {"message": "Not returned."})
    for status in ("paused", "completed"):
        await service.approve_all(run["id"])
        run = await how_to["resume"](agent)
        assert run["status"] == status
    assert ledger.effects == ["B2", "C3"] and "Not returned." in run["output"]
