"""Two rules are in the domain, and again in SQL to find candidates. The two must agree."""

import random

from sayso.domain.runs.claiming import Routing, fits
from sayso.wire.runs import ClaimRequest, Offer


async def test_a_claim_gets_the_oldest_ready_run_that_fits_it(service):
    chance = random.Random(1)
    versions = [None, "1", "2"]
    waiting = []
    for _ in range(40):
        body = {"agent": chance.choice("ab"), "agent_version": chance.choice(versions), "input": ""}
        run = await service.worker.post("/v1/runs/enqueue", body)
        routing = Routing(
            id=run["id"],
            agent=run["agent"],
            agent_version=run["agent_version"],
            schema_version=chance.choice(versions),
            lost_worker=chance.random() < 0.3,
            needs=chance.choice([[], [], ["edit"], ["journal"]]),
        )
        await service.sql(
            "UPDATE runs SET schema_version = $2, lost_worker = $3, needs = $4 WHERE id = $1",
            *(routing.id, routing.schema_version, routing.lost_worker, routing.needs),
        )
        waiting.append(routing)
    for _ in range(70):
        offers = [{"name": chance.choice("abc"), "version": chance.choice(versions)} for _ in "12"]
        options = {
            "schema_versions": chance.choice([None, [], ["1"], ["1", "2"]]),
            "features": chance.choice([[], ["edit"]]),
            "journal": chance.random() < 0.5,
            "skip_suspects": chance.random() < 0.5,
        }
        request = ClaimRequest(agents=[Offer(**each) for each in offers], **options)
        expected = next((run for run in waiting if fits(request, run)), None)
        claim = await service.claim(agents=offers, **options)
        assert (claim and claim["run"]["id"]) == (expected and expected.id)
        waiting = [run for run in waiting if run is not expected]
    assert 0 < len(waiting) < 20


async def test_needs_me_lists_the_calls_that_one_may_approve_and_has_not(service):
    chance = random.Random(2)
    people = {
        name: await service.key(name, "reviewer", groups=groups)
        for name, groups in {"a": [], "b": ["finance"], "c": ["finance", "board"]}.items()
    }
    for number in range(60):
        rule = {
            "action": "review",
            "quorum": chance.choice([2, 3]),
            "groups": chance.choice([[], ["finance"], ["board"]]),
            "via": chance.choice([["key", "sso"], ["sso"], ["key"]]),
        }
        rule = {"action": "confirm"} if number % 6 == 0 else rule
        rules = [{"name": "rule", "when": "true", **rule}]
        await service.admin.send("PUT", "/v1/policy", {"rules": rules})
        (call,) = (await service.submit(requested_by=chance.choice([None, "A", "b"])))["approvals"]
        voter = people[chance.choice("abc")]
        if (await voter.get(f"/v1/approvals/{call['id']}"))["can"]["approve"]:
            await voter.post(f"/v1/approvals/{call['id']}/approve")
    for name, api in people.items():
        pending = (await api.get("/v1/approvals", status="pending", limit=99))["items"]
        expected = [
            call["id"]
            for call in pending
            if call["can"]["approve"] and all(vote["voter"] != name for vote in call["votes"])
        ]
        listed = (await api.get("/v1/approvals", needs_me=True, limit=99))["items"]
        assert [call["id"] for call in listed] == expected
        assert 0 < len(expected) < len(pending)
