"""Promise 4, under any order of appends, pauses, decisions, crashes, cancels and compactions."""

import asyncio
import itertools
import json

import httpx2
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from sayso.demo.model import approval_request, function_call, mcp_call
from sayso.settings import Settings
from sayso.store.commands import run_control
from sayso.store.db.pool import Store
from tests.integration.test_snapshots import pausing_on
from tests.support.model import live_approvals, unpaired

serial = itertools.count()


def said(role):
    return {"type": "message", "role": role, "content": f"message {next(serial)}"}


def calls(kinds):
    """Call ids repeat from turn to turn on purpose. `serial` tells the items apart."""
    made = [
        function_call(f"call_{n}", "refund", {})
        if kind == "function"
        else approval_request(f"mcpr_{next(serial)}", "s", "close", {})
        for n, kind in enumerate(kinds)
    ]
    return [{**each, "serial": next(serial)} for each in made]


def answers(call, approved):
    if call["type"] == "function_call":
        return [
            {
                "type": "function_call_output",
                "call_id": call["call_id"],
                "output": "ok",
                "serial": next(serial),
            }
        ]
    answer = {
        "type": "mcp_approval_response",
        "approval_request_id": call["id"],
        "approve": approved,
    }
    return [answer, mcp_call(call, "ok")] if approved else [answer]


class Conversation(RuleBasedStateMachine):
    kinds = st.lists(st.sampled_from(["function", "hosted"]), min_size=1, max_size=3)

    def __init__(self, service, http):
        super().__init__()
        self.service, self.http = service, http
        self.id = f"s{next(serial)}"
        self.path = f"/v1/sessions/{self.id}"
        self.run, self.open, self.acknowledged, self.seen = None, [], [], 0
        self.post(f"{self.path}/items", 200, items=[])

    def post(self, path, *statuses, **body):
        response = self.http.post(path, json=body)
        assert response.status_code in statuses, response.text
        return response.json() if response.is_success and response.content else None

    def history(self):
        return self.http.get(f"{self.path}/items").json()

    def pause_on(self, kinds):
        self.open = calls(kinds)
        snapshot = pausing_on(*({"raw_item": each} for each in self.open))
        return {"snapshot": snapshot}, [
            {"type": "reasoning", "id": f"rs_{next(serial)}"},
            *self.open,
        ]

    def claim(self):
        return self.post(
            "/v1/claims", 200, 204, agents=[{"name": "a"}], run_id=self.run["id"], journal=True
        )

    @rule()
    def append(self):
        item = said("user")
        if self.post(f"{self.path}/items", 409 if self.run else 200, items=[item]):
            self.acknowledged.append(item)

    @rule()
    def append_an_orphan(self):
        self.post(
            f"{self.path}/items",
            409 if self.run else 422,
            items=answers(calls(["function"])[0], True),
        )

    @precondition(lambda self: not self.run)
    @rule(kinds=kinds)
    def pause(self, kinds):
        body, items = self.pause_on(kinds)
        self.run = self.post(
            "/v1/interruptions", 201, agent="a", session_id=self.id, items=items, **body
        )
        self.acknowledged += items

    @precondition(lambda self: self.run)
    @rule(votes=st.lists(st.sampled_from(["approve", "reject"]), min_size=2, max_size=3))
    def decide(self, votes):
        for approval, vote in zip(self.run["approvals"], votes, strict=False):
            self.post(f"/v1/approvals/{approval['id']}/{vote}", 200, 409)

    @precondition(lambda self: self.run)
    @rule(
        ending=st.sampled_from(["complete", "interruptions", "fail", "retry", "crash"]), kinds=kinds
    )
    def resume(self, ending, kinds):
        if not (claim := self.claim()):
            return
        path, lease = f"/v1/runs/{self.run['id']}", claim["lease"]
        decided = zip(self.open, claim["decisions"], strict=True)
        items = [item for call, decision in decided for item in answers(call, decision["approved"])]
        if ending == "crash":
            asyncio.run(self.expire())
            self.post(f"{path}/complete", 409, lease=lease, items=items)
        elif ending == "retry":
            self.post(f"{path}/fail", 200, lease=lease, items=items, error="500", retryable=True)
        elif ending == "fail":
            self.post(f"{path}/fail", 200, lease=lease, items=items[:1], error="broken")
            self.run = None
        else:
            body, more = (
                self.pause_on(kinds) if ending == "interruptions" else ({}, [said("assistant")])
            )
            for _ in range(2):  # the reply is lost
                run = self.post(
                    f"{path}/{ending}", 200, 201, lease=lease, items=items + more, **body
                )
            self.acknowledged += items + more
            self.run = None if run["ended_at"] else run

    async def expire(self):
        async with Store.open(self.service.dsn, Settings()) as store, store.connect() as db:
            await db.connection.execute(
                "UPDATE runs SET lease_expires_at = now() WHERE id = $1", self.run["id"]
            )
            await run_control.expire_lease(db, self.run["id"], only_if=lambda: True)

    @precondition(lambda self: self.run)
    @rule()
    def cancel(self):
        self.post(f"/v1/runs/{self.run['id']}/cancel", 200)
        self.run = None

    @rule(fresh=st.booleans())
    def compact(self, fresh):
        now = self.history()["version"]
        version, summary = now if fresh else self.seen, said("assistant")
        if self.post(
            f"{self.path}/compaction",
            409 if self.run or version != now else 200,
            version=version,
            items=[summary],
        ):
            self.acknowledged = [summary]
        self.seen = now

    @invariant()
    def history_is_whole(self):
        items = self.history()["items"]
        assert [item for item in items if item in self.acknowledged] == self.acknowledged
        assert live_approvals(items) == []
        fault = unpaired(items)
        assert fault.startswith("no output for") if self.run else fault is None, json.dumps(items)


async def test_history_stays_whole_in_any_order_of_events(service):
    with httpx2.Client(
        base_url=service.url, headers={"authorization": f"Bearer {service.admin.key}"}
    ) as http:
        await asyncio.to_thread(
            run_state_machine_as_test,
            lambda: Conversation(service, http),
            settings=settings(max_examples=25, stateful_step_count=40, phases=[Phase.generate]),
        )
