"""examples/typescript, compiled against today's openapi.yaml and run against a real server."""

import asyncio
import shutil

import pytest

from tests.support.server import ROOT, environment, program, shell
from tests.support.shapes import refund_call

DIE_AFTER_PAYING = """
const fs = require("node:fs"), append = fs.appendFileSync;
fs.appendFileSync = (...given) => { append(...given); process.kill(process.pid, "SIGKILL"); };
"""
ORDINARY_BODIES = """
import type { components } from "./sayso.js";
type Schemas = components["schemas"];
export const submit: Schemas["Submit"] = { agent: "a", snapshot: { b: [1] }, metadata: { c: 1 } };
export const claim: Schemas["ClaimRequest"] = { agents: [{ name: "support" }] };
export const reject: Schemas["Reject"] = { message: "No." };
// @ts-expect-error
export const wrong: Schemas["ClaimRequest"] = { wait: 1 };
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    program("npm")
    folder = tmp_path_factory.mktemp("typescript")
    source, example = ROOT / "examples/typescript", folder / "examples/typescript"
    shutil.copytree(source, example, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(ROOT / "openapi.yaml", folder)
    (example / "node_modules").symlink_to(source / "node_modules")
    (example / "bodies.ts").write_text(ORDINARY_BODIES)
    asyncio.run(shell("npm run build >&2", example, **environment()))
    return example


async def test_the_worker_pauses_and_another_process_resumes_or_is_killed(
    service, model, example, tmp_path
):
    model.scripts["scripted"] = [[refund_call(), refund_call("call_2", "B2")]]
    env = environment(url=service.url, key=service.worker.key)
    env |= {
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "scripted",
        "OPENAI_DEFAULT_MODEL": "scripted",
    }
    worker, refunds = example / "build/worker.js", tmp_path / "refunds.txt"

    run_id, status = (await shell(f"node {worker} start Go", tmp_path, **env)).split()
    assert status == "paused" and not refunds.exists()
    _, second = (await service.run(run_id))["approvals"]
    await service.reviewer.post(
        f"/v1/approvals/{second['id']}/reject", {"message": "Not returned."}
    )
    await service.approve_all(run_id)
    assert await shell(f"node {worker} resume", tmp_path, **env) == f"{run_id} completed\n"
    assert refunds.read_text() == "A1 500\n" and "Not returned." in str(model.outputs())

    run_id, _ = (await shell(f"node {worker} start Go", tmp_path, **env)).split()
    await service.approve_all(run_id)
    (tmp_path / "die.cjs").write_text(DIE_AFTER_PAYING)
    await shell(f"! node --require ./die.cjs {worker} resume", tmp_path, **env)
    assert (await service.lose_worker(run_id))["stuck"]["reason"] == "outcome_unknown"
    assert len(refunds.read_text().splitlines()) == 2


async def test_the_example_compiles_and_sees_a_run_through(
    service, deploy, support, ledger, example
):
    env = environment(url=service.url, key=service.admin.key)
    worker = asyncio.create_task(deploy(support()).work())
    try:
        printed = await shell("timeout 60 npm start --silent", example, **env)
    finally:
        worker.cancel()
        await asyncio.wait([worker])
    assert sorted(printed.splitlines()) == [
        'Approving refund {"order":"A1","cents":500}',
        "The agent says: done",
        "Verified webhook: run.completed",
    ]
    assert len(ledger.effects) == 1
