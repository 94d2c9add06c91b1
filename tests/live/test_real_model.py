"""Pausing, deciding, resuming and replaying with a real language model. See `make test-live`."""

import os

import pytest

from tests.live import local_model
from tests.support.server import ROOT, environment, shell

pytestmark = pytest.mark.timeout(1800)
RULE = {"name": "refunds", "when": "true", "action": "review", "editable": ["cents"]}


@pytest.fixture(scope="session")
def provider(request, tmp_path_factory):
    """The environment that points the agents at the model."""
    if request.config.getoption("--provider") == "openai":
        yield {
            "OPENAI_BASE_URL": "https://api.openai.com/v1",
            "LIVE_MODEL": os.environ.get("LIVE_MODEL", "gpt-4.1-mini"),
        }
        return
    with local_model.serving(tmp_path_factory.mktemp("llama") / "log") as url:
        yield {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "LIVE_MODEL": "smollm2"}


@pytest.mark.parametrize("mode", ["plain", "streamed"])
@pytest.mark.parametrize("api", ["responses", "chat", "litellm"])
async def test_runs_are_decided_resumed_elsewhere_and_replayed(
    service, provider, ledger, tmp_path, api, mode
):
    env = environment(url=service.url, key=service.admin.key) | provider
    env |= {"LIVE_LEDGER": str(ledger.path), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    await service.admin.send("PUT", "/v1/policy", {"rules": [RULE]})

    await shell(f"python -m tests.live.app run {mode} {api} {api} {api}", ROOT, **env)
    calls = (await service.reviewer.get("/v1/approvals", status="pending"))["items"]
    asked = [call["arguments"] for call in calls]
    assert asked == [{"order": "A1", "cents": 500}] * 3, await service.admin.get("/v1/runs")
    assert ledger.effects == []

    approved, rejected, edited = calls
    await service.reviewer.post(f"/v1/approvals/{approved['id']}/approve")
    await service.reviewer.post(f"/v1/approvals/{rejected['id']}/reject", {"message": "Too late."})
    edit = {"arguments": {"cents": 50}, "digest": edited["digest"]}
    await service.reviewer.post(f"/v1/approvals/{edited['id']}/edit", edit)
    run_ids = [call["run_id"] for call in calls]
    await shell(f"python -m tests.live.app resume {mode} {' '.join(run_ids)}", ROOT, **env)
    runs = [await service.run(id) for id in run_ids]
    print(*(run["output"] or run["error"] for run in runs), sep="\n")
    assert [run["status"] for run in runs] == ["completed"] * 3
    assert all(run["output"] and run["last_agent"] == api for run in runs)
    assert ledger.effects == ["A1 50", "A1 500"]

    await service.cli("traces", "export", tmp_path / "traces")
    replay = f"sayso replay {tmp_path}/traces --app tests.live.app:sayso"
    unreachable = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
    assert "3 same" in await shell(f"{replay} --ignore endpoint.url", ROOT, **env | unreachable)
    assert "3 same" in await shell(f"{replay} --live --budget 1 --price 1,4", ROOT, **env)
    assert ledger.effects == ["A1 50", "A1 500"]
