"""Kill a real worker at every step boundary, recover in another process, and count real side
effects.
"""

import itertools
import json
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from sayso import Client
from tests.support import crashing, shapes
from tests.support.model import Ledger, Model
from tests.support.shapes import SHAPES_WITH_VARIANTS as SHAPES

pytestmark = [pytest.mark.sdk, pytest.mark.timeout(600)]

QUICK = [("mixed", True), ("nested, edited", False), ("shell", False)]


def effect_of(step):
    arguments = json.loads(step["arguments"]) if step["arguments"].startswith("{") else {}
    return (
        f"{step['name'].split('.')[-1]} "
        f"{arguments.get('order') or arguments.get('path') or step['call_id']}"
    )


async def recover(service, sayso, decide, run_id, ledger, streamed):
    """Finish the run as an operator would: looking up whether a call in doubt took effect."""
    while (run := await shapes.finish(sayso, decide, run_id, streamed)).status == "stuck":
        assert run.stuck.reason == "outcome_unknown", run.stuck
        step = next(
            each for each in await steps(service, run_id) if each["id"] == run.stuck.step_ids[0]
        )
        body = (
            {"action": "done", "output": "by hand"}
            if effect_of(step) in ledger.effects
            else {"action": "retry"}
        )
        await service.admin.post(f"/v1/runs/{run_id}/resolve", {**body, "step_id": step["id"]})
    return run


async def steps(service, run_id):
    return (await service.admin.get(f"/v1/runs/{run_id}/steps"))["items"]


async def outline(service, model):
    return [
        (item.get("type"), item.get("call_id"))
        for item in await service.history(model.ledger.path.name)
    ]


async def faults(service, deploy, tmp_path, name, streamed, sabotage=None):
    """What went wrong at each moment of one shape's run."""
    shape, crashed, found = SHAPES[name], [], []
    await service.admin.send("PUT", "/v1/policy", {"rules": [shapes.CORRECTABLE]})
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(Client(service.url, service.admin.key))
        decide = shapes.deciding(client, name)
        for moment in itertools.count():
            model = stack.enter_context(Model(Ledger(tmp_path / f"moment-{moment}"), shape.scripts))
            if not (
                run_id := await crashing.crash(
                    service, model, name, moment, streamed=streamed, sabotage=sabotage
                )
            ):
                break
            crashed.append((moment, model, run_id))
        assert model.ledger.effects == shape.effects and len(crashed) >= 3
        clean_requests, clean_history = len(model.requests), await outline(service, model)
        await service.sql("UPDATE runs SET lease_expires_at = now() WHERE lease IS NOT NULL")

        for moment, model, run_id in crashed:
            await service.lose_worker(run_id)
            before, asked = await steps(service, run_id), len(model.requests)
            async with shapes.connected(shapes.build(name, model.url, model.ledger)) as agent:
                run = await recover(service, deploy(agent), decide, run_id, model.ledger, streamed)
            # An ungated call that was cut off may have been stopped before its effect.
            cut_off = [effect_of(s) for s in await steps(service, run_id) if s["cut_off"]]
            repeated = Counter(model.ledger.effects) - Counter(shape.effects)
            missing = Counter(shape.effects) - Counter(model.ledger.effects + cut_off)
            recorded = sum(s["kind"] == "model" and s["status"] == "finished" for s in before)
            found += [f"{moment}: repeated {effect}" for effect in repeated]
            found += [f"{moment}: missing {effect}" for effect in missing]
            if run.status != "completed":
                found.append(f"{moment}: left {run.status}: {run.error}")
            if await outline(service, model) != clean_history:
                found.append(f"{moment}: the history differs")
            if len(model.requests) - asked != clean_requests - recorded:
                found.append(f"{moment}: a finished model request was sent again")
    return found


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        whole = list(itertools.product(SHAPES, [False, True]))
        metafunc.parametrize(
            ("name", "streamed"), whole if metafunc.config.getoption("--whole-matrix") else QUICK
        )


async def test_no_call_is_repeated_and_no_run_hangs(service, deploy, tmp_path, name, streamed):
    assert await faults(service, deploy, tmp_path, name, streamed) == []


@pytest.mark.parametrize(
    ("name_of_shape", "sabotage"),
    [("function", crashing.switch_journal_off), ("function, ungated", crashing.switch_cut_off_off)],
)
async def test_the_matrix_fails_without_each_mechanism(
    service, deploy, tmp_path, monkeypatch, name_of_shape, sabotage
):
    sabotage(monkeypatch.setattr)
    found = await faults(service, deploy, tmp_path, name_of_shape, False, sabotage)
    assert any(fault.endswith("repeated refund A1") for fault in found)
