"""What rules approve without staff stays within their budgets."""

import asyncio
import json
import random

import pytest

from tests.support import shapes
from tests.support.model import Shop, model_at
from tests.support.server import Service, eventually, snapshot

DAILY = {"name": "daily", "sum": "args.cents", "max": 10_000, "window_seconds": 86_400}


def rule(*budgets, **fields):
    return {"name": "small", "when": "true", "action": "approve", "budgets": budgets, **fields}


def apply(service, *rules, expect=None):
    return service.admin.send("PUT", "/v1/policy", {"rules": rules}, expect=expect)


def asking_for(cents):
    return snapshot().replace(r"\"cents\": 500", rf"\"cents\": {cents}")


async def ask(worker, cents, **fields):
    body = {"agent": "support", "snapshot": asking_for(cents), **fields}
    return (await worker.post("/v1/interruptions", body))["approvals"][0]


async def used(service):
    return [each["used"] for each in (await service.admin.get("/v1/budgets"))["items"]]


@pytest.mark.sdk
@pytest.mark.parametrize("at_once", [False, True], ids=["in turn", "in one pause"])
async def test_eighteen_small_refunds_go_to_people_once_the_budget_is_used(
    service, deploy, support, ledger, at_once
):
    await apply(service, rule(DAILY))
    calls = [shapes.refund_call(f"call_{n}", f"A{n}", 4999) for n in range(18)]
    turns = [calls] if at_once else [[each] for each in calls]
    run = await deploy(support(*turns)).run("support", "Go")
    pending = [each for each in run.approvals if each.status == "pending"]
    assert (run.status, len(pending)) == ("paused", 16 if at_once else 1)
    assert ledger.effects == ([] if at_once else ["refund A0", "refund A1"])
    over = pending[0].over_budget
    assert (over.budget, over.used, over.max) == ("daily", 9998, 10_000)
    assert "9,998 of 10,000" in await service.cli("approvals", "show", pending[0].id)
    assert "9998" in await service.cli("policy", "budgets")


@pytest.mark.sdk
async def test_two_hundred_calls_over_two_replicas_never_pay_a_cent_too_much(
    service, launch, deploy, support, ledger
):
    other = await asyncio.to_thread(launch(database_url=service.dsn).ready)
    await apply(service, rule({**DAILY, "max": 2000}))
    amounts = random.Random(1).choices(range(1, 60), k=200)

    class Amounts(Shop):
        def _turn(self, name, items):
            if items[-1].get("role") != "user":
                return super()._turn(name, items)
            n = int(items[-1]["content"])
            return [shapes.refund_call(order=str(n), cents=amounts[n])]

    with Amounts(ledger) as shop:
        agent = support().clone(model=model_at(shop.url, "shop"))
        there = Service(other, service.admin.key)
        there.worker = service.worker
        workers = [deploy(agent), deploy(agent, on=there)]
        runs = await asyncio.gather(*(workers[n % 2].run("support", str(n)) for n in range(200)))
        await there.http.aclose()

    paid = sum(amounts[int(each.split()[1])] for each in ledger.effects)
    refused = [amounts[n] for n, run in enumerate(runs) if run.status == "paused"]
    assert len(refused) + len(ledger.effects) == 200
    assert paid <= 2000 < paid + min(refused)
    assert await used(service) == [paid]


async def test_the_rules_below_apply_and_a_budget_is_its_name(service):
    refuse = {"name": "no more", "when": "true", "action": "reject", "message": "Tomorrow."}
    await apply(service, rule(DAILY), refuse)
    assert (await ask(service.worker, 10_000))["status"] == "approved"
    await apply(service, rule({**DAILY, "name": "Daily"}, name="renamed"), refuse)
    over = await ask(service.worker, 1)
    assert (over["status"], over["rule"], over["over_budget"]["used"]) == (
        "rejected",
        "no more",
        10_000,
    )


async def test_each_value_of_per_has_a_total_however_it_is_spelled(service):
    calls = {"name": "calls", "max": 3, "window_seconds": 60}
    await apply(service, rule({**DAILY, "per": "metadata.customer"}, calls))

    async def asked(customer, cents):
        approval = await ask(service.worker, cents, metadata={"customer": customer})
        return (approval["over_budget"] or {}).get("budget")

    assert await asked("CANARY", 6000) is None
    assert await asked(" canary", 6000) == "daily"
    assert await asked("other", 6000) is None
    assert await asked("other", 4000) is None
    assert await asked("third", 1) == "calls"
    assert await used(service) == [10_000, 3]
    stored = await service.sql("SELECT * FROM budget_totals, charges")
    assert "canary" not in repr(stored).lower()


@pytest.mark.parametrize(("cents", "metadata"), [(-5, "a"), (1.5, "a"), ("null", "a"), (5, None)])
async def test_a_sum_or_per_that_makes_no_sense_goes_to_people(service, cents, metadata):
    await apply(service, rule({**DAILY, "per": "metadata.customer"}))
    approval = await ask(service.worker, cents, metadata={"customer": metadata} if metadata else {})
    assert approval["status"] == "pending" and approval["rule_error"]
    assert await used(service) == [0]


async def test_an_amount_comes_back_only_if_the_call_is_known_never_to_have_run(service):
    await apply(service, rule(DAILY))
    in_doubt, cancelled = await ask(service.worker, 1000), await ask(service.worker, 200)
    await service.claim()
    await service.admin.post(f"/v1/runs/{cancelled['run_id']}/cancel")
    assert (await service.lose_worker(in_doubt["run_id"]))["status"] == "stuck"
    await service.admin.post(f"/v1/runs/{in_doubt['run_id']}/cancel")
    await service.admin.delete(f"/v1/runs/{cancelled['run_id']}")
    assert await used(service) == [1000]


async def test_under_confirm_it_counts_from_the_asking(service):
    await apply(service, rule(DAILY, action="confirm"))
    first = await ask(service.worker, 6000, requested_by="customer")
    second = await ask(service.worker, 6000, requested_by="customer")
    assert (first["rule"], second["rule"]) == ("small", None)
    await service.reviewer.post(f"/v1/approvals/{first['id']}/reject")
    assert await used(service) == [0]


async def test_the_window_begins_at_the_start_and_a_charge_outlives_erasure(service):
    await apply(service, rule({**DAILY, "window_seconds": 1.5}))
    first = await ask(service.worker, 10_000)
    await asyncio.sleep(1.6)
    assert (await ask(service.worker, 1))["status"] == "pending"
    await service.leased(await service.claim(), "complete", output="done")
    await service.admin.delete(f"/v1/runs/{first['run_id']}")
    assert await used(service) == [10_000]

    async def is_swept():
        return not await service.sql("SELECT FROM budget_totals")

    await eventually(is_swept)
    assert (await ask(service.worker, 10_000))["status"] == "approved"


async def test_a_limited_reader_does_not_learn_the_use(service):
    await apply(service, rule(DAILY))
    await ask(service.worker, 9000, agent="billing")
    over = await ask(service.worker, 9000)
    limited = await service.key("limited", "reviewer", agents=["support"])
    assert (await limited.get(f"/v1/approvals/{over['id']}"))["over_budget"]["used"] is None


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([rule(DAILY, action="review")], "budgets"),
        ([rule({**DAILY, "sum": "args.cents +"})], "daily"),
        ([rule(DAILY), rule({**DAILY, "max": 5}, name="other")], "daily"),
    ],
)
async def test_a_budget_that_cannot_work_is_refused(service, rules, cause):
    assert cause in (await apply(service, *rules, expect=422))["detail"]


async def test_a_trial_replays_budgets_in_time_order(service, tmp_path):
    asked = [await ask(service.worker, cents) for cents in (6000, 6000, 4000)]
    trials = (await service.admin.post("/v1/policy/test", {"rules": [rule(DAILY)]}))["items"]
    actions = {each["approval_id"]: each["action"] for each in trials}
    assert [actions[each["id"]] for each in asked] == ["approve", "review", "approve"]
    (tmp_path / "policy.yaml").write_text(json.dumps({"rules": [rule(DAILY)]}))
    assert "over the budget 'daily'" in await service.cli(
        "policy", "test", tmp_path / "policy.yaml"
    )
    assert await used(service) == []


@pytest.mark.parametrize(
    ("below", "status"), [({"action": "reject"}, 403), ({"action": "review", "quorum": 2}, 200)]
)
async def test_a_rule_with_a_budget_hides_no_later_rule_from_an_edit(service, below, status):
    large = {"name": "large", "when": "args.cents > 100", **below}
    rest = {"name": "rest", "when": "true", "action": "review", "editable": ["cents"]}
    await apply(service, rule({**DAILY, "max": 0}), large, rest)
    call = await ask(service.worker, 50)
    edit = {"digest": call["digest"], "arguments": {"cents": 450}}
    await service.reviewer.post(f"/v1/approvals/{call['id']}/edit", edit, expect=status)
    assert (await service.reviewer.get(f"/v1/approvals/{call['id']}"))["status"] == "pending"
