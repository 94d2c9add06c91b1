"""The gate agrees with a simple model of when a call may start."""

from contextlib import suppress
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec.structs import replace

from sayso import ApiError, Rule
from sayso.domain.approvals import voting
from sayso.domain.caller import Caller
from sayso.domain.gate import stopping
from sayso.domain.gate.gate import Stopped
from sayso.domain.gate.holds import Hold
from sayso.domain.runs import claiming, recovery
from sayso.wire.approvals import Approve
from sayso.wire.facts import changed_names
from sayso.wire.runs import ClaimRequest, Offer, Release, ToolFacts
from sayso.wire.steps import StepReport, Steps
from tests.support.memory import Memory

CLAIM = ClaimRequest(agents=[Offer("support")], journal=True, features=["facts"])
VALID_SECONDS = 100
# By whether each stops the refunds of `support`.
HOLDS = {
    Hold("all"): True,
    Hold("tool", tool="REFUND"): True,
    Hold("both", tool="refund", agent="support"): True,
    Hold("other tool", tool="fund"): False,
    Hold("other agent", tool="refund", agent="billing"): False,
}


@dataclass
class Call:
    """What the model knows of one call."""

    asked_on: int = 0
    approver: str | None = None
    age: int = 0
    has_started: bool = False


class GateMachine(RuleBasedStateMachine):
    @initialize()
    def submit(self):
        rules = [Rule("money", "true", "review", valid_for_seconds=VALID_SECONDS)]
        self.memory = Memory(rules=rules, tools=[ToolFacts(facts={"balance": 0})] * 2)
        self.calls = [Call(), Call()]
        self.balance = 0
        self.gone = set()

    def approval(self, place):
        current = (each for each in self.memory.approvals if not each.replaced_by)
        return next(each for each in current if each.position == place)

    def may_start(self, call):
        is_held = any(HOLDS[each] for each in self.memory.holds)
        stands = call.approver not in {None, *self.gone} and call.age < VALID_SECONDS
        return not is_held and stands and call.asked_on == self.balance

    def is_stopped(self, decide, *arguments):
        """Does what the store does, and tells the model which calls have been asked again."""
        try:
            decide(*arguments)
        except Stopped as stopped:
            before = [self.approval(place).id for place in (0, 1)]
            self.memory.do(stopping.stop, stopped, self.memory.policy)
            for place, call in enumerate(self.calls):
                if (now := self.approval(place)).id != before[place]:
                    assert not self.may_start(call) and not call.has_started
                    self.calls[place] = Call(asked_on=now.call.facts["balance"])
            return True
        return False

    @rule()
    def approve(self):
        voter = Caller(f"reviewer {len(self.gone)}", "reviewer")
        for place, call in enumerate(self.calls):
            if call.approver is None:
                self.memory.do(voting.vote, self.approval(place).id, Approve(), by=voter)
                call.approver = voter.name

    @rule()
    def the_approver_leaves(self):
        self.gone.add(f"reviewer {len(self.gone)}")
        for approval in self.memory.approvals:
            votes = tuple(
                replace(each, voter=replace(each.voter, revoked_at=self.memory.now))
                for each in approval.votes
            )
            self.memory.record.approvals[approval.id] = replace(approval, votes=votes)

    @rule(hold=st.sampled_from(list(HOLDS)))
    def place_or_lift(self, hold):
        self.memory.holds = sorted({*self.memory.holds} ^ {hold}, key=lambda each: each.id)

    @rule()
    def the_facts_change(self):
        self.balance += 1

    @rule(seconds=st.sampled_from([1, 50]))
    def time_passes(self, seconds):
        self.memory.wait(seconds)
        for call in self.calls:
            call.age += seconds if call.approver else 0

    def report(self, *steps):
        memory = self.memory
        body = Steps(memory.run.lease.token, list(steps))
        memory.keep(recovery.record_steps(memory.record, memory.context(), body)[0])

    @rule(place=st.sampled_from([0, 1]))
    def try_to_start(self, place):
        if self.memory.run.status == "ready":
            self.is_stopped(self.memory.do, claiming.claim, CLAIM, None)
        call, approval_id = self.calls[place], self.approval(place).id
        if self.memory.run.status != "running" or call.has_started:
            return
        may_start = self.may_start(call)
        facts = {"balance": self.balance, "info": str(self.memory.now)}
        step = StepReport(approval_id, "tool", "refund", "started", approval_id, facts=facts)
        with suppress(ApiError):
            call.has_started = not self.is_stopped(self.report, step)
        assert call.has_started == may_start
        if call.has_started:
            self.report(replace(step, status="finished"))

    @precondition(lambda self: self.memory.run.status == "running")
    @rule()
    def release(self):
        self.memory.do(recovery.release, Release(lease=self.memory.run.lease.token))

    @invariant()
    def no_attempt_is_used_and_people_are_asked_exactly_when_needed(self):
        assert self.memory.run.attempts == 0
        for place, call in enumerate(self.calls):
            assert self.approval(place).status == ("approved" if call.approver else "pending")
        if self.memory.run.status != "running":
            is_asking = any(call.approver is None for call in self.calls)
            assert self.memory.run.status == ("paused" if is_asking else "ready")

    def teardown(self):
        """Whatever has happened, a yes still leads to the call."""
        self.memory.holds = []
        for _ in range(4):
            self.approve()
            self.try_to_start(0)
            self.try_to_start(1)
        assert all(call.has_started for call in self.calls)


TestGate = GateMachine.TestCase
TestGate.settings = settings(max_examples=100, stateful_step_count=25)


def test_a_fact_changes_with_its_json_type_but_not_with_a_numbers_spelling():
    before = {"paid": 1, "lines": [{"gift": 0}], "total": 5, "gone": None, "info": 1}
    after = {"paid": True, "lines": [{"gift": False}], "total": 5.0, "info": 2}
    assert changed_names(before, after) == ["paid", "lines", "gone"]
