"""What a limited key, an end user or an erased run's record must not give away."""

import json

from sayso.wire.base import checksum
from tests.support.server import everything_stored, snapshot


async def test_a_queued_turn_does_not_hand_a_limited_keys_session_to_another_agent(service):
    first = await service.key("first", "worker", agents=["a"])
    second = await service.key("second", "worker", agents=["b"])
    turn = {"input": "Private.", "session_id": "s"}
    await first.post("/v1/runs/enqueue", {"agent": "a", **turn})
    queued = {"agent": "b", "on_busy": "queue", **turn}
    await service.admin.post("/v1/runs/enqueue", queued, expect=409)
    await second.get("/v1/sessions/s/items", expect=404)


async def test_a_limited_key_gets_no_metrics(service):
    limited = await service.key("limited", "reviewer", agents=["faq"])
    await limited.get("/metrics", expect=403)


async def test_an_app_key_does_not_read_why_staff_cancelled_a_run(service):
    app = await service.key("web", "app")
    run = await service.submit()
    cancelled = await service.reviewer.post(f"/v1/runs/{run['id']}/cancel", {"reason": "Fraud."})
    assert "Fraud." in cancelled["error"]
    stream = await service.http.get(
        f"{service.url}/v1/runs/{run['id']}/stream", headers={"authorization": f"Bearer {app.key}"}
    )
    seen = [await app.get(f"/v1/runs/{run['id']}"), await app.get("/v1/runs"), stream.text]
    assert all("Cancelled by" in json.dumps(each) for each in seen)
    assert "Fraud" not in json.dumps(seen)


async def test_an_erased_answer_cannot_be_guessed_from_its_hash(service):
    rule = {"name": "ask", "when": "true", "action": "review", "answerable": True}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    run = await service.submit()
    answer = f"/v1/approvals/{run['approvals'][0]['id']}/answer"
    salt = (await service.reviewer.post(answer, {"output": "yes"}))["answer_salt"]
    assert checksum([salt, "yes"]) in json.dumps(await service.events(run["id"]))
    assert "whole" in await service.cli("audit", "verify")
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await service.cli("runs", "erase", run["id"], "--yes")
    stored = await everything_stored(service.dsn)
    assert salt not in stored and checksum("yes") not in stored
    assert "whole" in await service.cli("audit", "verify")


async def test_erasing_a_run_drops_the_id_that_fetches_it_from_the_provider(
    service, deploy, support
):
    run = await deploy(support("hi")).run("support", "Go", auto_previous_response_id=True)
    assert run.last_response_id in await everything_stored(service.dsn)
    await service.cli("runs", "erase", run.id, "--yes")
    assert run.last_response_id not in await everything_stored(service.dsn)


async def test_all_metadata_is_found_or_it_is_refused(service):
    run = await service.submit(metadata={"orders": list(range(500))})
    (found,) = (await service.admin.get("/v1/runs", metadata="orders=499"))["items"]
    assert found["id"] == run["id"]
    body = {"agent": "support", "snapshot": snapshot(), "metadata": {"orders": list(range(501))}}
    refusal = await service.worker.post("/v1/interruptions", body, expect=400)
    assert "more than 500 values" in refusal["detail"]
