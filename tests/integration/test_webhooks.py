import asyncio
import json
import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx2
import pytest
import trustme
from standardwebhooks import Webhook, WebhookVerificationError

from sayso.server.embedded.cluster import Cluster
from sayso.settings import Settings
from sayso.wire.retry_after import retry_after
from tests.support.consumer import Consumer
from tests.support.server import ROOT, eventually, everything_stored


@pytest.fixture
def consumer():
    with ExitStack() as stack:
        yield lambda *reply, **options: stack.enter_context(Consumer(*reply, **options))


async def settled(service, hook, status, count=1):
    async def look():
        found = (await service.admin.get(f"{hook.path}/deliveries", status=status))["items"]
        return len(found) >= count and all(each["attempts"] for each in found) and found

    return await eventually(look)


async def test_subscribers_get_signed_thin_ordered_events_by_type_and_agent(service, consumer):
    everything = await consumer().subscribe(service, events=["Run.*", "approval.*"])
    narrow = await consumer().subscribe(
        service, events=["run.resumed", "run.paused"], agents=["support"]
    )
    assert "support" in await service.cli("webhooks", "list")
    other, run = await service.submit(agent="other"), await service.submit("mixed")
    await service.reviewer.post(f"/v1/approvals/{run['approvals'][0]['id']}/approve")
    await service.admin.post(
        f"/v1/approvals/{run['approvals'][1]['id']}/reject", {"message": "private words"}
    )
    await service.claim()
    feed = await service.events(other["id"]) + await service.events(run["id"])
    await settled(service, everything, "delivered", len(feed))
    await settled(service, narrow, "delivered", 2)
    received = sorted(
        everything.verified(), key=lambda each: (each["data"]["agent"], each["sequence"])
    )
    assert received == [each | {"hash": None, "salts": {}} for each in feed]
    assert not re.search("cents|private words|schemaVersion", json.dumps(feed))
    _, resumed = sorted(narrow.verified(), key=lambda each: each["sequence"])
    decided = [
        (each["tool"], each["status"], each["decided_by"]) for each in resumed["data"]["decisions"]
    ]
    assert decided == [
        ("refund", "approved", ["reviewer-1"]),
        ("close_issue", "rejected", ["root"]),
    ]


async def test_a_delivery_is_retried_under_one_id_shows_as_failed_and_can_be_sent_again(
    service, consumer
):
    elsewhere = consumer()
    hook = await consumer(
        iter([500, (302, {"location": elsewhere.url}), 404, 200]).__next__
    ).subscribe(service)
    await service.submit()
    (failed,) = await settled(service, hook, "failed")
    assert [each["status"] for each in failed["attempts"]] == [
        500,
        302,
        404,
    ] and elsewhere.requests == []
    assert "answered 404" in await service.cli(
        "webhooks", "deliveries", hook.id, "--status", "failed"
    )
    await service.cli("webhooks", "resend", hook.id, failed["event_id"])
    await settled(service, hook, "delivered")
    assert [headers["webhook-id"] for headers, _ in hook.requests] == [failed["event_id"]] * 4


async def test_retry_after_is_honoured(service, consumer):
    hook = await consumer(lambda: (429, {"retry-after": "3600"})).subscribe(service)
    await service.submit()
    (waiting,) = await settled(service, hook, "pending")
    due, tried = (
        datetime.fromisoformat(each) for each in (waiting["due_at"], waiting["attempts"][0]["at"])
    )
    assert 3600 <= (due - tried).total_seconds() < 3700
    soon = format_datetime(datetime.now(UTC) + timedelta(hours=2), usegmt=True)
    assert 3600 < retry_after({"retry-after": soon}) <= 7200
    assert [retry_after({"retry-after": each}) for each in ("soon", "", "9" * 400)] == [0, 0, 86400]


async def test_410_disables_the_endpoint_and_nothing_is_lost_until_it_is_enabled(service, consumer):
    hook = await consumer(lambda: 410).subscribe(service)
    await service.submit()
    await settled(service, hook, "failed")
    await service.submit()
    await settled(service, hook, "failed", 2)
    assert len(hook.requests) == 1 and not (await service.admin.get(hook.path))["enabled"]
    assert "disabled" in await service.cli("webhooks", "test", hook.id, exit=1)
    hook.reply = lambda: 204
    assert "webhooks enable" in await service.cli("webhooks", "resend", hook.id, "evt_any", exit=1)
    await service.cli("webhooks", "enable", hook.id, "--resend-failed")
    await settled(service, hook, "delivered", 3)


async def test_https_is_verified_against_the_urls_host(
    own_service, consumer, tmp_path, monkeypatch
):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    service = await own_service(webhook_allow="127.0.0.1 ::1")
    issued = (
        authority.issue_cert("localhost"),
        authority.issue_cert("127.0.0.1"),
        trustme.CA().issue_cert("localhost"),
    )
    good, misnamed, untrusted = [
        await consumer(certificate=each).subscribe(service) for each in issued
    ]
    await service.submit()
    await settled(service, good, "delivered")
    assert [each["type"] for each in good.verified()] == ["run.paused"]
    for hook, cause in ((misnamed, "Hostname mismatch"), (untrusted, "unable to get local issuer")):
        (failed,) = await settled(service, hook, "failed")
        assert cause in failed["attempts"][0]["error"] and not hook.requests


async def test_rotation_signs_with_both_secrets_until_the_overlap_ends(service, consumer):
    hook, bystander = (
        await consumer().subscribe(service),
        await consumer().subscribe(service, events=["webhook.test"]),
    )
    secrets = [hook.secret]
    for overlap in (60, 0):
        secrets.append(
            json.loads(
                await service.cli("webhooks", "rotate", hook.id, "--overlap", overlap, "--json")
            )["secret"]
        )
        await service.cli("webhooks", "test", hook.id)
    (first, body), (second, last_body) = hook.requests
    assert Webhook(secrets[0]).verify(body, first) == Webhook(secrets[1]).verify(body, first)
    assert (
        Webhook(secrets[2]).verify(last_body, second)["type"] == "webhook.test"
        and bystander.requests == []
    )
    with pytest.raises(WebhookVerificationError):
        Webhook(secrets[1]).verify(last_body, second)
    shown = (
        await service.cli("webhooks", "list", "--json")
        + json.dumps(await service.events())
        + service.server.log
    )
    assert "whsec_" not in shown
    await service.cli("webhooks", "delete", hook.id)
    await service.admin.get(hook.path, expect=404)


async def test_a_hanging_endpoint_holds_up_no_other_and_a_huge_answer_is_not_read(
    service, consumer
):
    release = threading.Event()
    hanging = await consumer(lambda: release.wait(60) and 204).subscribe(service)
    healthy = await consumer(lambda: (200, {"content-length": str(10**12)})).subscribe(service)
    try:
        for _ in range(30):
            await service.submit()
        await settled(service, healthy, "delivered", 30)
        assert hanging.accepted == [] and len(hanging.requests) == 8
    finally:
        release.set()


async def test_an_attempt_is_bounded_in_time(own_service, consumer):
    release, service = threading.Event(), await own_service(webhook_timeout_seconds=0.2)
    hook = await consumer(lambda: release.wait(60) and 204).subscribe(service)
    await service.submit()
    (failed,) = await settled(service, hook, "failed")
    release.set()
    assert {each["error"] for each in failed["attempts"]} == {"No answer: TimeoutError."}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"url": "ftp://127.0.0.1/"}, "http://"),
        ({"url": "http://"}, "host"),
        ({"url": "http://a:b@127.0.0.1/"}, "password"),
        ({"url": "http://127.0.0.1/", "events": ["run.resume"]}, "run.resumed"),
    ],
)
async def test_a_bad_subscription_is_refused(service, body, cause):
    assert cause in (await service.admin.post("/v1/webhooks", body, expect=400))["detail"]


async def test_a_loopback_destination_is_refused_at_creation_and_again_at_connection(
    own_service, consumer
):
    service = await own_service()
    hook = await consumer().subscribe(service)
    service.server.stop()
    service.server.settings["webhook_allow"] = ""
    service.server.start()
    for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"):
        refused = await service.admin.post(
            "/v1/webhooks", {"url": hook.url.replace("127.0.0.1", host)}, expect=422
        )
        assert "SAYSO_WEBHOOK_ALLOW" in refused["detail"]
    await service.submit()
    assert (
        "SAYSO_WEBHOOK_ALLOW" in (await settled(service, hook, "failed"))[0]["attempts"][0]["error"]
    )
    assert hook.requests == []


async def test_reviewers_are_notified_with_a_link(own_service, consumer):
    chat = consumer(iter([500, 200, 200]).__next__)
    service = await own_service(
        notify=chat.url.replace("http", "json") + "/CANARY", public_url="https://sayso.example/"
    )
    run = await service.submit()
    await eventually(chat.bodies)
    await service.approve_all(run["id"])
    await service.claim()
    await service.lose_worker(run["id"])
    await eventually(lambda: len(chat.accepted) == 2)
    asked, stuck = (each["message"] for each in chat.bodies())
    assert asked == (
        "Agent support asks to run "
        f"refund.\nhttps://sayso.example/approvals/{run['approvals'][0]['id']}"
    )
    assert stuck.endswith(f"outcome unknown.\nhttps://sayso.example/runs/{run['id']}")
    assert "CANARY" not in await everything_stored(service.dsn) + service.server.log


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_the_consumer_in_the_docs_works(service):
    code = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/how-to/webhooks.md").read_text(), re.DOTALL
    )[1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    created = await service.cli(
        "webhooks", "create", f"http://127.0.0.1:{port}", "--event", "run.paused", "--json"
    )
    env = {**os.environ, "WEBHOOK_SECRET": json.loads(created)["secret"]}
    assert len([line for line in code.splitlines() if line]) <= 10
    with subprocess.Popen(
        [sys.executable, "-u", "-c", code.replace("9000", str(port))],
        env=env,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            await eventually(lambda: listening(port))
            run = await service.submit()
            assert await asyncio.to_thread(process.stdout.readline) == f"run.paused {run['id']}\n"
        finally:
            process.kill()


async def test_every_committed_event_arrives_through_crashes_and_no_other(
    own_service, consumer, tmp_path
):
    chance = random.Random(5)
    cluster = Cluster(
        Settings(home=str(tmp_path / "home"), postgres_bin=os.environ.get("SAYSO_POSTGRES_BIN"))
    )
    with cluster.running() as dsn:
        service = await own_service(
            database_url=dsn, webhook_timeout_seconds=1, webhook_retry_seconds="0.05 " * 50
        )
        hook = await consumer(lambda: chance.choice([204, 204, 500])).subscribe(
            service, events=["*"]
        )
        acknowledged, stop = [], asyncio.Event()

        async def burst():
            # The second request writes its events, then meets an unpaired item and is rolled back.
            doomed = {
                "agent": "doomed",
                "session_id": "s",
                "items": [{"type": "function_call_output", "call_id": "c"}],
            }
            for _ in range(2000):
                with suppress(AssertionError, httpx2.TransportError):
                    acknowledged.append((await service.submit())["id"])
                    await service.submit(**doomed)
                if stop.is_set():
                    return
                await asyncio.sleep(0.05)

        async def progress():
            goal = len(acknowledged) + 15
            await eventually(lambda: len(acknowledged) >= goal, timeout=60)

        bursts = asyncio.gather(*(burst() for _ in range(4)))
        await progress()
        service.server.kill()
        await asyncio.to_thread(service.server.start)
        await progress()
        os.kill(int((cluster.data / "postmaster.pid").read_text().split()[0]), signal.SIGQUIT)
        await progress()
        stop.set()
        await bursts

        committed = {
            row["id"]
            for row in await service.sql("SELECT id FROM events WHERE type <> 'key.created'")
        }
        await eventually(lambda: {each["id"] for each in hook.bodies()} >= committed, timeout=60)
        arrived = hook.verified()
        assert {json.loads(body)["id"] for _, body in hook.requests} == committed
        assert {each["data"].get("run_id") for each in arrived} >= set(acknowledged)
        assert "doomed" not in json.dumps(arrived) and len(hook.requests) > len(committed)
        assert "database_unavailable" in service.server.log
        service.server.stop()


async def test_an_endpoint_that_is_limited_later_gets_no_other_tenants_backlog(service, consumer):
    hook = await consumer(lambda: 410).subscribe(service, events=["run.paused"])
    for tenant in ("globex", "Acme", None):
        await service.submit(tenant=tenant)
    await settled(service, hook, "failed", count=3)
    await service.cli("webhooks", "update", hook.id, "--tenant", "acme")
    (left,) = (await service.admin.get(f"{hook.path}/deliveries"))["items"]
    (event,) = [each for each in await service.events() if each["id"] == left["event_id"]]
    assert event["data"]["tenant"] == "Acme"


async def test_a_test_catches_up_however_often_a_delivery_has_been_hurried(own_service, consumer):
    service = await own_service(webhook_retry_seconds="600 600")
    statuses = [503]
    hook = consumer(lambda: statuses.pop() if statuses else 204)
    await hook.subscribe(service, events=["run.paused"])
    await service.submit()
    await settled(service, hook, "pending")
    await service.sql("UPDATE deliveries SET hurries = 3, can_hurry = false")
    await service.cli("webhooks", "test", hook.id)
    assert len(await settled(service, hook, "delivered", count=2)) == 2


async def test_a_corrected_notifier_gets_what_the_broken_one_missed(own_service, consumer):
    broken, corrected = consumer(lambda: 401), consumer(lambda: 200)
    service = await own_service(
        notify=broken.url.replace("http", "json"), webhook_retry_seconds="0.5 " * 100
    )
    await service.submit()
    await eventually(lambda: broken.requests)
    await asyncio.to_thread(service.server.stop)
    service.server.settings["notify"] = corrected.url.replace("http", "json")
    await asyncio.to_thread(service.server.start)
    assert (await eventually(corrected.bodies))[0]["title"] == "Approval needed"


async def test_staff_are_not_notified_of_a_call_that_its_user_confirms(own_service, consumer):
    chat = consumer(lambda: 200)
    service = await own_service(notify=chat.url.replace("http", "json"))
    rule = {"name": "all", "when": "true", "action": "confirm"}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    await service.submit(requested_by="customer@example.com")
    await eventually(lambda: service.sql("SELECT FROM deliveries WHERE status = 'delivered'"))
    assert chat.bodies() == []


async def test_an_agents_name_in_another_letter_case_matches_or_is_refused(service, consumer):
    await service.submit()
    hook = await consumer().subscribe(service, events=["hold.*"], agents=["support"])
    for command in (
        ("webhooks", "create", hook.url),
        ("webhooks", "update", hook.id),
        ("keys", "create", "desk", "--role", "reviewer"),
        ("keys", "update", "reviewer-1"),
    ):
        assert "Its runs say 'support'" in await service.cli(
            *command, "--agent", " Support", exit=1
        )
    await service.cli("holds", "create", "Wrong totals", "--agent", "Support")
    assert (await eventually(hook.bodies))[0]["data"]["agent"] == "support"
