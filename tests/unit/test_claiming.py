"""Which worker may have a run."""

import pytest
from msgspec.structs import replace

from sayso.domain.approvals import voting
from sayso.domain.caller import Caller
from sayso.domain.formats.snapshots import Interruption
from sayso.domain.runs import claiming, pausing, recovery
from sayso.wire.approvals import Approve, Reject
from sayso.wire.runs import ClaimRequest, Offer, Pause, ToolFacts
from sayso.wire.steps import StepReport, Steps
from tests.support.memory import Memory
from tests.support.server import snapshot

WITH_JOURNAL = ClaimRequest(agents=[Offer("support")], journal=True, features=["facts"])
WITHOUT = replace(WITH_JOURNAL, journal=False)


def decided(memory, vote):
    for approval in memory.approvals:
        if approval.status == "pending":
            memory.do(voting.vote, approval.id, vote, by=Caller("reviewer", "reviewer"))
    return memory


@pytest.mark.parametrize("features", [[], ["journal"]])
def test_a_run_with_a_started_call_goes_only_to_a_worker_that_keeps_a_journal(features):
    memory = decided(Memory(), Approve())
    memory.do(claiming.claim, WITH_JOURNAL, None)
    started = Steps(
        memory.run.lease.token, [StepReport("k", "tool", "mail", "started", ungated=True)]
    )
    memory.keep(recovery.record_steps(memory.record, memory.context(), started)[0])
    memory.wait(60)
    memory.do(recovery.expire_lease)
    assert memory.do(claiming.claim, replace(WITHOUT, features=features), None) is None
    assert memory.do(claiming.claim, WITH_JOURNAL, None)


def test_so_does_one_with_a_hosted_approval_that_has_not_been_sent():
    memory = decided(Memory("hosted_mcp"), Approve())
    memory.do(claiming.claim, WITH_JOURNAL, None)
    body = Pause(lease=memory.run.lease.token, snapshot=snapshot())
    memory.do(pausing.pause, body, Interruption.read(body), memory.policy)
    decided(memory, Reject())
    assert memory.do(claiming.claim, WITHOUT, None) is None
    assert memory.do(claiming.claim, WITH_JOURNAL, None)


@pytest.mark.parametrize(("claim", "cause"), [(WITH_JOURNAL, None), (WITHOUT, "has facts")])
def test_a_run_with_facts_says_that_it_waits_only_if_no_worker_can_take_it(claim, cause):
    memory = decided(Memory(tools=[ToolFacts(facts={"balance": 0})]), Approve())
    worker = claiming.Presence(
        agent="support",
        version=None,
        schema_versions=None,
        features=claim.abilities,
        tenants=None,
        formats=claim.formats,
    )
    said = claiming.why_waiting(memory.run, [worker], memory.now)
    assert cause in said if cause else said is None
