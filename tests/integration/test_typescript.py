"""examples/typescript, compiled against today's openapi.yaml and run against a real server."""

import asyncio
import shutil

from tests.support.server import ROOT, environment, program, shell

ORDINARY_BODIES = """
import type { components } from "./sayso.js";
type Schemas = components["schemas"];
export const submit: Schemas["Submit"] = { agent: "a", snapshot: { b: [1] }, metadata: { c: 1 } };
export const claim: Schemas["ClaimRequest"] = { agents: [{ name: "support" }] };
export const reject: Schemas["Reject"] = { message: "No." };
// @ts-expect-error
export const wrong: Schemas["ClaimRequest"] = { wait: 1 };
"""


async def test_the_example_compiles_and_sees_a_run_through(
    service, deploy, support, ledger, tmp_path
):
    program("npm")
    source, example = ROOT / "examples/typescript", tmp_path / "examples/typescript"
    shutil.copytree(source, example, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(ROOT / "openapi.yaml", tmp_path)
    (example / "node_modules").symlink_to(source / "node_modules")
    (example / "bodies.ts").write_text(ORDINARY_BODIES)
    env = environment(url=service.url, key=service.admin.key)
    await shell("npm run build >&2", example, **env)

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
