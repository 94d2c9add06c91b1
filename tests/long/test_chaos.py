"""Workers, replicas and PostgreSQL are killed, silenced and failed over.

Then the promises are checked.
"""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress

import httpx2
import pytest

from sayso import Client, InDoubt, Refused
from sayso.client.transport import path
from sayso.domain.runs.step import BEFORE_A_RESTORE
from sayso.replay import check, offline, trace
from sayso.wire.exports import Export
from sayso.wire.runs import Claim
from tests.conftest import FAST, with_keys
from tests.support import chaos_worker, crashing
from tests.support.consumer import Consumer
from tests.support.database_proxy import DatabaseProxy
from tests.support.forking import processes
from tests.support.model import live_approvals, unpaired
from tests.support.proxy import losing_first_replies, stray
from tests.support.replication import Pair
from tests.support.server import eventually

SETTINGS = {
    **FAST,
    "lease_seconds": 3,
    "max_attempts": 20,
    "webhook_timeout_seconds": 2,
    "webhook_retry_seconds": "0.1 " * 50,
}

BY_RULE = 'tool == "refund" && int(args.order) % 4 == 1'


class Chaos:
    def __init__(self, pair, proxy, service, replicas, model, worker_urls, sabotage):
        self.pair, self.proxy = pair, proxy
        self.service, self.replicas, self.model = service, replicas, model
        self.worker_urls, self.sabotage = worker_urls, sabotage
        self.workers = [self.start_worker(n) for n in range(3)]
        self.queued = {}
        self.said = []
        self.asked = Counter()
        self.calm_seconds = 0
        self.kills, self.votes, self.runs = Counter(), {}, {}

    def start_worker(self, n):
        where = (
            self.worker_urls[n % len(self.worker_urls)],
            self.service.worker.key,
            self.model.url,
            self.model.ledger.path,
            self.sabotage,
        )
        process = processes.Process(target=chaos_worker.work, args=where, daemon=True)
        process.start()
        return process

    async def kill_at_random(self, finished, most_rounds):
        """Each kind in turn, shuffled, so that a short run meets them all."""
        chance = random.Random(8)
        await eventually(lambda: self.votes, timeout=90)
        faults = ["worker"] * 4 + ["replica", "postgres", "silence", "failover"]
        for _ in range(most_rounds):
            for victim in chance.sample(faults, len(faults)):
                await asyncio.sleep(chance.uniform(0.3, 2))
                self.kills[victim] += 1
                n = chance.randrange(6)
                if victim == "worker":
                    self.workers[n % 3].kill()
                    self.workers[n % 3] = self.start_worker(n % 3)
                elif victim == "replica":
                    self.replicas[n % 2].kill()
                    await asyncio.to_thread(self.replicas[n % 2].start)
                else:
                    await self.harm_database(victim)
            if finished.is_set():
                return

    async def harm_database(self, how):
        if how == "postgres":
            self.pair.kill_primary()
        else:
            self.proxy.go_silent()
        if how == "failover":
            self.proxy.point_at(self.pair.standby_dsn)
            await self.pair.promote()
            await self.pair.add_standby()
        await asyncio.sleep(1)
        await self.send("GET", "/readyz")
        await asyncio.sleep(self.calm_seconds)

    async def send(self, method, path, body=None, key=None, expect=()):
        """To either replica, until one answers."""
        headers = {
            "authorization": f"Bearer {self.service.admin.key}",
            **({"idempotency-key": key} if key else {}),
        }
        for _ in range(1200):
            with suppress(httpx2.TransportError):
                answer = await self.service.http.request(
                    method, random.choice(self.replicas).url + path, json=body, headers=headers
                )
                if answer.status_code != 503:
                    assert answer.is_success or answer.json()["code"] in expect, answer.text
                    return answer.json()
            await asyncio.sleep(0.1)
        raise AssertionError("no replica came back")

    async def holds(self):
        return (await self.send("GET", "/v1/holds"))["items"]

    async def hold_now_and_then(self, killing):
        """Also does an admin's part when a replica that was killed cannot vouch for a failover."""
        waited_for = Counter()
        for n in itertools.count():
            is_calm = killing.done()
            body = {"reason": "A drill.", "tool": "refund"}
            hold = await self.send("POST", "/v1/holds", body, key=f"hold {n}")
            await asyncio.sleep(0.3)
            await self.send("POST", f"/v1/holds/{hold['id']}/lift")
            own = [each["id"] for each in await self.holds()]
            waited_for.update(own)
            for hold_id in (each for each in own if waited_for[each] > 2):
                await self.send("POST", f"/v1/holds/{hold_id}/lift", {"nothing_lost": True})
            if is_calm and not own:
                return
            await asyncio.sleep(1.5)

    async def is_chat_compacted(self):
        items = (await self.send("GET", "/v1/sessions/chat/items"))["items"]
        return any(item.get("type") == "compaction" for item in items)

    async def chat(self, finished):
        """One conversation that goes on through all the faults, and until it is compacted."""
        calm_turns = 0
        while not finished.is_set() or not await self.is_chat_compacted():
            calm_turns += finished.is_set()
            assert calm_turns < 300, "the chat was never compacted"
            text = f"Thanks {len(self.said)}"
            self.said.append(text)
            body = {"agent": "support", "input": text, "session_id": "chat"}
            run = await self.send("POST", "/v1/runs/enqueue", body, key=text)
            deadline = time.monotonic() + 180
            while run["status"] != "completed":
                assert run["ended_at"] is None and time.monotonic() < deadline, run
                run = await self.send("GET", f"/v1/runs/{run['id']}?wait=1")
            await asyncio.sleep(0.5)

    async def ask_twice(self, n):
        """Two scripts ask under one key, each through another replica."""
        effect, is_approved = f"deploy {n}", n % 50 != 0

        async def deploy(release):
            self.model.ledger.add(effect)
            await asyncio.sleep(0.1)
            return release

        async def ask(replica):
            async with Client(replica.url, self.service.worker.key, retry_for=180) as client:
                try:
                    assert await client.ask("deploy", {"release": n}, do=deploy, key=effect) == n
                except (Refused, InDoubt) as outcome:
                    return type(outcome).__name__
                return "done"

        both = asyncio.gather(*map(ask, self.replicas))
        while not both.done():
            for each in (await self.send("GET", "/v1/approvals?tool=deploy&status=pending"))[
                "items"
            ]:
                if each["arguments"] == {"release": n}:
                    vote = "approve" if is_approved else "reject"
                    await self.send("POST", f"/v1/approvals/{each['id']}/{vote}")
            await asyncio.wait([both], timeout=0.3)
        outcomes = both.result()
        assert set(outcomes) <= ({"done", "InDoubt"} if is_approved else {"Refused"})
        times = self.model.ledger.effects.count(effect)
        assert times == 1 if "done" in outcomes else times <= is_approved
        self.asked.update(outcomes)

    async def see_through(self, n):
        """Start a run, and decide its calls until it has ended or is stuck."""
        body = {"agent": "support", "input": str(n), "session_id": f"s{n}", "stream": n % 5 == 0}
        run = await self.send("POST", "/v1/runs/enqueue", body, key=f"start {n}")
        self.runs[n] = f"/v1/runs/{run['id']}"
        if n % 4 == 0:
            body |= {"input": "Thanks", "on_busy": "queue"}
            queued = await self.send("POST", "/v1/runs/enqueue", body, key=f"thanks {n}")
            self.queued[n] = queued["id"]
        await self.decide_to_the_end(n)

    async def decide_to_the_end(self, n):
        chance, here = random.Random(n), self.runs[n]
        deadlines = {}
        while (run := await self.send("GET", f"{here}?wait=0.3"))["ended_at"] is None and not run[
            "stuck"
        ]:
            # On a slow machine, facts can move many times before a worker gets to the call.
            asking = tuple(each["id"] for each in run["approvals"])
            deadline = deadlines.setdefault(asking, time.monotonic() + 180)
            assert time.monotonic() < deadline, json.dumps(run)
            if run["cancel_requested"]:  # it ends when its worker has handed it back
                continue
            if run["waits_for"] == "subject_in_doubt":
                await self.send("POST", f"{here}/cancel", expect=["run_ended"])
                continue
            for each in (each for each in run["approvals"] if each["status"] == "pending"):
                version = (await self.send("GET", f"/v1/sessions/s{n}"))["version"]
                forced = await self.send(
                    "POST",
                    f"/v1/sessions/s{n}/compaction",
                    {"version": version, "items": [{}]},
                    expect=["compaction_blocked"],
                )
                assert forced["blockers"]
                if chance.random() < 0.03:
                    await self.send("POST", f"{here}/cancel")
                    break
                vote = await self.send(
                    "POST",
                    f"/v1/approvals/{each['id']}/"
                    + ("approve" if chance.random() < 0.8 else "reject"),
                )
                self.votes[each["id"]] = vote["status"]


async def check_promises(chaos, hook, effects):
    repeated = sorted(effect for effect, count in effects.items() if count > 1)
    assert not repeated, f"repeated {repeated}"  # 2, for ungated calls too
    statuses, approved, by_rule = Counter(), set(), 0
    for n, here in chaos.runs.items():
        run = await chaos.send("GET", here)  # 3: every acknowledged run is there
        statuses[run["stuck"]["reason"] if run["stuck"] else run["status"]] += 1
        for each in (await chaos.send("GET", f"/v1/approvals?run_id={run['id']}"))["items"]:
            # 3: and every acknowledged vote.
            assert chaos.votes.get(each["id"], each["status"]) == each["status"]
            if each["replaced_by"]:
                assert each["execution"] == "not_started"
                continue
            effect = f"{each['tool']} {each['call_id']}"
            by_rule += effects[effect] if each["decided_by"] == ["rule:small"] else 0
            approved |= {effect} if each["status"] == "approved" else set()
            # 2: what is said of a call is true.
            assert (
                effects[effect]
                in {"finished": [1], "not_started": [0], "unknown": [0, 1]}[each["execution"]]
            ), each
            assert run["status"] != "completed" or effects[effect] == (
                each["status"] == "approved"
            ), each
        items = (await chaos.send("GET", f"/v1/sessions/s{n}/items"))["items"]
        if n in chaos.queued and not run["stuck"]:  # 7: a queued turn comes once, and last
            assert (await chaos.send("GET", f"/v1/runs/{chaos.queued[n]}"))["status"] == "completed"
            assert [item["content"] for item in items if item.get("role") == "user"] == [
                str(n),
                "Thanks",
            ]
        # 4.
        assert len({json.dumps(item) for item in items}) == len(items) and not live_approvals(items)
        # 4.
        assert unpaired(items) is None or (
            run["stuck"] and unpaired(items).startswith("no output for")
        ), items
    ungated = {effect for effect in effects if effect.startswith("lookup ")}
    scripts = {effect for effect in effects if effect.startswith("deploy ")}  # see `ask_twice`
    assert ungated and scripts and effects.keys() - ungated - scripts <= approved  # 1
    assert statuses.keys() <= {"completed", "cancelled", "outcome_unknown"}, statuses
    assert 0 < by_rule <= len(chaos.runs) // 10  # 9
    assert not await chaos.service.sql(
        """SELECT FROM steps JOIN holds ON started_at > placed_at AND started_at < lifted_at
           WHERE kind = 'tool' AND name = coalesce(tool, name) AND lease <> $1""",
        BEFORE_A_RESTORE,  # no start: a run was cancelled under Sayso's own hold
    )
    assert await chaos.service.sql("SELECT FROM events WHERE type = 'approval.replaced'")

    committed = {
        row["id"]
        for row in await chaos.service.sql("SELECT id FROM events WHERE type LIKE 'run.%'")
    }
    await eventually(
        lambda: (
            len(hook.accepted) >= len(committed) and {e["id"] for e in hook.bodies()} >= committed
        ),
        timeout=120,
    )
    assert {json.loads(body)["id"] for _, body in hook.accepted} == committed  # 5
    return statuses


async def fail_over_to_a_standby_that_lags(chaos, numbers):
    """In the middle of more runs. It forgets runs, votes and calls, and no call may start again."""
    ledger, service = chaos.model.ledger, chaos.service
    chaos.runs.clear()

    async def lane():
        for n in numbers:
            await chaos.see_through(n)

    async def more_effects(count):
        wanted = len(ledger.effects) + count
        await eventually(lambda: len(ledger.effects) >= wanted, timeout=60)

    async with asyncio.TaskGroup() as group:
        lanes = [group.create_task(lane()) for _ in range(24)]
        await more_effects(10)
        await chaos.pair.cut_standby_off()
        await more_effects(30)
        for each in lanes:
            each.cancel()
    await chaos.harm_database("failover")

    (hold,) = await eventually(chaos.holds)
    await asyncio.sleep(SETTINGS["lease_seconds"])
    assert await chaos.holds() == [hold]
    await chaos.send("POST", f"/v1/holds/{hold['id']}/lift", {"nothing_lost": False})
    busy = "SELECT FROM runs WHERE status IN ('ready', 'running', 'paused') AND NOT queued"
    await eventually(lambda: service.sql(f"SELECT WHERE NOT EXISTS ({busy})"), timeout=90)

    # An admin looks each run up, and retries those of which nothing has taken effect.
    fates, retried = Counter(), []
    for n, here in chaos.runs.items():
        run = await chaos.send("GET", here, expect=["not_found"])
        if not run.get("stuck"):
            fates["ended before" if "id" in run else "forgotten"] += 1
        elif any(effect.endswith(f"_{n}") for effect in ledger.effects):
            fates["stopped"] += 1
        else:
            for step_id in run["stuck"]["step_ids"] or [None]:
                await chaos.send("POST", f"{here}/resolve", {"action": "retry", "step_id": step_id})
            retried.append(n)
    await asyncio.gather(*map(chaos.decide_to_the_end, retried))
    assert fates["stopped"] and fates["forgotten"], fates
    assert max(Counter(ledger.effects).values()) == 1
    return {**fates, "retried": len(retried)}


async def check_chat(chaos):
    """4: summaries were applied, and no turn was lost, repeated or moved.

    The newest 50 of the user's messages stay beside a summary.
    """
    items = (await chaos.send("GET", "/v1/sessions/chat/items"))["items"]
    kept = [item["content"] for item in items if item.get("role") == "user"]
    assert kept == chaos.said[-max(len(kept), 50) :]
    assert [item.get("type") for item in items].count("compaction") == 1


async def check_upgrade(service, app):
    """6: with nothing changed, no recorded run differs and no open one is stranded."""
    async with Client(service.url, service.admin.key) as client:
        for (run_id,) in await service.sql(
            "SELECT id FROM runs WHERE status = 'completed' AND agent = 'support' "
            "ORDER BY id LIMIT 100"
        ):
            recorded = trace.from_export(
                await client._send("POST", path("runs", run_id, "export"), Export)
            )
            assert (await offline.replay(app, recorded)).differences == []
        async for run in client.list_runs(status="stuck", agent="support"):
            assert (
                await check.check(
                    app, await client._send("POST", path("runs", run.id, "inspect"), Claim)
                )
                is None
            )


@pytest.mark.timeout(10_000)
async def test_the_promises_hold_while_everything_is_killed(request, launch, ledger, tmp_path):
    await run_chaos(launch, ledger, tmp_path, runs=request.config.getoption("--chaos-runs"))


@pytest.mark.timeout(1000)
async def test_the_check_fails_if_ungated_calls_start_again(request, launch, ledger, tmp_path):
    if request.config.getoption("--chaos-runs") < 200:
        pytest.skip("Only a long run is sure to kill a worker inside such a call: `make chaos`.")
    with pytest.raises(AssertionError, match=r"repeated \['lookup "):
        await run_chaos(launch, ledger, tmp_path, runs=200, sabotage=crashing.switch_cut_off_off)


async def run_chaos(launch, ledger, tmp_path, *, runs, sabotage=None):
    async with AsyncExitStack() as stack:
        pair = stack.enter_context(Pair(tmp_path))
        await pair.add_standby()
        proxy = DatabaseProxy(pair.dsn)
        dsn = await stack.enter_async_context(proxy.serving())
        model = stack.enter_context(chaos_worker.ChaosModel(ledger))
        hook = stack.enter_context(Consumer(lambda: random.choice([204] * 9 + [500])))
        replicas = [launch(database_url=dsn, **SETTINGS) for _ in range(2)]
        for each in replicas:
            await asyncio.to_thread(each.ready)
        straying = losing_first_replies(
            replicas[0].port, stray(500), lambda _: random.random() < 0.05
        )
        worker_urls = [
            *(each.url for each in replicas),
            (await stack.enter_async_context(straying))[0],
        ]
        service = await with_keys(replicas[0])
        await hook.subscribe(service, events=["run.*"])
        budget = {"name": "calls", "max": runs // 10, "window_seconds": 86_400}
        rule = {"name": "small", "when": BY_RULE, "action": "approve", "budgets": [budget]}
        await service.admin.send("PUT", "/v1/policy", {"rules": [rule]})
        chaos = Chaos(pair, proxy, service, replicas, model, worker_urls, sabotage)
        finished = asyncio.Event()
        chaos.calm_seconds = 15 if runs > 500 else 0
        most_rounds = runs if runs >= 200 else 2
        numbers = iter(range(runs))

        async def lane():
            for n in numbers:
                await chaos.see_through(n)
                if n % 10 == 0:
                    await chaos.ask_twice(n)

        try:
            async with asyncio.TaskGroup() as group:
                killing = group.create_task(chaos.kill_at_random(finished, most_rounds))
                group.create_task(chaos.hold_now_and_then(killing))
                group.create_task(chaos.chat(finished))
                await asyncio.gather(*(lane() for _ in range(24)))
                finished.set()
            # A result that was on its way can still free a stuck run, and a cancel frees a queued
            # one.
            busy = (
                "SELECT id, status, waits_for FROM runs WHERE status IN ('ready', 'running', "
                "'paused') AND NOT queued"
            )

            async def at_rest():
                left = await service.sql(busy)
                for run_id, status, waits_for in left:
                    if status == "paused" or "in_doubt" in (waits_for or ""):
                        await chaos.send("POST", f"/v1/runs/{run_id}/cancel")
                return not left

            await eventually(at_rest, timeout=90)
            statuses = await check_promises(chaos, hook, Counter(ledger.effects))
            await check_chat(chaos)
            await check_upgrade(
                service, chaos_worker.application(service.url, "unused", model.url, ledger)
            )
            chaos.calm_seconds = 0
            fates = await fail_over_to_a_standby_that_lags(chaos, itertools.count(runs))
        finally:
            for each in (*chaos.workers, *replicas):
                each.kill()
            await service.http.aclose()
    print(f"\nruns {dict(statuses)}, kills {dict(chaos.kills)}, side effects {len(ledger.effects)}")
    print(f"asks {dict(chaos.asked)}, runs in the lossy failover {fates}")
