"""Erasing a customer, and what an admin can get out as a spreadsheet or a sum."""

import asyncio
import csv
import io
import json
import re

import pytest

from sayso import Compaction
from tests.support import shapes
from tests.support.media import picture
from tests.support.server import everything_stored, snapshot

HASH = re.compile(r"[0-9a-f]{32,}")
CUSTOMER = {"requested_by": "Canary Person", "metadata": {"crm": "canary-7"}, "tenant": "acme"}


async def hashes_of(service, run_id):
    """Those of its content."""
    steps = await service.sql("SELECT key FROM steps WHERE run_id = $1", run_id)
    calls = await service.sql("SELECT digest FROM approvals WHERE run_id = $1", run_id)
    return set(HASH.findall(repr([steps, calls])))


@pytest.fixture
async def customer(service, deploy, support):
    """Runs with and without a session. The customer has confirmed their calls."""
    rule = {"name": "own", "when": "true", "action": "confirm"}
    await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
    app = await service.key("web", "app")
    turns = [shapes.lookup_call("l1", "CANARY")], [shapes.refund_call(order="CANARY")]
    sayso = deploy(support(*turns), facts={"refund": lambda *_: {"subject": "CANARY"}})

    async def customer(**fields):
        hashes = set()
        for session_id in ("canary-chat", "canary-chat", None):
            text = f"CANARY {picture(1, 0.1)}"
            run = await sayso.run("support", text, session_id=session_id, **CUSTOMER | fields)
            vote = {"on_behalf_of": "Canary Person"}
            await app.post(f"/v1/approvals/{run.approvals[0].id}/approve", vote)
            assert (await sayso.resume(run.id)).status == "completed"
            hashes |= await hashes_of(service, run.id)
        await sayso.session("canary-chat", tenant=(CUSTOMER | fields)["tenant"]).pop_item()
        return hashes

    return customer


@pytest.mark.sdk
@pytest.mark.parametrize(
    "selector",
    [
        ("--requested-by", " canary person"),
        ("--metadata", "crm=CANARY-7"),
        ("--tenant", "Canary-Corp"),
    ],
)
async def test_an_erased_customer_is_nowhere_and_the_trail_still_verifies(
    service, customer, selector, tmp_path
):
    hashes = await customer(**{"tenant": "canary-corp"} if "--tenant" in selector else {})
    bystander = await service.submit(tenant="acme", requested_by="other", session_id="other")
    bystander = await service.run(bystander["id"])
    (tmp_path / "checkpoint").write_text(await service.cli("audit", "checkpoint"))
    before = await everything_stored(service.dsn)
    assert len(hashes) >= 3 and all(each in before for each in hashes)

    assert "would erase 3 runs and 1 session" in await service.cli("erase", *selector, "--dry-run")
    assert "Canary Person" in await everything_stored(service.dsn)
    assert "Erased 3 runs and 1 session" in await service.cli("erase", *selector, "--yes")

    stored = await everything_stored(service.dsn)
    assert not re.findall(".{80}canary.{20}", stored, re.IGNORECASE)
    assert not [each for each in hashes if each in stored]
    left = await service.sql("SELECT DISTINCT run_id FROM search_terms")
    assert [each["run_id"] for each in left] == [bystander["id"]]
    assert not await service.sql("SELECT FROM replies WHERE request <> '' AND subject LIKE 'run_%'")
    assert await service.run(bystander["id"]) == bystander
    await service.cli("audit", "verify", "--checkpoint", tmp_path / "checkpoint")
    await service.cli("audit", "export", tmp_path / "trail")
    await service.cli("audit", "verify", "--file", tmp_path / "trail")
    assert "Erased 0 runs" in await service.cli("erase", *selector, "--yes")


@pytest.mark.sdk
async def test_an_erased_run_keeps_its_names_but_no_digest(service, customer):
    await customer()
    run = (await service.admin.get("/v1/runs"))["items"][0]
    hashes = await hashes_of(service, run["id"])
    await service.admin.delete(f"/v1/runs/{run['id']}")
    others = [
        await hashes_of(service, each["id"])
        for each in (await service.admin.get("/v1/runs"))["items"]
    ]
    assert others[0] == set()
    events = json.dumps([each["data"] for each in await service.events(run["id"])])
    assert "Canary Person" in events and not [each for each in hashes if each in events]
    await service.cli("audit", "verify")


async def test_open_runs_are_named_and_left_alone(service):
    ended = await service.submit(**CUSTOMER, session_id="s")
    await service.admin.post(f"/v1/runs/{ended['id']}/cancel")
    still_open = await service.submit(**CUSTOMER, session_id="s")
    still_open = await service.run(still_open["id"])
    elsewhere = await service.submit(**CUSTOMER | {"tenant": "globex"})
    await service.admin.post(f"/v1/runs/{elsewhere['id']}/cancel")
    selector = ("--requested-by", "Canary Person", "--tenant", "acme", "--yes")

    said = await service.cli("erase", *selector)
    assert "Erased 1 run and 0 sessions" in said and still_open["id"] in said
    assert await service.run(still_open["id"]) == still_open
    await service.admin.post(f"/v1/runs/{still_open['id']}/cancel")
    assert "Erased 1 run and 1 session" in await service.cli("erase", *selector)
    assert (await service.run(elsewhere["id"]))["requested_by"] == "Canary Person"
    assert "Name the customer" in await service.cli("erase", "--yes", exit=2)


async def test_a_name_that_is_put_into_a_cleared_event_is_found(service):
    run = await service.submit(**CUSTOMER)
    await service.admin.post(f"/v1/runs/{run['id']}/cancel")
    await service.cli("erase", "--tenant", "acme", "--yes")
    await service.sql(
        """SET session_replication_role = replica;
           UPDATE events SET data = replace(data, '[erased]', 'framed')
           WHERE type = 'run.started'"""
    )
    assert "was changed" in await service.cli("audit", "verify", exit=1)


async def test_the_spreadsheet_has_a_row_a_call_and_no_formula(service, tmp_path):
    hostile = ["=1+1", "+1", "-1", "@SUM(1)", 'a;=1+1;" =2', "\uff1d1", "Zoë \u202e"]
    for name in hostile:
        await service.submit(requested_by=name, tenant="acme")
    await service.submit(snapshot=snapshot().replace("A1", "😀" * 20_000), tenant="acme")
    done = await service.submit(tenant="acme")
    await service.reviewer.post(
        f"/v1/approvals/{done['approvals'][0]['id']}/approve", {"comment": "a\n=1"}
    )
    await service.leased(await service.claim(), "complete")
    for _ in range(100):
        await service.submit(tenant="globex")

    await service.cli("approvals", "export", tmp_path / "calls.csv", "--tenant", "acme")
    raw = (tmp_path / "calls.csv").read_bytes()
    assert raw.startswith(b"\xef\xbb\xbfid,") and raw.count(b"\r\n") == raw.count(b"\n") == 10
    text = raw.decode("utf-8-sig")
    for separator in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert not [cell for cell in cells if re.match(r'[ "]*[-=+@\uff1d]', cell)]
    *others, last = csv.DictReader(io.StringIO(text))
    assert others[6]["requested_by"] == "Zoë \\u202e"
    assert len(others[7]["arguments"].encode("utf-16-le")) < 2 * 32_767
    assert (last["status"], last["decided_by"], last["execution"]) == (
        "approved",
        "reviewer-1",
        "finished",
    )
    assert "Wrote 109 calls" in await service.cli("approvals", "export", tmp_path / "all.csv")


async def test_a_trial_says_how_much_a_rule_would_have_paid_and_what_it_left_out(service, tmp_path):
    async def ask(cents):
        return await service.submit(snapshot=snapshot().replace(": 500}", f": {cents}}}"))

    old, erased = await ask(7), await ask(9)
    await service.sql("UPDATE approvals SET created_at = '2020-01-01' WHERE run_id = $1", old["id"])
    await service.admin.post(f"/v1/runs/{erased['id']}/cancel")
    await service.admin.delete(f"/v1/runs/{erased['id']}")
    for cents in (100, 200, 300, 5000):
        await ask(cents)
    await service.submit("shell")
    file = tmp_path / "policy.yaml"
    file.write_text("""rules:
      - {name: small, when: 'tool == "refund" && args.cents < 1000', action: approve,
         budgets: {name: daily, sum: args.cents, max: 500, window_seconds: 86400}}""")

    options = ("policy", "test", file, "--since", "2021-01-01", "--sum", "args.cents")
    said = await service.cli(*options)
    assert re.search(r"small +approve +2 +300\b", said) and re.search(r"review +3 +5300\b", said)
    assert "1 call whose content has been erased" in said and "1 call with no such amount" in said
    assert "All but the newest 2" in await service.cli(*options, "--limit", "2")
    assert "no variable" in await service.cli("policy", "test", file, "--sum", "cents", exit=1)


@pytest.mark.sdk
async def test_a_summary_of_an_erased_session_does_not_land_in_its_successor(
    service, deploy, support
):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def summarise(items):
        began.set()
        await may_end.wait()
        return [{"role": "assistant", "content": f"Summary: {items[0]['content']}"}]

    agent = support("Hello.", "Hello.")
    slow = deploy(agent, compaction=Compaction(trigger=1, function=summarise))
    await slow.run("support", "My card is CANARY", session_id="s", requested_by="ada")
    await asyncio.wait_for(began.wait(), 10)
    assert "Erased 1 run and 1 session" in await service.cli(
        "erase", "--requested-by", "ada", "--yes"
    )
    await deploy(agent).run("support", "A new start", session_id="s", requested_by="ada")
    may_end.set()
    await slow.close()
    history = json.dumps(await service.history())
    assert "CANARY" not in history and "A new start" in history, history
