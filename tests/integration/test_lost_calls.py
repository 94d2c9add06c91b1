"""No call starts twice, gated or not: what follows when one never reports."""

import asyncio
import json

import pytest
from agents import AsyncComputer, ComputerTool, function_tool

from sayso import idempotency_key
from sayso.demo.model import function_call
from sayso.replay import offline, suite, trace
from tests.support import shapes
from tests.support.server import eventually
from tests.support.shapes import SHAPES, refund_call

pytestmark = pytest.mark.sdk
both_modes = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
CUT_OFF = "may or may not have taken effect"


async def tool_steps(service, run_id):
    steps = (await service.admin.get(f"/v1/runs/{run_id}/steps"))["items"]
    return [step for step in steps if step["kind"] == "tool"]


@both_modes
@pytest.mark.parametrize("name", ["function", "nested", "shell", "apply_patch", "custom"])
async def test_an_ungated_call_is_cut_off_and_the_run_goes_on(
    service, killed, model, ledger, tmp_path, name, streamed
):
    effect = "refund A1" if name == "nested" else SHAPES[name].effects[0]
    run_id, sayso = await killed(f"{name}, ungated", f"inside {effect}", streamed=streamed)
    asked = len(model.requests)
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert (run.status, ledger.effects) == ("completed", SHAPES[name].effects)
    assert CUT_OFF in json.dumps(model.requests[asked]["input"][-1])
    (lost,) = [step for step in await tool_steps(service, run_id) if step["cut_off"]]
    assert (lost["execution"], lost["resolution"]) == ("unknown", None)

    await service.cli("traces", "export", tmp_path / "traces")
    recorded = trace.load(suite.files_by_run(tmp_path / "traces")[run_id])
    assert (await offline.replay(sayso, recorded)).differences == []


async def test_an_ungated_mcp_call_is_cut_off_whatever_its_server_hints(
    service, killed, deploy, model, ledger
):
    run_id, _ = await killed("local_mcp, ungated", "before delete_file finished")
    async with shapes.connected(shapes.build("local_mcp, ungated", model.url, ledger)) as agent:
        assert (await deploy(agent).resume(run_id)).status == "completed"
    assert ledger.effects == ["delete_file a.txt"] and CUT_OFF in json.dumps(model.outputs())


@both_modes
async def test_a_call_that_its_own_gate_let_through_waits_for_a_person(
    service, killed, model, ledger, streamed
):
    run_id, sayso = await killed("function, let through", "inside refund A1", streamed=streamed)
    run = await shapes.finish(sayso, service.approve_all, run_id, streamed)
    assert (run.status, run.stuck.reason, run.approvals) == ("stuck", "outcome_unknown", [])
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "done", "output": "paid"})
    assert (await shapes.finish(sayso, service.approve_all, run_id, streamed)).status == "completed"
    assert (ledger.effects, model.outputs()) == (["refund A1"], ["paid"])


@pytest.fixture
async def hanging(service, ledger):
    """`effect()` never returns the first time. `lose(running)` then takes that worker's lease."""
    over = asyncio.Event()
    tasks = []

    class Hanging:
        release = over.set

        async def effect(self, name):
            ledger.add(name)
            if len(ledger.effects) == 1:
                await over.wait()
            return "sent"

        async def lose(self, running):
            tasks.append(asyncio.create_task(running))
            await eventually(lambda: ledger.effects)
            ((run_id,),) = await service.sql("SELECT id FROM runs")
            await service.lose_worker(run_id)
            return run_id

    yield Hanging()
    over.set()
    await asyncio.gather(*tasks)


def email_call(call_id, arguments='{"to": "a", "copies": 1}'):
    return function_call(call_id, "send_email", arguments)


def email_tool(hanging, **options):
    @function_tool(**options)
    async def send_email(to: str, copies: int) -> str:
        return await hanging.effect(idempotency_key())

    return send_email


async def test_an_identical_call_after_a_cut_off_gets_its_key_across_a_pause(
    service, deploy, support, ledger, hanging
):
    agent = support(
        [email_call("call_1")],
        [refund_call("call_2")],
        [email_call("call_3", '{"copies":1.0,"to":"a"}')],
        [email_call("call_4", '{"to": "b", "copies": 1}')],
        tools=[email_tool(hanging), shapes.refund_tool(ledger)],
    )
    run_id = await hanging.lose(deploy(agent).run(agent, "Go"))
    assert (await shapes.finish(deploy(agent), service.approve_all, run_id)).status == "completed"
    first, _, identical, other = ledger.path.read_text().splitlines()
    assert first == identical != other


async def test_an_idempotent_ungated_call_starts_again_with_its_key(
    deploy, support, model, ledger, hanging
):
    agent = support([email_call("call_1")], tools=[email_tool(hanging)])
    run_id = await hanging.lose(deploy(agent, idempotent=["send_email"]).run(agent, "Go"))
    await deploy(agent, idempotent=["send_email"]).resume(run_id)
    first, second = ledger.effects
    assert first == second and model.outputs() == ["sent"]


async def test_the_notice_is_never_a_runs_final_output(service, deploy, support, ledger, hanging):
    agent = support(
        [email_call("call_1")], tools=[email_tool(hanging)], tool_use_behavior="stop_on_first_tool"
    )
    run_id = await hanging.lose(deploy(agent).run(agent, "Go"))
    run = await deploy(agent).resume(run_id)
    assert (run.status, run.stuck.reason, len(ledger.effects)) == ("stuck", "outcome_unknown", 1)


async def test_a_computer_action_is_cut_off_and_the_model_gets_a_fresh_picture(
    deploy, support, model, ledger, hanging
):
    async def screenshot(self):
        return "AAAA"

    async def click(self, *_):
        await hanging.effect("click")

    parts = {"environment": "browser", "dimensions": (1, 1), "click": click}
    parts = dict.fromkeys(AsyncComputer.__abstractmethods__) | parts | {"screenshot": screenshot}
    call = {
        "type": "computer_call",
        "id": "cu_1",
        "call_id": "call_1",
        "status": "completed",
        "pending_safety_checks": [],
        "action": {"type": "click", "button": "left", "x": 0, "y": 0},
    }
    agent = support([call], tools=[ComputerTool(type("Screen", (AsyncComputer,), parts)())])
    run_id = await hanging.lose(deploy(agent).run(agent, "Go"))
    assert ((await deploy(agent).resume(run_id)).status, ledger.effects) == ("completed", ["click"])
    picture, notice = model.requests[-1]["input"][-2:]
    assert picture["output"]["image_url"].endswith("AAAA") and CUT_OFF in notice["content"]


async def test_a_worker_without_a_journal_never_gets_a_run_whose_calls_have_started(
    service, deploy, support, hanging
):
    agent = support([email_call("call_1")], tools=[email_tool(hanging)])
    run_id = await hanging.lose(deploy(agent).run(agent, "Go"))
    assert await service.claim() is None
    await service.leased(await service.claim(journal=True, run_id=run_id), "complete")


async def test_a_result_that_comes_after_a_skip_is_kept_as_a_contradiction(
    service, approved, deploy, support, model, hanging
):
    agent = support([email_call("call_1")], tools=[email_tool(hanging, needs_approval=True)])
    run_id, first = await approved(agent)
    await hanging.lose(first.resume(run_id))
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "skip"})
    assert (await deploy(agent).resume(run_id)).approvals[0].execution == "not_started"

    hanging.release()
    await eventually(lambda: service.sql("SELECT FROM events WHERE type = 'run.late_result'"))
    assert (await service.run(run_id))["approvals"][0]["execution"] == "finished"
    (step,) = await tool_steps(service, run_id)
    assert (step["resolution"], step["late_output"]) == ("skip", "sent")
    assert (await service.events(run_id))[-1]["data"]["contradicts"] is True
    await service.http.post(f"{service.url}/signin", data={"key": service.admin.key})
    page = (await service.http.get(f"{service.url}/runs/{run_id}")).text
    assert "That was wrong" in page and "sent" in page


@pytest.mark.parametrize(
    ("action", "body"), [("fail", {"error": "500", "retryable": True}), ("release", {})]
)
@pytest.mark.parametrize(("nothing_started", "status"), [(False, "stuck"), (True, "ready")])
async def test_a_worker_without_a_journal_must_say_that_nothing_started(
    service, action, body, nothing_started, status
):
    await service.ready()
    said = {"nothing_started": True} if nothing_started else {}
    run = await service.leased(await service.claim(), action, **body, **said)
    execution = "not_started" if nothing_started else "unknown"
    assert (run["status"], run["approvals"][0]["execution"]) == (status, execution)


async def test_an_answer_about_one_call_makes_an_older_look_at_the_other_stale(service):
    run = await service.ready("parallel")
    await service.claim()
    seen = await service.lose_worker(run["id"])
    resolve = f"/v1/runs/{run['id']}/resolve"
    first, second = seen["stuck"]["step_ids"]
    retry = {"action": "retry", "as_of": seen["updated_at"]}
    await service.admin.post(resolve, {**retry, "step_id": first})
    assert (await service.admin.post(resolve, retry, expect=409))["code"] == "run_changed"
    assert second in (await service.admin.post(resolve, {"action": "retry"}, expect=400))["detail"]
    assert (await service.run(run["id"]))["stuck"]["step_ids"] == [second]


async def test_a_lost_sandbox_stops_the_run_and_a_retry_tells_the_model(
    service, approved, model, ledger, tmp_path
):
    command = {"cmd": f"echo wrote > a.txt; echo command >> {ledger.path}"}
    agent = shapes.sandbox_agent(model.scripted([function_call("call_1", "exec_command", command)]))
    run_id, sayso = await approved(agent, run_config=shapes.sandbox_config(tmp_path))
    model.failures = [500]
    run = await sayso.resume(run_id)
    assert run.status == "stuck" and "files that they wrote" in run.stuck.detail
    await service.admin.post(f"/v1/runs/{run_id}/resolve", {"action": "retry"})
    assert ((await sayso.resume(run_id)).status, ledger.effects) == ("completed", ["command"])
    assert "sandbox was restarted" in model.requests[-1]["input"][-1]["content"]
