"""What holds for every route: keys, errors, idempotency and the description."""

import asyncio
import json
import re

import pytest

from sayso.server import openapi
from sayso.server.app import create_app
from tests.support.server import ROOT, Api, everything_stored, snapshot

SUBMIT = {"agent": "support", "snapshot": snapshot()}


async def test_keys_are_stored_hashed_rotate_and_keep_their_name_for_ever(service):
    created = await service.admin.post(
        "/v1/keys", {"name": "Desk", "role": "reviewer"}, headers={"Idempotency-Key": "k"}
    )
    desk = Api(service.http, service.url, created["key"])
    await desk.get("/v1/approvals")
    assert desk.key not in await everything_stored(service.dsn) + service.server.log
    assert desk.key not in json.dumps(await service.admin.get("/v1/keys"))
    rotated = await service.admin.post("/v1/keys/desk/rotate")
    await desk.get("/v1/approvals", expect=401)
    desk.key = rotated["key"]
    await desk.get("/v1/approvals")
    await service.admin.delete("/v1/keys/DESK")
    await desk.get("/v1/approvals", expect=401)
    assert (await service.admin.post("/v1/keys", {"name": "dESK", "role": "admin"}, expect=409))[
        "code"
    ] == "name_taken"
    await service.admin.post("/v1/keys", {"name": "rule:x", "role": "admin"}, expect=400)


async def test_a_key_revoked_during_a_long_poll_gets_no_run(service):
    leaked = await service.key("leaked", "worker")
    run = await service.submit(agent="payroll")
    polling = asyncio.create_task(
        leaked.post("/v1/claims", {"agents": [{"name": "payroll"}], "wait": 30}, expect=401)
    )
    await asyncio.wait([polling], timeout=0.2)
    await service.admin.delete("/v1/keys/leaked")
    await service.approve_all(run["id"])
    await polling
    assert (await service.run(run["id"]))["status"] == "ready"


async def test_a_worker_cannot_decide_and_a_reviewer_cannot_claim(service):
    run = await service.submit()
    await service.worker.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve", expect=403)
    await service.reviewer.post("/v1/claims", {"agents": [{"name": "support"}]}, expect=403)
    assert "$schemaVersion" not in json.dumps(await service.reviewer.get(f"/v1/runs/{run['id']}"))


async def test_a_limited_worker_key_sees_only_its_agents(service):
    limited = await service.key("billing-worker", "worker", agents=["billing"])
    foreign = await service.ready()
    own = await limited.post("/v1/interruptions", {**SUBMIT, "agent": "billing"})
    assert [run["id"] for run in (await limited.get("/v1/runs"))["items"]] == [own["id"]]
    await limited.post("/v1/interruptions", SUBMIT, expect=403)
    await limited.post("/v1/claims", {"agents": [{"name": "support"}]}, expect=403)
    assert (
        await limited.post("/v1/claims", {"agents": [{"name": "billing"}], "run_id": foreign["id"]})
        is None
    )
    for path in ("", "/steps"):
        await limited.get(f"/v1/runs/{foreign['id']}{path}", expect=404)
    await limited.post(f"/v1/runs/{foreign['id']}/cancel", expect=404)


async def test_one_idempotency_key_makes_one_run_even_at_once(service):
    headers = {"Idempotency-Key": "order-A1"}
    runs = await asyncio.gather(
        *(service.worker.post("/v1/interruptions", SUBMIT, headers=headers) for _ in range(8))
    )
    assert all(run == runs[0] for run in runs)
    assert len(await service.sql("SELECT FROM runs")) == 1
    problem = await service.worker.post(
        "/v1/interruptions", {**SUBMIT, "agent": "b"}, headers=headers, expect=422
    )
    assert problem["code"] == "idempotency_mismatch"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{", "JSON"),
        (b"\xff\xff\xff", "JSON"),
        (b"", "missing required field `agent`"),
        (b'{"agent": "a", "input": "x", "colour": 1}', "unknown field `colour`"),
        (b'{"agent": "a", "input": "x", "journal": "false"}', "$.journal"),
        (b'{"agent": "a\\u0000", "input": "x"}', "control character"),
        (b'{"agent": "a\\ud800", "input": "x"}', "control character"),
        (b'{"agent": "a", "input": "x", "\\ud800": 1}', "body"),
        (b'{"agent": "a\\n", "input": "x"}', "control character"),
        (b'{"agent": "a ", "input": "x"}', "no space at either end"),
        (b'{"agent": "a", "input": "x", "metadata": {"a": NaN}}', "NaN"),
        (b'{"agent": "a", "input": "x", "context": ' + b"[" * 200 + b"]" * 200 + b"}", "nested"),
    ],
)
async def test_a_bad_body_is_refused_with_its_cause(service, content, cause):
    problem = await service.worker.post("/v1/runs", content=content, expect=400)
    assert problem["code"] == "invalid_request" and cause in problem["detail"]


async def test_a_body_with_a_bom_and_crlf_reads_the_same(service):
    content = b"\xef\xbb\xbf" + json.dumps(SUBMIT, indent=1).replace("\n", "\r\n").encode()
    saved, clean = (
        await service.worker.post("/v1/interruptions", content=content),
        await service.submit(),
    )
    assert saved["approvals"][0]["digest"] == clean["approvals"][0]["digest"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/runs?limit=0", 400, "limit"),
        ("/v1/runs?status=sleeping", 400, "status"),
        ("/v1/runs?cursor=x", 400, "cursor"),
        ("/v1/runs?agent=%00", 400, "NUL"),
        ("/v1/runs/%00", 400, "NUL"),
        ("/v1/runs/x?wait=nan", 400, "wait"),
        ("/v1/approvals?stauts=pending", 400, "stauts"),
        ("/v1/runs?agent=a&agent=b", 400, "'agent' once"),
        ("/v1/runs/nope", 404, "nope"),
        ("/v1/nothing", 404, "Not Found"),
        ("/v1/claims", 405, "Method"),
    ],
)
async def test_a_bad_url_is_refused_with_its_cause(service, path, status, cause):
    assert cause in (await service.admin.get(path, expect=status))["detail"]


async def test_a_log_line_has_the_request_and_run_ids(service):
    run = await service.worker.post(
        "/v1/interruptions", SUBMIT, headers={"X-Request-Id": "trace-42"}
    )
    await service.worker.get("/healthz")
    (line,) = [json.loads(line) for line in service.server.log.splitlines() if "trace-42" in line]
    assert (line["run_id"], line["status"], line["caller"]) == (run["id"], 201, "worker-1")


async def test_openapi_yaml_is_current(service):
    served = (await service.http.get(f"{service.url}/openapi.yaml")).text
    assert (ROOT / "openapi.yaml").read_text() == served, "run: make openapi"


def test_every_request_body_has_an_example():
    operations = [
        each for path in openapi.document(create_app())["paths"].values() for each in path.values()
    ]
    bodies = {
        each["operationId"]: each["requestBody"] for each in operations if "requestBody" in each
    }
    assert (
        bodies
        and [
            id
            for id, body in bodies.items()
            if "application/json" in body["content"]
            and "example" not in body["content"]["application/json"]
        ]
        == []
    )


async def test_the_docs_page_needs_nothing_from_outside(service):
    page = (await service.http.get(f"{service.url}/docs")).text
    assert "/v1/approvals/{approval_id}/approve" in page
    for link in set(re.findall(r'(?:href|src)="([^"#]+)"', page)):
        assert link.startswith("/") and (await service.http.get(service.url + link)).is_success


@pytest.mark.parametrize("action", ["claim", "steps", "approve", "read"])
async def test_a_key_that_this_replica_knows_stops_at_once_when_revoked(service, action):
    paused = await service.submit()
    await service.ready()
    await service.ready()
    claim = await service.claim()
    key = await service.key("leaving", "admin")
    await key.get(f"/v1/runs/{paused['id']}")
    await service.sql("UPDATE api_keys SET revoked_at = now() WHERE name = 'leaving'")
    events = await service.events()
    step = {"key": "k", "kind": "tool", "name": "refund", "status": "started"}
    method, path, body = {
        "claim": ("POST", "/v1/claims", {"agents": [{"name": "support"}]}),
        "steps": (
            "POST",
            f"/v1/runs/{claim['run']['id']}/steps",
            {"lease": claim["lease"], "steps": [step]},
        ),
        "approve": ("POST", f"/v1/approvals/{paused['approvals'][0]['id']}/approve", {}),
        "read": ("GET", f"/v1/runs/{paused['id']}", None),
    }[action]
    await key.send(method, path, body, expect=401)
    assert await service.events() == events


async def test_the_workers_of_a_revoked_key_do_not_shut_its_successor_out(service):
    await service.admin.delete("/v1/keys/worker-1")
    for _ in range(25):
        await service.worker.get("/v1/runs", expect=401)
    assert (await (await service.key("worker-2", "worker")).get("/v1/runs"))["items"] == []
