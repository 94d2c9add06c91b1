"""History through pauses, failures and compaction, with the real SDK."""

import json
import re
from contextlib import suppress

import pytest
from agents import (
    OpenAIResponsesCompactionSession,
    OutputGuardrailTripwireTriggered,
    Runner,
    SessionSettings,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    tool_output_guardrail,
)

from sayso import ApiError, Compaction, SaysoError, SessionBusy
from tests.support import crashing, shapes
from tests.support.model import live_approvals, unpaired
from tests.support.shapes import CLOSE, SHAPES, reasoning, refund_call

pytestmark = pytest.mark.sdk
ALWAYS = Compaction(trigger=1)


def same(items):
    return re.sub(r"msg_\w+", "msg", json.dumps(items, sort_keys=True, indent=1))


def kinds(items):
    return [item.get("role") or item["type"] for item in items]


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    "name", ["parallel", "two_pauses", "mixed", "nested", "handoff", "held", "shell"]
)
async def test_history_equals_an_undisturbed_run_on_sqlite(
    service, deploy, model, ledger, name, streamed
):
    model.scripts = SHAPES[name].scripts
    agent, sqlite = shapes.build(name, model.url, ledger), SQLiteSession("s")
    sayso = deploy(agent)
    for turn in ("First", "Second"):
        await shapes.on_bare_sdk(agent, streamed, turn, session=sqlite)
        model.failures = [500] if name in ("mixed", "held") else [None, 500]
        run = await shapes.start(sayso, agent, streamed, turn, session_id="s")
        assert (
            await shapes.finish(sayso, service.approve_all, run.id, streamed)
        ).status == "completed"
        assert same(await service.history()) == same(await sqlite.get_items())


async def test_the_session_keeps_the_protocol(deploy, support):
    sayso, items = deploy(support()), [{"role": "user", "content": str(n)} for n in range(4)]

    async def exercise(session):
        seen = [await session.get_items(), await session.pop_item()]
        await session.add_items(items)
        seen += [await session.get_items(limit) for limit in (None, 0, 2, 9)] + [
            await session.pop_item()
        ]
        seen += [
            await session.get_items(9),
            await session.clear_session(),
            await session.get_items(),
        ]
        return seen

    settings = SessionSettings(limit=3)
    assert await exercise(sayso.session("s", settings)) == await exercise(
        SQLiteSession("s", session_settings=settings)
    )


@pytest.mark.parametrize("name", ["function", "held"])
async def test_a_plain_runner_on_the_session_then_submit(service, deploy, model, ledger, name):
    model.scripts = SHAPES[name].scripts
    agent, sqlite = shapes.build(name, model.url, ledger), SQLiteSession("s")
    sayso = deploy(agent)
    run = await sayso.submit(
        await Runner.run(agent, "Go", context=shapes.Basket(), session=sayso.session("s"))
    )
    with pytest.raises(SessionBusy):
        await Runner.run(agent, "And another thing", session=sayso.session("s"))
    await shapes.finish(sayso, service.approve_all, run.id)
    await shapes.on_bare_sdk(agent, input="Go", session=sqlite)
    assert same(await service.history()) == same(await sqlite.get_items())


async def test_a_run_on_another_store_cannot_be_submitted(deploy, support):
    agent = support()
    with pytest.raises(SaysoError, match=r"sayso\.session"):
        await deploy(agent).submit(await Runner.run(agent, "Go", session=SQLiteSession("s")))


@pytest.mark.parametrize(
    ("trips", "turn", "stored"),
    [
        (
            False,
            [reasoning(), refund_call()],
            ["reasoning", "function_call", "function_call_output"],
        ),
        # The SDK drops this turn. The call has run, so Sayso puts it back.
        (True, [reasoning(), refund_call()], ["function_call", "function_call_output"]),
        # With no reasoning to drop, the SDK keeps the call and puts a placeholder in place of its
        # output.
        (True, [refund_call()], ["function_call", "function_call_output"]),
    ],
)
async def test_a_held_output_is_stored_once_its_guardrail_passes_and_never_if_it_trips(
    service, deploy, support, trips, turn, stored
):
    agent = support(
        turn, tool_use_behavior="stop_on_first_tool", output_guardrails=[shapes.verdict(trips)]
    )
    sayso, sqlite = deploy(agent), SQLiteSession("s")
    run = await shapes.start(sayso, agent, False, "Go", session_id="s")
    session = await service.reviewer.get("/v1/sessions/s")
    assert (
        session["held"] == {"run_id": run.id, "items": len(turn)}
        and not session["compaction"]["allowed"]
    )
    run = await shapes.finish(sayso, service.approve_all, run.id)
    history = await service.history()
    assert (run.status, kinds(history)) == ("failed" if trips else "completed", ["user", *stored])
    assert ("refunded A1" in json.dumps(history)) != trips
    with suppress(OutputGuardrailTripwireTriggered):
        await shapes.on_bare_sdk(agent, input="Go", session=sqlite)
    on_bare_sdk = await sqlite.get_items()
    assert history[: len(on_bare_sdk)] == on_bare_sdk
    assert history == on_bare_sdk or "This call ran." in history[-1]["output"]


async def test_compaction_is_blocked_unpaid_while_a_call_is_pending_then_done(
    service, deploy, support, model
):
    sayso = deploy(
        support([reasoning(), refund_call()]), compaction=Compaction(model="small", trigger=2)
    )
    run = await sayso.run("support", "Go", session_id="s")
    with pytest.raises(ApiError, match=rf"'call_1' to 'refund' \(approval {run.approvals[0].id}\)"):
        await sayso.compact("support", "s")
    assert model.compactions == []
    await shapes.finish(sayso, service.approve_all, run.id)
    await sayso.close()
    (paid,) = model.compactions
    assert (paid["model"], kinds(paid["input"])) == (
        "small",
        ["user", "reasoning", "function_call", "function_call_output", "assistant"],
    )
    assert kinds(await service.history()) == ["user", "compaction"]
    assert (await sayso.run("support", "Again", session_id="s")).status == "paused"


async def test_compaction_waits_for_its_trigger(deploy, support, model):
    sayso = deploy(support("hi"), compaction=Compaction(trigger=3))
    for turn in range(3):
        assert model.compactions == []
        await sayso.run("support", str(turn), session_id="s")
        await sayso.close()
    assert [each["model"] for each in model.compactions] == ["scripted"]


async def test_a_run_that_pauses_during_another_processs_compaction_loses_nothing(
    service, deploy, support
):
    async def summarise(items):
        await deploy(support()).run("support", "Refund it", session_id="s")
        return [{"role": "assistant", "content": "summary"}]

    sayso = deploy(support(), compaction=Compaction(function=summarise))
    await sayso.session("s").add_items([{"role": "assistant", "content": "Welcome"}])
    with pytest.raises(ApiError) as refused:
        await sayso.compact("support", "s")
    assert refused.value.code == "stale_version"
    assert kinds(await service.history()) == ["assistant", "user", "function_call"]


async def test_the_sdks_compaction_wrapper_is_refused_naming_the_right_way(
    service, deploy, support
):
    agent = support("hi")
    options = {
        "client": agent.model._client,
        "compaction_mode": "input",
        "should_trigger_compaction": lambda _: True,
    }
    wrapper = OpenAIResponsesCompactionSession("s", deploy(agent).session("s"), **options)
    for attempt in (
        Runner.run(agent, "Go", session=wrapper),
        wrapper.run_compaction({"force": True}),
    ):
        with pytest.raises(SaysoError, match=r"compaction=Compaction"):
            await attempt
    assert kinds(await service.history()) == ["user", "assistant"]


async def test_a_message_during_a_pause_is_refused_or_supersedes_the_run(
    service, deploy, support, model, ledger
):
    sayso = deploy(
        support(
            [reasoning(), refund_call(), CLOSE],
            tools=[shapes.refund_tool(ledger), shapes.tracker()],
        )
    )
    first = await sayso.run("support", "Refund it", session_id="s")
    with pytest.raises(SessionBusy) as busy:
        await sayso.run("support", "Cancel that", session_id="s")
    assert (busy.value.run_id, busy.value.approval_ids) == (
        first.id,
        [each.id for each in first.approvals],
    )
    assert 'on_busy="supersede"' in str(busy.value)
    await service.approve_all(first.id)
    model.scripts["scripted"] = ["Cancelled."]
    assert (
        await sayso.run("support", "Cancel that", session_id="s", on_busy="supersede")
    ).output == "Cancelled."
    assert ((await sayso.resume(first.id)).status, ledger.effects) == ("cancelled", [])
    assert "not run" in model.outputs()[0]
    assert kinds(await service.history())[:3] == ["user", "reasoning", "function_call"]


async def test_a_history_write_that_fails_after_the_tool_is_stored_on_retry(
    service, deploy, support, ledger
):
    sayso = deploy(support())
    run = await sayso.run("support", "Go", session_id="s")
    await service.sql(
        """CREATE SEQUENCE once;
           CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               IF nextval('once') = 1 THEN RAISE insufficient_resources; END IF;
               RETURN NULL; END $$;
           CREATE TRIGGER fail_once BEFORE INSERT ON items EXECUTE FUNCTION fail_once();"""
    )
    try:
        assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
        assert [tuple(row) for row in await service.sql("SELECT last_value FROM once")] == [(2,)]
    finally:
        await service.sql("DROP FUNCTION fail_once CASCADE; DROP SEQUENCE once;")
    assert kinds(await service.history()) == [
        "user",
        "function_call",
        "function_call_output",
        "assistant",
    ]
    assert ledger.effects == ["refund A1"]


@pytest.mark.parametrize(
    ("shape", "moment", "truth"),
    [
        ("function", "before refund started", "was not run"),
        ("function", "inside refund A1", "Outcome unknown"),
        ("function", "after refund finished", "refunded A1"),
        ("shell", "after shell finished", '"stdout": "hi'),
        ("apply_patch", "inside apply_patch a.txt", "Outcome unknown"),
        ("custom", "after sql finished", "3 rows"),
        ("nested", "after refund finished", "Outcome unknown"),
        ("hosted", "before close_issue started", "was not run"),
        ("hosted", "before close_issue finished", "Outcome unknown"),
        ("hosted", "after close_issue finished", '"mcp_call"'),
    ],
)
async def test_cancel_closes_open_calls_truthfully(service, model, ledger, shape, moment, truth):
    model.scripts = SHAPES[shape].scripts
    run_id = await crashing.crash(service, model, shape, moment)
    await service.reviewer.post(f"/v1/runs/{run_id}/cancel")
    assert (await service.lose_worker(run_id))["status"] == "cancelled"
    history = await service.history(ledger.path.name)
    assert (
        truth in json.dumps(history[-1])
        and unpaired(history) is None
        and live_approvals(history) == []
    )


async def test_a_failed_run_leaves_no_hosted_approval_for_the_next_turn_to_execute(
    service, deploy, support, model, ledger
):
    sayso = deploy(support([reasoning(), CLOSE], tools=[shapes.tracker()]))
    run = await sayso.run("support", "Close it", session_id="s", max_turns=1)
    assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "failed"
    model.scripts["scripted"] = ["Hello."]
    assert (await sayso.run("support", "Hello?", session_id="s")).output == "Hello."
    assert ledger.effects == []


async def test_closing_never_stores_an_output_that_its_guardrail_stopped(
    service, deploy, support, ledger
):
    stop = tool_output_guardrail(lambda data: ToolGuardrailFunctionOutput.raise_exception())
    sayso = deploy(support(tools=[shapes.refund_tool(ledger, tool_output_guardrails=[stop])]))
    run = await shapes.finish(
        sayso, service.approve_all, (await sayso.run("support", "Go", session_id="s")).id
    )
    stored = json.dumps(await service.history())
    assert run.status == "failed" and "This call ran" in stored and "refunded A1" not in stored


async def test_a_pause_takes_no_new_turn_before_it_is_submitted_and_is_answered_once(
    service, deploy, support
):
    agent = support()
    sayso = deploy(agent)
    result = await Runner.run(agent, "Refund it", session=sayso.session("s"))
    with pytest.raises(SessionBusy):
        await Runner.run(agent, "Cancel that", session=sayso.session("s"))
    await shapes.finish(sayso, service.approve_all, (await sayso.submit(result)).id)
    again = {"agent": "support", "session_id": "s", "snapshot": result.to_state().to_string()}
    assert (
        "answered" in (await service.worker.post("/v1/interruptions", again, expect=422))["detail"]
    )


async def test_cancelling_a_stuck_leg_keeps_what_it_did(service, deploy, support, model):
    model.failures = [None, *[500] * 5]
    run = await deploy(support([shapes.lookup_call("call_1")])).run("support", "Go", session_id="s")
    assert (run.status, await service.history()) == ("stuck", [])
    await service.reviewer.post(f"/v1/runs/{run.id}/cancel")
    assert kinds(await service.history()) == ["user", "function_call", "function_call_output"]


async def test_cancelling_a_lost_first_leg_keeps_its_input(service):
    started = await service.worker.post(
        "/v1/runs", {"agent": "support", "input": "Hello", "session_id": "s"}
    )
    await service.reviewer.post(f"/v1/runs/{started['run']['id']}/cancel")
    await service.lose_worker(started["run"]["id"])
    assert await service.history() == [{"role": "user", "content": "Hello"}]
