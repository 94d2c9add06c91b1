"""What users stored with the release opens whole."""

import base64
import json
import os
import re
from pathlib import Path

import pytest

from sayso.replay import offline, trace
from tests.support import replay_app, shapes
from tests.support.consumer import Consumer
from tests.support.model import Ledger
from tests.support.server import eventually

PROGRAM = Path(__file__).with_name("released_program.py")
POLICY = """
rules:
  - {name: two, when: 'tool == "refund" && has(metadata.large)',
     action: review, quorum: 2, groups: [finance]}
  - {name: mixed numbers, when: 'has(metadata.small) && size(args.order) < 2.5', action: approve}
  - {name: never, when: 'requested_by != null && tool == "drop"',
     action: reject, message: Not here.}
"""


async def read_everything(api):
    """Every reply that the API gives about what is stored, by its path."""
    replies = {}

    async def read(path, **query):
        replies[path] = await api.get(path, **query)
        return replies[path]

    for run in (await read("/v1/runs", limit=500))["items"]:
        await read(f"/v1/runs/{run['id']}/steps")
        if run["session_id"]:
            await read(f"/v1/sessions/{run['session_id']}")
            await read(f"/v1/sessions/{run['session_id']}/items")
    for approval in (await read("/v1/approvals", limit=500))["items"]:
        await read(f"/v1/approvals/{approval['id']}/context")
    for hook in (await read("/v1/webhooks"))["items"]:
        await read(f"/v1/webhooks/{hook['id']}/deliveries", limit=500)
    for path in ("/v1/keys", "/v1/policy", "/v1/traces"):
        await read(path)
    await read("/v1/events", limit=500)
    return replies


def as_far_as(new, old):
    """`new` without the fields that `old` does not have: a later release may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: as_far_as(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [as_far_as(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("encrypted", [False, True], ids=["clear", "encrypted"])
async def test_a_released_database_migrates_reads_the_same_and_finishes_its_runs(
    release, own_service, deploy, model, ledger, tmp_path, encrypted
):
    key = base64.b64encode(os.urandom(32)).decode() if encrypted else ""
    service = await own_service(release=release, encryption_key=key, lease_seconds=600)
    as_admin = {"url": service.url, "key": service.admin.key}
    model.scripts = shapes.SHAPES["two_pauses"].scripts
    (tmp_path / "policy.yaml").write_text(POLICY)
    await release.python("-m", "sayso", "policy", "apply", tmp_path / "policy.yaml", **as_admin)
    with Consumer() as hook:
        await hook.subscribe(service, events=["run.completed"])
        runs = json.loads(
            await release.python(PROGRAM, "leave_runs_behind", model.url, ledger.path, **as_admin)
        )
        moments = ("inside refund A1", "after refund finished")
        await release.python(PROGRAM, "die", model.url, ledger.path, *moments, **as_admin)
        runs["running"], runs["stuck"] = (
            each["id"] for each in (await service.admin.get("/v1/runs", limit=2))["items"]
        )
        await service.lose_worker(runs["stuck"])
        first, second = [
            await service.key(name, "reviewer", groups=["finance"]) for name in ("first", "second")
        ]
        (half_met,) = (await service.submit(agent="other", metadata={"large": True}))["approvals"]
        await first.post(f"/v1/approvals/{half_met['id']}/approve", {"comment": "One of two."})
        await release.python("-m", "sayso", "traces", "export", tmp_path / "traces", **as_admin)
        await eventually(lambda: service.sql("SELECT FROM deliveries WHERE status = 'delivered'"))
        before = await read_everything(service.admin)
        states = {run["status"] for run in before["/v1/runs"]["items"]}
        assert states == {"running", "paused", "ready", "stuck", "completed", "failed", "cancelled"}

        service.server.stop()
        service.server.release = None
        service.server.start()
        assert as_far_as(await read_everything(service.admin), before) == before

        for listed in ("/v1/runs", "/v1/approvals"):
            (found,) = (await service.admin.get(listed, metadata="large=true"))["items"]
            assert found["id"] in (half_met["id"], half_met["run_id"])
        assert "The trail is whole" in await service.cli("audit", "verify")
        settled = await second.post(f"/v1/approvals/{half_met['id']}/approve")
        assert (settled["status"], settled["decided_by"]) == ("approved", ["first", "second"])
        assert (await service.submit(agent="other", metadata={"small": True}))["status"] == "ready"
        assert "Version 1" in await service.cli("policy", "apply", tmp_path / "policy.yaml")

        await service.admin.post(
            f"/v1/runs/{runs['stuck']}/resolve", {"action": "done", "output": "paid"}
        )
        await service.lose_worker(runs["running"])
        rest = ["lookup B2", "refund B2"]
        still_to_run = {
            "paused": ["lookup B2", "refund A1", "refund B2"],
            "ready": ["lookup B2", "refund A1", "refund B2"],
            "second_pause": ["refund B2"],
            "stuck": rest,
            "running": rest,
        }
        for name, effects in still_to_run.items():
            own_ledger = Ledger(tmp_path / name)
            worker = deploy(shapes.build("two_pauses", model.url, own_ledger), on=service)
            run = await shapes.finish(worker, service.approve_all, runs[name])
            assert (run.status, own_ledger.effects) == ("completed", effects), name
        await eventually(lambda: len(hook.verified()) == 1 + len(still_to_run))

    await service.cli("traces", "export", tmp_path / "traces", "--run", runs["second_pause"])
    traces = [trace.load(path) for path in trace.files_in(tmp_path / "traces")]
    assert [(await offline.replay(worker, each)).differences for each in traces] == [[], []]


async def test_the_releases_own_traces_replay(release):
    for path in trace.files_in(release.folder / "tests/traces/same"):
        assert (await offline.replay(replay_app.sayso, trace.load(path))).differences == [], (
            path.name
        )


async def test_released_policy_files_load_into_a_new_database(release, service, tmp_path):
    documented = re.search(
        r"```yaml\n(.*?)```", (release.folder / "docs/reviewing.md").read_text(), re.DOTALL
    )[1]
    for text in (documented, POLICY):
        (tmp_path / "policy.yaml").write_text(text)
        assert "with 3 rules" in await service.cli("policy", "apply", tmp_path / "policy.yaml")
