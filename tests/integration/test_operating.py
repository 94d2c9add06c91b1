import asyncio
import base64
import json
import os

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sayso import ApiError
from sayso.server import waker
from sayso.store.content.encryption import SEALED
from tests.support.server import Api, command, eventually, everything_stored, snapshot, sql

SECRET = "plain words"


def new_key():
    return base64.b64encode(os.urandom(32)).decode()


async def fill(service):
    """A run with content in every column that takes any, and an open one."""
    text = snapshot().replace("A1", SECRET)
    call = {"type": "function_call", "call_id": "call_1", "name": "refund", "arguments": SECRET}
    run = await service.submit(
        snapshot=text, session_id="s", items=[call], metadata={"note": SECRET}
    )
    await service.reviewer.post(
        f"/v1/approvals/{run['approvals'][0]['id']}/approve",
        {"comment": SECRET},
        headers={"Idempotency-Key": "k"},
    )
    output = {"type": "function_call_output", "call_id": "call_1", "output": SECRET}
    await service.leased(await service.claim(), "release", items=[output], nothing_started=True)
    claim = await service.claim(journal=True)
    await service.leased(
        claim,
        "steps",
        steps=[
            {"key": "k", "kind": "tool", "name": "refund", "status": "finished", "output": SECRET}
        ],
    )
    await service.leased(claim, "complete", output=SECRET, items=[output], notes={"note": SECRET})
    return run, await service.submit(session_id="open", items=[{**call, "arguments": "{}"}])


async def test_encryption_can_be_switched_on_and_rotated_and_a_wrong_key_is_named(own_service):
    service, first, second = await own_service(), new_key(), new_key()
    done, waiting = await fill(service)
    await service.admin.post("/v1/webhooks", {"url": "http://127.0.0.1:9", "events": ["run.stuck"]})
    columns = await service.sql(
        """SELECT table_name, column_name FROM information_schema.columns
           WHERE data_type = 'bytea' AND table_schema = 'public' AND table_name = ANY ($1)""",
        [table.name for table in SEALED],
    )
    sealed = {(table.name, column) for table in SEALED for column in table.columns}
    assert {tuple(row) for row in columns} - sealed == {("runs", "claim_key")}
    assert SECRET in await everything_stored(service.dsn)
    before = await service.admin.post(f"/v1/runs/{done['id']}/export")
    await service.sql("ANALYZE")
    sampled = {tuple(row) for row in await service.sql("SELECT tablename, attname FROM pg_stats")}
    assert ("runs", "agent") in sampled and not sampled & {*sealed, ("replies", "reply")}
    early = command("encryption", "rotate", database_url=service.dsn, encryption_key=new_key())
    assert early.returncode == 1 and "A replica still writes" in early.stderr
    assert SECRET in await everything_stored(service.dsn)
    service.server.stop()

    for keys in (first, f"{second}, {first}"):
        assert (
            "Encrypted"
            in command("encryption", "rotate", database_url=service.dsn, encryption_key=keys).stdout
        )
    stored = await everything_stored(service.dsn)
    assert SECRET not in stored and "whsec_" not in stored
    for wrong in (first, "", "too short"):
        refused = command("serve", database_url=service.dsn, encryption_key=wrong)
        assert (
            refused.returncode == 1
            and "SAYSO_ENCRYPTION_KEY" in refused.stderr
            and "Traceback" not in refused.stderr
        )

    service.server.settings["encryption_key"] = second
    service.server.start()
    assert await service.admin.post(f"/v1/runs/{done['id']}/export") == before
    assert len(await service.history()) == 2 and (await service.admin.get("/v1/webhooks"))["items"]
    await service.submit(snapshot=snapshot().replace("A1", SECRET))
    assert (
        command("encryption", "rotate", database_url=service.dsn, encryption_key=second).returncode
        == 0
    )
    early = command(
        "encryption", "rotate", database_url=service.dsn, encryption_key=f"{first},{second}"
    )
    assert "A replica still writes" in early.stderr
    assert SECRET not in await everything_stored(service.dsn)

    await service.sql(
        "UPDATE runs SET details = (SELECT details FROM runs WHERE id = $1) WHERE id = $2",
        done["id"],
        waiting["id"],
    )
    assert (
        "moved from another row"
        in (await service.admin.get(f"/v1/runs/{waiting['id']}", expect=500))["detail"]
    )


async def test_erasing_removes_content_and_keeps_the_audit_facts(service):
    done, waiting = await fill(service)
    events = await service.events(done["id"])
    assert (await service.admin.delete(f"/v1/runs/{waiting['id']}", expect=409))[
        "code"
    ] == "run_open"
    assert (await service.admin.delete("/v1/sessions/open", expect=409))["code"] == "session_busy"
    await service.admin.delete("/v1/sessions/s")
    assert SECRET not in await everything_stored(service.dsn) and not await service.sql(
        "SELECT FROM replies WHERE reply IS NOT NULL"
    )
    run = await service.admin.delete(f"/v1/runs/{done['id']}")
    (approval,) = run["approvals"]
    assert run["erased_at"] and (approval["tool"], approval["decided_by"]) == (
        "refund",
        ["reviewer-1"],
    )
    assert approval["digest"] == ""
    kept = [(each["type"], each["hash"]) for each in await service.events(done["id"])]
    assert kept[:-1] == [(each["type"], each["hash"]) for each in events]
    assert (await service.reviewer.get(f"/v1/approvals/{approval['id']}/context"))[
        "conversation"
    ] == []


async def test_erasure_is_final_whatever_reports_later(service):
    body = {"agent": "support", "snapshot": snapshot().replace("A1", SECRET)}
    headers = {"Idempotency-Key": "first"}
    run = await service.worker.post("/v1/interruptions", body, headers=headers)
    await service.approve_all(run["id"])
    claim = await service.claim(journal=True)
    approval_id = run["approvals"][0]["id"]
    step = {
        "key": "k",
        "kind": "tool",
        "name": "refund",
        "approval_id": approval_id,
        "arguments": SECRET,
    }
    await service.leased(claim, "steps", steps=[{**step, "status": "started"}])
    await service.lose_worker(run["id"])
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await service.admin.delete(f"/v1/runs/{run['id']}")

    await service.leased(claim, "steps", steps=[{**step, "status": "finished", "output": SECRET}])
    repeated = await service.worker.post("/v1/interruptions", body, headers=headers, expect=409)
    assert "erased" in repeated["detail"]
    assert SECRET not in await everything_stored(service.dsn)
    assert (await service.run(run["id"]))["approvals"][0]["execution"] == "finished"


async def test_retention_erases_old_ended_runs_and_never_an_open_one(own_service):
    service = await own_service()
    old, waiting = await fill(service)
    recent = await service.submit()
    await service.admin.post(f"/v1/runs/{recent['id']}/cancel")
    await service.sql(
        """UPDATE runs SET created_at = now() - interval '9 days',
           ended_at = ended_at - interval '8 days'
           WHERE id <> $1""",
        recent["id"],
    )
    service.server.stop()
    service.server.settings["retention_days"] = 7
    service.server.start()
    erased = await eventually(
        lambda: service.sql("SELECT id FROM runs WHERE erased_at IS NOT NULL")
    )
    assert [row["id"] for row in erased] == [old["id"]]
    assert (await service.run(waiting["id"]))["approvals"][0]["arguments"]


async def test_metrics(service):
    await service.submit("parallel")
    await service.ready()
    await service.sql("UPDATE approvals SET created_at = created_at - interval '1 hour'")
    answer = await service.http.get(
        f"{service.url}/metrics", headers={"authorization": f"Bearer {service.reviewer.key}"}
    )
    samples = {
        (s.name, *s.labels.values()): s.value
        for each in text_string_to_metric_families(answer.text)
        for s in each.samples
    }
    assert [samples["sayso_open_runs", status] for status in ("paused", "ready", "stuck")] == [
        1,
        1,
        0,
    ]
    assert samples["sayso_pending_approvals",] == 2 and samples["sayso_webhook_lag_seconds",] == 0
    assert (
        3600
        <= samples["sayso_oldest_pending_approval_seconds",]
        < 3700
        > samples["sayso_decision_seconds", "50"]
        >= 3600
    )
    assert samples["sayso_request_seconds_count", "POST", "/v1/interruptions", "201", "false"] >= 2


async def test_a_database_outage_is_a_503_that_ends_by_itself_and_sigterm_drains_long_polls(
    own_service, cluster
):
    service = await own_service()
    ((name,),) = await service.sql("SELECT current_database()")
    await sql(cluster, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    await sql(
        cluster,
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1",
        name,
    )
    for path in ("/readyz", "/v1/runs"):
        answer = await service.http.get(
            service.url + path, headers={"authorization": f"Bearer {service.admin.key}"}
        )
        assert (answer.status_code, answer.headers["retry-after"], answer.json()["code"]) == (
            503,
            "1",
            "unavailable",
        )
    await service.admin.get("/healthz")
    await sql(cluster, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    await service.admin.get("/readyz")
    run = await service.run((await service.submit())["id"])

    polls = asyncio.gather(service.claim(wait=60), service.run(run["id"], wait=60))
    await eventually(lambda: service.sql("SELECT FROM offers"))
    assert await asyncio.to_thread(service.server.stop) == 0
    assert await polls == [None, run]


async def test_a_body_past_the_limit_is_refused_before_it_is_sent(service):
    reader, writer = await asyncio.open_connection("127.0.0.1", service.server.port)
    head = (
        "POST /v1/interruptions HTTP/1.1\r\nhost: x\r\nauthorization: "
        f"Bearer {service.worker.key}\r\n"
    )
    writer.write(f"{head}content-length: {32 * 2**20 + 1}\r\n\r\n".encode())
    answer = await reader.readuntil(b"}")
    writer.close()
    assert answer.startswith(b"HTTP/1.1 413") and b"32 MB" in answer


async def test_a_body_just_under_the_limit_is_taken_and_too_many_calls_are_not(service):
    state = json.loads(snapshot())
    await service.ready(snapshot={**state, "original_input": "x" * (32 * 2**20 - 20_000)})
    assert len((await service.claim())["snapshot"]) > 31 * 2**20
    state["current_step"]["data"]["interruptions"] *= 257
    assert (
        "256"
        in (
            await service.worker.post(
                "/v1/interruptions", {"agent": "a", "snapshot": state}, expect=413
            )
        )["detail"]
    )


async def test_guessing_keys_is_limited_without_locking_out_working_ones(own_service):
    service = await own_service()
    for attempt in range(21):
        await Api(service.http, service.url, f"guess{attempt}").get(
            "/v1/runs", expect=401 if attempt < 20 else 429
        )
    assert (
        await service.http.post(f"{service.url}/signin", data={"key": "guess"})
    ).status_code == 429
    await service.admin.get("/v1/runs")


def test_waiters_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(waker, "MAX_WAITERS", 2)
    replica = waker.Waker()
    with (
        replica.waiter(waker.Interest(["topic"])),
        replica.waiter(waker.Interest(["topic"])),
        pytest.raises(ApiError, match="2 requests waiting"),
        replica.waiter(waker.Interest(["topic"])),
    ):
        pass


async def test_a_replica_that_has_yet_to_get_the_key_asks_for_another_try(own_service, launch):
    behind = await own_service()
    ahead = await asyncio.to_thread(launch(database_url=behind.dsn, encryption_key=new_key()).ready)
    body = {"agent": "support", "snapshot": snapshot()}
    run = await Api(behind.http, ahead.url, behind.worker.key).post("/v1/interruptions", body)
    refusal = await behind.admin.get(f"/v1/runs/{run['id']}", expect=503)
    assert "lacks the key" in refusal["detail"]

    reviewer = Api(behind.http, ahead.url, behind.reviewer.key)
    await reviewer.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve")
    readable = await behind.ready()
    claims = [await behind.claim(), await behind.claim()]
    assert [each["run"]["id"] for each in claims if each] == [readable["id"]]


def test_rotate_makes_no_empty_database_to_say_that_the_old_key_can_go(tmp_path):
    result = command("encryption", "rotate", home=tmp_path, encryption_key=new_key())
    assert result.returncode == 1 and "There is no database" in result.stderr


async def test_a_call_in_doubt_is_measured_after_its_run_was_cancelled(service):
    run = await service.ready()
    await service.claim()
    await service.lose_worker(run["id"])
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    headers = {"authorization": f"Bearer {service.admin.key}"}
    scraped = await service.http.get(f"{service.url}/metrics", headers=headers)
    assert "sayso_runs_needing_an_admin 1.0" in scraped.text.splitlines()
