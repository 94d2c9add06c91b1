"""Any sequence of votes, claims, reports, crashes and answers keeps the promises."""

from collections import Counter
from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from sayso import ApiError, Rule
from sayso.domain.approvals import voting
from sayso.domain.caller import Caller
from sayso.domain.runs import claiming, endings, pausing, recovery, resolving
from sayso.wire.approvals import Approve, Reject
from sayso.wire.runs import (
    ENDED,
    Cancel,
    ClaimRequest,
    Complete,
    Fail,
    Offer,
    Pause,
    Release,
    Resolve,
)
from sayso.wire.steps import StepReport, Steps
from tests.support.memory import Memory
from tests.support.server import snapshot

REVIEWERS = [Caller(name, "reviewer", ["finance"]) for name in ("one", "two", "requester")]
OUTSIDER = Caller("outsider", "reviewer")
CLAIM = ClaimRequest(agents=[Offer("support")], journal=True)
PAUSE = pausing.Interruption.read(Pause(lease="", snapshot=snapshot()))
_newest = st.sampled_from([1, 1, 1, 2, 3])


def newest(values, place):
    return values[-min(place, len(values))]


class RunMachine(RuleBasedStateMachine):
    """Workers here are careless: they try any call with any lease that they ever had."""

    @initialize(quorum=st.sampled_from([1, 1, 2]), decided=st.booleans())
    def submit(self, quorum, decided):
        rules = [Rule("money", "true", "review", quorum, ["finance"], 3600)]
        self.memory = Memory(rules=rules, requested_by="requester")
        self.quorum = quorum
        self.status = self.memory.run.status
        self.leases = []
        self.in_flight = []
        self.starts = Counter()
        self.allowed_repeats = Counter()
        self.settled = {}
        if decided:
            self.approve_everything()
            self.claim()

    def attempt(self, decide, *arguments, **options):
        with suppress(ApiError):
            return self.memory.do(decide, *arguments, **options)

    def report(self, lease, approval_id, status):
        """Whether the worker is told to go ahead."""
        step = StepReport(approval_id, "tool", "refund", status, approval_id)
        memory = self.memory
        with suppress(ApiError):
            steps = Steps(lease, [step])
            change, have_results = recovery.record_steps(memory.record, memory.context(), steps)
            memory.keep(change)
            return not have_results

    @rule(
        place=_newest,
        voter=st.sampled_from([*REVIEWERS, OUTSIDER]),
        approve=st.booleans(),
        always=st.booleans(),
    )
    def vote(self, place, voter, approve, always):
        body = (Approve if approve else Reject)(always=always)
        self.attempt(voting.vote, newest(self.memory.approvals, place).id, body, by=voter)

    @rule()
    def approve_everything(self):
        for approval in self.memory.approvals:
            for voter in REVIEWERS:
                self.attempt(voting.vote, approval.id, Approve(), by=voter)

    @rule()
    def claim(self):
        if self.attempt(claiming.claim, CLAIM, None):
            self.leases.append(self.memory.run.lease.token)

    @precondition(lambda self: self.leases)
    @rule(lease=_newest, place=_newest)
    def start_a_call(self, lease, place):
        call = (newest(self.leases, lease), newest(self.memory.approvals, place).id)
        # One attempt may repeat its own report, which is not a second start.
        if call not in self.in_flight and self.report(*call, "started"):
            self.in_flight.append(call)
            self.starts[call[1]] += 1

    @precondition(lambda self: self.in_flight)
    @rule(place=_newest)
    def finish_a_call(self, place):
        self.report(*newest(self.in_flight, place), "finished")

    @precondition(lambda self: self.leases)
    @rule(lease=_newest, how=st.sampled_from(["pause", "retry", "release", "complete", "fail"]))
    def end_the_attempt(self, lease, how):
        token = newest(self.leases, lease)
        if how == "pause":
            self.attempt(pausing.pause, Pause(lease=token, snapshot=""), PAUSE, self.memory.policy)
        elif how == "complete":
            self.attempt(endings.complete, Complete(lease=token))
        elif how == "release":
            self.attempt(recovery.release, Release(lease=token))
        else:
            self.attempt(recovery.fail, Fail(lease=token, error="x", retryable=how == "retry"))

    @rule(seconds=st.sampled_from([31, 31, 3601]))
    def time_passes(self, seconds):
        self.memory.wait(seconds)
        self.memory.do(voting.pass_deadlines)
        self.memory.do(recovery.expire_lease)

    @rule()
    def another_worker_takes_over(self):
        self.time_passes(31)
        self.claim()
        if self.leases:
            self.start_a_call(lease=1, place=1)

    @precondition(lambda self: self.status == "stuck")
    @rule(action=st.sampled_from(["retry", "done", "skip"]))
    def resolve(self, action):
        step_id = next(iter(self.memory.run.outcome.stuck.step_ids), None)
        body = Resolve(action, step_id, "paid" if action == "done" else None)
        if (
            self.attempt(resolving.resolve, body, self.memory.policy, [])
            and step_id
            and action == "retry"
        ):
            self.allowed_repeats[self.memory.record.steps[step_id].approval_id] += 1

    @precondition(lambda self: len(self.memory.events) > 15)
    @rule()
    def cancel(self):
        self.attempt(endings.cancel, Cancel())

    @invariant()
    def only_an_approved_call_starts_and_only_once(self):
        for approval_id, count in self.starts.items():
            assert self.memory.record.approvals[approval_id].status == "approved"
            assert count <= 1 + self.allowed_repeats[approval_id]

    @invariant()
    def an_approval_has_its_quorum_and_is_final(self):
        for approval in self.memory.approvals:
            if approval.status != "pending":
                assert self.settled.setdefault(approval.id, approval.status) == approval.status
            if approval.status == "approved":
                assert len(set(approval.decided_by) & {"one", "two"}) >= self.quorum
                assert set(approval.decided_by) <= {"one", "two"}

    @invariant()
    def no_run_waits_for_nothing_or_hides_a_doubt(self):
        run = self.memory.run
        assert (run.status == "paused") == any(a.status == "pending" for a in self.memory.approvals)
        assert (run.status == "running") == (run.lease is not None)
        if any(step.is_in_doubt for step in self.memory.record.steps.values()):
            assert run.status in ("running", "stuck", "cancelled")

    @invariant()
    def an_ended_run_stays_so_and_events_have_no_gap(self):
        assert self.status not in ENDED or self.memory.run.status == self.status
        self.status = self.memory.run.status
        numbers = [event.sequence for event in self.memory.events]
        assert numbers == list(range(1, len(numbers) + 1))


TestRunMachine = RunMachine.TestCase
TestRunMachine.settings = settings(max_examples=60, stateful_step_count=30)
