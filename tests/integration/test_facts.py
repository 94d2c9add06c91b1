"""An approval holds only while its facts do, and calls on one subject run one at a time."""

import asyncio
import itertools
import logging
from collections import Counter

import pytest
from agents import Agent, function_tool

from sayso import Sayso, SaysoError, idempotency_key, logs
from tests.support import crashing, shapes
from tests.support.forking import processes
from tests.support.model import Ledger, model_at
from tests.support.server import eventually, everything_stored

pytestmark = pytest.mark.sdk
APPROVE = {"name": "all", "when": "true", "action": "approve"}


def apply(service, *rules):
    return service.admin.send("PUT", "/v1/policy", {"rules": rules})


def about_orders(ledger):
    def about_order(run, args):
        refunds = ledger.effects.count(f"refund {args['order']}")
        return {"subject": f"order {args['order']}", "refunds": refunds}

    return about_order


@pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize(
    "shape",
    ["function", "parallel", "namespaced", "mixed", "handoff", "nested", "siblings", "carried"],
)
async def test_changed_facts_ask_again_and_nothing_is_lost_or_repeated(
    service, deploy, model, ledger, shape, streamed
):
    model.scripts = shapes.SHAPES[shape].scripts
    refunded = Counter()

    async def about_order(run, args):
        return {"subject": args["order"], "refunded_cents": refunded[args["order"]]}

    agent = shapes.build(shape, model.url, ledger)
    sayso = deploy(agent, facts={"refund": about_order})
    run = await shapes.start(sayso, agent, streamed, session_id="s")
    (first,) = [each for each in run.approvals if each.arguments.get("order") == "A1"]
    assert first.facts == {"subject": "A1", "refunded_cents": 0}

    refunded["A1"] = 900
    await service.approve_all(run.id)
    resumed = shapes.drained(sayso.resume_streamed(run.id)) if streamed else sayso.resume(run.id)
    assert (await resumed).status == "paused" and "refund A1" not in ledger.effects
    old = await service.admin.get(f"/v1/approvals/{first.id}")
    new = await service.admin.get(f"/v1/approvals/{old['replaced_by']}")
    assert (old["execution"], new["status"]) == ("not_started", "pending")
    assert (new["asked_again"]["facts_before"], new["facts"]["refunded_cents"]) == (
        first.facts,
        900,
    )

    run = await shapes.finish(sayso, service.approve_all, run.id, streamed)
    assert (run.status, ledger.effects) == ("completed", shapes.SHAPES[shape].effects)
    assert (await service.event_types(run.id)).count("approval.replaced") == 1


async def test_twenty_approved_refunds_of_one_order_pay_once(service, deploy, support, ledger):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        await asyncio.sleep(0.2)
        ledger.add(f"refund {order}")
        return "refunded"

    agent = support(tools=[refund])
    workers = [deploy(agent, facts={"refund": about_orders(ledger)}) for _ in range(4)]
    runs = [await workers[0].run("support", "Go") for _ in range(20)]
    for run in runs:
        await service.approve_all(run.id)
    working = [asyncio.create_task(each.work(concurrency=5)) for each in workers]
    try:
        ended = [await service.reaches(run.id, "paused", "completed", "stuck") for run in runs]
    finally:
        for each in working:
            each.cancel()
        await asyncio.gather(*working, return_exceptions=True)

    assert ledger.effects == ["refund A1"]
    assert Counter(each["status"] for each in ended) == {"completed": 1, "paused": 19}
    pending = (await service.admin.get("/v1/approvals", status="pending"))["items"]
    assert [each["facts"]["refunds"] for each in pending] == [1] * 19
    assert not await service.sql("SELECT FROM subjects")


async def test_ungated_and_parallel_calls_on_one_subject_take_turns(deploy, support, ledger):
    under_way, most = Counter(), Counter()

    @function_tool
    async def refund(order: str, cents: int) -> str:
        under_way[order] += 1
        most[order] = max(most[order], under_way[order])
        most["in all"] = max(most["in all"], under_way.total())
        await asyncio.sleep(0.15)
        under_way[order] -= 1
        ledger.add(f"refund {order}")
        return "refunded"

    calls = [shapes.refund_call(f"call_{n}", order) for n, order in enumerate(["A", "A", "B"])]
    sayso = deploy(support(calls, tools=[refund]), facts={"refund": about_orders(ledger)})
    runs = await asyncio.gather(*(sayso.run("support", "Go") for _ in range(2)))
    assert [each.status for each in runs] == ["completed"] * 2
    assert (most, len(ledger.effects)) == ({"A": 1, "B": 1, "in all": 2}, 6)


def _application(url, key, model_url, ledger, *, dies, idempotent):
    @function_tool(needs_approval=True)
    async def refund(order: str, cents: int) -> str:
        if f"key {idempotency_key()}" not in ledger.effects:
            ledger.add(f"refund {order}")
        ledger.add(f"key {idempotency_key()}")
        if dies:
            crashing.die()
        return "refunded"

    sayso = Sayso(url, key)
    agent = Agent("support", model=model_at(model_url, "scripted"), tools=[refund])
    sayso.register(agent, facts={"refund": about_orders(ledger)}, idempotent=idempotent)
    return sayso


def _die_after_paying(url, key, model_url, ledger_path, run_id, idempotent):
    logs.configure(logging.ERROR)
    sayso = _application(url, key, model_url, Ledger(ledger_path), dies=True, idempotent=idempotent)
    asyncio.run(sayso.resume(run_id))


@pytest.fixture
async def after_a_kill(service, model, ledger):
    """Two approved refunds of one order. The first has paid, and its worker was then killed."""
    model.scripted([shapes.refund_call()])
    where = (service.url, service.worker.key, model.url)
    workers = []

    async def after_a_kill(idempotent):
        workers.append(sayso := _application(*where, ledger, dies=False, idempotent=idempotent))
        first, second = [await sayso.run("support", "Go") for _ in range(2)]
        await service.approve_all(first.id)
        await service.approve_all(second.id)
        arguments = (*where, ledger.path, first.id, idempotent)
        process = processes.Process(target=_die_after_paying, args=arguments)
        process.start()
        await asyncio.to_thread(process.join)
        await service.lose_worker(first.id)
        return sayso, first.id, second.id

    yield after_a_kill
    for each in workers:
        await each.close()


async def test_an_idempotent_call_restarts_under_its_key_and_nobody_is_asked(
    service, after_a_kill, ledger
):
    sayso, run_id, _ = await after_a_kill(["refund"])
    assert (await sayso.resume(run_id)).status == "completed"
    first_key, second_key, paid = ledger.effects
    assert (first_key, paid) == (second_key, "refund A1")
    assert (await service.event_types(run_id)).count("approval.requested") == 1


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_a_call_in_doubt_makes_the_others_on_its_subject_wait(
    service, after_a_kill, ledger, is_cancelled
):
    sayso, stuck_id, other_id = await after_a_kill([])
    if is_cancelled:
        await service.admin.post(f"/v1/runs/{stuck_id}/cancel")
    waiting = await sayso.resume(other_id)
    assert (waiting.status, waiting.waits_for) == ("ready", "subject_in_doubt")
    await service.cli("runs", "resolve", stuck_id, "--done", "refunded")

    async def may_go_on():
        return (await service.run(other_id))["waits_for"] is None

    await eventually(may_go_on)
    assert (await sayso.resume(other_id)).status == "paused"
    assert ledger.effects.count("refund A1") == 1


async def test_rules_read_facts_but_not_info_and_info_is_not_compared(service, deploy, support):
    ticks = itertools.count()
    sayso = deploy(
        support(), facts={"refund": lambda *_: {"total": 900, "info": {"at": next(ticks)}}}
    )
    await apply(service, {**APPROVE, "when": "args.cents <= facts.total"})
    run = await sayso.run("support", "Go")
    assert run.status == "completed" and "approval.replaced" not in await service.event_types(
        run.id
    )
    await apply(service, {**APPROVE, "when": 'facts["in" + "fo"].at >= 0'})
    assert (await sayso.run("support", "Go")).approvals[0].rule_error


async def test_facts_that_never_settle_go_to_people_after_three_askings(
    service, deploy, support, ledger
):
    ticks = itertools.count()
    budget = {"name": "one", "max": 1, "window_seconds": 60}
    await apply(service, {**APPROVE, "budgets": [budget]})
    run = await deploy(support(), facts={"refund": lambda *_: {"at": next(ticks)}}).run(
        "support", "Go"
    )
    asked = (await service.admin.get("/v1/approvals", run_id=run.id))["items"]
    assert Counter(each["status"] for each in asked) == {"approved": 3, "pending": 1}
    (last,) = [each for each in asked if each["status"] == "pending"]
    assert (
        "changed: at." in last["asked_again"]["detail"]
        and "`info`" in last["asked_again"]["detail"]
    )
    assert (run.status, ledger.effects, last["over_budget"]) == ("paused", [], None)
    assert "call_asked_often" in service.server.log
    assert (await service.admin.get("/v1/budgets"))["items"][0]["used"] == 0


async def test_an_always_vote_settles_no_replacement(service, deploy, support, ledger):
    facts = {"total": 900}
    sayso = deploy(support(), facts={"refund": lambda *_: facts})
    run = await sayso.run("support", "Go")
    await service.reviewer.post(f"/v1/approvals/{run.approvals[0].id}/approve", {"always": True})
    facts["total"] = 0
    assert ((await sayso.resume(run.id)).status, ledger.effects) == ("paused", [])


async def test_an_edit_is_covered_and_keeps_what_was_demanded(service, deploy, support, ledger):
    large = {**shapes.CORRECTABLE, "when": 'args.order == "A1"', "groups": ["finance"]}
    await apply(service, large, APPROVE)
    finance = await service.key("finance", "reviewer", groups=["finance"])
    sayso = deploy(support(), facts={"refund": about_orders(ledger)})
    run = await sayso.run("support", "Go")
    body = {"arguments": {"order": "C3"}, "digest": run.approvals[0].digest}
    await finance.post(f"/v1/approvals/{run.approvals[0].id}/edit", body)

    assert (await sayso.resume(run.id)).status == "paused"
    (again,) = (await service.admin.get("/v1/approvals", status="pending"))["items"]
    assert (again["arguments"]["order"], again["facts"]["subject"]) == ("C3", "order C3")
    await service.reviewer.post(
        f"/v1/approvals/{again['id']}/approve", {"digest": again["digest"]}, expect=403
    )
    await finance.post(f"/v1/approvals/{again['id']}/approve", {"digest": again["digest"]})
    assert ((await sayso.resume(run.id)).status, ledger.effects) == ("completed", ["refund C3"])


async def test_a_function_that_fails_sends_the_call_to_people_and_is_retried_before_a_start(
    service, deploy, support, ledger
):
    answers = [OSError("CANARY"), OSError("CANARY"), {}]

    def about_order(run, args):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    await apply(service, APPROVE)
    sayso = deploy(support(), facts={"refund": about_order})
    run = await sayso.run("support", "Go")
    assert run.status == "paused" and run.approvals[0].rule_error
    assert "OSError" in run.approvals[0].facts_error
    await service.approve_all(run.id)
    assert ((await sayso.resume(run.id)).status, ledger.effects) == ("completed", ["refund A1"])
    assert not answers


async def test_facts_are_refused_for_a_hosted_or_unknown_tool(deploy, support):
    for name in ("close_issue", "refnud"):
        with pytest.raises(SaysoError, match=name):
            deploy(support(tools=[shapes.tracker()]), facts={name: dict})


async def test_only_a_worker_that_reads_facts_gets_the_run(service):
    await service.ready(tools=[{"facts": {"total": 900}}])
    assert await service.claim(features=["facts"]) is None
    assert await service.claim(journal=True) is None
    claim = await service.claim(journal=True, features=["facts"])
    approval_id = claim["decisions"][0]["approval_id"]
    step = {"key": "k", "kind": "tool", "name": "refund", "status": "started"}
    refusal = await service.leased(
        claim, "steps", 409, steps=[{**step, "approval_id": approval_id}]
    )
    assert refusal["code"] == "asked_again"


async def test_a_start_needs_its_subject(service):
    claim = await service.worker.post(
        "/v1/runs", {"agent": "support", "input": "Go", "journal": True}
    )
    step = {
        "key": "k",
        "kind": "tool",
        "name": "refund",
        "status": "started",
        "facts": {"subject": 7},
    }
    assert (await service.leased(claim, "steps", 409, steps=[step]))["code"] == "subject_not_taken"
    assert (await service.leased(claim, "subject", key="k", subject="7"))["granted"]
    await service.leased(claim, "steps", steps=[step])


@pytest.mark.parametrize("is_encrypted", [False, True], ids=["erased", "encrypted"])
async def test_facts_are_content(own_service, deploy, support, is_encrypted):
    service = await own_service(**({"encryption_key": "A" * 43 + "="} if is_encrypted else {}))
    facts = {"subject": "CANARY order", "name": "CANARY before"}
    sayso = deploy(support(), on=service, facts={"refund": lambda *_: facts})
    run = await sayso.run("support", "Go")
    facts["name"] = "CANARY after"
    assert (await shapes.finish(sayso, service.approve_all, run.id)).status == "completed"
    if not is_encrypted:
        assert "CANARY after" in await everything_stored(service.dsn)
        await service.admin.delete(f"/v1/runs/{run.id}")
    assert "CANARY" not in await everything_stored(service.dsn) + service.server.log


async def test_a_replay_reads_no_facts_and_the_trace_has_them_redacted(
    record, first_difference, support
):
    ticks = itertools.count()

    def changes_once(run, args):
        return {"card": "4111 1111 1111 1111", "refunds": min(next(ticks), 1)}

    recorded = await record(support(), register={"facts": {"refund": changes_once}})
    facts = recorded.legs[0].pause[0].facts
    assert facts["refunds"] == 1 and facts["card"] != "4111 1111 1111 1111"
    assert await first_difference(support(), recorded, facts={"refund": pytest.fail}) is None
    assert "facts" in (await first_difference(support(), recorded)).detail


@pytest.mark.sdk
async def test_arguments_that_the_tool_refuses_are_no_change_of_facts(approved, support):
    agent = support([shapes.refund_call(cents="many")])
    run_id, sayso = await approved(agent, facts={"refund": lambda *_: {"total": 5}})
    assert (await sayso.resume(run_id)).status == "completed"
